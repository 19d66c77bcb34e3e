package stall

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/habit"
)

const (
	// leastLastBatch is the default of max.poll.records.
	leastLastBatch = 500
	// sizesKept is how many commits make one generation of commitSizes.
	sizesKept = 16
)

// commits sums up the commits that one poll saw a running consumer make in one topic.
type commits struct {
	stallAfter time.Duration
	// pause is the longest that ended. Partitions that wait side by side make one pause.
	pause habit.Pause
	// partial is true if one of the pauses began before the exporter watched.
	partial bool
	sizes   sizeRange
}

func (c *commits) seen() bool { return !c.pause.End.IsZero() }

// add takes in a commit that is about to replace the position's.
func (c *commits) add(p place, commit int64, now poll) {
	members, w := &p.group.members, p.wait()
	if !members.live && !members.wasLive && len(members.left) == 0 && !p.state().Pages() {
		members.noteCommitAlone(now)
	}
	if (!members.live || !members.wasLive) && !members.memberless() {
		return // a reset by hand, or a job's whole run
	}
	pause := habit.Pause{End: now.ended, ConsumersChanged: len(members.left) > 0}
	if w != nil {
		pause.Length = p.held()
		if p.readIn == now.number-1 && pause.Length > 0 {
			pause.Length += now.started.Sub(w.clock.countedUntil)
		}
		pause.Paged = w.paged || w.state == Stuck
		pause.ConsumersChanged = pause.ConsumersChanged || w.attendance.crashes.last.After(w.clock.began) || p.memberless() && w.paged
	}
	p.learnEnding(commit, pause.ConsumersChanged)
	// A slow consumer's pause looks short if only its end was watched.
	c.partial = c.partial || w != nil && w.onset == unwatched || p.onset == unwatched
	if !c.seen() || pause.Length > c.pause.Length {
		c.pause = pause
	}
	size := commit - p.offset()
	if size > 0 && !pause.ConsumersChanged {
		c.sizes.smallestTotal += size
		c.sizes.smallest = leastAboveZero(c.sizes.smallest, size)
		// Catching up after an incident, or starting at the latest offset, is not one batch.
		if p.committed && !pause.Paged {
			c.sizes.largest = max(c.sizes.largest, size)
		}
	}
}

func (t *topic) learn(made commits, now poll) {
	if !made.seen() {
		return
	}
	t.lastCommit = now.ended
	if !made.partial {
		t.habit.Learn(made.pause, t.rule.StallAfter)
	}
	// A member that stops or gives up partitions commits what it has, which says nothing of its habit.
	if made.sizes.smallest > 0 && !made.pause.ConsumersChanged {
		made.sizes.count, made.sizes.divisor, made.sizes.paused = 1, made.sizes.smallestTotal, made.pause.Length > 0
		t.sizes.add(made.sizes)
	}
}

// commitSizes remembers how far the last 16 to 32 commits in a topic moved.
type commitSizes struct{ recent, earlier sizeRange }

// sizeRange describes some commits, in offsets. A total is summed over the topic's partitions.
type sizeRange struct {
	smallest, largest int64
	smallestTotal     int64
	divisor           int64 // the greatest that divides every total
	count             int8
	// paused is true if records were seen to wait for one of the commits. Otherwise each poll may have seen several commits as one.
	paused bool
}

func (s *commitSizes) add(one sizeRange) {
	if s.recent.count == sizesKept {
		s.earlier, s.recent = s.recent, sizeRange{}
	}
	s.recent = s.recent.merge(one)
}

func (r sizeRange) merge(other sizeRange) sizeRange {
	divisor, rest := r.divisor, other.divisor
	for rest != 0 {
		divisor, rest = rest, divisor%rest
	}
	return sizeRange{
		smallest: leastAboveZero(r.smallest, other.smallest), largest: max(r.largest, other.largest),
		smallestTotal: leastAboveZero(r.smallestTotal, other.smallestTotal), divisor: divisor,
		count: r.count + other.count, paused: r.paused || other.paused,
	}
}

func leastAboveZero(a, b int64) int64 {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// unfilledBatch returns how many records the group always commits at once, if fewer than that are waiting. Otherwise it returns 0.
// A sink may count the records of each partition, or those of all its partitions together.
func (p place) unfilledBatch() int64 {
	seen := p.topic.sizes.recent.merge(p.topic.sizes.earlier)
	perPartition, total := seen.smallest, seen.smallestTotal
	if !seen.paused {
		// Steps of 700 and 800 between polls are a sink that commits each 100. Steps of 74 and 75 are an ordinary consumer.
		perPartition, total = min(seen.smallest, seen.divisor), seen.divisor
	}
	wholeTopicStands := !p.topic.lastCommit.After(p.wait().clock.began)
	switch {
	case seen.count < 2 || p.outsideLog():
		return 0
	case wholeTopicStands && p.committed && p.topic.lag < total:
		return total
	case p.log.now.Stable-p.floor() < perPartition:
		return perPartition
	default:
		return 0
	}
}

func (p place) commitsInEveryPoll() bool {
	return p.topic.habit.Brisk() && !p.topic.sizes.recent.paused && !p.topic.sizes.earlier.paused
}

// lastBatch is how many records past the commit the consumer may have read.
func (t *topic) lastBatch() int64 {
	return max(leastLastBatch, t.sizes.recent.largest, t.sizes.earlier.largest)
}

func (g *group) habitIn(t *topic) habit.Habit {
	if t.habit.Known() {
		return t.habit
	}
	return g.habit
}

// patienceIn is how long the group may leave ordinary records of a topic waiting.
func (g *group) patienceIn(t *topic) time.Duration {
	if t.rule.Exact {
		return t.rule.StallAfter
	}
	return g.habitIn(t).Patience(t.rule.StallAfter)
}

// patience gives a silent static owner at least the time of an unknown habit, so that a stopped one's session can run out first.
func (p place) patience() time.Duration {
	if p.wait().attendance.silentStaticOwner && !p.topic.rule.Exact {
		return max(p.group.patienceIn(p.topic), habit.Habit{}.Patience(p.stallAfter()))
	}
	return p.group.patienceIn(p.topic)
}

func (p place) usualPause() time.Duration {
	if p.topic.rule.Exact {
		return 0
	}
	return p.group.habitIn(p.topic).UsualPause()
}

// excuse says why patience does not run out, or returns WithinPatience if it can.
func (p place) excuse() Excuse {
	switch {
	case p.topic.rule.Exact:
		return WithinPatience
	case p.neverCommits():
		return NeverCommitted
	case p.mayBeOneShort() && p.log.now.Stable <= p.wait().probe.aloneUntil:
		return MayBeOneShort
	case p.unfilledBatch() > 0:
		return FillingBatch
	default:
		return WithinPatience
	}
}
