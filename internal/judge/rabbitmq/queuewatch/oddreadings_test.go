package queuewatch

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func quorum(q *snapshot.Queue) { q.Type = snapshot.Quorum }

func (c *cluster) isComplete() bool {
	return snapshot.Health{Up: true, Problems: c.Unread(c.verdicts)}.Complete()
}

// oddReadings each spoil what a poll sees of a queue. The cluster is restored afterwards.
var oddReadings = map[string]func(*cluster, *snapshot.Queue){
	"a doubled depth": func(_ *cluster, q *snapshot.Queue) {
		q.Depth.Messages, q.Depth.Unacked = 2*q.Depth.Messages, 2*q.Depth.Unacked
	},
	"a depth of 0":                  func(_ *cluster, q *snapshot.Queue) { *q.Depth = snapshot.Depth{} },
	"a node's counters are missing": func(_ *cluster, q *snapshot.Queue) { *q.Counters = snapshot.Counters{Published: 1} },
	"no statistics":                 func(_ *cluster, q *snapshot.Queue) { q.Depth, q.Counters, q.Policy, q.BodyBytes = nil, nil, nil, nil },
	"an empty listing":              func(c *cluster, _ *snapshot.Queue) { c.queues = nil },
	"a listing without it": func(c *cluster, q *snapshot.Queue) {
		c.queues = slices.DeleteFunc(slices.Clone(c.queues), func(other *snapshot.Queue) bool { return other == q })
	},
}

// pollOddly spoils the polls of six seconds, or one poll.
func (c *cluster) pollOddly(q *snapshot.Queue, interval time.Duration, spoil func(*cluster, *snapshot.Queue)) {
	queues, saved := c.queues, *q
	q.Depth, q.Counters = new(*q.Depth), new(*q.Counters)
	spoil(c, q)
	for range max(1, 6*time.Second/interval) {
		c.poll(interval)
	}
	c.queues, *q = queues, saved
}

func TestOddReadingsAreNoArrivals(t *testing.T) {
	for name, spoil := range oddReadings {
		for _, interval := range []time.Duration{time.Second, 15 * time.Second} {
			c := newCluster()
			c.queue("work", consumed, to("attic"))
			q := c.queue("attic", quorum)
			q.Depth.Messages, *q.Counters = 3000, snapshot.Counters{Published: 8001, Delivered: 5001, Settled: 5001}
			for poll := range 120 {
				switch poll {
				case 30:
					c.pollOddly(q, interval, spoil)
				case 80:
					q.Depth.Messages += 7
				}
				c.poll(interval)
			}
			if got := c.verdict("attic").Error.Arrivals.Total; got != 7 {
				t.Errorf("%s, polls of %s: %d arrivals, want 7", name, interval, got)
			}
		}
	}
}

func TestOddReadingsResetNoClock(t *testing.T) {
	for _, incident := range []string{"a fast loop", "a handler hangs", "crashes with Kubernetes' back-off", "a retry queue with a TTL of a minute"} {
		for name, spoil := range oddReadings {
			s := newSimulation(1)
			incidents[incident].stage(s)
			s.run(incidents[incident].within)
			s.pollOddly(s.work, 15*time.Second, spoil)
			i := slices.IndexFunc(s.verdicts, func(v Verdict) bool { return v.Name == "work" })
			if pages := i >= 0 && page(&s.verdicts[i]) != ""; !pages && s.isComplete() {
				t.Errorf("%s, %s: the poll is complete, and has no page", incident, name)
			}
			s.now += 15 * time.Second
			s.onPoll = func(v *Verdict) {
				if page(v) == "" {
					t.Fatalf("%s, %s: the page has ended", incident, name)
				}
			}
			s.run(time.Minute)
		}
	}
}

func TestNodeThatWasAwayAtTheStart(t *testing.T) {
	for uptime, want := range map[time.Duration]int64{time.Hour: 0, 10 * time.Second: 5000} {
		c := newCluster()
		q := c.queue("work.dlq")
		c.members = map[string]snapshot.NodeState{"a": {Running: true, Uptime: time.Hour}, "b": {}}
		c.poll(0)
		c.poll(time.Minute)
		// The list of nodes shows the node one poll before the queue shows its counters. After a restart, those are new.
		c.members = map[string]snapshot.NodeState{"a": {Running: true, Uptime: time.Hour}, "b": {Running: true, Uptime: uptime}}
		c.poll(15 * time.Second)
		q.Counters.Published = 5000
		for range 5 {
			c.poll(15 * time.Second)
		}
		if got := c.verdicts[0].Error.Arrivals.Total; got != want {
			t.Errorf("back with an uptime of %s: %d arrivals, want %d", uptime, got, want)
		}
	}
}

func TestMissingFeederChangesNoRole(t *testing.T) {
	c := newCluster()
	work := c.queue("work", to("attic"))
	c.queue("attic")
	c.poll(0)
	if c.pollOddly(work, 15*time.Second, oddReadings["a listing without it"]); c.verdict("attic").Error == nil {
		t.Error("one listing without its feeder ended an error queue's role")
	}
}

func TestUnreadNodesKeepTheDiskTrend(t *testing.T) {
	c := newCluster()
	q := c.queue("work.dlq")
	for minute := range int64(16) {
		q.Depth.Messages += 100_000
		if c.nodes = []snapshot.Node{{Name: "node", DiskFree: 8e9 - minute*1e8, DiskFreeLimit: 5e8}}; minute == 14 {
			c.nodes = nil
		}
		c.poll(time.Minute)
	}
	if left := c.verdicts[0].Error.DiskFullIn; left == nil || left.Round(time.Minute) != time.Hour {
		t.Errorf("full in %v", left)
	}
}

func TestHaltedQueuesNameTheStoppedNodes(t *testing.T) {
	c := newCluster()
	c.members = map[string]snapshot.NodeState{"a": {Running: true}, "b": {}, "c": {}}
	for _, name := range []string{"one", "two"} {
		*c.queue(name) = snapshot.Queue{
			QueueID: snapshot.QueueID{VHost: "/", Name: name}, Type: snapshot.Quorum, Node: "a",
			Halted: "minority", Members: []string{"c", "a", "b"}, Online: []string{"a", "c"},
		}
	}
	c.poll(0)
	if problems := c.Unread(c.verdicts); len(problems) != 1 || problems[0].Fix != "bring back b or c" || !strings.Contains(problems[0].Cause, "and 1 more") {
		t.Errorf("%+v", problems)
	}
}
