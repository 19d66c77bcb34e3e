package stall

import "github.com/poisonwatch/poisonwatch/internal/snapshot"

// position is the history of one group in one partition. There may be a million, so all that a
// healthy one needs is here, and the rest is made only when it stands still.
type position struct {
	// mark is the commit. Without one, it is where the log ended when we first looked: a healthy
	// consumer that starts at the latest offset owes nothing for the records before that.
	mark      int64
	still     *standstill
	partition int32
	readIn    int32 // the last poll that read both the commit and the log; 0 since the commit changed
	committed bool
	unchanged bool // an earlier poll saw it at the same offset
}

// standstill is a position whose commit has not changed between two readings.
type standstill struct {
	// clear is how far a probe found nothing to deliver.
	clear int64
	wait  *wait // nil while nothing waits
}

// place is a position with all that surrounds it.
type place struct {
	group *group
	topic *topic
	*position
	log *partitionLog
}

// observeCommit starts afresh when the commit changes, in either direction.
func (p *position) observeCommit(g *group, seen snapshot.Position, wasWhole bool) {
	if seen.Unread || seen.Committed == p.committed && (!seen.Committed || seen.Commit == p.mark) {
		return
	}
	if seen.Committed && (p.committed || wasWhole) {
		g.working = true
	}
	if seen.Committed && p.committed && seen.Commit < p.mark {
		g.rewinds++
	}
	*p = position{partition: p.partition, mark: seen.Commit, committed: seen.Committed}
}

func (h *History) observePosition(p place, seen snapshot.Position) {
	if p.topic.unreadable || seen.Unread || !p.log.now.Read {
		return
	}
	consecutive := p.readIn == h.before.number
	p.unchanged, p.readIn = p.readIn != 0, h.now.number
	if !p.committed && (!p.unchanged || p.group.idle() || p.newOwnerAfterStop() || p.awaitsAssignment(seen)) {
		p.mark, p.still = p.log.now.End, nil
	}
	if w := p.wait(); w != nil && p.group.seen.SubscriptionKnown {
		w.attendance.ownerEvicted = p.topic.abandoned && (w.state == Blocked || w.state == CrashLoop) && w.attendance.ownerGone(&p.group.membership)
	}
	longAbandoned := p.abandoned() && h.now.ended.Sub(p.topic.subscribedAt) > p.group.rule.StallAfter
	if !p.unchanged || p.group.idle() || longAbandoned {
		p.still = nil
		return
	}
	// A single lost offset may have been a marker.
	if p.log.trimmed && !p.topic.abandoned && p.lost() > 1 {
		p.topic.lossAt = h.now.ended
	}
	if p.log.now.Stable <= p.floor() {
		p.endWait()
		return
	}
	if p.still == nil {
		p.still = &standstill{}
	}
	if p.still.wait == nil {
		p.still.wait = h.beginWait(p, consecutive)
	}
	if seen.Owner != nil {
		p.still.wait.attendance.lastOwner = seen.Owner.ID
	}
	h.advance(p, consecutive)
}

func (p *position) wait() *wait {
	if p.still == nil {
		return nil
	}
	return p.still.wait
}

func (p *position) endWait() {
	if p.still != nil {
		p.still.wait = nil
	}
}

func (p *position) clear() int64 {
	if p.still == nil {
		return 0
	}
	return p.still.clear
}

func (p place) newOwnerAfterStop() bool {
	return p.group.revived && p.wait() != nil && p.wait().state == NoConsumer
}

// awaitsAssignment is true of a new partition: consumers take up to five minutes to notice one.
func (p place) awaitsAssignment(seen snapshot.Position) bool {
	return seen.Owner == nil && p.wait() == nil && p.group.seen.Described && p.group.seen.State == snapshot.StableState
}

// abandoned is true for a topic that the group has left, and not just lost its stuck consumer of.
func (p place) abandoned() bool {
	return p.topic.abandoned && (p.wait() == nil || !p.wait().attendance.ownerEvicted)
}

// offset is where the group would read next.
func (p place) offset() int64 {
	if p.committed {
		return max(p.mark, p.log.now.Start)
	}
	return p.log.now.Start
}

// floor is the lowest offset at which a record would show that the group is not doing its work.
func (p place) floor() int64 {
	floor := max(p.offset()+p.group.rule.ToleratedLag, p.clear())
	if down := p.group.rule.AlwaysOn && !p.group.live; !p.committed && !down {
		floor = max(floor, p.mark)
	}
	return floor
}

// backlog is wider than a wait: it includes the old records of a partition without a commit.
func (p place) backlog() bool {
	return p.log.now.Stable > p.floor() || !p.committed && min(p.mark, p.log.now.Stable) > p.offset()+p.group.rule.ToleratedLag
}

// lost compares the commit with the log start of the reading before. The start that was read
// after the commit proves nothing: a Streams application deletes what it has just committed.
func (p place) lost() int64 {
	start := min(p.log.before.Start, p.log.now.Start)
	if !p.committed || start <= max(p.mark+p.group.rule.ToleratedLag, p.clear()) {
		return 0
	}
	return start - p.mark
}

// beginWait starts the clock now, or at the poll before if records waited then.
func (h *History) beginWait(p place, consecutive bool) *wait {
	start := h.now
	if consecutive && p.log.before.Stable > p.floor() {
		start = h.before
	}
	return &wait{clock: startClock(start), attendance: attendance{fromPoll: start.number}}
}

// advance takes one more reading into a wait.
func (h *History) advance(p place, consecutive bool) {
	w, log := p.wait(), p.log
	w.clock.tick(h.now, consecutive)
	if log.now.Stable > log.before.Stable && !w.probe.sawRecord && h.now.number > w.clock.firstPoll {
		w.clock.noteGrowth(log.before.Stable)
	}
	if min(log.before.Stable, log.now.Stable) <= max(p.offset()+p.group.rule.ToleratedLag, p.clear())+1 {
		w.clock.lagAboveOne = w.clock.elapsed
	}
	if w.probe.state == recordFound && w.probe.offset < log.now.Start {
		w.probe.state = notProbed
	}
	w.attendance.observe(p, h.now, w.clock.elapsed)
	if h.worthProbing(p) {
		w.lags = w.lags.With(h.now.ended, float64(log.now.End-p.offset()))
	}
}
