package queuewatch

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func TestRoles(t *testing.T) {
	for name, c := range map[string]struct {
		declare func(*cluster)
		want    string // error queues, each with its feeders
	}{
		"work queue with a TTL": {func(c *cluster) {
			c.queue("work", ttl, to("attic"))
			c.queue("attic")
		}, "attic<work"},
		"delay queue before a consumed work queue": {func(c *cluster) {
			c.queue("later", ttl, to("work"))
			c.queue("work", consumed)
		}, ""},
		"delay queue before a work queue with its own error queue": {func(c *cluster) {
			c.queue("later", ttl, to("work"))
			c.queue("work", to("attic"))
			c.queue("attic")
		}, "attic<work"},
		"messages with a TTL of their own": {func(c *cluster) {
			c.queue("later", to("work")).Counters.Published = 5
			c.queue("work", consumed)
		}, ""},
		"delay queue that says so, before an idle work queue": {func(c *cluster) {
			c.queue("retry.mail", ttl, to("mail"))
			c.queue("mail")
		}, ""},
		"consumed error queue that says so, behind an idle work queue with a TTL": {func(c *cluster) {
			c.queue("work", ttl, to("failed-jobs"))
			c.queue("failed-jobs", consumed)
		}, "failed-jobs<work"},
		"timer before a consumed queue with a dead-letter name": {func(c *cluster) {
			c.queue("order.timer", ttl, to("order.dead.queue")).Counters.Published = 1500
			c.queue("order.dead.queue", consumed)
			c.queue("order", ttl, to("order.dlq")).Counters.Published = 1500
			c.queue("order.dlq", consumed)
		}, ""},
		"work queue with a TTL whose consumer has stopped": {func(c *cluster) {
			*c.queue("order", ttl, to("order.dlq")).Counters = snapshot.Counters{Published: 1500, Delivered: 500, Settled: 500}
			c.queue("order.dlq", consumed)
		}, "order.dlq<order"},
		"consumed error queue that an idle work queue with a TTL shares": {func(c *cluster) {
			c.queue("idle", ttl, to("attic"))
			c.queue("work", consumed, to("attic"))
			c.queue("attic", consumed)
		}, "attic<idle,work"},
		"error queue that says so, and leads back to an idle work queue": {func(c *cluster) {
			c.queue("work", to("rejected"))
			c.queue("rejected", to("work"))
		}, "rejected<work"},
		"consumed error queue": {func(c *cluster) {
			c.queue("work", ttl, consumed, to("attic"))
			c.queue("attic", consumed)
		}, "attic<work"},
		"retry ladder": {func(c *cluster) {
			c.queue("work", to("one"))
			c.queue("one", ttl, to("two"))
			c.queue("two", ttl, to("work"))
		}, ""},
		"retry queue with a dead-letter name": {func(c *cluster) {
			c.queue("work", to("work.dlq"))
			c.queue("work.dlq", ttl, to("work"))
		}, ""},
		"retry with a copy kept": {func(c *cluster) {
			c.exchange("both", "fanout", "", "lobby", "", "attic")
			c.queue("work", via("both"))
			c.queue("lobby", ttl, to("work"))
			c.queue("attic")
		}, "attic<work"},
		"error queue that is replayed by hand": {func(c *cluster) {
			c.queue("work", consumed, to("attic"))
			c.queue("attic", to("work"))
		}, "attic<work"},
		"shared retry queue that keeps keys": {func(c *cluster) {
			c.exchange("main", "direct", "a", "a", "b", "b")
			c.exchange("again", "topic", "#", "lobby")
			c.queue("a", via("again"))
			c.queue("b", via("again"))
			c.queue("lobby", ttl, via("main"))
		}, ""},
		"shared exchange that keeps keys": {func(c *cluster) {
			c.exchange("main", "topic", "a.*", "a", "b.new", "b")
			c.exchange("dead", "topic", "a.#", "attic", "b.#", "cellar")
			c.queue("a", via("dead"))
			c.queue("b", via("dead"))
			c.queue("attic")
			c.queue("cellar")
		}, "attic<a cellar<b"},
		"keys that the bindings do not suggest": {func(c *cluster) {
			c.exchange("dead", "direct", "x", "attic", "y", "bystander")
			c.queue("work", via("dead"))
			c.queue("attic")
			c.queue("bystander", consumed)
		}, "attic<work"},
		"dead-lettering to the ordinary exchange": {func(c *cluster) {
			c.exchange("main", "direct", "a", "a", "b", "b")
			c.queue("a", via("main"))
			c.queue("b")
		}, ""},
		"one policy for all queues": {func(c *cluster) {
			c.exchange("dead", "topic", "#", "attic")
			c.queue("work", ttl, via("dead"))
			c.queue("attic", ttl, via("dead"))
		}, "attic<work"},
		"retry by the message's own key": {func(c *cluster) {
			c.exchange("again", "fanout", "", "lobby")
			c.queue("work", via("again"))
			c.queue("lobby", ttl, via(""))
		}, ""},
		"subscribers that dead-letter to their own exchange": {func(c *cluster) {
			c.exchange("events", "fanout", "", "a", "", "b")
			c.queue("a", consumed, via("events"))
			c.queue("b", consumed, via("events"))
		}, ""},
		"target whose policy is not known yet": {func(c *cluster) {
			c.queue("work", to("lobby"))
			c.queue("lobby").Policy = nil
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := newCluster()
			c.declare(cluster)
			cluster.poll(0)
			var found []string
			for _, v := range cluster.verdicts {
				if v.Error != nil {
					found = append(found, v.Name+"<"+strings.Join(v.Role.Feeders, ","))
				}
			}
			if got := strings.Join(found, " "); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestPublishesAheadOfTheDepthAreNoExpiry(t *testing.T) {
	c := newCluster()
	work := c.queue("work", to("attic"))
	c.queue("attic", consumed)
	for second := range 30 {
		if c.poll(time.Second); c.verdict("attic").Error == nil {
			t.Fatalf("second %d: a work queue with no consumer yet was taken for a delay queue", second)
		}
		work.Depth.Messages, work.Counters.Published = work.Counters.Published, work.Counters.Published+100
	}
	work.Depth.Messages = 0
	if c.poll(snapshot.StatisticsSkew); c.verdict("attic").Error != nil {
		t.Error("messages that left undelivered were not taken to have expired")
	}
}

func TestTakingAMessageChangesNoRole(t *testing.T) {
	c := newCluster()
	c.queue("work", consumed, to("lobby"))
	waiting := []*snapshot.Queue{c.queue("lobby", ttl, to("work")), c.queue("later", ttl, to("work")), c.queue("own-ttl", to("work"))}
	waiting[1].Counters.Published, waiting[2].Counters.Published = 1500, 1500
	for poll := range 20 {
		for _, q := range waiting {
			switch q.Depth.Consumers = 0; poll {
			case 5: // from the management UI
				*q.Counters = q.Counters.Plus(snapshot.Counters{Delivered: 1, Fetched: 1, Settled: 1})
			case 10: // with a command-line consumer
				q.Depth.Consumers, *q.Counters = 1, q.Counters.Plus(snapshot.Counters{Delivered: 20, Settled: 20})
			}
		}
		c.poll(15 * time.Second)
		for _, v := range c.verdicts {
			if (v.Role.Kind == topology.Work) != (v.Name == "work") || v.Error != nil || v.Role.Reason == "" {
				t.Fatalf("poll %d: %s has the role %+v", poll, v.Name, v.Role)
			}
		}
	}
}

func TestUncertainLossIsNotReported(t *testing.T) {
	c := newCluster()
	c.exchange("plugin", "x-recent-history")
	c.exchange("racing", "fanout", "", "newer than the list")
	c.exchanges["governed"] = &snapshot.Exchange{Type: "direct", AlternateUnknown: true}
	c.exchanges["circular"] = &snapshot.Exchange{Type: "direct", Alternate: new("circular")}
	for name := range c.exchanges {
		c.queue(name, via(name))
	}
	c.poll(0)
	for _, v := range c.verdicts {
		if (v.Loss.Risk == topology.NoRoute) != (v.Name == "circular") {
			t.Errorf("%s: risk %q", v.Name, v.Loss.Risk)
		}
	}
}

func TestChurnLeavesNothingBehind(t *testing.T) {
	c := newCluster()
	for i := range 500 {
		c.queues = nil
		c.queue(fmt.Sprint("work-", i), to(fmt.Sprint("attic-", i)))
		c.queue(fmt.Sprint("attic-", i))
		c.poll(time.Minute)
	}
	if kept := len(c.Tracker.queues); kept > 4+int(forgetAfter/time.Minute) {
		t.Errorf("%d queues are remembered", kept)
	}
	c.queues = nil
	c.poll(time.Minute)
	if c.poll(forgetAfter + time.Second); len(c.Tracker.queues) > 0 {
		t.Errorf("%d queues are remembered after all are gone", len(c.Tracker.queues))
	}
}

func TestMissingStatisticsBecomeAFault(t *testing.T) {
	c := newCluster()
	q := c.queue("work")
	q.Depth, q.Counters, q.Policy = nil, nil, nil
	isFault := func(p snapshot.Problem) bool { return !p.Optional }
	if c.poll(0); slices.ContainsFunc(c.Unread(c.verdicts), isFault) {
		t.Error("a new work queue makes the poll incomplete")
	}
	if c.poll(statisticsDue + time.Second); !slices.ContainsFunc(c.Unread(c.verdicts), isFault) {
		t.Error("statistics that never come go unreported")
	}
}

// BenchmarkJudge has each service dead-letter through one shared exchange. Time and memory should grow as the services do.
func BenchmarkJudge(b *testing.B) {
	for _, kind := range []string{"direct", "topic", "fanout", "headers"} {
		for _, services := range []int{1000, 10000} {
			b.Run(fmt.Sprint(kind, "/", 2*services, "-queues"), func(b *testing.B) {
				c := sharedExchange(kind, services)
				b.ReportAllocs()
				for b.Loop() {
					c.poll(15 * time.Second)
				}
			})
		}
	}
}

func sharedExchange(kind string, services int) *cluster {
	c := newCluster()
	var bindings []string
	for i := range services {
		key := c.queue(fmt.Sprint("work-", i), via("dead")).Name
		if kind == "topic" {
			key += ".#"
		}
		bindings = append(bindings, key, c.queue(fmt.Sprint("attic-", i)).Name)
	}
	c.exchange("dead", kind, bindings...)
	return c
}

func TestSharedExchangeListsFewFeeders(t *testing.T) {
	for kind, want := range map[string]int{"direct": 1, "topic": 1, "fanout": 20, "headers": 20} {
		c := sharedExchange(kind, 1000)
		if c.poll(0); len(c.verdict("attic-999").Role.Feeders) != want {
			t.Errorf("%s: %d feeders, want %d", kind, len(c.verdict("attic-999").Role.Feeders), want)
		}
	}
}

func TestTenTimesTheQueuesOnASharedExchangeAllocateAtMostTwelveTimesAsMuch(t *testing.T) {
	for _, kind := range []string{"direct", "topic", "fanout", "headers"} {
		allocated := func(services int) uint64 {
			c := sharedExchange(kind, services)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			c.poll(0)
			runtime.ReadMemStats(&after)
			return after.TotalAlloc - before.TotalAlloc
		}
		if few, many := allocated(200), allocated(2000); many > 12*few {
			t.Errorf("%s: %d bytes for 400 queues, and %d for 4,000", kind, few, many)
		}
	}
}
