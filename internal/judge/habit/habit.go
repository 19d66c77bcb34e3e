// Package habit learns how long a healthy consumer leaves messages waiting, so that a slow
// consumer is not taken for a stuck one. It serves Kafka's and RabbitMQ's verdicts alike.
//
// With a stall-after of 2 minutes:
//
//	pauses seen                  patience
//	none yet                     16m  the habit is unknown: 8 times stall-after
//	5s, 0s, 20s                   6m  brisk: 3 times stall-after
//	5m, 5m, 5m                   15m  3 times the usual pause
//	brisk, then 40m once          6m  one incident teaches nothing
//	brisk, then 10m twice        30m  if both ended with the same consumers in place
package habit

import (
	"slices"
	"time"
)

const (
	// briskFactor times stall-after is 6 minutes by default. Kafka itself allows a batch 5.
	briskFactor = 3
	// unknownFactor times stall-after is long enough to see a slow consumer's first pauses end.
	unknownFactor = 8
	// usualFactor times the usual pause leaves room for a bad day.
	usualFactor = 3
	// pausesInAHabit is how many pauses in a row, all short or all long, make a habit.
	pausesInAHabit = 3
	// pausesKept is how many long pauses are compared. In a quiet topic a pause begins whenever a record
	// happens to arrive, so a few in a row can be much shorter than the time between the consumer's commits.
	pausesKept = 8
	// A single long pause is remembered for a little over a day, so that a nightly batch can repeat it.
	singlePauseMemory = 25 * time.Hour
)

// Pause is a time for which messages waited before the consumer committed or settled some.
// Progress with no waiting seen is a pause of length 0.
type Pause struct {
	Length time.Duration
	End    time.Time
	// ConsumersChanged is true if a consumer left during the pause, so it may not have ended by itself.
	ConsumersChanged bool
	// Paged is true if the pause was judged an incident while it lasted.
	Paged bool
}

// Habit is what one consumer's pauses have taught. The zero value is a habit that is not known yet.
type Habit struct {
	// long is nil while no pause longer than stall-after is remembered, which keeps a brisk consumer's habit small.
	long        *longPauses
	shortInARow int8
	known       bool
}

// longPauses are the latest pauses that outlasted stall-after.
type longPauses struct {
	pauses []Pause // oldest first, at most pausesKept
	inARow int
	// usual is 0 until the pauses repeat.
	usual    time.Duration
	forgetAt time.Time
}

// Learn takes in a pause that has just ended.
func (h *Habit) Learn(pause Pause, stallAfter time.Duration) {
	start := pause.End.Add(-pause.Length)
	if h.long != nil && h.shortInARow == pausesInAHabit && start.After(h.long.forgetAt) {
		h.long.forgetRepeats()
		if start.Sub(h.long.last().End) > singlePauseMemory {
			h.long = nil
		}
	}
	switch {
	case pause.Paged && pause.ConsumersChanged:
		// Somebody had to step in.
	case pause.Length <= stallAfter:
		h.shortInARow = min(h.shortInARow+1, pausesInAHabit)
		h.known = h.known || h.shortInARow == pausesInAHabit
		if h.long != nil {
			h.long.inARow = 0
		}
	case h.long != nil && h.long.last().End.Sub(start) > pause.Length/2:
		// Most of it overlaps the last long pause: one outage held up several partitions.
	default:
		if h.long == nil {
			h.long = &longPauses{}
		}
		h.long.add(pause)
		h.shortInARow = 0
		h.known = h.known || h.long.inARow >= pausesInAHabit
	}
}

func (l *longPauses) last() Pause { return l.pauses[len(l.pauses)-1] }

// forgetRepeats keeps only the last pause, which makes a habit again if another follows.
func (l *longPauses) forgetRepeats() {
	l.pauses, l.usual = l.pauses[len(l.pauses)-1:], 0
}

func (l *longPauses) add(pause Pause) {
	l.pauses = append(l.pauses[max(0, len(l.pauses)-pausesKept+1):], pause)
	l.inARow++
	var lengths []time.Duration
	for _, p := range l.pauses {
		if !p.ConsumersChanged || l.inARow >= pausesInAHabit {
			lengths = append(lengths, p.Length)
		}
	}
	// The second longest has happened twice, so a single outage never sets it.
	if slices.Sort(lengths); len(lengths) >= 2 {
		l.usual = lengths[len(lengths)-2]
	}
	// The habit is over once the consumer is brisk again, and has left out a few long pauses that were due.
	l.forgetAt = pause.End.Add(singlePauseMemory)
	if len(l.pauses) >= 2 {
		earlier := l.pauses[max(0, len(l.pauses)-pausesInAHabit)]
		l.forgetAt = pause.End.Add(usualFactor * pause.End.Sub(earlier.End))
	}
}

// Known reports whether three pauses in a row have been alike.
func (h Habit) Known() bool { return h.known }

// Brisk reports whether the habit is known, and no long pause is part of it.
func (h Habit) Brisk() bool { return h.known && h.UsualPause() == 0 }

// UsualPause is the length of the long pauses that the consumer repeats, or 0 if it has none.
func (h Habit) UsualPause() time.Duration {
	if h.long == nil {
		return 0
	}
	return h.long.usual
}

// Patience is how long ordinary messages may wait for a live consumer before that is an incident.
func (h Habit) Patience(stallAfter time.Duration) time.Duration {
	least := unknownFactor * stallAfter
	if h.known {
		least = briskFactor * stallAfter
	}
	return max(least, usualFactor*h.UsualPause())
}
