package queuewatch

import (
	"cmp"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func TestStreams(t *testing.T) {
	type traffic = snapshot.Counters
	for name, c := range map[string]struct {
		// at gives the traffic of each poll after the first ten, which are brisk.
		at           func(poll int64) traffic
		acknowledged bool
		want         string
	}{
		"stuck with its prefetch": {func(poll int64) traffic { return traffic{Published: 30, Delivered: 10 * (1 - min(poll, 1))} }, true, "blocked"},
		"crashes at one offset": {func(poll int64) traffic {
			return traffic{Published: 30, Delivered: 10 * (1 - min(poll%8, 1))}
		}, false, "crash_loop"},
		"crashes at one offset, with no publisher": {func(poll int64) traffic { return traffic{Delivered: 10 * (1 - min(poll%4, 1))} }, false, "crash_loop"},
		"read to its end":                          {func(int64) traffic { return traffic{} }, true, ""},
		"read to its end, and not yet acknowledged": {func(poll int64) traffic {
			return traffic{Published: 1 - min(poll%10, 1), Delivered: 1 - min((poll+9)%10, 1)}
		}, true, ""},
		"read by the stream protocol, after a look": {func(poll int64) traffic { return traffic{Published: 30, Delivered: 10 * (1 - min(poll, 1))} }, false, ""},
	} {
		cluster := newCluster()
		q := cluster.queue("events", consumed)
		q.Type, cluster.acknowledged = snapshot.Stream, map[snapshot.QueueID]bool{q.QueueID: c.acknowledged}
		var got string
		for poll := int64(-10); poll < 240; poll++ {
			now := traffic{Published: 30, Delivered: 30, Settled: 30}
			if poll >= 0 {
				now = c.at(poll)
			}
			*q.Counters = q.Counters.Plus(now)
			q.Depth.Messages = q.Counters.Published
			cluster.poll(15 * time.Second)
			if got = cmp.Or(got, page(&cluster.verdicts[0])); poll >= 76 && page(&cluster.verdicts[0]) != c.want || got != "" && got != c.want {
				t.Errorf("%s: %q at poll %d, want %q", name, page(&cluster.verdicts[0]), poll, c.want)
				break
			}
		}
	}
}
