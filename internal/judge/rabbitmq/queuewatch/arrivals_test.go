package queuewatch

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// skewedQueue is an error queue whose broker reports depth and counters every 5 s, but not at the same moment.
type skewedQueue struct {
	*cluster
	t                                  *rapid.T
	interval, depthPhase, counterPhase int
	republished                        bool

	second                  int
	counters                snapshot.Counters
	depth, arrived, counted int64
}

func (q *skewedQueue) tick(in, out int64) {
	q.second++
	if q.arrived, q.depth = q.arrived+in, q.depth+in; q.republished {
		q.counters.Published += in
	}
	taken := min(out, q.depth)
	q.depth, q.counters.Delivered, q.counters.Settled = q.depth-taken, q.counters.Delivered+taken, q.counters.Settled+taken
	if q.second%5 == q.depthPhase {
		q.queues[0].Depth.Messages = q.depth
	}
	if q.second%5 == q.counterPhase {
		*q.queues[0].Counters = q.counters
	}
	if q.second%q.interval != 0 {
		return
	}
	q.poll(time.Duration(q.interval) * time.Second)
	now := q.verdicts[0].Error.Arrivals.Total
	if now < q.counted || now > q.arrived {
		q.t.Fatalf("second %d: the count went from %d to %d, of %d", q.second, q.counted, now, q.arrived)
	}
	q.counted = now
}

