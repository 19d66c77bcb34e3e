package stall

import (
	"slices"
	"time"
)

// clock measures how long records have waited at one commit.
//
// It runs only from one reading to the very next poll's, so it pauses while the commit or the log cannot be read.
// It runs on while the exporter is away, since nothing then says that the consumer was held up.
// Every moment within a wait is therefore kept as a reading of this clock, and not as a time of day.
type clock struct {
	since time.Time
	// began is the poll that started the clock, or last started it again. since may be earlier.
	began time.Time

	elapsed      time.Duration
	countedUntil time.Time
	// recordArrived is above 0 if the wait began on transaction markers and the first record came later,
	// or if it began on a retry that was not due.
	recordArrived time.Duration
	// lagAboveOne is when more than one offset began to wait. Until a probe has seen a record, only the time
	// since then counts: a single offset may be the marker that ends a transaction.
	lagAboveOne time.Duration
	// batchFilled is when as many records began to wait as the group always commits at once.
	batchFilled time.Duration
	// unseen is how long the exporter was away just before the clock started, and paused how long the clock has stood, up to
	// stall-after. They count only towards an eviction, whose timer runs on in the consumer.
	unseen, paused time.Duration
	// growths lets the first record that a probe finds be dated.
	growths []growth
}

// growth is a reading at which the log had grown.
type growth struct {
	at          time.Duration
	previousEnd int64
}

// maxGrowths bounds a wait that no probe ever reaches. Later growth shares the last entry.
const maxGrowths = 32

func startClock(at poll) clock {
	return clock{since: at.ended, countedUntil: at.ended, began: at.ended}
}

// tick counts the time since the last reading, if that was taken in the poll before. Otherwise it returns that time.
func (c *clock) tick(now poll, consecutive bool) (paused time.Duration) {
	if !consecutive {
		paused, c.countedUntil = max(0, now.started.Sub(c.countedUntil)), now.ended
		return paused
	}
	// The commit was read after the poll started, so it is known to have stood until then.
	if now.started.After(c.countedUntil) {
		c.elapsed += now.started.Sub(c.countedUntil)
		c.countedUntil = now.started
	}
	return 0
}

func (c *clock) noteGrowth(previousEnd int64) {
	if len(c.growths) == maxGrowths {
		c.growths[maxGrowths-1].at = c.elapsed
		return
	}
	c.growths = append(c.growths, growth{c.elapsed, previousEnd})
}

// dateRecord takes the offset of the first record that a probe found. If that record arrived
// after the wait began, the clock restarts from its arrival, and dateRecord returns true.
func (c *clock) dateRecord(offset int64, now poll) (restarted bool) {
	growths := c.growths
	c.growths = nil
	for _, g := range slices.Backward(growths) {
		if offset >= g.previousEnd {
			c.restartFrom(g.at, now)
			return true
		}
	}
	return false
}

func (c *clock) restartFrom(reading time.Duration, now poll) {
	c.recordArrived, c.since, c.began = reading, now.ended.Add(reading-c.elapsed), now.ended
}
