package stall

import (
	"slices"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// membership follows who is in a group, and what changed since the last reading.
type membership struct {
	current []member // by ID
	epoch   int32

	live, wasLive bool
	// everLive is true once the group has had a member, if only between two polls.
	everLive bool
	// left holds the members that have gone since the last reading, with those that came and went in between.
	left []member
	// lastJoin and lastLeave are the numbers of the polls that last showed such a change.
	lastJoin, lastLeave int32
}

type member struct {
	id          string
	firstPoll   int32
	firstSeenAt time.Time
	// lastCommit is kept for static members only.
	lastCommit time.Time
}

func (m *membership) observe(seen *snapshot.Group, now poll) {
	leftBefore := m.left
	m.wasLive, m.left = m.live, nil
	switch {
	case seen.Described:
		m.compare(seen, now)
		m.addGlimpsed(seen.Glimpses, leftBefore, now)
		m.live = len(seen.Members) > 0
		// A join and a leave raise the epoch by two. In a group with members, so do new partitions and subscriptions.
		if m.epoch > 0 && seen.Epoch-m.epoch >= 2 && !m.live && !m.wasLive && len(m.left) == 0 {
			m.left = []member{{firstPoll: now.number, firstSeenAt: now.ended}}
		}
		m.epoch = seen.Epoch
	case seen.State != "":
		m.live = seen.State != snapshot.EmptyState && seen.State != "Dead"
	}
	if len(m.left) > 0 {
		m.lastLeave = now.number
	}
	m.everLive = m.everLive || m.live || len(m.left) > 0
}

func (m *membership) compare(seen *snapshot.Group, now poll) {
	stayed := make([]bool, len(m.current))
	next := make([]member, len(seen.Members))
	for i, s := range seen.Members {
		if at, found := m.find(s.ID); found {
			next[i], stayed[at] = m.current[at], true
		} else {
			next[i], m.lastJoin = member{id: s.ID, firstPoll: now.number, firstSeenAt: now.ended}, now.number
		}
	}
	for i, old := range m.current {
		if !stayed[i] {
			m.left = append(m.left, old)
		}
	}
	slices.SortFunc(next, func(a, b member) int { return strings.Compare(a.id, b.id) })
	m.current = next
}

// addGlimpsed notes a member that only the looks between two polls have met. One is enough: a poll counts as one crash.
func (m *membership) addGlimpsed(glimpses []snapshot.Glimpse, leftBefore []member, now poll) {
	if len(glimpses) == 0 {
		return
	}
	counted := map[string]bool{}
	for _, gone := range slices.Concat(m.left, leftBefore) {
		counted[gone.id] = true
	}
	for _, glimpse := range glimpses {
		for _, s := range glimpse.Members {
			if !m.has(s.ID) && !counted[s.ID] {
				m.left = append(m.left, member{id: s.ID, firstPoll: now.number, firstSeenAt: now.ended})
				return
			}
		}
	}
}

func (m *membership) find(id string) (int, bool) {
	return slices.BinarySearchFunc(m.current, id, func(m member, id string) int { return strings.Compare(m.id, id) })
}

func (m *membership) has(id string) bool {
	_, found := m.find(id)
	return found
}

// leftSince reports whether a member that was first seen in the given poll, or a later one, has just left,
// and whether such a member was first seen after the given time.
func (m *membership) leftSince(poll int32, briefAfter time.Time) (left, brief bool) {
	for _, gone := range m.left {
		if gone.firstPoll >= poll {
			left, brief = true, brief || gone.firstSeenAt.After(briefAfter)
		}
	}
	return left, brief
}

func (m *membership) noteCommit(owner *snapshot.Member, at time.Time) {
	if owner == nil || owner.InstanceID == "" {
		return
	}
	if i, found := m.find(owner.ID); found {
		m.current[i].lastCommit = at
	}
}

func (m *membership) lastCommit(id string) time.Time {
	if i, found := m.find(id); found {
		return m.current[i].lastCommit
	}
	return time.Time{}
}
