package stall

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// group is the history of one group.
type group struct {
	membership
	rule    Rule
	seen    *snapshot.Group
	readAt  poll
	misses  int
	whole   bool // the last reading had all its commits, so one that turns up is new
	working bool // it has had a member or a new commit
	rewinds int
	topics  []*topic // by name
}

func (g *group) idle() bool { return !g.working && !g.rule.AlwaysOn }

// topic is the history of one group in one topic.
type topic struct {
	name      string
	log       *topicLog
	seen      []snapshot.Position
	positions []position // one for each of seen
	// unreadable is true while the broker cannot describe the topic.
	unreadable   bool
	abandoned    bool
	wasAbandoned bool
	subscribedAt time.Time
	lossAt       time.Time
}

func (t *topic) place(g *group, i int) place {
	return place{g, t, &t.positions[i], &t.log.partitions[t.positions[i].partition]}
}

func (t *topic) uncommitted() bool {
	return slices.ContainsFunc(t.positions, func(p position) bool { return !p.committed })
}

func (h *History) observeGroup(g *group, seen *snapshot.Group, snap *snapshot.Kafka) {
	wasWhole := g.whole
	g.whole = snap.AllTopics
	g.seen, g.readAt, g.misses = seen, h.now, 0
	g.observe(seen, h.now.number)
	g.working = g.working || g.live || g.unseenMembers > 0

	topics := h.withRemembered(g, snap)
	next := make([]*topic, len(topics))
	for i, in := range topics {
		t := g.topic(in.Name)
		if log := h.logOf(in.Topic); t == nil || t.log != log {
			t = &topic{name: in.Name, log: log}
		}
		next[i] = t
		if t.unreadable = len(in.Logs) == 0; t.unreadable {
			g.whole = false
			continue
		}
		t.observeSubscription(in.Subscribed, seen.SubscriptionKnown, h.now.ended)
		t.align(in.Positions, !in.Subscribed && !seen.SubscriptionKnown)
		for j := range t.positions {
			t.positions[j].observeCommit(g, t.seen[j], wasWhole)
			g.whole = g.whole && !t.seen[j].Unread
		}
	}
	g.topics = next
	// Only now is it known whether the group is idle.
	for _, t := range g.topics {
		for j := range t.positions {
			h.observePosition(t.place(g, j), t.seen[j])
		}
	}
}

func (g *group) topic(name string) *topic {
	i, found := slices.BinarySearchFunc(g.topics, name, func(t *topic, name string) int { return strings.Compare(t.name, name) })
	if !found {
		return nil
	}
	return g.topics[i]
}

// withRemembered adds the group's topics that the snapshot lacks for no good reason.
func (h *History) withRemembered(g *group, snap *snapshot.Kafka) []snapshot.GroupTopic {
	topics := g.seen.Topics
	if g.seen.SubscriptionKnown && snap.AllTopics {
		return topics
	}
	for _, t := range g.topics {
		i, found := slices.BinarySearchFunc(topics, t.name, func(in snapshot.GroupTopic, name string) int { return strings.Compare(in.Name, name) })
		if found || h.logs[t.name] != t.log {
			continue
		}
		if now := snap.Topic(t.name); now == nil {
			// It was not deleted, only not listed.
			topics = slices.Insert(slices.Clip(topics), i, snapshot.GroupTopic{Topic: &snapshot.Topic{Name: t.name}})
		} else if t.uncommitted() && !g.seen.SubscriptionKnown {
			// A consumer that crashes on its first record leaves no other trace.
			topics = slices.Insert(slices.Clip(topics), i, snapshot.GroupTopic{Topic: now})
		}
	}
	return topics
}

func (t *topic) observeSubscription(subscribed, known bool, at time.Time) {
	t.wasAbandoned = t.abandoned
	if subscribed {
		t.abandoned, t.subscribedAt = false, at
	} else if known {
		t.abandoned = true
	}
}

// align gives each seen position its history. With remember, positions without a commit stay though they are not seen.
func (t *topic) align(seen []snapshot.Position, remember bool) {
	byPartition := func(p snapshot.Position, partition int32) int { return cmp.Compare(p.Partition, partition) }
	for _, old := range t.positions {
		if remember && !old.committed {
			if i, found := slices.BinarySearchFunc(seen, old.partition, byPartition); !found {
				seen = slices.Insert(slices.Clip(seen), i, snapshot.Position{Partition: old.partition})
			}
		}
	}
	t.seen = seen
	if slices.EqualFunc(t.positions, seen, func(p position, s snapshot.Position) bool { return p.partition == s.Partition }) {
		return
	}
	next := make([]position, len(seen))
	for i, s := range seen {
		next[i].partition = s.Partition
	}
	for _, old := range t.positions {
		if i, found := slices.BinarySearchFunc(seen, old.partition, byPartition); found {
			next[i] = old
		}
	}
	t.positions = next
}
