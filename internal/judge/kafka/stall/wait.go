package stall

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// wait is a time in which offsets lie beyond a commit that does not change. It ends when the commit moves.
type wait struct {
	state Cause
	// paged is true once the state has been one that pages.
	paged bool

	clock      clock
	attendance attendance
	probe      probeAnswer
	search     search
	blame      blame
	lags       snapshot.Trail
}

// beginWait starts the clock now, or at the poll before if records waited then.
func (h *History) beginWait(p place, consecutive bool) *wait {
	start := h.now
	if consecutive && p.log.before.Stable > p.floor() {
		start = h.before
	}
	w := &wait{clock: startClock(start)}
	if earlier := p.group.unplaced; earlier != nil && p.still.oldRecordsCount {
		// The group has been dying since then, and only now do we know on what.
		w.clock.since, w.clock.elapsed = earlier.since, start.ended.Sub(earlier.since)
		w.attendance = attendance{crashes: earlier.crashes, ownedSince: w.clock.elapsed, steadySince: w.clock.elapsed}
	}
	if left := p.still.departure; left.memberSeen && left.poll < h.now.number {
		w.attendance.crashes.add(left.poll, left.brief)
	}
	w.attendance.everOwned = p.group.members.wasLive || w.attendance.crashes.count > 0
	return w
}

// advance takes one more reading into a wait.
func (h *History) advance(p place, owner *snapshot.Member, consecutive bool) {
	w, log := p.wait(), p.log
	w.clock.tick(h.now, consecutive)
	if log.now.Stable > log.before.Stable && !w.probe.sawRecord && h.now.number > w.clock.firstPoll {
		w.clock.noteGrowth(log.before.Stable)
	}
	if min(log.before.Stable, log.now.Stable) <= p.firstOwed()+1 {
		w.clock.lagAboveOne = w.clock.elapsed
	}
	if p.excuse() == FillingBatch {
		w.clock.batchFilled = w.clock.elapsed
	}
	if w.probe.state == recordFound && w.probe.offset < log.now.Start {
		w.probe.state = notProbed
	}
	w.attendance.observe(p, owner, h.now)
	if h.worthProbing(p) {
		w.lags = w.lags.With(h.now.ended, float64(p.lag()))
	}
}

// startOver forgets what happened before a record was there, or was due.
func (w *wait) startOver() {
	w.state, w.paged, w.attendance.crashes = Watching, false, crashes{}
}

// waited returns how long records are known to have waited.
func (w *wait) waited() time.Duration { return w.waitedSince(0) }

// waitedSince returns how much of that time lies after a reading of the clock.
func (w *wait) waitedSince(reading time.Duration) time.Duration {
	if !w.probe.sawRecord {
		reading = max(reading, w.clock.lagAboveOne)
	}
	return w.clock.elapsed - max(reading, w.clock.recordArrived)
}
