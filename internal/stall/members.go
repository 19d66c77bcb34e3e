package stall

import (
	"slices"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// membership follows who is in a group, and what changed since the last reading.
type membership struct {
	members []member // by ID
	epoch   int32

	live bool
	// gained is true if the group has members again.
	gained bool
	// left holds, for each member that has gone, the poll that first saw it.
	left []int32
	// passers came and went between two readings.
	passers int
}

type member struct {
	id     string
	joined int32
}

func (m *membership) observe(seen *snapshot.Group, poll int32) {
	wasLive := m.live
	m.left, m.passers = nil, 0
	switch {
	case seen.Described:
		m.compare(seen, poll)
		m.live = len(seen.Members) > 0
	case seen.State != "":
		m.live = seen.State != snapshot.EmptyState && seen.State != "Dead"
	}
	m.gained = m.live && !wasLive
}

func (m *membership) compare(seen *snapshot.Group, poll int32) {
	stayed := make([]bool, len(m.members))
	next := make([]member, len(seen.Members))
	joins := 0
	for i, s := range seen.Members {
		at, found := slices.BinarySearchFunc(m.members, s.ID, func(m member, id string) int { return strings.Compare(m.id, id) })
		if found {
			next[i], stayed[at] = m.members[at], true
		} else {
			next[i] = member{s.ID, poll}
			joins++
		}
	}
	for i, old := range m.members {
		if !stayed[i] {
			m.left = append(m.left, old.joined)
		}
	}
	// Each join and each leave raises the epoch by one, so it shows the members that sampling missed.
	if m.epoch > 0 {
		m.passers = max(0, int(seen.Epoch-m.epoch)-joins-len(m.left)) / 2
	}
	slices.SortFunc(next, func(a, b member) int { return strings.Compare(a.id, b.id) })
	m.members, m.epoch = next, seen.Epoch
}
