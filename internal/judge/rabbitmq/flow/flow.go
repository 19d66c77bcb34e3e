// Package flow judges how messages move through one RabbitMQ queue: whether they stall, circle, fail or vanish.
// It goes by the queue's depth and counters, and asks for a look at the consumers where those give cause.
// It does no I/O, and takes the time from its readings.
//
// A message is ready while it waits, held while a consumer has it, and settled once it is acknowledged or taken without
// acknowledgements. A stall compares the age of the oldest unsettled one, which the counters only estimate, with the habit
// of the queue's consumers. A loop compares returns with what is settled and held. For example, in one minute:
//
//	                                                returned  settled  held
//	one message is requeued amid good traffic         12,000      600     2  a loop
//	one goes round a retry queue with a TTL of 60 s        1        0     1  a loop in the sixth minute
//	jobs go round a retry queue ten times, and end        60        6    10  none
//	a rolling deploy with a prefetch of 250            2,496      374 2,500  none: each came back once
//	30% of the messages fail once                         51      165     1  none
package flow

import (
	"cmp"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Settings are the user's choices for one queue.
type Settings struct {
	LoopAfter, StallAfter time.Duration
	// ExactStallAfter is set if the user gave this queue its own StallAfter. No patience is then added.
	ExactStallAfter bool
	// AlwaysOnByName is set if AlwaysOn was given for this queue's exact name, and not for a pattern.
	AlwaysOn, AlwaysOnByName bool
}

// Reading is what one poll knows about a queue whose depth and counters were read.
type Reading struct {
	At time.Time
	*snapshot.Queue
	Cluster Cluster
	Limits  topology.Limits
	Role    topology.Kind
	// Retries is set if rejected messages come back by dead-lettering. AwaitingRetry is how many are on their way,
	// and says too few if RetryUnread is set.
	Retries, RetryUnread bool
	AwaitingRetry        int64
	// Postponed counts the messages that were published to the queue's own delay queue since the last poll. It is nil if there is none.
	Postponed *int64
	// HoldsDelayed is set for a framework's delay queue, whose consumer holds each message until it is due.
	HoldsDelayed bool
	// Acknowledged is set for a stream that has a consumer which acknowledges.
	Acknowledged bool
}

// Verdict is the judgement of one queue's flow.
type Verdict struct {
	// Totals are the counters since the exporter started, less its own peeks. Grown is their growth at this poll.
	Totals, Grown snapshot.Counters
	// Interrupted is set if the poll before was missed, or Grown may lack some traffic.
	Interrupted bool
	// Rejected counts the messages that this poll showed to have been rejected.
	Rejected int64
	// Finished counts those that it showed to have left for good: settled, or rejected and not retried.
	Finished int64
	// ConsumerRejects is set if a consumer has rejected a message in the last minute.
	ConsumerRejects bool
	// Returned counts, since the exporter started, the times that a message came back to the queue.
	Returned int64
	// Gone counts the messages that this poll proved to have been rejected, or to have passed the delivery limit.
	// Unproven is the most that it may yet prove of those delivered so far.
	Gone, Unproven int64
	// HeldDeadLetters is the least that the queue has held in the last seconds. Those that only pass through do not count.
	HeldDeadLetters int64
	// HasHadConsumer is set once a consumer has been seen, or its traffic.
	HasHadConsumer bool
	// Circling is nil until the queue has had a message returned.
	Circling *Circling
	// Wait is nil unless some message waits.
	Wait *Wait
	// Oldest estimates when the oldest unsettled message came. If there is none, it is the time of the reading.
	Oldest time.Time
	Outlook
}

// Outlook is what is expected of a queue's consumers, whether or not anything waits.
type Outlook struct {
	Settings Settings
	// Patience is how long they may hold messages and settle none.
	Patience time.Duration
	// Witnessed is set if the end of Patience is a page: their habit is known, or the user has said what to expect.
	Witnessed, HabitKnown bool
	// UsualPause is the length of the long pauses that they repeat, or 0 if they have none.
	UsualPause time.Duration
}

// step is what happened to a queue between two readings.
type step struct {
	at time.Time
	// recent ends with this reading.
	recent window
	// elapsed is the time since the previous reading, or 0 if a poll or some traffic may have been missed in between.
	// gap is that time in any case.
	elapsed, gap time.Duration
	// waited is how much of it counts towards a wait.
	waited time.Duration
	// resumed is set if the exporter has been away since the previous reading, for longer than a poll usually takes.
	// unseen is set if that was for long, or there was no reading. A shorter gap is only a slow poll.
	resumed, unseen bool
	// prompt is set if the consumers are known to come down to holding nothing.
	prompt bool
	// wasEmpty is set if the previous reading showed no message.
	wasEmpty bool
	grown    snapshot.Counters
	// returned counts the messages that came back, and finished those that left for good: settled or dead-lettered.
	returned, finished int64
	// polled is set if an application is known to fetch from the queue. Otherwise fetches are somebody's peeks.
	polled bool
}

func (s step) clock() time.Duration { return s.recent.last().clock }

// History is what is remembered of one queue's flow.
type History struct {
	settings Settings
	meter    meter
	recent   window
	// lastAt is the time of the previous reading. missed is set if a poll since then could not read the queue.
	lastAt time.Time
	missed bool
	// recalled is set while the previous reading is an earlier exporter's.
	recalled bool
	polled   bool
	// peakUnacked is the most that its consumers have been seen to hold.
	peakUnacked int64

	rejects     rejects
	rejectedAt  time.Time
	returned    int64
	hasReturned bool
	loop        loop
	retries     retries
	lingering   lingering
	waits       waits
	stream      streamReader
	discards    discards
}

// NewHistory starts a queue's history. The traffic of a queue that has just been declared counts from its first message.
func NewHistory(settings Settings, justDeclared bool) *History {
	h := &History{settings: settings}
	if justDeclared {
		h.meter.last, h.recent = &snapshot.Counters{}, window{{}}
	}
	return h
}

// Missed notes a poll that could not read the queue.
func (h *History) Missed() { h.missed = true }

// HasCounted reports whether the queue's counters have ever been read, by this exporter or an earlier one.
func (h *History) HasCounted() bool { return !h.lastAt.IsZero() }

// Peeked notes the exporter's own look at some messages, which is not traffic.
func (h *History) Peeked(messages []snapshot.Peeked) {
	h.meter.ownPeeks = snapshot.Counters{Fetched: int64(len(messages))}
	for _, m := range messages {
		if m.Redelivered {
			h.meter.ownPeeks.Redelivered++
		}
	}
}

// Redeclared returns the history of a queue that is declared in place of this one. Only the totals carry on.
func (h *History) Redeclared() *History {
	next := NewHistory(h.settings, true)
	next.meter.totals, next.returned = h.meter.totals, h.returned
	next.recent[0].totals = h.meter.totals
	next.rejects.restart(next.recent[0])
	next.discards.restart(next.recent[0])
	return next
}

// Judge takes a reading and returns the verdict.
func (h *History) Judge(r Reading) *Verdict {
	s, continuous := h.advance(r)
	v := &Verdict{Totals: h.meter.totals, Grown: s.grown, Interrupted: s.elapsed == 0}
	if r.Type == snapshot.Stream {
		// Reading a stream removes nothing and returns nothing, so it can only stall.
		v.Finished, h.waits.laggard = s.grown.Settled, cmp.Or(h.waits.laggard, &laggard{})
		h.waits.laggard.observe(s, h.settings)
		h.addWait(v, h.stream.asQueue(s, r, h.settings), r)
		return v
	}
	if h.waits.laggard = nil; !continuous {
		h.rejects.restart(s.recent.last())
		h.discards.restart(s.recent.last())
	}
	if h.peakUnacked = max(h.peakUnacked, r.Depth.Unacked); r.Depth.Consumers == 0 {
		mayHaveHeld := r.Depth.Messages + min(r.Depth.Messages, s.grown.Published)                              // the depth may be older than the counters
		h.peakUnacked = max(h.peakUnacked, min(mayHaveHeld, s.grown.Delivered-s.grown.Fetched-s.grown.Settled)) // one came and went between two polls
	}
	if !h.waits.stall.isHoarding(*r.Depth) {
		v.Rejected = h.rejects.observe(s, *r.Counters, h.peakUnacked)
	}
	if !s.polled && r.Counters.Delivered == r.Counters.Fetched && (r.Limits.Capped() || r.Limits.Expiring()) {
		v.Rejected = 0 // what somebody peeked at has been pushed out, or has expired
	}
	if v.Rejected > 0 && r.Depth.Consumers > 0 { // without a consumer, they are somebody's peeks
		h.rejectedAt = r.At
	}
	s.returned, s.finished = classify(s, r, v.Rejected)
	h.returned += s.returned
	h.hasReturned = h.hasReturned || s.returned > 0 || s.grown.Redelivered > s.grown.Fetched
	before := h.waits.dying
	v.Gone = h.discards.observe(s, r, h.peakUnacked, h.waits.stall.pause.Overdue, h.settings)
	v.Unproven = h.discards.unproven(s.recent.last())
	h.addWait(v, s, r)
	away := h.retries.observe(s, r, h.settings)
	if !r.RetryUnread || h.loop.IsLoop { // returns prove no loop without the number of messages that make them
		h.loop.observe(s, r, away, h.settings, v.Wait != nil && v.Wait.Stalled && v.Wait.Cause.Pages())
	}

	v.HeldDeadLetters = s.recent.back(1).least(func(each sample) int64 { return each.HeldDeadLetters })
	v.ConsumerRejects = r.At.Sub(h.rejectedAt) < time.Minute
	v.Finished, v.Returned = s.finished, h.returned
	if h.hasReturned {
		v.Circling = h.loop.verdict(s.clock())
		v.Circling.RetriesEnd = h.retries.Ending >= oftenEnding
	}
	if !r.Retries {
		h.lingering.observe(s, &before, h.loop.IsLoop, h.settings)
		h.lingering.amend(v)
	}
	return v
}

func (h *History) addWait(v *Verdict, s step, r Reading) {
	v.Wait = h.waits.observe(s, r, h.settings)
	v.Oldest, v.HasHadConsumer = h.waits.oldest(s.at, v.Wait), h.waits.stall.hadConsumer
	pace := &h.waits.stall.pace
	v.Outlook = Outlook{h.settings, pace.patience(h.settings), pace.witnessed(h.settings), pace.habit.Known(), pace.habit.UsualPause()}
}

// LookDue reports whether the latest reading gives cause to read the queue's consumers now, and when that was last done.
func (h *History) LookDue() (last time.Time, due bool) {
	last = h.waits.holders.lookedAt
	every := h.waits.lookEvery(h.lastAt, h.settings)
	return last, h.discards.claim.Lost > 0 || every > 0 && isDue(last, h.lastAt, every)
}

// Looked takes the channels that consume the queue. ok is false if they could not be read. The next verdict rests on them.
func (h *History) Looked(holders []snapshot.Holder, ok bool) {
	ws := &h.waits
	if ws.holders.lookedAt = h.lastAt; !ok {
		ws.stall.looked(unreadable, Suspect{}, 0, h.settings)
		return
	}
	if len(holders) == 0 && !h.polled {
		ws.stall.foundNoChannel()
	}
	ws.looked(h.lastAt, holders, h.peakUnacked, h.settings)
	if !h.polled && h.discards.claim.isRefuted(holders) {
		h.discards.claim.Lost, h.discards.trustUntil = 0, 0
	}
}

// Confirm takes the messages that the counters show as lost at this poll, and returns those that can be counted by now.
// The first of a series wait for a look at the consumers.
func (h *History) Confirm(lost int64) int64 { return h.discards.claim.confirm(lost) }

// advance adds a reading to the meter and the window.
func (h *History) advance(r Reading) (s step, continuous bool) {
	s.at = r.At
	if last := h.meter.last; h.recalled && r.Counters.Settled < last.Settled && r.Counters.Settled > 0 {
		h.waits.stall.pause = pause{} // the broker has restarted, and has settled messages since
	}
	s.grown, continuous = h.meter.read(r.At, *r.Counters, r.Cluster)
	if !h.lastAt.IsZero() {
		s.gap = r.At.Sub(h.lastAt)
	}
	s.resumed, s.unseen = h.recalled && s.gap > h.settings.moment()/3, len(h.recent) == 0 || h.recalled && s.gap > 2*max(h.settings.moment(), skew)
	if continuous && !h.missed && !s.unseen {
		s.elapsed = s.gap
	}
	// A node's restart must not delay a page. But a long outage may have held the consumer up too, so it counts only in part.
	if s.waited = max(s.elapsed, min(s.gap, h.settings.StallAfter)); h.recalled && continuous {
		s.waited = s.gap // only the exporter was away
	}
	now := sample{Depth: *r.Depth, totals: h.meter.totals}
	if len(h.recent) > 0 {
		now.clock, s.wasEmpty = h.recent.last().clock+s.elapsed, h.recent.last().Messages == 0
	}
	if !continuous || s.unseen {
		h.recent = nil
	}
	h.recent, h.lastAt, h.missed, h.recalled = h.recent.with(now), r.At, false, false
	h.polled = h.polled || isPolled(*r.Counters)
	s.recent, s.polled = h.recent, h.polled
	return s, continuous
}

// isPolled reports whether an application gets the queue's messages by basic.get, and settles them.
func isPolled(c snapshot.Counters) bool {
	const leastSettled = 10 // a person may take a few
	return c.Settled >= leastSettled && 2*c.Fetched >= c.Delivered
}

// classify sorts a step's traffic into messages that came back and messages that left for good.
func classify(s step, r Reading, rejected int64) (returned, finished int64) {
	redelivered := s.grown.Redelivered
	if !s.polled {
		redelivered -= s.grown.Fetched
	}
	// Redeliveries alone would include those that are settled at once, as 4.2 marks a quorum queue's dead letters.
	// Unsettled deliveries alone would include rejects into an error queue.
	returned = max(0, min(redelivered, s.grown.Delivered-s.grown.Settled))
	if r.Retries {
		return returned + rejected, s.grown.Settled // a message that comes back from a retry queue is not marked as redelivered
	}
	return returned, s.grown.Settled + rejected
}
