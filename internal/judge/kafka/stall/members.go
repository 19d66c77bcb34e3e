package stall

import (
	"cmp"
	"hash/fnv"
	"slices"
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
	// lastJoin and lastLeave are the polls that last showed such a change.
	lastJoin, lastLeave time.Time
	// lastLeft is what left held in the poll with the number lastLeavePoll.
	lastLeft      []member
	lastLeavePoll int32
	// commitsAlone counts the commits since the group last had a member: see memberless.go.
	commitsAlone    int8
	lastCommitAlone time.Time
}

// memberID is a hash of the broker's ID for a member, which is long and would fill the state file.
type memberID uint32

func idOf(m *snapshot.Member) memberID {
	hash := fnv.New32a()
	hash.Write([]byte(m.ID))
	return memberID(hash.Sum32())
}

type member struct {
	id          memberID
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
			m.left = []member{{firstSeenAt: now.ended}}
		}
		m.epoch = seen.Epoch
	case seen.State != "":
		m.live = seen.State != snapshot.EmptyState && seen.State != "Dead"
	}
	if len(m.left) > 0 {
		m.lastLeave, m.lastLeavePoll, m.lastLeft = now.ended, now.number, m.left
	}
	if m.live || len(m.left) > 0 {
		m.everLive, m.commitsAlone = true, 0
	}
}

func (m *membership) compare(seen *snapshot.Group, now poll) {
	isNew := func(one snapshot.Member) bool { return !m.has(idOf(&one)) }
	if len(seen.Members) == len(m.current) && !slices.ContainsFunc(seen.Members, isNew) {
		return
	}
	stayed := make([]bool, len(m.current))
	next := make([]member, len(seen.Members))
	for i := range seen.Members {
		id := idOf(&seen.Members[i])
		if at, found := m.find(id); found {
			next[i], stayed[at] = m.current[at], true
		} else {
			next[i], m.lastJoin = member{id: id, firstSeenAt: now.ended}, now.ended
		}
	}
	for i, old := range m.current {
		if !stayed[i] {
			m.left = append(m.left, old)
		}
	}
	slices.SortFunc(next, func(a, b member) int { return cmp.Compare(a.id, b.id) })
	m.current = next
}

// addGlimpsed notes a member that only the looks between two polls have met. One is enough: a poll counts as one crash.
func (m *membership) addGlimpsed(glimpses []snapshot.Glimpse, leftBefore []member, now poll) {
	if len(glimpses) == 0 {
		return
	}
	counted := map[memberID]bool{}
	for _, gone := range slices.Concat(m.left, leftBefore) {
		counted[gone.id] = true
	}
	for _, glimpse := range glimpses {
		for _, s := range glimpse.Members {
			if id := idOf(&s); !m.has(id) && !counted[id] {
				m.left = append(m.left, member{id: id, firstSeenAt: now.ended})
				return
			}
		}
	}
}

func (m *membership) find(id memberID) (int, bool) {
	return slices.BinarySearchFunc(m.current, id, func(m member, id memberID) int { return cmp.Compare(m.id, id) })
}

func (m *membership) has(id memberID) bool {
	_, found := m.find(id)
	return found
}

// leftAfter reports whether a member has left after a poll, and whether it had stayed for less than long.
// Only members that were first seen at joinedFrom or later count.
func (m *membership) leftAfter(poll int32, joinedFrom time.Time, long time.Duration) (left, brief bool) {
	for _, gone := range m.lastLeft {
		if m.lastLeavePoll > poll && !gone.firstSeenAt.Before(joinedFrom) {
			left, brief = true, brief || m.lastLeave.Sub(gone.firstSeenAt) < long
		}
	}
	return left, brief
}

func (m *membership) noteCommit(owner *snapshot.Member, at time.Time) {
	if owner == nil || owner.InstanceID == "" {
		return
	}
	if i, found := m.find(idOf(owner)); found {
		m.current[i].lastCommit = at
	}
}

func (m *membership) lastCommit(id memberID) time.Time {
	if i, found := m.find(id); found {
		return m.current[i].lastCommit
	}
	return time.Time{}
}
