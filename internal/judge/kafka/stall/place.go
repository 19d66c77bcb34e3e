package stall

import "time"

// place is a position with all that surrounds it. The methods in this file only ask, and change nothing.
type place struct {
	group *group
	topic *topic
	*position
	log *partitionLog
}

func (p place) stallAfter() time.Duration { return p.topic.rule.StallAfter }

// leadTime is how long before a verdict its probe and its search begin. Two events that close count as simultaneous.
func (p place) leadTime() time.Duration { return p.stallAfter() / 2 }

func (p place) state() Cause {
	if w := p.wait(); w != nil {
		return w.state
	}
	return Watching
}

// owned reports whether the group has a member that reads the topic. The partition itself has no owner during a rebalance.
func (p place) owned() bool { return p.group.members.live && !p.topic.abandoned() }

// givenUp reports whether the group has given the topic up, as opposed to losing its subscriber to a crash.
func (p place) givenUp() bool {
	w := p.wait()
	if !p.topic.abandoned() || w == nil {
		return p.topic.abandoned()
	}
	subscriberKeepsCrashing := w.attendance.crashes.count >= crashesInALoop
	unconfirmed := w.state.Pages() && !p.topic.wasAbandoned()
	return p.topic.interest == dropped && !subscriberKeepsCrashing && !unconfirmed
}

// offset is where the group would read next.
func (p place) offset() int64 {
	if p.committed {
		return max(p.mark, p.log.now.Start)
	}
	return p.log.now.Start
}

// shareLag is the broker's count of a share group's unfinished records.
func (p place) shareLag() (lag int64, counted bool) {
	if p.topic.shareLags != nil { // spares all other groups the look-up
		lag, counted = p.topic.shareLags[p.partition]
	}
	return lag, counted
}

func (p place) lag() int64 {
	if lag, counted := p.shareLag(); counted {
		return lag
	}
	return max(0, p.log.now.End-p.offset())
}

// shareFinished reports whether a share group has finished every record. Its commit still trails by its last batch.
func (p place) shareFinished() bool {
	lag, counted := p.shareLag()
	return counted && lag == 0
}

func (p place) clear() int64 {
	if p.still == nil {
		return 0
	}
	return p.still.clear
}

// firstOwed is the lowest offset that a consumer that started at the commit, or at the log's start, still has to read.
func (p place) firstOwed() int64 {
	if p.beyondEnd() {
		return p.clear()
	}
	return max(p.offset()+p.topic.toleratedLag(), p.clear())
}

// floor is the lowest offset at which a record would show that the group is not doing its work.
func (p place) floor() int64 {
	mustRun := p.topic.rule.AlwaysOn && !p.group.members.live
	if p.committed || mustRun || p.still != nil && p.still.oldRecordsCount {
		return p.firstOwed()
	}
	return max(p.firstOwed(), p.mark)
}

// backlog is wider than a wait: it includes the old records of a position without a commit, and a commit past the end.
func (p place) backlog() bool {
	oldRecords := !p.committed && min(p.mark, p.log.now.Stable) > p.offset()+p.topic.toleratedLag()
	return !p.shareFinished() && (p.log.now.Stable > p.floor() || oldRecords || p.beyondEnd())
}

// drained reports whether the commit is behind the end, though no record is left to read.
func (p place) drained() bool {
	handled := p.clear()
	if p.topic.ending == oneShort && p.committed {
		handled = max(handled, p.mark+1)
	}
	return p.log.now.End > p.offset() && (p.shareFinished() || handled >= p.log.now.Stable)
}

func (p place) beyondEnd() bool { return p.committed && p.mark > p.log.now.End }

// belowStart allows for one lost offset, which may have been a marker.
func (p place) belowStart() bool { return p.lost() > 1 }

func (p place) outsideLog() bool { return p.beyondEnd() || p.belowStart() }

// lost compares the commit with the log start of the reading before. The start that was read
// after the commit proves nothing: a Streams application deletes what it has just committed.
func (p place) lost() int64 {
	start := min(p.log.before.Start, p.log.now.Start)
	if !p.committed || p.shareFinished() || start <= max(p.mark+p.topic.toleratedLag(), p.clear()) {
		return 0
	}
	return start - p.mark
}
