package stall

import (
	"slices"
	"time"
)

// attendance is what a group's members have done during one wait. Its durations are readings of the wait's clock.
type attendance struct {
	// fromPoll parts the original members from the newcomers, who were first seen in a later poll.
	fromPoll int32
	// ownedSince is when the group last went from no members to some.
	ownedSince time.Duration
	// firstMemberAt is when the wait first had a member, if hadMember.
	firstMemberAt time.Duration
	hadMember     bool

	originalMemberLeft bool
	newcomersLeft      int

	lastOwner string // the ID of the member that last held the partition
	// ownerEvicted is true if the topic has no subscriber only because its stuck consumer is gone.
	ownerEvicted bool
}

// crashes counts the members that came and went. The original members count as one, because a deliberate stop makes them all leave.
func (a *attendance) crashes() int {
	if a.originalMemberLeft {
		return a.newcomersLeft + 1
	}
	return a.newcomersLeft
}

func (a *attendance) observe(p place, now poll, elapsed time.Duration) {
	members := &p.group.membership
	if !members.live || members.revived || p.topic.wasAbandoned {
		a.ownedSince = elapsed
	}
	if !p.topic.wasAbandoned && now.number > a.fromPoll {
		a.newcomersLeft += members.unseenMembers
		for _, gone := range members.left {
			if gone.firstSeen > a.fromPoll {
				a.newcomersLeft++
			} else {
				a.originalMemberLeft = true
			}
		}
	}
	if !a.hadMember && !a.originalMemberLeft {
		a.firstMemberAt = a.ownedSince
	}
	a.hadMember = a.hadMember || members.live || a.crashes() > 0
}

// ownerGone tells the loss of a stuck consumer from a change of plan. After a change of plan,
// the owner stays without the topic, or a new member comes without it.
func (a *attendance) ownerGone(members *membership) bool {
	return !slices.ContainsFunc(members.current, func(m member) bool { return m.id == a.lastOwner || m.firstSeen > a.fromPoll })
}