func TestArrivalsUnderSkewedStatistics(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		phase, rate := rapid.IntRange(0, 4), rapid.SampledFrom([]int64{0, 0, 1, 20, 2000})
		q := &skewedQueue{
			cluster: newCluster(), t: t, interval: rapid.SampledFrom([]int{1, 5, 15, 60}).Draw(t, "poll interval"),
			depthPhase: phase.Draw(t, "depth phase"), counterPhase: phase.Draw(t, "counter phase"),
			republished: rapid.Bool().Draw(t, "republished"), depth: rapid.Int64Range(0, 50_000).Draw(t, "backlog"),
		}
		q.queue("work.dlq").Depth.Messages = q.depth
		q.queues[0].Type = rapid.SampledFrom([]snapshot.QueueType{snapshot.Classic, snapshot.Quorum}).Draw(t, "type")
		if q.republished {
			q.counters.Published = q.depth
			q.queues[0].Counters.Published = rapid.Int64Range(0, q.depth).Draw(t, "publishes reported by the start")
		}
		q.poll(0)
		purged := false
		for range rapid.IntRange(1, 6).Draw(t, "stretches") {
			in, out := rate.Draw(t, "in"), rate.Draw(t, "out")
			for range rapid.IntRange(1, 100).Draw(t, "seconds") {
				q.tick(in, out)
			}
			if rapid.IntRange(0, 4).Draw(t, "purge") == 0 {
				q.depth, purged = 0, true
			}
		}
		for range 200 {
			q.tick(0, 0)
		}
		if q.counted != q.arrived && (q.republished || !purged) {
			t.Fatalf("counted %d of %d", q.counted, q.arrived)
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

func TestAFloodIsCountedThatCameBeforeTheQueuesFirstStatistics(t *testing.T) {
	for _, kind := range []snapshot.QueueType{snapshot.Classic, snapshot.Quorum} {
		for pollsUnread := range 3 {
			c := newCluster()
			work, dead := c.queue("work", consumed, to("attic")), c.queue("attic")
			dead.Type, dead.Depth, dead.Counters = kind, nil, nil
			work.Counters.Delivered = 5000
			c.poll(0)
			work.Counters.Delivered += 600
			for range pollsUnread {
				c.poll(15 * time.Second)
			}
			dead.Depth, dead.Counters = &snapshot.Depth{Messages: 5000 + 600}, &snapshot.Counters{}
			c.poll(15 * time.Second)
			if c.poll(15 * time.Second); c.verdict("attic").Error.Arrivals.LastMinute != 600 {
				t.Errorf("%s, unread for %d more polls: %+v, want 600", kind, pollsUnread, c.verdict("attic").Error.Arrivals)
			}
			for range 10 {
				c.poll(15 * time.Second)
			}
			if got := c.verdict("attic").Error.Arrivals.Total; got != 600 {
				t.Errorf("%s, unread for %d more polls: %d in the end, want 600", kind, pollsUnread, got)
			}
		}
	}
}

func TestRejectsReportedAfterTheStart(t *testing.T) {
	for _, interval := range []time.Duration{time.Second, 15 * time.Second} {
		// The feeder's counter shows 600 rejects. They are the backlog's, unless those had been reported before.
		for before, want := range map[int64]int64{0: 0, 600: 600} {
			c := newCluster()
			work := c.queue("work", consumed, to("attic"))
			c.queue("attic", maxLength(600)).Depth.Messages, work.Counters.Delivered = 600, before
			c.poll(0)
			work.Counters.Delivered += 600
			for range 60 {
				c.poll(interval)
			}
			if got := c.verdict("attic").Error.Arrivals.Total; got != want {
				t.Errorf("polls of %s, %d reported before: %d arrivals, want %d", interval, before, got, want)
			}
		}
	}
}

func TestArrivalsThatLeaveUnseen(t *testing.T) {
	for name, leave := range map[string]func(*snapshot.Queue){
		"purged and refilled between polls": func(q *snapshot.Queue) { q.Depth.Messages = 1200 },
		"rejected by its consumer":          func(q *snapshot.Queue) { q.Depth.Consumers, q.Counters.Delivered = 1, 3300 },
	} {
		for _, interval := range []time.Duration{time.Second, 15 * time.Second} {
			c := newCluster()
			work, dead := c.queue("work", consumed, to("attic")), c.queue("attic")
			dead.Depth.Messages = 2000
			for second := time.Duration(0); second < 3*time.Minute; second += interval {
				if c.poll(interval); second == time.Minute {
					leave(dead)
				} else if second > time.Minute {
					work.Counters.Delivered = 1200
				}
			}
			if got := c.verdict("attic").Error.Arrivals.Total; got != 1200 {
				t.Errorf("%s, polls of %s: %d arrivals", name, interval, got)
			}
		}
	}
}

func TestReplayThatRotatesMessagesIsNoArrival(t *testing.T) {
	for _, interval := range []int64{1, 15} {
		for _, publishLead := range []int64{-4, 0, 4} {
			c := newCluster()
			c.queue("work", consumed)
			q := c.queue("work.dlq", quorum)
			q.Depth.Messages = 3000
			moved := func(second int64) int64 { return min(max(0, second-60)*100, 3000) }
			for second := int64(0); second < 300; second += interval {
				*q.Counters = snapshot.Counters{Published: 3000 + moved(second+publishLead), Delivered: moved(second), Fetched: moved(second), Settled: moved(second - 1)}
				if second > 200 {
					q.Depth.Messages, q.Counters.Published = 3007, 6007
				}
				c.poll(time.Duration(interval) * time.Second)
			}
			if arrived, failed := c.verdict("work.dlq").Error.Arrivals.Total, c.verdict("work").Outcomes.Failed.Total; arrived != 7 || failed != 7 {
				t.Errorf("polls of %d s, publishes %d s ahead: %d arrived and %d failed, want 7", interval, publishLead, arrived, failed)
			}
		}
	}
}

func TestWitnessesOfArrivalsTakeTurns(t *testing.T) {
	// The first state is one poll, and each later one lasts a minute. The queue has a max-length of 500.
	type state struct{ depth, settled, feederRejects, want int64 }
	for name, states := range map[string][]state{
		"rejects past the limit, a purge, then expiries": {{}, {500, 0, 600, 600}, {0, 0, 600, 600}, {30, 0, 600, 630}},
		"expiries fill it, then rejects pass the limit":  {{}, {500, 0, 0, 500}, {500, 0, 50, 550}},
		"rejects that never came do not count once full": {{depth: 499}, {499, 0, 900, 0}, {499, 0, 900, 0}, {500, 0, 900, 1}},
		"the first reading is in the midst of a replay":  {{depth: 300}, {0, 400, 0, 0}},
	} {
		c := newCluster()
		work, dead := c.queue("work", consumed, to("attic")), c.queue("attic", maxLength(500))
		if states[1].settled > 0 {
			consumed(dead)
		}
		for i, s := range states {
			dead.Depth.Messages, dead.Counters.Delivered, dead.Counters.Settled, work.Counters.Delivered = s.depth, s.settled, s.settled, s.feederRejects
			for poll := 0; poll == 0 || i > 0 && poll < 4; poll++ {
				c.poll(15 * time.Second)
			}
			if got := c.verdict("attic").Error.Arrivals.Total; got != s.want {
				t.Errorf("%s, state %d: %d arrivals, want %d", name, i, got, s.want)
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

func TestDiskAtItsLimitNeedsNoTrend(t *testing.T) {
	for name, c := range map[string]struct {
		bytes int64
		node  snapshot.Node
		named bool
	}{
		"a heavy queue":       {20e6, snapshot.Node{Name: "node", DiskFree: 4e8, DiskFreeLimit: 5e8}, true},
		"a light queue":       {1e6, snapshot.Node{Name: "node", DiskFree: 4e8, DiskFreeLimit: 5e8}, false},
		"room left":           {20e6, snapshot.Node{Name: "node", DiskFree: 6e8, DiskFreeLimit: 5e8}, false},
		"another node's disk": {20e6, snapshot.Node{Name: "other", DiskFree: 4e8, DiskFreeLimit: 5e8}, false},
	} {
		cluster := newCluster()
		q := cluster.queue("work.dlq")
		q.Depth.Messages, q.BodyBytes = 100, &c.bytes
		cluster.nodes = []snapshot.Node{c.node}
		cluster.poll(0)
		if left := cluster.verdicts[0].Error.DiskFullIn; (left != nil && *left == 0) != c.named {
			t.Errorf("%s: full in %v", name, left)
		}
	}
}
