package stall

import (
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// Kafka evicts a consumer that hangs after 5 minutes. By default these multiples of stall-after are 4 and 8 minutes.
	earliestEviction, latestEviction = 2, 4
	// defaultSession is how long Kafka goes on listing a member that was killed, at its clients' defaults.
	defaultSession = 45 * time.Second
	// Crashes are forgotten once a member has stayed for quietFactor times stall-after. They were deploys.
	quietFactor = 8
	// crashesInALoop is more than two deploys explain.
	crashesInALoop = 3
	// maxOwners bounds the owners that one wait remembers.
	maxOwners = 8
)

// attendance is what a group's members have done during one wait. Its durations are readings of the wait's clock.
type attendance struct {
	// owners holds the IDs of the members that have held the partition, the latest last.
	owners []memberID
	// silentStaticOwner is true if the latest owner is a static member that has committed nothing lately. Such a
	// member stays listed until its session runs out, so it may have been stopped long ago.
	silentStaticOwner bool

	everOwned    bool
	firstOwnedAt time.Duration
	lastOwnedAt  time.Duration
	// ownedSince is when the topic last went from no consumer to some. A rebalance or an eviction does not move it.
	ownedSince time.Duration
	// steadySince is when a member last left, or ownedSince if that is later.
	steadySince     time.Duration
	readingsUnowned int

	crashes crashes
	// crashesWhileOwned is restored if the owner turns up again, because then the reading without it was odd.
	crashesWhileOwned crashes
}

// crashes counts the times that members left at one offset. Members that were in the group together count once,
// because one stop, deploy or crash makes them all leave.
type crashes struct {
	count int
	// brief counts those in which a member had stayed for less than stall-after.
	brief int
	last  time.Time
	// evicted is true if an owner left after it had held the records for longer than a deliberate stop explains.
	evicted bool
}

func (c *crashes) add(poll time.Time, brief bool) {
	c.count, c.last = c.count+1, poll
	if brief {
		c.brief++
	}
}

// observe takes in a reading. paused is how long the clock has stood since the one before.
func (a *attendance) observe(p place, owner *snapshot.Member, now poll, lastRead int32, paused time.Duration) {
	elapsed := p.wait().clock.elapsed
	// While a member that has held the partition lives on, the partition kills nobody. The group is only being scaled.
	ownerSurvives := slices.ContainsFunc(a.owners, p.group.members.has)
	if !ownerSurvives && !p.topic.wasAbandoned() {
		a.countCrash(p, now, lastRead, paused)
	}
	if !a.everOwned {
		a.firstOwnedAt, a.everOwned = elapsed, p.owned() || a.crashes.count > 0
	}
	if p.owned() {
		a.observeOwned(p, ownerSurvives)
	} else {
		a.readingsUnowned++
	}
	if owner != nil {
		a.noteOwner(p, owner, now)
	}
	if (p.owned() || !p.topic.hasCommits()) && elapsed-a.steadySince >= p.crashMemory() {
		a.crashes.count, a.crashes.brief = 0, 0
	}
}

func (a *attendance) countCrash(p place, now poll, lastRead int32, paused time.Duration) {
	left, brief := p.group.members.leftAfter(lastRead, a.crashes.last, p.stallAfter())
	if !left {
		return
	}
	w := p.wait()
	a.crashes.add(now.ended, brief)
	if a.silentStaticOwner {
		a.ownedSince = w.clock.elapsed // its successor has its full time
	} else if a.readingsUnowned == 0 && p.looksEvicted(a.heldUntilLeaving(p, paused)) {
		a.crashes.evicted = true
	}
	a.steadySince = w.clock.elapsed
}

// heldUntilLeaving returns how long an owner that has just been missed is taken to have held the records. It may have had them
// before the clock started, and may have left at any time since it was last seen. Up to stall-after of each counts, and all
// if the owner was seen to hang: it commits in every poll, and stayed without a commit for longer than a killed process does.
func (a *attendance) heldUntilLeaving(p place, paused time.Duration) time.Duration {
	c := &p.wait().clock
	seen := p.heldSince(a.steadySince) - (c.elapsed - a.lastOwnedAt)
	before, after := c.unseen, c.elapsed-a.lastOwnedAt
	if a.steadySince > 0 {
		before = 0 // this owner came later
	}
	// A poll that failed between two sights hides nothing. An outage of Kafka shows no hang, since it may have held the owner up too.
	if c.paused <= p.leadTime() {
		seen += c.paused
	} else {
		paused += c.paused
	}
	if seen > defaultSession && p.commitsInEveryPoll() {
		return before + min(paused, p.stallAfter()) + seen + after
	}
	return min(before+paused, p.stallAfter()) + seen + min(after, p.stallAfter())
}

// looksEvicted reports whether an owner that left after holding the records for so long, without a commit, was more likely
// evicted than stopped. Where nothing says how long it may hold them, only a departure at about Kafka's own limit counts.
func (p place) looksEvicted(held time.Duration) bool {
	overdue := held >= max(earliestEviction*p.stallAfter(), p.commitDue())
	mayHoldForLong := !p.group.habitIn(p.topic).Known() || p.state() == Stuck
	return overdue && p.excuse() == WithinPatience && (!mayHoldForLong || held <= latestEviction*p.stallAfter())
}

func (a *attendance) observeOwned(p place, ownerSurvives bool) {
	elapsed := p.wait().clock.elapsed
	revived := a.readingsUnowned > 0 || !p.group.members.wasLive
	switch {
	case a.readingsUnowned < readingsToBelieve && ownerSurvives && revived:
		a.crashes = a.crashesWhileOwned
	case revived && a.crashes.evicted:
		a.steadySince = elapsed
	case revived:
		a.ownedSince, a.steadySince = elapsed, elapsed
	case p.onlyOldRecords():
		a.ownedSince = elapsed
	}
	a.lastOwnedAt, a.readingsUnowned, a.crashesWhileOwned = elapsed, 0, a.crashes
}

func (a *attendance) noteOwner(p place, owner *snapshot.Member, now poll) {
	id := idOf(owner)
	if a.lastOwner() != id {
		a.owners = append(a.owners[max(0, len(a.owners)-maxOwners+1):], id)
	}
	// In the newer protocols a static member says that it is leaving, or the broker's own short session ends it.
	static := owner.InstanceID != "" && p.group.seen.Type == snapshot.ClassicGroup
	a.silentStaticOwner = static && now.ended.Sub(p.group.members.lastCommit(id)) >= p.stallAfter()
}

func (a *attendance) lastOwner() memberID {
	if len(a.owners) == 0 {
		return 0
	}
	return a.owners[len(a.owners)-1]
}
