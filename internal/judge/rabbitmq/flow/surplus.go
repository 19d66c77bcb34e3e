package flow

import (
	"math"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/habit"
)

// surplus follows a queue whose consumers hold more than they usually do, while they keep up with what arrives.
//
// A busy consumer always holds some messages too, but never the same ones, so their number goes up and down.
// If the same ones stay, it hardly ever falls, or keeps falling to the same floor:
//
//	held at each poll
//	0 0 1 0 0 0 0 1 0    a prompt consumer
//	0 0 1 1 2 1 1 1 1    it sits on a message
//	0 0 9 7 8 5 9 6 8    it has become busy
type surplus struct {
	// usual is the number that its consumers come down to.
	usual int64
	// promptPolls counts the polls that showed messages finished and none held, less those that showed some held. It stays at pollsInAHabit.
	promptPolls int
	// holds is how long messages have been sat on before, and then settled.
	holds habit.Habit
	// heldLongAt is when a pile of them was last settled, that had been held for more than a moment.
	heldLongAt time.Time
	spell
}

// spell is the surplus that there is now. The zero value is none. Its JSON names are a stored format.
type spell struct {
	Since time.Time `json:"since"`
	// Least is its lowest count, which AtLeast of the Polls have shown.
	Least    int64 `json:"least"`
	AtLeast  int   `json:"at_least,omitempty"`
	Polls    int   `json:"polls"`
	Falls    int   `json:"falls"`
	Returned bool  `json:"returned,omitempty"`
	// Confirmed is set once the looks have found one consumer to hold messages for longer than its patience.
	Confirmed bool `json:"confirmed,omitempty"`
}

const (
	pollsInAHabit = 3
	// nearlyAlwaysEmpty is a share of the polls.
	nearlyAlwaysEmpty = 0.7
)

// observe takes a step. isFirst is set until the queue has finished a message.
func (sp *surplus) observe(s step, settings Settings, isFirst bool) {
	now, recent := s.recent.last(), s.recent.back(1)
	switch {
	case s.finished == 0 || sp.isPrompt():
	case now.Unacked == 0 && s.finished <= 2*s.grown.Delivered+fewMessages: // not just after it has settled a batch
		if sp.promptPolls++; sp.isPrompt() {
			sp.usual = 0
		}
	case isFirst:
		sp.usual = min(now.Unacked, s.finished)
	default:
		sp.promptPolls = max(0, sp.promptPolls-1)
	}
	if recent.most(unacked) < sp.usual/4 && s.finished > 0 {
		sp.usual /= 2
	}
	eachHasAJob := !sp.isPrompt() && now.Unacked <= now.Consumers
	if now.Unacked <= 2*sp.usual || eachHasAJob || recent.least(ready) > 0 {
		if !sp.Since.IsZero() && !sp.Returned && now.Ready() == 0 && s.finished > 0 && s.returned == 0 {
			if sp.learn(s.at.Sub(sp.Since), s.at, settings); sp.pilesUp(s.at, recent.first(), settings) {
				sp.heldLongAt = s.at
			}
		}
		sp.spell = spell{}
		return
	}
	if sp.Since.IsZero() {
		sp.spell = spell{Since: s.at, Least: now.Unacked}
	}
	if n := len(s.recent); n > 1 && now.Unacked < s.recent[n-2].Unacked {
		sp.Falls++
	}
	switch {
	case now.Unacked < sp.Least:
		sp.AtLeast = 1
	case now.Unacked == sp.Least:
		sp.AtLeast++
	}
	sp.Least, sp.Polls, sp.Returned = min(sp.Least, now.Unacked), sp.Polls+1, sp.Returned || s.returned > 0
}

func (sp *surplus) isPrompt() bool { return sp.promptPolls >= pollsInAHabit }

func (sp *surplus) learn(length time.Duration, end time.Time, settings Settings) {
	if length > settings.StallAfter {
		sp.holds.Learn(habit.Pause{Length: length, End: end}, settings.StallAfter)
	}
}

// sitsOnMessages reports whether the surplus is the same messages throughout, held by a consumer that used to hold none.
func (sp *surplus) sitsOnMessages() bool {
	return !sp.Since.IsZero() && sp.isPrompt() && (3*sp.Falls <= sp.Polls || 5*sp.AtLeast >= 2*sp.Polls)
}

// pilesUp reports whether a prompt consumer has taken more and more for a moment, as it has not done in a day.
func (sp *surplus) pilesUp(now time.Time, last sample, settings Settings) bool {
	return sp.sitsOnMessages() && sp.Falls == 0 && sp.length(now) >= settings.moment() &&
		last.Unacked >= sp.Least+max(last.Consumers, fewMessages/2) && now.Sub(sp.heldLongAt) > 24*time.Hour
}

// givesCause reports whether it has lasted for longer than chance explains, or piles up.
func (sp *surplus) givesCause(now time.Time, st *stall, d *dying, settings Settings) bool {
	last, byChance := st.recent.last(), settings.StallAfter
	// Several consumers that were not nearly always idle can have a job in hand at many polls in a row, so they are read only in time for a verdict.
	emptyBefore := d.empty * math.Exp(min(float64(sp.length(now))/float64(settings.StallAfter), float64(sp.Polls)/pollsInAShare)) // the share has been fading since
	switch {
	case !d.streak.Since.IsZero() && sp.sitsOnMessages():
		byChance -= settings.moment() // without a look by stall-after, the last death passes for a deploy
	case sp.isPrompt() && !sp.Returned && last.Consumers > 1 && last.Unacked <= last.Consumers && emptyBefore < nearlyAlwaysEmpty:
		byChance = max(byChance, st.pace.patience(settings)-2*settings.moment())
	}
	return sp.length(now) >= max(byChance, st.pace.unusual(settings)) || sp.pilesUp(now, last, settings)
}

// looked takes a look's channels, and the longest freeze that it found ended. If all of them work, the surplus becomes the queue's habit.
// It reports whether that was one which had seemed to be the same messages throughout.
func (sp *surplus) looked(now time.Time, hs *holders, thawed time.Duration, settings Settings) (refuted bool) {
	sits := sp.sitsOnMessages()
	if !sits {
		sp.learn(thawed, now, settings)
	}
	refuted = sits && hs.allWork() && hs.worst().Grip == pinned && hs.allFullAndWorking()
	if refuted || !sits && hs.allWork() && sp.length(now) >= settings.StallAfter {
		sp.usual, sp.promptPolls, sp.spell = sp.Least, 0, spell{}
	}
	return refuted
}

func (sp *surplus) length(now time.Time) time.Duration {
	if sp.Since.IsZero() {
		return 0
	}
	return now.Sub(sp.Since)
}
