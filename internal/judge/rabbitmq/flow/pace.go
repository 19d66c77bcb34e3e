package flow

import (
	"math"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/habit"
)

// moment is the shortest time that means anything about a consumer: a minute by default.
func (s Settings) moment() time.Duration { return s.StallAfter / 5 }

// pace is how long a queue's consumers usually hold messages before they settle one.
type pace struct {
	habit habit.Habit
	// longest is the longest recent pause that was no incident. Unlike the habit, it tells 2 seconds from 2 minutes.
	longest   time.Duration
	learnedAt time.Time
}

// longestHalvesIn is the number of stall-afters, an hour by default, in which a long pause is half forgotten.
const longestHalvesIn = 12

func (p *pace) learn(pause habit.Pause, settings Settings) {
	between := pause.End.Sub(p.learnedAt)
	if between < settings.moment()*2/5 {
		return // the acknowledgements of one batch may show at several polls, and must not make it brisk
	}
	p.habit.Learn(pause, settings.StallAfter)
	p.longest = time.Duration(float64(p.longest) * math.Exp2(-float64(between)/float64(longestHalvesIn*settings.StallAfter))).Truncate(time.Second)
	if !pause.Paged {
		p.longest = max(p.longest, pause.Length)
	}
	p.learnedAt = pause.End
}

// patience is how long a consumer that is still there may settle nothing.
func (p *pace) patience(settings Settings) time.Duration {
	if settings.ExactStallAfter {
		return settings.StallAfter
	}
	return max(p.habit.Patience(settings.StallAfter), p.longest*3/2)
}

// unusual is the length from which a pause is not like this consumer. It is no page by itself.
func (p *pace) unusual(settings Settings) time.Duration {
	return min(max(settings.moment(), 3*p.longest, 3*p.habit.UsualPause()), p.patience(settings)-settings.moment())
}

// witnessed reports whether anything but time says that a long pause is wrong.
func (p *pace) witnessed(settings Settings) bool {
	return p.habit.Known() || settings.ExactStallAfter || settings.AlwaysOn
}
