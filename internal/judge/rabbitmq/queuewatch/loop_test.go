package queuewatch

import (
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func TestLoopEndsWhenMessagesAreSettledAgain(t *testing.T) {
	s := newSimulation(1)
	s.perSecond = 10
	w := s.start(10, 0, failsOn(0, requeue))
	if s.run(10 * time.Minute); !s.verdict("work").InLoop() {
		t.Fatal("no loop")
	}
	w.handle = failsOnce(1, requeue)
	if s.run(65 * time.Second); s.verdict("work").InLoop() {
		t.Error("a few retries keep the loop going")
	}
}

func TestPeopleWhoPeekAreNoIncident(t *testing.T) {
	c := newCluster()
	work, dead := c.queue("work"), c.queue("work.dlq")
	*work.Counters = snapshot.Counters{Published: 101, Delivered: 100, Settled: 100}
	work.Depth.Messages, dead.Depth.Messages = 1, 1
	look := snapshot.Counters{Delivered: 1, Fetched: 1, Redelivered: 1}
	for poll := range 200 {
		if *dead.Counters = dead.Counters.Plus(look); poll%4 == 0 {
			*work.Counters = work.Counters.Plus(look)
		}
		c.poll(15 * time.Second)
		for i := range c.verdicts {
			if v := &c.verdicts[i]; page(v) != "" || v.Outcomes.Discarded.Total > 0 {
				t.Fatalf("poll %d: %s has the page %q, and %d lost", poll, v.Name, page(v), v.Outcomes.Discarded.Total)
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
			c.Sampled(v, []snapshot.Peeked{{Redelivered: true, Deaths: []snapshot.Death{{Reason: "made up"}}}}, nil)
			q.Counters.Delivered, q.Counters.Fetched, q.Counters.Redelivered = int64(peeks), int64(peeks), int64(peeks)
		}
	}
	if v := c.verdicts[0]; peeks != 5 || v.Circling() != nil || v.Error.Arrivals.Total != 0 || v.Error.Sample.Deaths["other"] != 1 {
		t.Errorf("after %d peeks: %+v, %+v", peeks, v.Circling(), v.Error.Sample)
	}
}
