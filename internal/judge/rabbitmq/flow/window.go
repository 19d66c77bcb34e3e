package flow

import (
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const skew, statisticsInterval = snapshot.StatisticsSkew, snapshot.StatisticsInterval

// sample is a queue's depth and totals at one poll.
type sample struct {
	// clock is how long the queue had been watched. It stands still while the queue cannot be read.
	clock time.Duration
	snapshot.Depth
	totals snapshot.Counters
}

// window is a queue's latest samples, oldest first. The depth and the counters in one sample may be a skew apart, and
// either may be false for a few seconds. So a verdict asks what held in all the samples of a skew or more.
type window []sample

// skewsKept is the most that any verdict looks back.
const skewsKept = 3

func (w window) with(s sample) window {
	// While the clock stands still, as it does if every reading follows a missed poll, the window must not grow.
	if n := len(w); n > 1 && w[n-2].clock == s.clock {
		w = slices.Clone(w[:n-1])
	}
	w = append(w, s)
	return w.back(skewsKept)
}

// back returns the samples from the newest that is a skew older than the last, and so on for the given number of skews.
// With polls every 15 s, back(1) has two samples and back(2) three. A young window returns what it has.
func (w window) back(skews int) window {
	first := len(w) - 1
	for range skews {
		for from := w[first].clock; first > 0 && from-w[first].clock < skew; {
			first--
		}
	}
	return w[first:]
}

func (w window) first() sample { return w[0] }

func (w window) last() sample { return w[len(w)-1] }

func (w window) span() time.Duration { return w.last().clock - w.first().clock }

// grown is the traffic from the first sample to the last.
func (w window) grown() snapshot.Counters { return w.last().totals.Minus(w.first().totals) }

func (w window) most(figure func(sample) int64) int64 {
	most := figure(w[0])
	for _, s := range w[1:] {
		most = max(most, figure(s))
	}
	return most
}

func (w window) least(figure func(sample) int64) int64 {
	return -w.most(func(s sample) int64 { return -figure(s) })
}

// The figures that most and least take.

func messages(s sample) int64  { return s.Messages }
func unacked(s sample) int64   { return s.Unacked }
func ready(s sample) int64     { return s.Ready() }
func consumers(s sample) int64 { return s.Consumers }
func unsettled(s sample) int64 { return s.totals.Unsettled() }
