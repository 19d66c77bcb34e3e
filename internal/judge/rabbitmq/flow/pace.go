package flow

import (
	"math"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/habit"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// moment is the shortest time that means anything about a consumer: a minute by default.
func (s Settings) moment() time.Duration { return s.StallAfter / 5 }

// pace is how long a queue's consumers usually hold messages before they settle one.
type pace struct {
	habit habit.Habit
	// longest is the longest recent pause that was no incident. Unlike the habit, it tells 2 seconds from 2 minutes.
	longest   time.Duration
	learnedAt time.Time
	batch     batch
}

// batch finds a consumer that acknowledges by count, and so pauses for longer when traffic falls. Its JSON names are a stored format.
type batch struct {
	// Size divides each of the latest growths of the acknowledgements. Times counts those at which it did not divide the deliveries.
	Size  int64 `json:"size"`
	Times int   `json:"times"`
	// Last is the latest growth. The same again says nothing: any consumer at a steady pace shows that.
	Last int64 `json:"last,omitempty"`
}

const leastBatch, batchesInAHabit = 5, 3

func (b *batch) observe(grown snapshot.Counters) {
	last, settled := b.Last, grown.Settled
	if b.Last = settled; settled == 0 || settled == last {
		return
	}
	size := settled
	for rest := b.Size; rest > 0; {
		size, rest = rest, size%rest
	}
	if size < leastBatch {
		*b = batch{Last: settled}
		return
	}
	if b.Size = size; grown.Delivered%size != 0 { // otherwise the batches may be the producer's
		b.Times = min(b.Times+1, batchesInAHabit)
	}
}

// mayHold reports whether the consumers may still be waiting for their batches to fill. peak is the most that they have held.
func (b batch) mayHold(d snapshot.Depth, peak int64) bool {
	return b.Times == batchesInAHabit && d.Ready() == 0 && 2*peak > b.Size && d.Unacked < b.Size*d.Consumers
}

const (
	// longestHalvesIn is the number of stall-afters, an hour by default, in which a long pause is half forgotten.
	longestHalvesIn = 12
	// unusualFactor times a pause that a consumer is known to make is no longer like it.
	unusualFactor = 3
)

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
	return min(max(settings.moment(), unusualFactor*max(p.longest, p.habit.UsualPause())), p.patience(settings)-settings.moment())
}

// witnessed reports whether anything but time says that a long pause is wrong.
func (p *pace) witnessed(settings Settings) bool {
	return p.habit.Known() || settings.ExactStallAfter || settings.AlwaysOn
}
