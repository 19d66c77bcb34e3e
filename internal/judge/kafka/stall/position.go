package stall

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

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
	// movedInSight is true if this process saw the commit before this one too. No hang at it began while the exporter was away.
	movedInSight bool
	// odd is raised if this poll's reading was left out, because it would end a wait oddly: the commit is gone, or went back.
	odd doubt
	// onset is that of the next wait at this commit.
	onset onset
}

// onset says how records came to wait at a commit. The state file holds these numbers.
type onset int8

const (
	// withTheCommit means that they were there when the commit was first seen.
	withTheCommit onset = iota
	// afterCatchingUp means that the commit was first seen with nothing to read.
	afterCatchingUp
	// unwatched means that they were there when the exporter first met the group, or came back after a long time.
	unwatched
)

// standstill is what is known of a commit that has offsets beyond it, and does not move.
type standstill struct {
	// clear is how far there is nothing to deliver: only transaction markers, or records that the group has dead-lettered.
	clear int64
	// beyondEnd is true once the commit has been seen past the log's end. clear then starts at that end.
	beyondEnd bool
	// oldRecordsCount is true if a member of a group without commits left soon after it came.
	// It may have died on the first record, so the records before the mark wait too.
	oldRecordsCount bool
	// skipped is true if this commit ended a page, so that somebody may have moved it past the record before it.
	skipped   bool
	departure departure
	wait      *wait // nil while nothing waits
}

// departure describes the reading that first found the partition without a consumer, at this commit.
type departure struct {
	at time.Time
	// logEnd bounds the records that the consumer can have met.
	logEnd int64
	// memberSeen is false if no member was seen to leave: the consumer left before the first poll, or uses assign().
	memberSeen bool
	brief      bool
	outsideLog bool
}

func (p *position) wait() *wait {
	if p.still == nil {
		return nil
	}
	return p.still.wait
}

func (p *position) standstill() *standstill {
	if p.still == nil {
		p.still = &standstill{}
	}
	return p.still
}

func (p position) worthDoubting() bool { return p.wait() != nil && !p.odd.raised }

// observeCommits takes in a topic's commits, and learns from those that have moved.
func (h *History) observeCommits(g *group, t *topic, wasWhole bool) commits {
	made := commits{stallAfter: t.rule.StallAfter}
	t.withCommit = 0
	for i, seen := range t.seen {
		p := t.place(g, i)
		if seen.Unread {
			g.whole = false
		} else {
			h.observeCommit(p, seen, wasWhole, &made)
		}
		if p.committed {
			t.withCommit++
		}
	}
	t.learn(made, h.now)
	return made
}

// observeCommit starts the position afresh when the commit changes, in either direction.
func (h *History) observeCommit(p place, seen snapshot.Position, wasWhole bool, made *commits) {
	changed := seen.Committed != p.committed || seen.Committed && seen.Commit != p.mark
	forward := changed && seen.Committed && (!p.committed || seen.Commit > p.mark)
	odd := changed && !forward || !changed && p.shareFinished() && p.state() != Watching
	if p.odd.holdsBack(odd && p.wait() != nil) || !changed {
		return
	}
	if seen.Committed && (p.committed || wasWhole) {
		p.group.working = true
	}
	// A pause that ended while the exporter was away still teaches, if most of it was watched.
	undated := p.group.longUnwatched && (p.wait() == nil || p.state().Pages() || p.held()-h.away() < h.away())
	if forward && p.readIn != 0 && !undated {
		made.add(p, seen.Commit, h.now)
		p.group.members.noteCommit(p.group.seen.Owner(seen), h.now.ended)
	} else if seen.Committed && p.committed && !forward {
		p.group.rewinds++
	}
	next := position{partition: p.partition, mark: seen.Commit, committed: seen.Committed, movedInSight: p.readIn > recalledPoll}
	if undated || !p.committed && p.readIn == 0 && !h.readWhole {
		next.onset = unwatched
	}
	if p.state().Pages() {
		next.still = &standstill{skipped: true}
	}
	*p.position, p.topic.successor = next, ""
}

// observePosition begins, advances or ends the position's wait.
func (h *History) observePosition(p place, seen snapshot.Position) {
	if p.odd.raised || p.log.shrunk.raised || p.topic.log.missing.raised || p.group.seen.CannotCommit {
		// The rules hold an alert while a poll is incomplete.
		h.now.whole = h.now.whole && p.state() == Watching
	}
	if p.topic.unreadable || seen.Unread || p.odd.raised || !p.log.now.Read {
		return
	}
	lastRead := p.readIn
	p.unchanged, p.readIn = p.readIn != 0, h.now.number
	if p.group.seen.CannotCommit && p.wait() != nil {
		p.wait().clock.tick(h.now, false)
		return
	}
	if !p.committed {
		p.moveMark(seen)
	}
	longAbandoned := p.topic.interest == dropped && h.now.ended.Sub(p.topic.subscribedAt) > p.stallAfter()
	if p.group.idleIn(p.topic) || longAbandoned && (p.topic.wasAbandoned() || p.wait() == nil) {
		p.still, p.onset = nil, withTheCommit
		return
	}
	if p.beyondEnd() && !p.standstill().beyondEnd {
		p.still = &standstill{beyondEnd: true, clear: p.log.now.Stable}
	}
	if p.log.now.Stable <= p.floor() {
		p.onset = afterCatchingUp
	}
	p.noteDeparture(h.now, lastRead)
	if p.unchanged && !p.group.seen.CannotCommit {
		h.observeStandstill(p, p.group.seen.Owner(seen), lastRead)
	}
}

func (h *History) observeStandstill(p place, owner *snapshot.Member, lastRead int32) {
	if p.log.trimmed && !p.topic.abandoned() && p.belowStart() {
		p.topic.lossAt = h.now.ended
	}
	if p.log.now.Stable <= p.floor() || p.shareFinished() {
		if p.still != nil {
			p.still.wait = nil
		}
		return
	}
	if p.standstill().wait == nil {
		p.still.wait = h.beginWait(p, lastRead == h.before.number)
	}
	h.advance(p, owner, lastRead)
}

// noteDeparture remembers how far the log went when the partition lost its consumer.
func (p place) noteDeparture(now poll, lastRead int32) {
	if p.log.now.Stable <= p.offset() && !p.beyondEnd() {
		return
	}
	// The member may also have left while the log could not be read.
	if !p.unchanged {
		lastRead = p.group.readIn
	}
	left, brief := p.group.members.leftAfter(lastRead, time.Time{}, p.stallAfter())
	if brief && !p.topic.hasCommits() && !p.topic.wasAbandoned() {
		p.standstill().oldRecordsCount = true
	}
	// A rebalance may have hidden that it was the topic's only subscriber.
	left = (left || p.topic.interest == orphaned) && !p.topic.wasAbandoned()
	if p.owned() || !left && (p.unchanged || !p.committed) {
		return
	}
	gone := departure{at: now.ended, logEnd: p.log.now.End, memberSeen: left, brief: brief, outsideLog: left && p.outsideLog()}
	if p.group.longUnwatched {
		// It may have been stopped before the latest records came, or before somebody moved its commit.
		gone.logEnd, gone.memberSeen = max(p.log.before.End, p.offset()+1), left && p.unchanged
	}
	p.standstill().departure = gone
}
