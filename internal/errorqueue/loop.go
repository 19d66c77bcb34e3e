package errorqueue

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Circling is the state of a queue that has had messages returned.
type Circling struct {
	// Loop is set once messages have circled for Settings.LoopAfter: a likely loop, or many messages failing.
	Loop bool
	// Throughout is set if they have circled for as long as the queue has been watched.
	Throughout bool
	Watched    time.Duration
	// Since is zero unless they are circling now.
	Since time.Time
	// Returned and Settled are the counts since then.
	Returned, Settled int64
	// Totals are the counts since the exporter started, less its own peeks.
	Totals snapshot.Counters
	// Rate is returns a second.
	Rate snapshot.Trail
}

// step is the growth of a queue's counters between two polls.
type step struct {
	at                              time.Time
	redelivered, unsettled, settled int64
}

func (s step) plus(o step) step {
	return step{o.at, s.redelivered + o.redelivered, s.unsettled + o.unsettled, s.settled + o.settled}
}

// returned takes the lesser of two counts. Redeliveries alone include a restarted consumer's, which it goes on
// to settle, and unsettled deliveries alone include rejects into an error queue.
func (s step) returned() int64 { return max(0, min(s.redelivered, s.unsettled)) }

// cycled counts the messages that come back by dead-lettering, which are not marked as redelivered: the unsettled
// ones that no consumer has kept. Where consumers keep most, as for a batch, the rest is only skew.
func cycled(unsettled, kept int64) int64 {
	if gone := unsettled - kept; gone > kept {
		return gone
	}
	return 0
}

func (s step) circling() bool { return Circles(s.returned(), s.settled) }

// Circles reports whether the returns of some time are too many for the messages settled in it.
func Circles[N int64 | float64](returned, settled N) bool {
	return returned > 0 && 4*returned >= settled
}

// minSteps keeps one burst, which two updates of the statistics may share, from being a loop.
const minSteps = 3

// streak is an unbroken time in which messages have circled. The zero streak is none.
type streak struct {
	since, last time.Time // of its first and latest circling step
	steps       int       // how many circled
	sum         step
	recent      []step
	rate        snapshot.Trail
}

func (s *streak) isLoop(after time.Duration) bool {
	return s.steps >= minSteps && s.last.Sub(s.since) >= after
}

func (s *streak) observe(now step, loopAfter time.Duration) {
	if s.steps == 0 && !now.circling() {
		return
	}
	// Judging a span and not a poll means that a poll with unchanged statistics is no recovery.
	// A loop gets a longer one, so that a slow one does not flap.
	span := loopAfter / 3
	if s.isLoop(loopAfter) {
		span *= 2
	}
	for len(s.recent) > 0 && now.at.Sub(s.recent[0].at) >= max(span, skew) {
		s.recent = s.recent[1:]
	}
	s.recent = append(s.recent, now)
	var recent step
	for _, each := range s.recent {
		recent = recent.plus(each)
	}
	if !recent.circling() {
		*s = streak{}
		return
	}
	s.sum = s.sum.plus(now)
	if !now.circling() {
		return
	}
	if s.steps == 0 {
		s.since = now.at
	} else {
		s.rate = s.rate.With(now.at, float64(now.returned())/now.at.Sub(s.last).Seconds())
	}
	s.last = now.at
	s.steps++
}

// spans reports whether the streak covers a watch, but for the time that statistics take at either end.
func (s *streak) spans(start, end time.Time) bool {
	slack := max(end.Sub(start)/3, skew*2/3)
	return s.steps >= minSteps-1 && s.since.Sub(start) <= slack && end.Sub(s.last) <= slack
}
