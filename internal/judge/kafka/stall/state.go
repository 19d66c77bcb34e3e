package stall

import "time"

// Cause is the state of a wait. It says why nothing moves.
type Cause string

const (
	// Watching means that records have not waited long enough to be judged.
	Watching Cause = ""
	// Slow means that nothing shows a fault yet: see Excuse.
	Slow Cause = "slow"
	// NoConsumer means that the group stopped on ordinary records.
	NoConsumer Cause = "no_consumer"
	// Stuck means that ordinary records have waited for long, but nothing says that they should not: the consumer's habit is not known, or see surelyOwes and mayBePaused.
	Stuck Cause = "stuck"
	// Blocked means that a live consumer stands at a bad record, or has outlasted its patience.
	Blocked Cause = "blocked"
	// CrashLoop means that members keep joining and leaving at one offset.
	CrashLoop Cause = "crash_loop"
	// Down means that the consumer died on a bad record, or that a group that must always run has no member.
	Down Cause = "down"
	// OutOfRange means that the commit lies outside the log, and the consumer does not recover.
	OutOfRange Cause = "out_of_range"
)

// Pages reports whether the cause has a witness that the consumer will not go on by itself.
func (c Cause) Pages() bool { return c == Blocked || c == CrashLoop || c == Down || c == OutOfRange }

// nextState holds every transition of a wait. The first case that applies decides.
//
// A wait that pages does so until the commit moves, because evicting or stopping a stuck consumer mends nothing.
// The exceptions are halted, staticOwnerWasStopped and runsAgainWithoutCommit.
func nextState(p place) Cause {
	w := p.wait()
	switch {
	case w.waited() < p.stallAfter() || w.probe.state == passingMarkers || p.givenUp():
		return Watching
	case p.halted():
		return NoConsumer
	case w.probe.queued():
		return Slow

	case w.state == OutOfRange || p.outsideLog() && (p.crashLooping() || p.leftOutsideLog()):
		return OutOfRange
	case w.state == CrashLoop && !p.runsAgainWithoutCommit() || p.crashLooping():
		return CrashLoop
	case w.state == Blocked && !p.staticOwnerWasStopped():
		return Blocked
	case p.patienceSpent() && p.outsideLog():
		return OutOfRange
	case p.patienceSpent() && p.delayHasWitness() || p.ownerStandsAtCulprit():
		return Blocked
	case w.state == Down && !p.runsAgainWithoutCommit() || p.diedOnCulprit() || p.missesAlwaysOn():
		return Down

	case p.onlyOldRecords() || p.ownerIsNew() || p.topic.successor != "":
		return Watching
	case p.patienceSpent():
		return Stuck
	case p.owned() || w.attendance.crashes.evicted || p.mayYetCommit():
		return Slow
	case p.topic.abandoned():
		return Watching // the group's other members run, and the topic may have been given up
	default:
		return NoConsumer
	}
}

// crashLooping reports whether members keep leaving at this offset, and have had stall-after to get past it.
// One crash may be a deliberate stop, and two may be two deploys, unless a member stayed only briefly.
func (p place) crashLooping() bool {
	w := p.wait()
	crashes := w.attendance.crashes
	if w.waitedSince(w.attendance.firstOwnedAt) < p.stallAfter() {
		return false
	}
	if !p.topic.hasCommits() {
		// A healthy reader that never commits also leaves at this offset, at each deploy.
		return crashes.brief >= crashesInALoop
	}
	return crashes.count >= crashesInALoop && p.surelyOwes() || crashes.count >= crashesInALoop-1 && crashes.brief > 0
}

// leftOutsideLog reports whether the last member left while its commit was outside the log.
func (p place) leftOutsideLog() bool { return !p.owned() && p.still.departure.outsideLog }

