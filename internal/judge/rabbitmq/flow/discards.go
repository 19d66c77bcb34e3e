package flow

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// discards counts the messages that are proven to have failed and left a queue: rejected, or past the delivery limit.
//
// Such a message was delivered, was never settled, and is no longer in the queue. But a healthy queue shows the same
// excess in two ways. The counters may catch messages in flight that the depth, taken at another moment, does not.
// And messages that a consumer gave back may then be purged. So an excess counts only with one of these proofs:
//
//   - It is more than all recent deliveries, so it cannot be in flight. In a queue at rest, that is any excess.
//   - It keeps rising, and is more than the deliveries of one statistics interval, or has risen for minutes on end.
//   - Each of its messages was redelivered as often as the delivery limit allows.
//
// The first two need a consumer that stays. They start afresh whenever one leaves or may have been restarted, or messages leave undelivered.
// A restart that no poll saw shows only in the channels, which a claim waits for.
type discards struct {
	// gone counts the proven messages whether they were deleted or dead-lettered.
	gone int64
	// byRejects is the excess since the last doubt. byLimit outlasts doubts, because crashing consumers cause both.
	byRejects, byLimit excess
	// since is what has happened since byLimit last had no unsettled message.
	since        returns
	highestDepth int64
	// doubtUntil and trustUntil are times on the queue's clock. A queue that has just been
	// proven to lose messages is trusted, and needs no new proof for each further one.
	doubtUntil, trustUntil time.Duration
	claim                  claim
}

// returns counts redeliveries, and the messages that were settled meanwhile.
type returns struct {
	redelivered, settled int64
	// came counts the messages that were in the queue at first, or have been published since.
	came int64
	// turns is about how often each message that consumers held has been redelivered.
	turns float32
}

// suggestCrashes reports whether crashes are likely to have taken some messages past the delivery limit. Messages that each fail once
// are redelivered too, but they are settled then. And a purge takes undelivered ones along.
// So one message that crashes its consumer amid good traffic is not counted: a restart and a purge can leave the same figures.
func (r returns) suggestCrashes(long window, gone int64) bool {
	purged := r.came-r.settled-long.most(messages)-gone > long.grown().Published/2
	return !purged && r.redelivered > r.settled
}

const (
	// risesInAProof is at how many polls an excess must have grown. Messages in flight come and go.
	risesInAProof = 3
	// risesOfATrickle prove an excess of any size. What is in flight sets a new record ever more rarely.
	risesOfATrickle = 20
	// risesInALimitProof is higher, because that proof asks for no least size.
	risesInALimitProof = 5
)

// excess follows the unsettled messages beyond those of some starting point.
type excess struct {
	// The counts at the starting point.
	unsettled, gone int64
	// highest is the largest excess since there was last none, and rises how often it grew.
	highest int64
	rises   int
}

// beyond returns the unsettled messages that neither the starting point nor the count since then explains.
func (e *excess) beyond(unsettled, gone int64) int64 {
	return unsettled - e.unsettled - (gone - e.gone)
}

// follow returns the excess that held throughout the window, apart from messages that may still be in the queue.
func (e *excess) follow(recent window, gone, stillQueued int64) int64 {
	if most := recent.most(unsettled); most < e.unsettled {
		*e = excess{unsettled: most, gone: gone} // messages that were in flight at the starting point have been settled
	}
	count := e.beyond(recent.least(unsettled), gone) - stillQueued
	switch {
	case count <= 0:
		e.highest, e.rises = 0, 0
	case count > e.highest:
		e.highest, e.rises = count, e.rises+1
	}
	return count
}

func (d *discards) restart(s sample) {
	d.byRejects = excess{unsettled: unsettled(s), gone: d.gone}
	d.byLimit, d.since = d.byRejects, returns{}
}

func (d *discards) unproven(s sample) int64 {
	return max(0, d.byRejects.beyond(unsettled(s), d.gone), d.byLimit.beyond(unsettled(s), d.gone))
}

