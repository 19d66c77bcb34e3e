package flow

import (
	"math"
	"time"
)

// lingering finds a slow loop amid good traffic. Its counters are those of many messages that each fail once, but its depth is not:
//
//	depth at each poll
//	0 0 1 0 0 0 0 1 0    some fail once
//	0 0 1 1 2 1 1 1 1    one never leaves
//	0 0 9 7 8 5 9 6 8    the consumer has become slow, and some fail once
//
// The zero value has no streak. Its JSON names are a stored format.
type lingering struct {
	Since      time.Time `json:"since"`
	ReturnedAt time.Time `json:"returned_at"`
	// Surprise is how unlikely one more poll without an empty queue is, as a negative logarithm.
	Surprise float32 `json:"surprise"`
	// Floor is the lowest depth, which AtFloor of the Polls have shown.
	Floor    int64 `json:"floor"`
	AtFloor  int   `json:"at_floor"`
	Polls    int   `json:"polls"`
	Returned int64 `json:"returned"`
	Settled  int64 `json:"settled"`
	IsLoop   bool  `json:"is_loop"`
}

const (
	// surpriseOfALoop is a chance of about one in 500 million. mostlyEmpty bounds what a few polls can say of how often a queue is empty.
	surpriseOfALoop, mostlyEmpty = 20, 0.9
	// leastPollsBefore must have shown how often that is.
	leastPollsBefore = 4
	// With one message more, a queue is at its floor about as often as it used to be empty: atFloor of that, and at most polls.
	atFloor = 0.85
	// A consumer that has become busy can match that by chance, but not keep ahead of it. So a loop takes a lead of some polls.
	// In a queue that was always empty it gains that in 24 polls, and needs 4 more for each that is above the floor.
	leadOfALoop = 5.5
)

// observe takes a step. d knows how often the queue was empty before it, and whether consumers die.
// A loop that is only just fast enough for the counters would come and go, so this one then takes it over.
func (l *lingering) observe(s step, d *dying, isFastLoop bool, settings Settings) {
	now := s.recent.last()
	if s.elapsed == 0 && !l.Since.IsZero() {
		l.ReturnedAt = l.ReturnedAt.Add(s.gap) // around a node's restart, neither the depth nor the counters say anything
		return
	}
	if s.returned > 0 {
		l.ReturnedAt = s.at
	}
	isEmpty := now.Messages == 0 && (!l.IsLoop || s.recent.back(1).most(messages) == 0)
	switch {
	case isEmpty || s.at.Sub(l.ReturnedAt) > max(settings.LoopAfter, skew):
		*l = lingering{}
		return
	case l.Since.IsZero():
		// If messages came back long before, the polls may only have fallen into step with a steady producer.
		hasPast := s.clock() >= settings.moment() && (s.resumed || s.clock() >= leastPollsBefore*s.elapsed)
		if l.Since, l.Floor = s.at, now.Messages; hasPast && d.returning <= settings.moment()/2 {
			l.Surprise = float32(-math.Log(1 - min(d.empty, mostlyEmpty)))
		}
	case now.Messages < l.Floor && now.Messages > 0:
		l.Floor, l.AtFloor = now.Messages, 0
	}
	if l.Polls++; now.Messages == l.Floor {
		l.AtFloor++
	}
	l.Returned, l.Settled = l.Returned+s.returned, l.Settled+s.grown.Settled
	surprise := float64(l.Surprise)
	lead := float64(l.AtFloor) - float64(l.Polls)*max(0.5, atFloor*(1-math.Exp(-surprise)))
	lasted := s.at.Sub(l.Since) >= settings.StallAfter && float64(l.Polls)*surprise >= surpriseOfALoop && lead >= leadOfALoop
	l.IsLoop = l.IsLoop || (lasted || isFastLoop && surprise > 1 && lead > 0) && l.turns() && l.Settled > 0 && d.streak.deaths() == 0
}

// turns reports whether the messages that stay could each have come back as often as in a loop.
func (l *lingering) turns() bool { return l.Returned >= turnsInALoop*max(1, l.Floor) }

// amend tells the loop as one, and not as a consumer that sits on a message.
func (l *lingering) amend(v *Verdict) {
	if l.turns() && v.Wait != nil && v.Wait.Sign == PassedOver {
		v.Wait = nil
	}
	if c := v.Circling; l.IsLoop && c != nil {
		c.Loop, c.Since, c.Returned, c.Settled, c.Messages, v.Oldest = true, l.Since, l.Returned, l.Settled, l.Floor, l.Since
	}
}
