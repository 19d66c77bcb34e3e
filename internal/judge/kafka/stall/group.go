package stall

import (
	"slices"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/habit"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// group is the history of one group.
type group struct {
	seen    *snapshot.Group
	family  family
	members membership
	topics  []*topic // by name
	// habit is learned from all the group's topics. It stands in for a topic whose own habit is not known.
	habit habit.Habit
	// unplaced is nil unless members have left while no topic of the group was known.
	unplaced *unplacedCrashes

	metAt, readAt time.Time
	// readIn is the last poll that read the logs too.
	readIn int32
	// missing is raised if the last complete list of groups lacked this one.
	missing doubt
	// longUnwatched is true in the first reading after the exporter was away for longer than stall-after.
	// Nothing says when its changes happened, so they teach nothing and blame nobody.
	longUnwatched bool
	rewinds       int
	// whole is true if the last reading had all the group's commits, so that a commit that turns up is new.
	whole bool
	// working is true if the group has had a member or a new commit, or was made while we watched.
	working bool
	// noWaits is true if the last reading left no wait, which spares later steps the search for one.
	noWaits    bool
	hasCommits bool
	// onlyReadsSince is when the group showed that it goes on without commits. It is zero if it has not, or has committed since.
	onlyReadsSince time.Time
}

func (h *History) observeGroup(g *group, seen *snapshot.Group, snap *snapshot.Kafka) {
	g.seen = seen
	g.members.observe(seen, h.now)
	g.working = g.working || g.members.everLive

	wasWhole := g.whole
	g.whole = snap.AllTopics
	topics := withGlimpsed(h.withRemembered(g, snap), seen.Glimpses, snap)
	next := g.topics
	if !g.hasTopics(topics) {
		next = make([]*topic, len(topics))
		for i, in := range topics {
			next[i] = g.topic(in.Name)
		}
	}
	var longest commits
	for i, in := range topics {
		t := next[i]
		if log := h.logOf(in.Topic); t == nil || t.log != log {
			t = &topic{name: in.Name, log: log, rule: h.settings.RuleFor(seen.Name, in.Name)}
		}
		next[i] = t
		t.unreadable = len(in.Logs) == 0
		if t.unreadable {
			g.whole = false
			continue
		}
		t.observeSubscription(in.Subscribed, g, h.now)
		t.align(in, !in.Subscribed && !seen.SubscriptionKnown)
		if made := h.observeCommits(g, t, wasWhole); made.seen() && made.pause.Length >= longest.pause.Length {
			longest = made
		}
	}
	g.topics = next
	g.noteUnplacedCrash(h.now)
	if longest.seen() && !longest.partial {
		g.habit.Learn(longest.pause, longest.stallAfter)
	}
	g.hasCommits = slices.ContainsFunc(g.topics, (*topic).hasCommits)
	if g.hasCommits {
		g.onlyReadsSince = time.Time{}
	}

	// Only now is it known whether the group is working.
	anyRead := len(g.topics) == 0
	g.noWaits = true
	for _, t := range g.topics {
		h.dateBacklog(g, t)
		t.sumLag(g)
		for j := range t.positions {
			h.observePosition(t.place(g, j), t.seen[j])
			anyRead = anyRead || t.positions[j].readIn == h.now.number
			g.noWaits = g.noWaits && t.positions[j].wait() == nil
		}
	}
	if anyRead {
		g.readIn, g.longUnwatched = h.now.number, false
	}
}

// hasTopics reports whether the group's topics are these, as in nearly every poll.
func (g *group) hasTopics(topics []snapshot.GroupTopic) bool {
	return slices.EqualFunc(g.topics, topics, func(t *topic, in snapshot.GroupTopic) bool { return t.name == in.Name })
}

func (g *group) topic(name string) *topic {
	i, found := slices.BinarySearchFunc(g.topics, name, func(t *topic, name string) int { return strings.Compare(t.name, name) })
	if !found {
		return nil
	}
	return g.topics[i]
}

func findTopic(topics []snapshot.GroupTopic, name string) (int, bool) {
	return slices.BinarySearchFunc(topics, name, func(in snapshot.GroupTopic, name string) int { return strings.Compare(in.Name, name) })
}

// withRemembered returns the group's topics, with those that the snapshot lacks for no good reason.
func (h *History) withRemembered(g *group, snap *snapshot.Kafka) []snapshot.GroupTopic {
	topics := g.seen.Topics
	if g.hasTopics(topics) {
		return topics
	}
	for _, t := range g.topics {
		i, found := findTopic(topics, t.name)
		if found || h.logs[t.name] != t.log {
			continue
		}
		now := snap.Topic(t.name)
		switch {
		case now == nil:
			now = &snapshot.Topic{Name: t.name} // it is not listed, but not known to be deleted
		case t.lacksCommits() && !g.seen.SubscriptionKnown:
			// A consumer that crashes on its first record leaves no other trace.
		case slices.ContainsFunc(t.positions, position.worthDoubting):
		default:
			continue
		}
		topics = slices.Insert(slices.Clip(topics), i, snapshot.GroupTopic{Topic: now})
	}
	return topics
}

// withGlimpsed adds the topics that members read between two polls, without committing anything there.
func withGlimpsed(topics []snapshot.GroupTopic, glimpses []snapshot.Glimpse, snap *snapshot.Kafka) []snapshot.GroupTopic {
	for _, glimpse := range glimpses {
		for _, name := range glimpse.Topics {
			i, found := findTopic(topics, name)
			topic := snap.Topic(name)
			if found || topic == nil {
				continue
			}
			positions := make([]snapshot.Position, len(topic.Logs))
			for partition := range positions {
				positions[partition].Partition = int32(partition)
			}
			topics = slices.Insert(slices.Clip(topics), i, snapshot.GroupTopic{Topic: topic, Positions: positions})
		}
	}
	return topics
}

// waits yields the group's positions that have a wait.
func (g *group) waits(yield func(place) bool) {
	if g.noWaits {
		return
	}
	for _, t := range g.topics {
		for i := range t.positions {
			if t.positions[i].wait() != nil && !yield(t.place(g, i)) {
				return
			}
		}
	}
}