// patienceSpent reports whether an owner, live or evicted, has left the records waiting for longer than a healthy one would.
func (p place) patienceSpent() bool {
	w := p.wait()
	if !p.owned() && !w.attendance.crashes.evicted || p.excuse() != WithinPatience {
		return false
	}
	return p.held() >= p.patience() && w.waitedSince(w.clock.batchFilled) >= p.stallAfter()
}

// patienceEndsIn foretells what nextState makes of a Slow wait.
func (p place) patienceEndsIn() Cause {
	switch {
	case p.memberless():
		return p.hangEndsIn()
	case p.outsideLog():
		return OutOfRange
	case p.delayHasWitness():
		return Blocked
	default:
		return Stuck
	}
}

// hangEndsIn is the part of that which holds before any record waits.
func (p place) hangEndsIn() Cause {
	switch {
	case p.memberless() && p.topic.rule.AlwaysOn:
		return Down
	case p.memberless():
		return NoConsumer
	case p.paceIsKnown():
		return Blocked
	default:
		return Stuck
	}
}

// paceIsKnown reports whether the consumer's habit, or the user, says how long records may wait.
func (p place) paceIsKnown() bool {
	return p.group.habitIn(p.topic).Known() && !p.mayBePaused() || p.topic.rule.Exact || p.topic.rule.AlwaysOn
}

// delayHasWitness reports whether more than time says that the records should not wait: the consumer's own habit,
// the user's deadline, or an eviction. An owner that was replaced at once may have been deployed, and not evicted.
func (p place) delayHasWitness() bool {
	crashes := p.wait().attendance.crashes
	replaced := p.owned() && p.group.members.lastJoin.After(crashes.last.Add(-p.stallAfter()))
	return p.topic.rule.Exact || p.topic.rule.AlwaysOn || (p.paceIsKnown() || crashes.evicted && !replaced) && p.surelyOwes()
}

// ownerStandsAtCulprit reports whether a live owner has had a strong culprit for stall-after, or for its usual pause if that is longer.
func (p place) ownerStandsAtCulprit() bool {
	w := p.wait()
	return p.owned() && w.blame.inLastBatch && w.waitedSince(w.attendance.ownedSince) >= p.culpritPatience()
}

func (p place) culpritPatience() time.Duration { return max(p.stallAfter(), p.usualPause()) }

func (p place) diedOnCulprit() bool {
	return !p.owned() && !p.aliveByHabit() && !p.vouchedFor() && p.wait().blame.inLastBatch
}

// missesAlwaysOn allows stall-after without a member, so that a deploy in the middle of a long wait does not page.
func (p place) missesAlwaysOn() bool {
	w := p.wait()
	gone := !p.group.members.live && !p.mayYetCommit()
	return p.topic.rule.AlwaysOn && gone && !p.topic.abandoned() && w.waitedSince(w.attendance.lastOwnedAt) >= p.stallAfter()
}

// staticOwnerWasStopped reports whether the owner was a static member whose session has now run out, on ordinary
// records. It had probably been stopped all along.
func (p place) staticOwnerWasStopped() bool {
	w := p.wait()
	return w.attendance.silentStaticOwner && w.attendance.readingsUnowned >= readingsToBelieve && !w.blame.inLastBatch && !p.topic.rule.AlwaysOn
}

// runsAgainWithoutCommit reports whether a consumer that owes no commit has kept its members for so long that its crashes are over.
// A reader that never commits, or a sink that has not filled its batch, has no other way to show that it was mended.
func (p place) runsAgainWithoutCommit() bool {
	w := p.wait()
	return p.owned() && p.excuse() != WithinPatience && !p.onlyOldRecords() && w.waitedSince(w.attendance.steadySince) >= quietFactor*p.stallAfter()
}

// ownerIsNew reports whether a stopped group has had its new owner for less than stall-after.
func (p place) ownerIsNew() bool {
	w := p.wait()
	return p.owned() && w.waitedSince(w.attendance.ownedSince) < p.stallAfter()
}
