package flow

import "time"

// dying finds a crash loop amid good traffic: consumers keep being replaced, each gives a message back, and the queue never empties.
//
// Two healthy things look like it. A deploy replaces each consumer too, but only once or twice. And a worker that is
// recycled gives back its prefetch, but only while there is a backlog, which it works off no slower than it worked before.
type dying struct {
	// rate is the recent number of messages finished in a second.
	rate float64
	// empty is the recent share of polls that found no message.
	empty float64
	// quiet is how long consumers have been there and given nothing back. returning is for how long they have kept doing so.
	quiet, returning time.Duration
	streak           streak
}

// streak is a time in which messages have kept coming back, and the queue has not been empty. The zero value is none.
// Its JSON names are a stored format.
type streak struct {
	Since time.Time `json:"since,omitzero"`
	// Deaths are counted twice over: by the number of consumers, and by the looks at them. Either misses some.
	Counted       int   `json:"counted,omitempty"`
	Looked        int   `json:"looked,omitempty"`
	MostConsumers int64 `json:"most_consumers,omitempty"`
	// SinceDeath is how long consumers have been there since the last, and LongestLife the most that quiet has reached.
	SinceDeath  time.Duration `json:"since_death,omitempty"`
	LongestLife time.Duration `json:"longest_life,omitempty"`
	// WasOftenEmpty is set if the queue was before, so that it means something that none of the Polls since has found it so.
	Polls         int     `json:"polls,omitempty"`
	WasOftenEmpty bool    `json:"was_often_empty,omitempty"`
	RateBefore    float64 `json:"rate_before,omitempty"`
	Finished      int64   `json:"finished,omitempty"`
	FirstDepth    int64   `json:"first_depth,omitempty"`
	// DrainedAt is the number of deaths when the queue last had no backlog.
	DrainedAt int `json:"drained_at,omitempty"`
	// Habitual is set if messages were coming back long before, and consumers have been there throughout.
	Habitual bool `json:"habitual,omitempty"`
	// LongLived is set if a consumer has outlived stall-after, but has sat on a message all that time. After a deploy it would not.
	LongLived bool `json:"long_lived,omitempty"`
	Paged     bool `json:"paged,omitempty"`
}

const (
	leastDeaths      = 5
	deathsOfEach     = 3
	deathsPerBacklog = 2
	oftenEmpty       = 0.3
	// pollsInAShare is stall-after at the default interval. Among fewer polls, chance makes a busy queue often empty.
	pollsInAShare = 20
	// keptPace is the share of their earlier pace that recycled workers keep.
	keptPace = 0.75
	// habitualAfter is for how many stall-afters messages must have kept coming back to be a habit.
	habitualAfter = 3
	// longLife is in stall-afters. It is less than consumer_timeout, which ends a consumer that does not die.
	longLife = 5
	// fewMessages are no backlog.
	fewMessages = 10
)

func (k *streak) deaths() int { return max(k.Counted, k.Looked) }

// observe takes a step. sitsOn is set if a consumer holds the same messages all the time, and not as delayed tasks.
func (d *dying) observe(s step, sitsOn bool, settings Settings) {
	now, recent, k := s.recent.last(), s.recent.back(1), &d.streak
	lived := s.elapsed
	if s.returned > 0 {
		lived = min(lived, settings.moment()/4) // a long step may hide many deaths
	}
	if now.Consumers > 0 {
		d.quiet, k.SinceDeath = d.quiet+lived, k.SinceDeath+lived
	}
	life := settings.StallAfter
	if k.LongLived = k.LongLived || sitsOn && d.quiet >= life; k.LongLived {
		life *= longLife
	}
	calm := life
	if k.Paged && !k.LongLived {
		calm = min(calm, max(settings.moment(), 3*k.LongestLife))
	}
	switch {
	case s.returned > 0 && s.clock() < settings.moment():
		d.returning = habitualAfter * settings.StallAfter // it may always have been so
	case d.quiet >= settings.StallAfter:
		d.returning = 0
	case s.returned > 0 || d.returning > 0:
		d.returning = min(d.returning+lived, habitualAfter*settings.StallAfter)
	}
	if now.Messages == 0 && !k.Paged || recent.most(messages) == 0 || d.quiet >= calm || k.SinceDeath >= life && k.deaths() > 0 {
		*k = streak{}
	}
	if s.returned > 0 {
		if k.Since.IsZero() || k.deaths() == 0 && k.SinceDeath >= life {
			habitual := d.returning >= habitualAfter*settings.StallAfter || !k.Since.IsZero()
			*k = streak{Habitual: habitual, Since: s.at, RateBefore: d.rate, WasOftenEmpty: d.empty >= oftenEmpty, FirstDepth: now.Messages}
		} else {
			k.LongestLife = max(k.LongestLife, d.quiet)
		}
		d.quiet = 0
	}
	if s.elapsed > 0 {
		weight := func(span time.Duration) float64 { return min(1, float64(s.elapsed)/float64(min(span, s.clock()))) }
		d.rate += (float64(s.finished)/s.elapsed.Seconds() - d.rate) * weight(settings.StallAfter)
		d.empty += (float64(1-min(1, now.Messages)) - d.empty) * weight(max(settings.StallAfter, pollsInAShare*s.elapsed))
	}
	if k.Since.IsZero() {
		*k = streak{}
		return
	}
	k.observe(s, settings)
}

func (k *streak) observe(s step, settings Settings) {
	now, recent := s.recent.last(), s.recent.back(1)
	if s.returned > 0 && (recent.least(consumers) == 0 || recent.least(consumers) < recent.most(consumers)) {
		k.Counted, k.SinceDeath = k.Counted+1, 0
	}
	k.Finished, k.MostConsumers, k.Habitual = k.Finished+s.finished, max(k.MostConsumers, now.Consumers), k.Habitual && now.Consumers > 0
	if now.Messages <= fewMessages+2*s.grown.Published {
		k.DrainedAt = k.deaths()
	}
	k.Polls++
	lasted, neverEmpty := s.at.Sub(k.Since), k.WasOftenEmpty && k.Polls >= 2*pollsInAShare
	drains := k.deaths()-k.DrainedAt <= deathsPerBacklog
	fallsBehind := now.Messages > k.FirstDepth && float64(k.Finished) < keptPace*k.RateBefore*lasted.Seconds()
	keepsDying := s.returned > 0 && k.deaths() >= max(leastDeaths, deathsOfEach*int(k.MostConsumers)) && lasted >= 2*settings.StallAfter
	k.Paged = k.Paged || keepsDying && !k.Habitual && (drains && (neverEmpty || k.LongLived) || !drains && fallsBehind)
}

// replaced takes the number of consumers that have gone between two looks.
func (d *dying) replaced(consumers int) {
	if k := &d.streak; consumers > 0 && !k.Since.IsZero() {
		k.Looked, k.SinceDeath = k.Looked+consumers, 0
	}
}

// givesCause reports whether messages still come back, a while after they began to, or a consumer sits on one that did.
func (d *dying) givesCause(now time.Time, settings Settings) bool {
	k := &d.streak
	return !k.Since.IsZero() && !k.Habitual && (k.LongLived || now.Sub(k.Since)-d.quiet >= settings.moment())
}

func (d *dying) verdict(now time.Time) *Wait {
	k := &d.streak
	if !k.Paged {
		return nil
	}
	return &Wait{Since: k.Since, Length: now.Sub(k.Since), Stalled: true, Cause: CrashLoop, Sign: Dying, Attempts: k.deaths()}
}
