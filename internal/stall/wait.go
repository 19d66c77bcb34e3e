package stall

import (
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// wait is a time in which offsets lie beyond a commit that does not change.
type wait struct {
	since     time.Time
	firstPoll int32

	// age runs only from one reading to the next poll's, so it pauses through a fault.
	// The marks below are values of age.
	age        time.Duration
	counted    time.Time
	began      time.Duration
	aboveOne   time.Duration // more than one offset has waited since
	owned      time.Duration // the group has had members since
	attended   time.Duration // a member first turned up
	anyMember  bool
	visitors   int  // members that joined during the wait and left
	founderOut bool // a member from before the wait left

	owner   string // the member that last held the partition
	evicted bool   // the topic has no subscriber only because that member is gone

	growth    []growth // until a probe has seen a record
	record    *waitingRecord
	confirmed bool // a probe has seen a record, though retention may have taken it since
	skimming  bool // probes are getting through markers, and have not reached the end
	attempts  int

	cause Cause
	lags  snapshot.Trail
}

// growth is a reading at which the log had grown, and where it ended before.
type growth struct {
	age  time.Duration
	from int64
}

// maxGrowths bounds a wait that no probe ever reaches. Later growth shares the last entry.
const maxGrowths = 32

type waitingRecord struct {
	offset int64
	time   time.Time // zero if it is not the first that the group would read
}

// beginWait starts the clock now, or at the poll before if records waited then.
func (h *History) beginWait(p place, followsLast bool) *wait {
	start := h.now
	if followsLast && p.log.before.Stable > p.floor() {
		start = h.before
	}
	return &wait{since: start.at, counted: start.at, firstPoll: start.number}
}

func (h *History) advance(p place, followsLast bool) {
	w, log := p.wait(), p.log
	// The commit was read after the poll started, so it is known to have stood until then.
	if !followsLast {
		w.counted = h.now.at
	} else if h.now.started.After(w.counted) {
		w.age += h.now.started.Sub(w.counted)
		w.counted = h.now.started
	}
	if log.now.Stable > log.before.Stable && !w.confirmed && h.now.number > w.firstPoll {
		w.noteGrowth(log.before.Stable)
	}
	if min(log.before.Stable, log.now.Stable) <= p.unverifiedFloor() {
		w.aboveOne = w.age
	}
	if w.record != nil && w.record.offset < log.now.Start {
		w.record = nil
	}
	w.observeMembers(p, h.now.number)
	if h.ripe(p) {
		w.lags = w.lags.With(h.now.at, float64(log.now.End-p.offset()))
	}
}

// unverifiedFloor allows for the one marker that ends a committed transaction.
func (p place) unverifiedFloor() int64 {
	return max(p.offset()+p.group.rule.ToleratedLag, p.clear()) + 1
}

func (w *wait) observeMembers(p place, poll int32) {
	g := p.group
	if !g.live || g.gained || p.topic.wasAbandoned {
		w.owned = w.age
	}
	if !p.topic.wasAbandoned && poll > w.firstPoll {
		w.visitors += g.passers
		for _, joined := range g.left {
			if joined > w.firstPoll {
				w.visitors++
			} else {
				w.founderOut = true
			}
		}
	}
	if !w.anyMember && !w.founderOut {
		w.attended = w.owned
	}
	w.anyMember = w.anyMember || g.live || w.crashes() > 0
}

// crashes counts all members from before the wait as one: a deliberate stop makes them all leave.
func (w *wait) crashes() int {
	if w.founderOut {
		return w.visitors + 1
	}
	return w.visitors
}

// ownerEvicted tells the loss of a stuck consumer from a change of plan, which shows as a
// member that stays without the topic, or a new one that comes without it.
func (w *wait) ownerEvicted(g *group) bool {
	return (w.cause == Blocked || w.cause == CrashLoop) &&
		!slices.ContainsFunc(g.members, func(m member) bool { return m.id == w.owner || m.joined > w.firstPoll })
}

func (w *wait) noteGrowth(from int64) {
	if len(w.growth) == maxGrowths {
		w.growth[maxGrowths-1].age = w.age
		return
	}
	w.growth = append(w.growth, growth{w.age, from})
}

// confirm takes the first record that a probe found. If the wait began on markers, the record has waited only since it came.
func (w *wait) confirm(offset int64, now moment) {
	for _, g := range slices.Backward(w.growth) {
		if offset >= g.from {
			w.began, w.since, w.firstPoll = g.age, now.at.Add(g.age-w.age), now.number
			w.visitors, w.founderOut, w.cause = 0, false, ""
			break
		}
	}
	w.confirmed, w.growth = true, nil
}

// waited returns how long records are known to have waited, counting from a mark at the earliest.
func (w *wait) waited(mark time.Duration) time.Duration {
	if !w.confirmed {
		mark = max(mark, w.aboveOne)
	}
	return w.age - max(mark, w.began)
}

// judge sets the cause. A cause that pages stays until the offset moves: evicting the stuck consumer mends nothing.
func (w *wait) judge(g *group, poll int32) {
	overdue := func(mark time.Duration) bool { return w.waited(mark) >= g.rule.StallAfter }
	switch {
	case w.skimming || !overdue(0):
		w.cause = ""
	case w.cause == Blocked:
		if w.visitors >= 2 {
			w.cause = CrashLoop
		}
	case w.cause == CrashLoop || w.crashes() >= 2 && overdue(w.attended):
		w.cause = CrashLoop
	case g.live && overdue(w.owned):
		// From here on, only members that come later make a crash loop.
		w.cause, w.visitors, w.firstPoll = Blocked, 0, poll
	case g.rule.AlwaysOn && (!g.live || w.cause == Down):
		w.cause = Down
	case !g.live && w.crashes() < 2:
		w.cause = NoConsumer
	default:
		w.cause = "" // a new owner has its full time
	}
}
