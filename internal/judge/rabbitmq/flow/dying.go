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
type streak struct {
	since time.Time
	// Deaths are counted twice over: by the number of consumers, and by the looks at them. Either misses some.
	counted, looked int
	mostConsumers   int64
	// sinceDeath is how long consumers have been there since the last, and longestLife the most that quiet has reached.
	sinceDeath, longestLife time.Duration
	// wasOftenEmpty is set if the queue was before, so that it means something that it no longer is.
	wasOftenEmpty        bool
	rateBefore           float64
	finished, firstDepth int64
	// drainedAt is the number of deaths when the queue last had no backlog.
	drainedAt int
	// habitual is set if messages were coming back long before, and consumers have been there throughout.
	habitual bool
	// longLived is set if a consumer has outlived stall-after, but has sat on a message all that time. After a deploy it would not.
	longLived bool
	paged     bool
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

func (k *streak) deaths() int { return max(k.counted, k.looked) }

// observe takes a step. sitsOn is set if a consumer holds the same messages all the time, and not as delayed tasks.
func (d *dying) observe(s step, sitsOn bool, settings Settings) {
	now, recent, k := s.recent.last(), s.recent.back(1), &d.streak
	lived := s.elapsed
	if s.returned > 0 {
		lived = min(lived, settings.moment()/4) // a long step may hide many deaths
	}
	if now.Consumers > 0 {
		d.quiet, k.sinceDeath = d.quiet+lived, k.sinceDeath+lived
	}
	life := settings.StallAfter
	if k.longLived = k.longLived || sitsOn && d.quiet >= life; k.longLived {
		life *= longLife
	}
	calm := life
	if k.paged && !k.longLived {
		calm = min(calm, max(settings.moment(), 3*k.longestLife))
	}
	switch {
	case s.returned > 0 && s.clock() < settings.moment():
		d.returning = habitualAfter * settings.StallAfter // it may always have been so
	case d.quiet >= settings.StallAfter:
		d.returning = 0
	case s.returned > 0 || d.returning > 0:
		d.returning = min(d.returning+lived, habitualAfter*settings.StallAfter)
	}
	if now.Messages == 0 && !k.paged || recent.most(messages) == 0 || d.quiet >= calm || k.sinceDeath >= life && k.deaths() > 0 {
		*k = streak{}
	}
	if s.returned > 0 {
		if k.since.IsZero() || k.deaths() == 0 && k.sinceDeath >= life {
			habitual := d.returning >= habitualAfter*settings.StallAfter || !k.since.IsZero()
			*k = streak{habitual: habitual, since: s.at, rateBefore: d.rate, wasOftenEmpty: d.empty >= oftenEmpty, firstDepth: now.Messages}
		} else {
			k.longestLife = max(k.longestLife, d.quiet)
		}
		d.quiet = 0
	}
	if s.elapsed > 0 {
		weight := func(span time.Duration) float64 { return min(1, float64(s.elapsed)/float64(min(span, s.clock()))) }
		d.rate += (float64(s.finished)/s.elapsed.Seconds() - d.rate) * weight(settings.StallAfter)
		d.empty += (float64(1-min(1, now.Messages)) - d.empty) * weight(max(settings.StallAfter, pollsInAShare*s.elapsed))
	}
	if k.since.IsZero() {
		*k = streak{}
		return
	}
	k.observe(s, settings)
}

func (k *streak) observe(s step, settings Settings) {
	now, recent := s.recent.last(), s.recent.back(1)
	if s.returned > 0 && (recent.least(consumers) == 0 || recent.least(consumers) < recent.most(consumers)) {
		k.counted, k.sinceDeath = k.counted+1, 0
	}
	k.finished, k.mostConsumers, k.habitual = k.finished+s.finished, max(k.mostConsumers, now.Consumers), k.habitual && now.Consumers > 0
	if now.Messages <= fewMessages+2*s.grown.Published {
		k.drainedAt = k.deaths()
	}
	lasted := s.at.Sub(k.since)
	drains := k.deaths()-k.drainedAt <= deathsPerBacklog
	fallsBehind := now.Messages > k.firstDepth && float64(k.finished) < keptPace*k.rateBefore*lasted.Seconds()
	keepsDying := s.returned > 0 && k.deaths() >= max(leastDeaths, deathsOfEach*int(k.mostConsumers)) && lasted >= 2*settings.StallAfter
	k.paged = k.paged || keepsDying && !k.habitual && (drains && (k.wasOftenEmpty || k.longLived) || !drains && fallsBehind)
}

// replaced takes the number of consumers that have gone between two looks.
func (d *dying) replaced(consumers int) {
	if k := &d.streak; consumers > 0 && !k.since.IsZero() {
		k.looked, k.sinceDeath = k.looked+consumers, 0
	}
}

// givesCause reports whether messages still come back, a while after they began to.
func (d *dying) givesCause(now time.Time, settings Settings) bool {
	k := &d.streak
	return !k.since.IsZero() && !k.habitual && now.Sub(k.since)-d.quiet >= settings.moment()
}

func (d *dying) verdict(now time.Time) *Wait {
	k := &d.streak
	if !k.paged {
		return nil
	}
	return &Wait{Since: k.since, Length: now.Sub(k.since), Stalled: true, Cause: CrashLoop, Sign: Dying, Attempts: k.deaths()}
}