// excuseUpTo takes the messages that were unsettled at a poll for ones that a consumer gave back.
func (d *discards) excuseUpTo(s sample) {
	d.byRejects = excess{unsettled: max(unsettled(s), d.byRejects.unsettled), gone: d.gone}
}

// observe returns the messages that this step proves. overdue is set if a consumer seemed to hang, so that somebody may restart it and purge.
func (d *discards) observe(s step, r Reading, peakUnacked int64, overdue bool, settings Settings) int64 {
	now, recent := s.recent.last(), s.recent.back(1)
	mayHavePurgedUnseen := s.unseen && s.gap > 0 && (s.gap > settings.StallAfter || !s.wasEmpty || now.Consumers == 0)
	if overdue || mayHavePurgedUnseen || consumerLeft(s.recent) || leftUndelivered(s.recent) || prefetchVanished(s.recent) {
		d.doubtUntil = now.clock + skew
	}
	if shrankUnattended(recent) && (!r.Limits.DeliveryLimit.IsSet() || s.recent.grown().Redelivered == 0) {
		d.restart(now)
	}
	gaveBack := now.Consumers == 0 && now.Ready() > 0 && recent.most(consumers) > 0
	switch {
	case gaveBack || now.clock-s.elapsed < d.doubtUntil:
		d.excuseUpTo(now)
	case recent.most(consumers) == 0 && (recent.most(messages) > 0 || !s.polled):
		// Not the latest deliveries: they may have gone to a new consumer that the depth has yet to show.
		d.excuseUpTo(recent.first())
	}
	d.since.redelivered, d.since.settled = d.since.redelivered+s.grown.Redelivered, d.since.settled+s.grown.Settled
	if s.grown.Redelivered > 0 {
		d.claim.RedeliveredAt = s.at
	} else if s.at.Sub(d.claim.RedeliveredAt) > 2*settings.StallAfter {
		d.claim.RedeliveredAt = time.Time{}
	}
	d.since.came += s.grown.Published
	d.since.turns += float32(s.grown.Redelivered) / float32(max(1, min(s.recent.most(messages), peakUnacked)))
	if recent.span() < skew {
		return 0
	}
	// A classic queue, and a quorum queue with a delivery limit, put a returned message at the front, where it is
	// soon delivered again. Other quorum queues put it at the back, so there the whole backlog may be such messages.
	stillQueued := recent.most(func(each sample) int64 { return min(each.Messages, peakUnacked+each.Withheld) })
	if r.Type != snapshot.Classic && !r.Limits.DeliveryLimit.IsSet() {
		stillQueued = d.mayHaveQueuedAtTheBack(recent, *r.Counters)
	}
	rejected, pastLimit := d.provenRejects(s, stillQueued), d.provenByLimit(s, r, stillQueued)
	proven := max(rejected, pastLimit)
	if proven <= 0 {
		return 0
	}
	d.claim.Stands = d.claim.Stands && now.clock < d.trustUntil
	d.claim.AfterCrashes = pastLimit > 0 && d.since.suggestCrashes(s.recent.back(2), pastLimit)
	d.gone, d.trustUntil = d.gone+proven, now.clock+2*settings.StallAfter
	d.since.came -= proven + d.since.settled - recent.grown().Settled
	d.since.redelivered, d.since.settled = recent.grown().Redelivered, recent.grown().Settled
	return proven
}

// mayHaveQueuedAtTheBack is the highest that the depth may have been while the excess has lasted, since a purge of a backlog
// that is being worked on leaves no sign. Only if each message ever published has been delivered once can none have been purged.
func (d *discards) mayHaveQueuedAtTheBack(recent window, c snapshot.Counters) int64 {
	nonePurged := c.Redelivered == 0 && c.Delivered == c.Published
	if d.byRejects.beyond(recent.most(unsettled), d.gone) <= 0 || nonePurged {
		d.highestDepth = 0
	}
	if d.highestDepth = max(d.highestDepth, recent.most(messages)); !nonePurged {
		d.highestDepth = max(d.highestDepth, recent.first().Messages+recent.grown().Published)
	}
	return d.highestDepth
}

