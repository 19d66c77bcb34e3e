package findings

import (
	"slices"
	"strings"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// ring gives each queue a consumer, and lets it dead-letter into the next.
func (e *estate) ring(names ...string) (queues []*snapshot.Queue) {
	for i, name := range names {
		q := e.queue(name)
		q.Depth.Consumers, q.Arguments = 1, snapshot.QueueSettings{DeadLetterExchange: new(""), DeadLetterKey: &names[(i+1)%len(names)]}
		queues = append(queues, q)
	}
	return queues
}

// passOn has a message that the first queue has delivered rejected so many times, and then acknowledged. Each takes some seconds.
func (e *estate) passOn(ring []*snapshot.Queue, rejects, seconds int) {
	if rejects == 0 {
		acknowledge(ring[0])
		return
	}
	ring[0].Depth.Messages, ring[0].Depth.Unacked = ring[0].Depth.Messages+1, ring[0].Depth.Unacked+1
	e.later[e.second+seconds] = append(e.later[e.second+seconds], func() {
		ring[0].Depth.Messages, ring[0].Depth.Unacked = ring[0].Depth.Messages-1, ring[0].Depth.Unacked-1
		ring[1].Counters.Delivered++
		e.passOn(slices.Concat(ring[1:], ring[:1]), rejects-1, seconds)
	})
}

func TestQueuesThatDeadLetterIntoEachOther(t *testing.T) {
	const loop, forEver = "RabbitMQRedeliveryLoop ", 1 << 30
	poisoned := func(rejects, seconds int, names ...string) func(*estate) {
		return func(e *estate) {
			if ring := e.ring(names...); e.second == 300 {
				e.timer(names[0], 1, func(*snapshot.Queue) { e.passOn(ring, rejects, seconds) })
			}
		}
	}
	spins := func(other string) func(*estate) {
		return func(e *estate) {
			e.traffic("a", 2, acknowledge)
			for _, q := range e.ring("a", other) {
				if e.inIncident() {
					q.Counters.Delivered += 500
				}
			}
		}
	}
	for name, c := range map[string]struct {
		eachSecond func(*estate)
		// want begins the only line that is seen, if any.
		want string
	}{
		"a message goes round two":         {poisoned(forEver, 1, "a", "b"), loop},
		"it does so slowly":                {poisoned(forEver, 20, "a", "b"), loop},
		"it goes round three":              {poisoned(forEver, 2, "a", "b", "c"), loop},
		"it spins amid good traffic":       {spins("b"), loop},
		"it spins through an error queue":  {spins("a.failed"), "RabbitMQ"},
		"it is finished after five rounds": {poisoned(10, 10, "a", "b"), ""},
		"each handles a third of the other's messages": {func(e *estate) {
			ring := e.ring("a", "b")
			for _, from := range [][]*snapshot.Queue{ring, {ring[1], ring[0]}} {
				e.traffic(from[0].Name, 1, acknowledge)
				e.traffic(from[0].Name, 0.5, func(*snapshot.Queue) { e.passOn(from, 1, 1) })
			}
		}, ""},
		"the second handles all of the first one's messages": {func(e *estate) {
			ring := e.ring("a", "b")
			e.traffic("a", 1, func(*snapshot.Queue) { e.passOn(ring, 1, 1) })
		}, "RabbitMQAllMessagesFailing a"},
		"the third handles what two reject, once a minute": {func(e *estate) {
			if ring := e.ring("a", "b", "c"); e.second%60 == 0 {
				e.timer("a", 1, func(*snapshot.Queue) { e.passOn(ring, 2, 1) })
			}
		}, ""},
	} {
		for seed := range uint64(4) {
			got, _ := play(seed, func(e *estate) {
				e.killedAt = int(seed%2) * 600
				c.eachSecond(e)
			})
			if len(got) != min(1, len(c.want)) || !strings.HasPrefix(strings.Join(got, ""), c.want) {
				t.Errorf("%s, seed %d: got %q", name, seed, got)
			}
		}
	}
}

func TestALoopOfRequeuesIsNotSaidToGoThroughTheRetryQueue(t *testing.T) {
	got, _ := play(0, func(e *estate) {
		work := e.queue("q")
		if e.retryQueue(); e.inIncident() {
			*work.Depth = snapshot.Depth{Messages: 1, Unacked: 1, Consumers: 1}
			*work.Counters = work.Counters.Plus(snapshot.Counters{Delivered: 500, Redelivered: 500})
		}
	})
	if len(got) != 1 || !strings.HasPrefix(got[0], "RabbitMQRedeliveryLoop q") || !strings.Contains(got[0], "Any that are rejected go round through") {
		t.Errorf("got %q", got)
	}
}

// Quorum queues mark a dead letter as redelivered, so each shows the loop by itself, before either is seen to reject nearly everything.
func TestALoopThroughTwoQuorumQueuesIsOnePageThatNamesBoth(t *testing.T) {
	for name, every := range map[string]struct{ work, backup int }{
		"one has traffic":    {work: 1, backup: 1 << 30},
		"both have a little": {work: 20, backup: 20},
	} {
		for seed := range uint64(4) {
			got, _ := play(seed, func(e *estate) {
				e.killedAt = int(seed%2) * 360
				ring := e.ring("work", "backup")
				for queue, seconds := range map[string]int{"work": every.work, "backup": every.backup} {
					if e.second%seconds == 0 {
						e.timer(queue, 1, acknowledge)
					}
				}
				if e.second == 300 {
					e.timer("work", 1, func(*snapshot.Queue) { e.passOn(ring, 1<<30, 1) })
				}
				for _, q := range ring {
					q.Counters.Redelivered = q.Counters.Delivered - q.Counters.Published
				}
			})
			if len(got) != 1 || !strings.HasPrefix(got[0], "RabbitMQRedeliveryLoop") || !strings.Contains(got[0], "backup") || !strings.Contains(got[0], "work") {
				t.Errorf("%s, seed %d: got %q", name, seed, got)
			}
		}
	}
}

func TestLoopsInQueuesThatShareARetryQueuePageApart(t *testing.T) {
	got, _ := play(0, func(e *estate) {
		e.exchanges["retry"] = &snapshot.Exchange{Type: "fanout", Bindings: []snapshot.Binding{{Destination: "wait"}}}
		e.exchanges["in"] = &snapshot.Exchange{Type: "direct", Bindings: []snapshot.Binding{{Key: "a", Destination: "a"}, {Key: "b", Destination: "b"}}}
		for _, name := range []string{"a", "b"} {
			q := e.queue(name)
			if q.Arguments.DeadLetterExchange = new("retry"); e.inIncident() {
				*q.Depth = snapshot.Depth{Messages: 1, Unacked: 1, Consumers: 1}
				*q.Counters = q.Counters.Plus(snapshot.Counters{Delivered: 500, Redelivered: 500})
			}
		}
		e.queue("wait").Arguments = snapshot.QueueSettings{MessageTTL: new(int64(20_000)), DeadLetterExchange: new("in")}
	})
	if len(got) != 2 || !strings.HasPrefix(got[0], "RabbitMQRedeliveryLoop a") || !strings.HasPrefix(got[1], "RabbitMQRedeliveryLoop b") {
		t.Errorf("got %q", got)
	}
}
