package errorqueue

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// A broker reports depths and counters every 5 s, but not at the same moment.
func TestArrivalsUnderSkewedStatistics(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		interval := rapid.SampledFrom([]int{1, 5, 15, 60}).Draw(t, "poll interval")
		depthPhase, counterPhase := rapid.IntRange(0, 4).Draw(t, "depth phase"), rapid.IntRange(0, 4).Draw(t, "counter phase")
		republished := rapid.Bool().Draw(t, "republished")
		depth := rapid.Int64Range(0, 50_000).Draw(t, "backlog")
		c := newCluster()
		q := c.queue("work.dlq")
		q.Depth.Messages = depth
		c.poll(0)

		var counters snapshot.Counters
		var arrived, counted int64
		second := 0
		run := func(seconds int, in, out int64) {
			for range seconds {
				second++
				if arrived, depth = arrived+in, depth+in; republished {
					counters.Published += in
				}
				taken := min(out, depth)
				depth, counters.Delivered, counters.Settled = depth-taken, counters.Delivered+taken, counters.Settled+taken
				if second%5 == depthPhase {
					q.Depth.Messages = depth
				}
				if second%5 == counterPhase {
					*q.Counters = counters
				}
				if second%interval != 0 {
					continue
				}
				c.poll(time.Duration(interval) * time.Second)
				now := c.verdicts[0].Error.Arrivals.Total
				if now < counted || now > arrived {
					t.Fatalf("second %d: the count went from %d to %d, of %d", second, counted, now, arrived)
				}
				counted = now
			}
		}
		purged := false
		for range rapid.IntRange(1, 6).Draw(t, "phases") {
			rates := rapid.SampledFrom([]int64{0, 0, 1, 20, 2000})
			run(rapid.IntRange(1, 100).Draw(t, "seconds"), rates.Draw(t, "in"), rates.Draw(t, "out"))
			if rapid.IntRange(0, 4).Draw(t, "purge") == 0 {
				depth, purged = 0, true
			}
		}
		if run(200, 0, 0); counted != arrived && (republished || !purged) {
			t.Fatalf("counted %d of %d", counted, arrived)
		}
	})
}

func TestBurstIntoALimitIsCountedOnce(t *testing.T) {
	for _, interval := range []time.Duration{time.Second, 15 * time.Second, time.Minute} {
		for _, depthFirst := range []bool{true, false} {
			c := newCluster()
			work, dead := c.queue("work", consumed, to("attic")), c.queue("attic", maxLength(500))
			c.poll(0)
			first, second := func() { dead.Depth.Messages = 500 }, func() { work.Counters.Delivered = 600 }
			if !depthFirst {
				first, second = second, first
			}
			first()
			c.poll(interval)
			second()
			for range 60 {
				c.poll(interval)
			}
			if got := c.verdict("attic").Error.Arrivals; got.Total != 600 || !got.LowerBound {
				t.Errorf("polls of %s, depth first %v: %d arrivals, lower bound %v", interval, depthFirst, got.Total, got.LowerBound)
			}
		}
	}
}

func TestFallingCountersAddNothing(t *testing.T) {
	c := newCluster()
	q := c.queue("work.dlq")
	*q.Counters = snapshot.Counters{Published: 90_000, Delivered: 90_000, Settled: 90_000}
	c.poll(0)
	*q.Counters = snapshot.Counters{Published: 60_000, Delivered: 60_000, Settled: 60_000} // one node of three restarted
	c.poll(time.Minute)
	q.Counters.Published += 7
	if c.poll(time.Minute); c.verdicts[0].Error.Arrivals.Total != 7 {
		t.Errorf("%d arrivals", c.verdicts[0].Error.Arrivals.Total)
	}
}

func TestLastMinuteOfASteadyFlow(t *testing.T) {
	c := newCluster()
	q := c.queue("work.dlq")
	for range 10 {
		q.Depth.Messages += 450
		c.poll(45 * time.Second)
	}
	if got := c.verdicts[0].Error.Arrivals.LastMinute; got != 600 {
		t.Errorf("%d in the last minute", got)
	}
}

func TestFillingDisk(t *testing.T) {
	for name, c := range map[string]struct {
		perMinute int64
		filling   bool
	}{"by the queue": {100_000, true}, "by something else": {1, false}} {
		cluster := newCluster()
		q := cluster.queue("work.dlq")
		for minute := range int64(16) {
			q.Depth.Messages += c.perMinute
			cluster.nodes = []snapshot.Node{{Name: "node", DiskFree: 8e9 - minute*1e8, DiskFreeLimit: 5e8}}
			cluster.poll(time.Minute)
		}
		e := cluster.verdicts[0].Error
		if (e.DiskFullIn != nil) != c.filling || c.filling && e.DiskFullIn.Round(time.Minute) != time.Hour || e.Growth != float64(c.perMinute)/60 {
			t.Errorf("%s: full in %v, growing by %v", name, e.DiskFullIn, e.Growth)
		}
	}
}
