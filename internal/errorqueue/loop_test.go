package errorqueue

import (
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// traffic is what happens in one second.
type traffic struct{ delivered, redelivered, settled, held int64 }

func steady(t traffic) func(int) traffic { return func(int) traffic { return t } }

func every(seconds int, t traffic) func(int) traffic {
	return func(second int) traffic {
		if second%seconds == 1 {
			return t
		}
		return traffic{}
	}
}

func TestLoopTimelines(t *testing.T) {
	for name, c := range map[string]struct {
		at     func(second int) traffic
		cycle  bool
		isLoop bool
	}{
		"one message":                  {at: steady(traffic{200, 200, 0, 0}), isLoop: true},
		"outnumbered three to one":     {at: steady(traffic{100, 25, 75, 0}), isLoop: true},
		"a crash every ten seconds":    {at: every(10, traffic{1, 1, 0, 0}), isLoop: true},
		"reject and TTL":               {at: every(5, traffic{1, 0, 0, 0}), cycle: true, isLoop: true},
		"a few fail once":              {at: steady(traffic{101, 1, 100, 0})},
		"a few are retried":            {at: steady(traffic{101, 0, 100, 0}), cycle: true},
		"rejects into an error queue":  {at: steady(traffic{50, 0, 0, 0})},
		"a batch is being gathered":    {at: steady(traffic{5, 0, 0, 5}), cycle: true},
		"redelivered and then settled": {at: steady(traffic{5, 5, 5, 0})},
		"a restart every 90 seconds":   {at: every(90, traffic{2500, 2500, 0, 0})},
	} {
		for _, interval := range []int{1, 15, 30} {
			for second, got := range loopVerdicts(c.at, c.cycle, interval) {
				must, may := c.isLoop && second >= 65+interval && second <= 300, c.isLoop && second >= 60 && second <= 345+interval
				if got && !may || !got && must {
					t.Errorf("%s, polls of %d s: loop is %v at second %d", name, interval, got, second)
				}
			}
		}
	}
}

// loopVerdicts runs 300 s of traffic and 100 of quiet, with statistics every 5 s. It returns each poll's verdict by its second.
func loopVerdicts(at func(second int) traffic, cycle bool, interval int) map[int]bool {
	c := newCluster()
	q := c.queue("work", consumed, to("next"))
	if next := c.queue("next"); cycle {
		ttl(next)
		to("work")(next)
	}
	c.poll(0)
	var sum traffic
	verdicts := map[int]bool{}
	for second := 1; second <= 400; second++ {
		if now := at(second); second <= 300 {
			sum = traffic{sum.delivered + now.delivered, sum.redelivered + now.redelivered, sum.settled + now.settled, sum.held + now.held}
		}
		if second%5 == 0 {
			*q.Counters = snapshot.Counters{Delivered: sum.delivered, Redelivered: sum.redelivered, Settled: sum.settled}
			q.Depth.Unacked, q.Depth.Messages = sum.held, sum.held
		}
		if second%interval == 0 {
			c.poll(time.Duration(interval) * time.Second)
			circling := c.verdict("work").Circling
			verdicts[second] = circling != nil && circling.Loop
		}
	}
	return verdicts
}

func TestBatchOnARetryCycleIsNoLoop(t *testing.T) {
	for _, interval := range []int{1, 3, 15} {
		c := newCluster()
		c.settings.LoopAfter = 10 * time.Second
		q := c.queue("work", consumed, to("lobby"))
		c.queue("lobby", ttl, to("work"))
		for second := range 120 {
			// The depth and the counters are reported at different moments, which drift.
			if held := int64(10*second - second/5); second%5 == 0 {
				q.Depth.Messages, q.Depth.Unacked = held, held
			} else if second%5 == 2 {
				q.Counters.Delivered = int64(10 * second)
			}
			if second%interval != 0 {
				continue
			}
			if c.poll(time.Duration(interval) * time.Second); c.verdict("work").Circling != nil && c.verdict("work").Circling.Loop {
				t.Fatalf("polls of %d s: a loop at second %d", interval, second)
			}
		}
	}
}

func TestOwnPeeksAreNotTraffic(t *testing.T) {
	c := newCluster()
	q := c.queue("work.dlq")
	q.Depth.Messages = 10
	peeks := 0
	for range 100 {
		c.poll(15 * time.Second)
		for _, v := range c.DueSamples(c.verdicts) {
			peeks++
			c.Sampled(v, []snapshot.Peeked{{Redelivered: true, DeathReason: "made up"}}, nil)
			q.Counters.Delivered, q.Counters.Fetched, q.Counters.Redelivered = int64(peeks), int64(peeks), int64(peeks)
		}
	}
	if v := c.verdicts[0]; peeks != 5 || v.Circling != nil || v.Error.Arrivals.Total != 0 || v.Error.Sample.Deaths["other"] != 1 {
		t.Errorf("after %d peeks: %+v, %+v", peeks, v.Circling, v.Error.Sample)
	}
}
