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
	onset onset

	clock      clock
	attendance attendance
	probe      probeAnswer
	search     search
	blame      blame
	lags       snapshot.Trail
	// turn is its place among the group's waits, from 0: see takeTurns.
	turn int
}

// beginWait starts the clock now, or at the poll before if records waited then.
func (h *History) beginWait(p place, consecutive bool) *wait {
	start, waitedBefore := h.now, p.log.before.Stable > p.floor()
	if consecutive && waitedBefore {
		start = h.before
	}
	w := &wait{clock: startClock(start), onset: p.onset}
	if !consecutive && waitedBefore {
		w.clock.paused = min(h.now.started.Sub(h.before.started), p.stallAfter())
	}
	if p.group.longUnwatched && start == h.now {
		w.onset = unwatched
	}
	if sinceBack := start.ended.Sub(h.awayUntil); sinceBack >= 0 && sinceBack < p.leadTime() && !p.movedInSight {
		w.clock.unseen = h.away()
	}
	p.onset = afterCatchingUp // a wait ends at the same commit only once nothing is left to read
	if earlier := p.group.unplaced; earlier != nil && p.still.oldRecordsCount && earlier.meanGap() <= p.crashMemory() {
		// The group has been dying since then, and only now do we know on what.
		w.clock.since, w.clock.elapsed = earlier.since, start.ended.Sub(earlier.since)
		w.attendance = attendance{crashes: earlier.crashes, ownedSince: w.clock.elapsed, steadySince: w.clock.elapsed}
	}
	if left := p.still.departure; left.memberSeen && left.at.Before(h.now.ended) {
		w.attendance.crashes.add(left.at, left.brief)
	}
	w.attendance.everOwned = p.group.members.wasLive || w.attendance.crashes.count > 0
	return w
}

// advance takes one more reading into a wait.
func (h *History) advance(p place, owner *snapshot.Member, lastRead int32) {
	w, log := p.wait(), p.log
	if p.memberless() {
		p.extendReach(h.away(), lastRead)
	}
	paused := w.clock.tick(h.now, lastRead == h.before.number)
	if log.now.Stable > log.before.Stable && !w.probe.sawRecord && h.now.ended.After(w.clock.began) {
		w.clock.noteGrowth(log.before.Stable)
	}
	if min(log.before.Stable, log.now.Stable) <= max(p.firstOwed()+1, w.probe.aloneUntil) {
		w.clock.lagAboveOne = w.clock.elapsed
	}
	if p.excuse() == FillingBatch {
		w.clock.batchFilled = w.clock.elapsed
	}
	if w.probe.state == recordFound && w.probe.offset < log.now.Start {
		w.probe.state = notProbed
	}
	w.attendance.observe(p, owner, h.now, lastRead, paused)
	w.clock.paused = min(w.clock.paused+paused, p.stallAfter())
	if h.worthProbing(p) {
		w.lags = w.lags.With(h.now.ended, float64(p.lag()))
	}
}

// startOver forgets what happened before a record was there, or was due.
func (w *wait) startOver() {
	w.state, w.paged, w.onset, w.attendance.crashes = Watching, false, afterCatchingUp, crashes{}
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
