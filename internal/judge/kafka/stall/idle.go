package stall

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// idleAfter is the age of the oldest unread record from which a group that was never seen working is idle.
const idleAfter = 24 * time.Hour

// backlogAge says how long ago a group stopped reading a topic, if it had stopped before the first poll. The state file holds these numbers.
type backlogAge int8

const (
	// undated means that no record is unread, or that its age is not known yet. The group is judged meanwhile.
	undated backlogAge = iota
	stoppedLately
	stoppedLongAgo
)

// dateBacklog settles the topic's backlogAge from the log, so that a new exporter finds a group that died before it started.
// The answer then stands: an incident does not end by growing a day old.
func (h *History) dateBacklog(g *group, t *topic) {
	if g.members.everLive || !t.lastCommit.IsZero() || t.backlogAge != undated || t.unreadable || h.settings.WrittenAt == nil {
		return
	}
	anyRecent, allKnown := false, true
	for i := range t.positions {
		p := t.place(g, i)
		if !p.committed || p.log.now.Read && (p.log.now.Stable <= p.offset() || p.shareFinished()) {
			continue
		}
		at, known := time.Time{}, false
		if p.log.now.Read {
			at, known = h.settings.WrittenAt(t.name, p.partition, p.offset())
		}
		if known && h.now.ended.Sub(at) > idleAfter {
			t.backlogAge = stoppedLongAgo
			return
		}
		anyRecent, allKnown = anyRecent || known, allKnown && known
	}
	if anyRecent && allKnown {
		t.backlogAge = stoppedLately
	}
}

// mirror reports whether the group is MirrorMaker's copy of one on another cluster, and nobody has joined it here.
func (g *group) mirror() bool { return g.seen.Mirrored && !g.members.everLive }

// idleIn reports whether the group is left unjudged in a topic.
func (g *group) idleIn(t *topic) bool {
	retired := g.seen.Connector == snapshot.ConnectorDeleted || !g.working && t.backlogAge == stoppedLongAgo
	// A consumer without members has no subscription. Its commits in other topics show that it has given this one up.
	givenUp := t.backlogAge == stoppedLongAgo && t.lastCommit.IsZero() && g.members.memberless()
	return g.mirror() || givenUp || retired && !t.rule.AlwaysOn
}

func (g *group) idle() bool {
	anyIdle := g.mirror()
	for _, t := range g.topics {
		if g.idleIn(t) {
			anyIdle = true
		} else if t.lag > 0 {
			return false
		}
	}
	return anyIdle
}
