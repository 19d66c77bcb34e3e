package flow

import (
	"cmp"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/habit"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// laggard finds a stream's consumer that has stopped, where the stream's counters do not: a peer acknowledges, or it uses
// the stream protocol and moves none. Each consumer gets every message, so no peer makes up for it.
//
// Once a moment it compares the acknowledgements with what was appended. If they do not show that all consumers keep up,
// the consumers are read. One that can take no more, and stays where it is for longer than the slowest usually does, has stopped.
// That is a page if it has been seen to move before. Its JSON names are a stored format.
type laggard struct {
	// The moment that is being counted began at From, when the stream had so many Messages and Consumers.
	From      time.Time `json:"from"`
	Messages  int64     `json:"messages,omitempty"`
	Consumers int64     `json:"consumers,omitempty"`
	Published int64     `json:"published,omitempty"`
	Settled   int64     `json:"settled,omitempty"`
	// KeptUp counts the moments in which that many consumers have all kept up. InDoubt is set if the last did not show that.
	KeptUp  int  `json:"kept_up,omitempty"`
	InDoubt bool `json:"in_doubt,omitempty"`
	// Appended counts the messages since First, the latest after GrewAt. WorkedOffAt is when a consumer at their mean pace is done with the latest burst.
	First       time.Time `json:"first"`
	Appended    int64     `json:"appended,omitempty"`
	GrewAt      time.Time `json:"grew_at,omitzero"`
	WorkedOffAt time.Time `json:"worked_off_at,omitzero"`

	Habit    habit.Saved `json:"habit,omitzero"`
	Readers  []reader    `json:"readers,omitempty"`
	LookedAt time.Time   `json:"looked_at,omitzero"`
	// Paged is the consumer that has paged. The page stands until Needed consumers work, or its peers have done without it for long.
	Paged    reader    `json:"paged,omitzero"`
	Needed   int       `json:"needed,omitempty"`
	MissedAt time.Time `json:"missed_at,omitzero"`
}

// reader is what the looks have shown of one consumer of a stream.
type reader struct {
	Channel string  `json:"channel"`
	Suspect Suspect `json:"suspect"`
	// Position changes when it has dealt with messages. Moves counts the looks at which it had, up to a habit.
	Position int64 `json:"position"`
	Moves    int   `json:"moves,omitempty"`
	// Since is from when it has had messages, or a lag, at that position. It is zero if it has none. Full is set if it can take no more.
	Since time.Time `json:"since,omitzero"`
	Full  bool      `json:"full,omitempty"`
	// Rests is set if two looks in a row have found it with nothing to do.
	Rests bool `json:"rests,omitempty"`
	// MostCredits is what it has when it is idle. It is nil unless it uses the stream protocol.
	MostCredits *int64 `json:"most_credits,omitempty"`
}

const (
	movesInAHabit = 3
	// longestBurst is in stall-afters: a day by default.
	longestBurst = 288
)

func (l *laggard) observe(s step, settings Settings) {
	now := s.recent.last()
	if l.From.IsZero() {
		l.From, l.First, l.Messages, l.Consumers = s.at, s.at, now.Messages, now.Consumers
		return
	}
	l.Published, l.Settled = l.Published+s.grown.Published, l.Settled+s.grown.Settled
	if !isDue(l.From, s.at, settings.moment()) {
		return
	}
	appended := max(l.Published, now.Messages-l.Messages) // the stream protocol's publishers move no counter
	missing := appended*now.Consumers - l.Settled
	keptUp := now.Consumers > 0 && 2*max(missing, -missing) < appended
	switch {
	case now.Consumers != l.Consumers:
		l.KeptUp = 0
	case keptUp:
		l.KeptUp = min(l.KeptUp+1, movesInAHabit)
	}
	if keptUp && !l.anyBehind() && l.Needed == 0 {
		l.learn(0, s.at, settings)
		l.Readers = nil
	}
	if l.Appended > 0 && !slices.ContainsFunc(l.Readers, func(r reader) bool { return r.Full && r.Since.Before(l.LookedAt) }) {
		takes := min(float64(l.From.Sub(l.First))*float64(appended)/float64(l.Appended), float64(longestBurst*settings.StallAfter))
		l.WorkedOffAt = s.at.Add(max(time.Duration(takes), l.WorkedOffAt.Sub(s.at)))
	}
	if appended > 0 {
		l.GrewAt = l.From
	}
	l.InDoubt, l.Appended = !keptUp && appended > 0 && now.Consumers > 0, l.Appended+appended
	l.From, l.Messages, l.Consumers, l.Published, l.Settled = s.at, now.Messages, now.Consumers, 0, 0
}

// isBehind reports whether the consumer is sure to have messages that it has not dealt with.
func (r reader) isBehind() bool { return !r.Since.IsZero() && (r.Full || r.MostCredits == nil) }

func (l *laggard) anyBehind() bool { return slices.ContainsFunc(l.Readers, reader.isBehind) }

func (l *laggard) givesCause() bool { return l.InDoubt || l.anyBehind() || l.Needed > 0 }

func (l *laggard) learn(pause time.Duration, end time.Time, settings Settings) {
	h := l.Habit.Habit()
	h.Learn(habit.Pause{Length: pause, End: end}, settings.StallAfter)
	l.Habit = h.Save()
}

// readerOf takes what the last look showed of a consumer, or zero. ok is false if its figures were not read.
func readerOf(h snapshot.Holder, last reader, at time.Time) (r reader, ok bool) {
	r = reader{Channel: h.Channel, Suspect: Suspect{h.Connection, h.Host}, Moves: last.Moves}
	var behind bool
	switch o := h.Offsets; {
	case o != nil:
		// The broker stops sending at no credit, and goes on at more than half. A consumer that filters, or stands by, has a lag but all of its credit.
		r.MostCredits = new(max(o.Credits, *cmp.Or(last.MostCredits, &o.Credits)))
		r.Position, r.Full = o.Consumed+o.Credits, o.Lag > 0 && 2*o.Credits <= *r.MostCredits
		behind = o.Lag > 0
	case h.Figures != nil:
		r.Position, r.Full, behind = h.Figures.Settled, h.Prefetch > 0 && h.Figures.Held >= h.Prefetch, h.Figures.Held > 0
	default:
		return last, last.Channel != ""
	}
	if behind {
		r.Since = at
	}
	switch {
	case last.Channel == "":
	case r.Position != last.Position:
		r.Moves = min(r.Moves+1, movesInAHabit)
	case behind:
		r.Since = cmp.Or(last.Since, at)
	default:
		r.Rests = last.Since.IsZero()
	}
	return r, true
}

func (l *laggard) looked(at time.Time, seen []snapshot.Holder, settings Settings) {
	before := make(map[string]reader, len(l.Readers))
	for _, r := range l.Readers {
		before[r.Channel] = r
	}
	var readers []reader
	var longest time.Duration
	for _, h := range seen {
		last := before[h.Channel]
		r, ok := readerOf(h, last, at)
		if !ok {
			continue
		}
		if len(before) == 0 {
			r.Moves = l.KeptUp // the counters have vouched for each
		}
		if pause := l.LookedAt.Sub(last.Since); !last.Since.IsZero() && r.Position != last.Position {
			if last.isBehind() {
				longest = max(longest, pause)
			}
			if pause > settings.StallAfter && l.Habit.Habit().UsualPause() == 0 {
				r.Moves = 0 // it may be a slow one, whose habit has yet to show
			}
		}
		readers = append(readers, r)
	}
	l.Readers, l.LookedAt = readers, at
	if standsStill := func(r reader) bool { return r.isBehind() && r.Since.Before(at) }; longest > 0 || !slices.ContainsFunc(readers, standsStill) {
		l.learn(longest, at, settings)
	}
	l.followPage(at, settings)
}

// working counts the consumers that move or have caught up. One that is restarted, and stops at the same message, may move once.
// Over the stream protocol it may also have no lag, since it is sent many chunks ahead.
func (l *laggard) working() (n int) {
	for _, r := range l.Readers {
		isPaged := r.Channel == l.Paged.Channel
		caughtUp := r.Rests && r.Position > 0 && (r.MostCredits == nil || isPaged)
		if (r.Moves > 1 || caughtUp) && (!isPaged || r.Position != l.Paged.Position) {
			n++
		}
	}
	return n
}

func (l *laggard) followPage(at time.Time, settings Settings) {
	if l.Needed == 0 {
		if r, cause := l.worst(settings); cause == Blocked {
			l.Paged = r
			l.Needed = l.working() + 1
		}
		return
	}
	working := l.working()
	if l.MissedAt = cmp.Or(l.MissedAt, at); working == 0 || working < len(l.Readers) {
		l.MissedAt = time.Time{}
	}
	if working >= l.Needed || !l.MissedAt.IsZero() && at.Sub(l.MissedAt) >= missedPages*settings.StallAfter {
		l.Paged, l.Needed, l.MissedAt = reader{}, 0, time.Time{}
	}
}

// worst returns a consumer that the looks have found stopped, one that pages if there is any. The cause is empty if there is none.
func (l *laggard) worst(settings Settings) (worst reader, cause Cause) {
	for _, r := range l.Readers {
		var p pace
		// The stream protocol shows no progress within a chunk, and that of a burst can hold thousands of messages.
		if r.Moves == movesInAHabit && (r.MostCredits == nil || l.LookedAt.After(l.WorkedOffAt)) {
			p.habit = l.Habit.Habit()
		}
		// A channel may be full with another queue's messages, so some of this stream must have come since.
		if !r.Full || l.GrewAt.Before(r.Since) || l.LookedAt.Sub(r.Since) < p.patience(settings) {
			continue
		}
		if p.witnessed(settings) {
			return r, Blocked
		}
		worst, cause = r, Stuck
	}
	return worst, cause
}

func (l *laggard) verdict(now time.Time, settings Settings) *Wait {
	r, cause := l.Paged, Blocked
	if l.Needed == 0 {
		r, cause = l.worst(settings)
	}
	if cause == "" {
		return nil
	}
	return &Wait{Since: r.Since, Length: now.Sub(r.Since), Stalled: true, Cause: cause, Sign: Laggard, Suspect: r.Suspect}
}

// clone returns a copy that shares nothing which changes, or nil.
func (l *laggard) clone() *laggard {
	if l == nil {
		return nil
	}
	return new(*l) // each look and each lesson makes new slices
}
