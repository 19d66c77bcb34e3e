package errorqueue

import (
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func TestASampleNamesAFloodOnlyIfTheFloodBeganOnAnEmptyQueue(t *testing.T) {
	for name, c := range map[string]struct {
		depths []int64 // one each 15 s
		want   string
	}{
		"from empty":                 {[]int64{0, 0, 400, 800, 800, 1200}, "Common"},
		"behind ten old ones":        {[]int64{0, 10, 10, 10, 400, 800}, ""},
		"never seen empty":           {[]int64{10, 400, 800}, ""},
		"after a purge of a backlog": {[]int64{10, 10, 10, 0, 400}, "Common"},
	} {
		var h History
		var v *Verdict
		for i, depth := range c.depths {
			queue := &snapshot.Queue{Type: snapshot.Classic, Depth: &snapshot.Depth{Messages: depth}}
			v = h.Judge(Reading{Queue: queue, At: time.Unix(int64(15*i), 0)}, &Disks{})
		}
		v.Sample = &Sample{Exceptions: map[string]int{"Also": 3, "Common": 7}}
		if got := v.SurgeException(); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
