package stall

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// wait is a time in which offsets lie beyond a commit that does not change. It ends when the commit moves.
type wait struct {
	state      Cause
	clock      clock
	attendance attendance
	probe      probeAnswer
	lags       snapshot.Trail
}

// nextState holds every transition of a wait. The first case that applies decides. docs/kafka.md has the same table.
//
// A state that pages stays until the commit moves, because evicting a stuck consumer mends nothing.
func nextState(p place) Cause {
	w, rule, live := p.wait(), p.group.rule, p.group.live
	crashes := w.attendance.crashes()
	switch {
	case w.probe.state == passingMarkers || w.waited() < rule.StallAfter:
		return Watching
	case w.state == Blocked && w.attendance.newcomersLeft < crashesInALoop:
		return Blocked
	case w.state == Blocked || w.state == CrashLoop:
		return CrashLoop
	case crashes >= crashesInALoop && w.waitedSince(w.attendance.firstMemberAt) >= rule.StallAfter:
		return CrashLoop
	case live && w.waitedSince(w.attendance.ownedSince) >= rule.StallAfter:
		return Blocked
	case rule.AlwaysOn && (!live || w.state == Down):
		return Down
	case !live && crashes < crashesInALoop:
		return NoConsumer
	default:
		return Watching // a new owner has its full time
	}
}

// crashesInALoop is how many members must leave at one offset. One may be a deliberate stop.
const crashesInALoop = 2

// enter moves the wait to a state.
func (w *wait) enter(state Cause, now poll) {
	if state == Blocked && w.state != Blocked {
		// From here on, only members that come later make a crash loop.
		w.attendance.newcomersLeft, w.attendance.fromPoll = 0, now.number
	}
	w.state = state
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
