package stall

import "time"

// Some applications commit the offset of the last record that they have handled, and not the next one. Their lag is
// never 0, and in a lull they look like a consumer that hangs on the last record.

// ending is where a group's commit comes to rest in a topic, once it has read everything.
type ending string

const (
	endingUnknown ending = ""
	// atTheEnd means that a commit has been seen to reach the log's end.
	atTheEnd ending = "at_the_end"
	// oneShort means that the group sat through a lull on one record, and went on by itself once more came.
	oneShort ending = "one_short"
)

// learnEnding takes in a running consumer's commit, which is about to replace the position's.
func (p place) learnEnding(commit int64, consumersChanged bool) {
	w := p.wait()
	switch {
	case p.log.now.Read && commit >= p.log.now.Stable:
		p.topic.ending = atTheEnd
	case w != nil && p.commitMayBeHandled() && w.clock.lagAboveOne >= p.stallAfter() && !consumersChanged:
		p.topic.ending = oneShort
	}
}

// commitMayBeHandled reports whether the record at the commit stood there alone, and may have done so ever since the commit was made.
func (p place) commitMayBeHandled() bool {
	w := p.wait()
	return w.probe.aloneUntil > 0 && w.onset != afterCatchingUp
}

// mayBeOneShort reports whether the time that one record has waited alone says nothing against the consumer.
func (p place) mayBeOneShort() bool { return p.topic.ending == endingUnknown && p.commitMayBeHandled() }

// toleratedLag is how many offsets from the commit on are not owed.
func (t *topic) toleratedLag() int64 {
	if t.ending == oneShort {
		return max(1, t.rule.ToleratedLag)
	}
	return t.rule.ToleratedLag
}

// held returns how long the consumer that is there has left records waiting that it surely owes.
func (p place) held() time.Duration { return p.heldSince(p.wait().attendance.ownedSince) }

func (p place) heldSince(reading time.Duration) time.Duration {
	w := p.wait()
	if p.mayBeOneShort() && !p.topic.rule.Exact {
		reading = max(reading, w.clock.lagAboveOne)
	}
	return w.waitedSince(reading)
}
