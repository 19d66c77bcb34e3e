package stall

import (
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// maxSampled bounds the groups whose members are looked at between polls.
const maxSampled = 100

// GroupsToSample names the groups whose members are worth a look between two polls. A member that crashes at once
// is in its group for a few seconds, and a poll seldom meets it. Those whose members changed last come first.
func (h *History) GroupsToSample() []string {
	var groups []*group
	for _, g := range h.current {
		if g.needsSampling() {
			groups = append(groups, g)
		}
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return b.members.lastLeave.Compare(a.members.lastLeave) })
	names := make([]string, min(len(groups), maxSampled))
	for i := range names {
		names[i] = groups[i].seen.Name
	}
	return names
}

func (g *group) needsSampling() bool {
	switch {
	case g.seen.State == snapshot.StableState || g.mirror():
		return false
	case !g.hasCommits && len(g.topics) == 0:
		return true // only a member can say which topic it dies on
	case g.seen.Type != snapshot.ClassicGroup:
		return false // its epoch shows the members that the polls miss
	}
	for p := range g.waits {
		if p.state() != CrashLoop && p.state() != OutOfRange {
			return true
		}
	}
	return false
}

// unplacedCrashes are the crashes of a classic group that has no commits, from before any look caught a member's subscription.
// A member that dies on its first record shows that for only a moment, so it can take several crashes to learn the topic.
type unplacedCrashes struct {
	since   time.Time
	crashes crashes
	// pollsPlaced counts the polls since a topic is known.
	pollsPlaced int
}

func (u *unplacedCrashes) meanGap() time.Duration {
	return u.crashes.last.Sub(u.since) / time.Duration(max(1, u.crashes.count-1))
}

// pollsToPlace allows for the polls between learning a topic and beginning a wait in it.
const pollsToPlace = 3

func (g *group) noteUnplacedCrash(now poll) {
	if len(g.topics) > 0 {
		if g.unplaced != nil {
			if g.unplaced.pollsPlaced++; g.unplaced.pollsPlaced > pollsToPlace {
				g.unplaced = nil
			}
		}
		return
	}
	// Such a group exists only because a member joined it. If it is empty at first sight, that member has left.
	if len(g.members.left) > 0 || g.unplaced == nil && !g.members.live {
		if g.unplaced == nil {
			g.unplaced = &unplacedCrashes{since: now.ended}
		}
		g.unplaced.crashes.add(now.ended, true)
	}
	if g.unplaced != nil {
		g.unplaced.pollsPlaced = 0
	}
}