func (d *discards) provenRejects(s step, stillQueued int64) int64 {
	count := d.byRejects.follow(s.recent.back(1), d.gone, stillQueued)
	long := s.recent.back(2)
	delivered := long.grown().Delivered
	switch {
	case count <= 0 || long.span() < 2*skew:
		return 0
	case s.clock() < d.trustUntil && delivered > 0, d.byRejects.rises >= risesOfATrickle:
		return count
	case d.byRejects.rises >= risesInAProof && float64(count) > float64(delivered)*float64(statisticsInterval)/float64(long.span()):
		return count
	}
	if outOfTheQueue := d.byRejects.beyond(long.least(unsettled), d.gone) - long.most(messages); outOfTheQueue > delivered {
		return outOfTheQueue
	}
	return 0
}

func (d *discards) provenByLimit(s step, r Reading, stillQueued int64) int64 {
	now, long := s.recent.last(), s.recent.back(2)
	count := d.byLimit.follow(s.recent.back(1), d.gone, stillQueued)
	if d.byLimit.beyond(unsettled(now), d.gone) <= 0 {
		d.since = returns{came: long.least(messages) - long.grown().Published/2} // either figure may be the later one
	}
	if count <= 0 || !r.Limits.DeliveryLimit.IsSet() || long.span() < 2*skew {
		return 0
	}
	redelivered, due := d.since.redelivered, count*max(1, r.Limits.DeliveryLimit.Value)
	// Far more redeliveries than are due mean other failures, among which the excess may be chance. Or a backlog came back too, and is gone.
	hasEnded := long.grown().Delivered == 0 || long.grown().Redelivered == 0 && long.most(messages) == 0
	matches := redelivered >= due && (redelivered <= 3*due || hasEnded) && 3*d.since.turns >= float32(r.Limits.DeliveryLimit.Value)
	// Without a consumer, the missing messages may be among those that wait.
	awaitsConsumer := long.least(consumers) == 0 && long.most(messages) > 0
	isOver := !awaitsConsumer && long.grown().Redelivered == 0 && long.least(unsettled) == long.most(unsettled)
	switch {
	case matches && (isOver || d.byLimit.rises >= risesInALimitProof):
		return count
	case isOver && long.most(messages) == 0:
		d.byLimit, d.since = excess{unsettled: unsettled(now), gone: d.gone}, returns{}
	case 2*redelivered < due:
		d.byLimit.unsettled += count // they left in another way, and later redeliveries are not theirs
	}
	return 0
}

// consumerLeft reports whether a consumer has just gone while messages were held, which puts them back in the queue.
func consumerLeft(w window) bool {
	if len(w) < 2 {
		return false
	}
	before := w[len(w)-2]
	return w.last().Consumers < before.Consumers && before.Unacked > 0
}

// leftUndelivered reports whether, a skew ago, clearly more messages left the queue than were delivered around
// that time: a purge, an expiry or an overflow.
func leftUndelivered(w window) bool {
	before, after := w.back(2).first(), w.back(1)
	had := before.Messages
	if after.least(unacked) > 0 {
		had -= before.Unacked // consumers are working through what they hold, which needs no new delivery
	}
	// Not the sum of the two, because the depth may already show what the publish counter has yet to.
	had = max(had, after.first().totals.Published-before.totals.Published)
	return 2*(had-after.most(messages)) > 3*w.grown().Delivered
}

// shrankUnattended reports whether ready messages left a queue that had no consumer and delivered nothing.
// No reject or delivery limit does that.
func shrankUnattended(w window) bool {
	return w.most(consumers) == 0 && w.grown().Delivered+w.grown().Settled == 0 && w.last().Messages < w.first().Ready()
}

// prefetchVanished reports whether, a skew ago, a consumer that was settling its messages lost most of them at once.
// That is a restart and a purge between two polls.
func prefetchVanished(w window) bool {
	const leastPrefetch = 10
	held, since := w.back(2).first().Unacked, w.back(2).grown()
	vanished := held - w.back(1).most(messages) - since.Settled - since.Delivered
	return held >= leastPrefetch && 2*vanished > held && w.grown().Settled > 0
}
