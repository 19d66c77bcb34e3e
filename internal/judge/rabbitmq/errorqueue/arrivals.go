package errorqueue

import (
	"math"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const skew = snapshot.StatisticsSkew

// arrivals counts the messages that reach an error queue. The broker has no such counter, so three witnesses stand in:
//
//	stored     what the queue holds, plus what its consumers have settled. It misses what the queue drops.
//	published  the queue's publish counter. It misses dead-lettering, which is no publish.
//	sent       published, plus the rejects in the feeders. It is believed only while the queue may drop messages.
//
// The invariant: the total never falls, and never exceeds the true number of arrivals. It holds because each witness
// only ever misses arrivals, and the total is the witness that is furthest ahead. So that stored or sent can lead
// again after missing some, each is credited with what the total had reached two skews ago and it has still not shown.
//
// A queue with a max-length of 500, polled every 15 s:
//
//	poll  what happened        depth  stored+credit  sent+credit  total
//	1                              0              0            0      0
//	2     600 are rejected       500            500            0    500  rejects are certain one poll later
//	3                            500            500          600    600  the queue is full, so sent is believed
//	4     the queue is purged      0            500          600    600
//	5                              0        500+100          600    600  the purge is confirmed; stored had missed 100
//	6     30 expire into it       30        530+100          600    630
type arrivals struct {
	// removed is what has left the queue without being settled, less what it held at the start.
	// Depth plus settled plus removed is the witness "stored".
	removed  int64
	purgedAt time.Time // when removed last grew
	credit   witnesses
	// unreportedBacklog is how much of the backlog at the start no counter had shown. Counters that
	// show it within two skews, and two polls, are only late.
	start             time.Time
	unreportedBacklog int64
	// tallies is oldest first and never empty. It covers two skews.
	tallies []tally
}

type witnesses struct{ stored, published, sent int64 }

// tally is the state after one reading.
type tally struct {
	at                time.Time
	messages, settled int64
	witnesses
	total int64
}

// evidence is one reading of the queue.
type evidence struct {
	at            time.Time
	messages      int64
	counters      snapshot.Counters
	feederRejects int64 // since the last reading
	// dropsUnseen is set while messages may leave the queue before a poll sees them.
	dropsUnseen bool
	// replicated is set if two nodes can report the queue at once. After a change of leader, the API may add up both.
	replicated bool
}

// newArrivals starts at total. What the queue holds by then is no arrival.
func newArrivals(at time.Time, depth snapshot.Depth, counters snapshot.Counters, total int64) *arrivals {
	a := &arrivals{
		start: at, removed: -depth.Messages - counters.Settled,
		credit: witnesses{stored: total, published: total - counters.Published, sent: total - counters.Published},
		tallies: []tally{{
			at: at, messages: depth.Messages, settled: counters.Settled, total: total,
			witnesses: witnesses{published: counters.Published, sent: counters.Published},
		}},
	}
	if depth.Consumers > 0 && depth.Ready() > 0 {
		a.removed = math.MinInt64 / 2 // in the midst of draining, one reading is no baseline: confirmRemovals sets it
	}
	return a
}

// observe takes a reading, and returns the total.
func (a *arrivals) observe(e evidence) int64 {
	last := a.tallies[len(a.tallies)-1]
	now := tally{at: e.at, messages: e.messages, settled: e.counters.Settled}
	now.published = e.counters.Published
	now.sent = last.sent + now.published - last.published + e.feederRejects
	a.discountLateBacklog(last, now)

	// "then" is a skew ago and "agreed" two. A depth is only ever added to a counter that is surely older or surely newer.
	thenIndex := a.before(e.at, skew)
	then := a.tallies[thenIndex]
	agreedIndex := a.before(then.at, skew)
	agreed := a.tallies[agreedIndex]
	lowest, highest := now.messages, now.messages
	for _, t := range a.tallies[thenIndex:] {
		lowest, highest = min(lowest, t.messages), max(highest, t.messages)
	}

	a.confirmRemovals(then, now, highest)
	depth := now.messages
	if e.replicated {
		depth = lowest
	}
	now.stored = max(last.stored, depth+then.settled+a.removed)

	// While a backlog drains, stored runs later still. It has not missed what it may yet report.
	mostStored := max(now.stored, highest+now.settled+a.removed)
	a.credit.stored = max(a.credit.stored, agreed.total-mostStored)
	a.credit.sent = max(a.credit.sent, agreed.total-now.sent)
	now.total = max(last.total, now.stored+a.credit.stored, now.published+a.credit.published)
	// A purge hides as many arrivals as it removes.
	if e.dropsUnseen || !then.at.After(a.purgedAt) {
		now.total = max(now.total, now.sent+a.credit.sent)
	} else {
		// The queue drops nothing, so old rejects that never showed in it went elsewhere.
		a.credit.sent = min(a.credit.sent, now.total-agreed.sent)
	}
	a.tallies = append(a.tallies[agreedIndex:], now)
	return now.total
}

// confirmRemovals notes messages that were stored a skew ago, and have since been neither in the queue nor settled.
// It takes the highest depth of that time, so that one false reading of 0 is no purge.
func (a *arrivals) confirmRemovals(then, now tally, highestDepth int64) {
	if removed := then.stored - highestDepth - now.settled; now.at.Sub(then.at) >= skew && removed > a.removed {
		a.removed, a.purgedAt = removed, now.at
	}
}

func (a *arrivals) discountLateBacklog(last, now tally) {
	if oldest := a.tallies[a.before(last.at, skew)]; oldest.at.Sub(a.start) < skew {
		late := min(a.unreportedBacklog, now.sent-last.sent)
		a.unreportedBacklog -= late
		a.credit.sent -= late
		a.credit.published -= min(late, now.published-last.published)
	}
}

// isPrompt reports whether the total is up to date. It is not around a purge, nor while a backlog drains.
func (a *arrivals) isPrompt() bool {
	first, last := a.tallies[0], a.tallies[len(a.tallies)-1]
	drains := last.settled > first.settled && min(first.messages, last.messages) > 0
	return first.at.After(a.purgedAt) && !drains && last.messages+last.settled >= first.messages+first.settled
}

// emptied notes that everything which the queue held is known to be gone.
func (a *arrivals) emptied() {
	last := a.tallies[len(a.tallies)-1]
	last.messages = 0
	a.removed, a.tallies = last.stored-last.settled, []tally{last}
}

// before returns the index of the newest tally that is at least age older than t, or of the oldest.
func (a *arrivals) before(t time.Time, age time.Duration) int {
	i := len(a.tallies) - 1
	for i > 0 && t.Sub(a.tallies[i].at) < age {
		i--
	}
	return i
}
