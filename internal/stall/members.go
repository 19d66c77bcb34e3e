package stall

import (
	"slices"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// membership follows who is in a group, and what changed since the last reading.
type membership struct {
	current []member // by ID
	epoch   int32

	live bool
	// revived is true if the group has members again.
	revived bool
	left    []member
	// unseenMembers came and went between two readings.
	unseenMembers int
}

type member struct {
	id        string
	firstSeen int32 // the number of a poll
}

func (m *membership) observe(seen *snapshot.Group, poll int32) {
	wasLive := m.live
	m.left, m.unseenMembers = nil, 0
	switch {
	case seen.Described:
		m.compare(seen, poll)
		m.live = len(seen.Members) > 0
	case seen.State != "":
		m.live = seen.State != snapshot.EmptyState && seen.State != "Dead"
	}
	m.revived = m.live && !wasLive
}

func (m *membership) compare(seen *snapshot.Group, poll int32) {
	stayed := make([]bool, len(m.current))
	next := make([]member, len(seen.Members))
	joins := 0
	for i, s := range seen.Members {
		at, found := slices.BinarySearchFunc(m.current, s.ID, func(m member, id string) int { return strings.Compare(m.id, id) })
		if found {
			next[i], stayed[at] = m.current[at], true
		} else {
			next[i] = member{s.ID, poll}
			joins++
		}
	}
	for i, old := range m.current {
		if !stayed[i] {
			m.left = append(m.left, old)
		}
	}
	// Each join and each leave raises the epoch by one, so it shows the members that sampling missed.
	if m.epoch > 0 {
		m.unseenMembers = max(0, int(seen.Epoch-m.epoch)-joins-len(m.left)) / 2
	}
	slices.SortFunc(next, func(a, b member) int { return strings.Compare(a.id, b.id) })
	m.current, m.epoch = next, seen.Epoch
}
