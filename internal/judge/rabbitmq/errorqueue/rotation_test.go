package errorqueue

import (
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func TestRotatedMessagesAreNoArrivals(t *testing.T) {
	for name, c := range map[string]struct {
		depth int64
		grown snapshot.Counters
		want  int64
	}{
		"a survey in batches of 10": {1600, snapshot.Counters{Published: 1600, Delivered: 1600, Fetched: 160, Settled: 1600}, 0},
		"a survey of three":         {3, snapshot.Counters{Published: 3, Delivered: 3, Fetched: 3, Settled: 3}, 0},
		"a consumer with a backlog": {1600, snapshot.Counters{Published: 1600, Delivered: 1600, Settled: 1600}, 1600},
		"a worker that fetches":     {3, snapshot.Counters{Published: 1600, Delivered: 1600, Fetched: 1600, Settled: 1600}, 1600},
	} {
		var r Rotation
		q, at := &snapshot.Queue{Type: snapshot.Quorum, Depth: &snapshot.Depth{Messages: c.depth}}, time.Unix(0, 0)
		if got := r.Without(at, q, c.grown).Published + r.Without(at.Add(skew), q, snapshot.Counters{}).Published; got != c.want {
			t.Errorf("%s: %d arrivals, want %d", name, got, c.want)
		}
	}
}
