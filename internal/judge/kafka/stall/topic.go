package stall

import (
	"cmp"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/habit"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// topic is the history of one group in one topic.
type topic struct {
	name      string
	rule      Rule
	log       *topicLog
	seen      []snapshot.Position
	positions []position // one for each of seen
	shareLags map[int32]int64
	lag       int64
	lossAt    time.Time

	habit      habit.Habit
	sizes      commitSizes
	ending     ending
	lastCommit time.Time
	withCommit int32 // counts positions
	backlogAge backlogAge
	// unreadable is true while the broker cannot describe the topic.
	unreadable bool

	// interest is as of this poll, and interestBefore as of the last.
	interest, interestBefore interest
	subscribedAt             time.Time
	// successor is the namesake that has taken the topic over since this group stopped, or "".
	successor string
}

// interest says whether a group's members still subscribe to a topic.
type interest string

const (
	// wanted is also the state of a group without members, which cannot say.
	wanted interest = ""
	// orphaned means that the topic's subscriber has left, while the other members run on.
	orphaned interest = "orphaned"
	// dropped means a change of plan: a member stays without the topic, or a new one has come without it.
	dropped interest = "dropped"
)

func (t *topic) abandoned() bool    { return t.interest != wanted }
func (t *topic) wasAbandoned() bool { return t.interestBefore != wanted }

func (t *topic) hasCommits() bool   { return t.withCommit > 0 }
func (t *topic) lacksCommits() bool { return int(t.withCommit) < len(t.positions) }

func (t *topic) place(g *group, i int) place {
	return place{g, t, &t.positions[i], &t.log.partitions[t.positions[i].partition]}
}

func (t *topic) sumLag(g *group) {
	t.lag = 0
	for i := range t.positions {
		if p := t.place(g, i); p.committed {
			t.lag += p.lag()
		}
	}
}

func (t *topic) observeSubscription(subscribed bool, g *group, now poll) {
	t.interestBefore = t.interest
	switch {
	case subscribed:
		t.interest, t.subscribedAt = wanted, now.ended
	case t.interest == wanted && !g.seen.SubscriptionKnown:
	case t.interest != dropped && g.members.lastLeave.After(t.subscribedAt) && !g.members.lastJoin.After(t.subscribedAt):
		t.interest = orphaned
	default:
		t.interest = dropped
	}
	if g.members.live {
		t.successor = ""
	}
}

// align gives each seen position its history. With keepUncommitted, positions without a commit stay though they are
// not seen. A position with a wait stays for one more poll in any case.
func (t *topic) align(in snapshot.GroupTopic, keepUncommitted bool) {
	seen := in.Positions
	byPartition := func(p snapshot.Position, partition int32) int { return cmp.Compare(p.Partition, partition) }
	for j := range t.positions {
		old := &t.positions[j]
		kept := keepUncommitted && !old.committed
		if !kept && !old.worthDoubting() {
			continue
		}
		if i, found := slices.BinarySearchFunc(seen, old.partition, byPartition); !found {
			old.odd.holdsBack(!kept)
			seen = slices.Insert(slices.Clip(seen), i, snapshot.Position{Partition: old.partition, Unread: !kept})
		}
	}
	t.seen, t.shareLags = seen, in.ShareLags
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
