package flow

import (
	"cmp"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/habit"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// A crash loop has returned its messages at attemptsInACrashLoop polls, and each message turnsInACrashLoop times.
	// A rolling deploy returns messages at many polls too, but each message only once.
	attemptsInACrashLoop = 3
	turnsInACrashLoop    = 2.5
)

// stall follows the time since a queue last finished a message, and learns how long that usually is.
type stall struct {
	pace pace
	// hadConsumer is set once a consumer has been seen, or its traffic.
	hadConsumer bool
	// countsDeliveries is set once the counters have shown a delivery to those who hold the messages. Consumers over AMQP 1.0
	// and MQTT may move none, and somebody's fetch says nothing of them. allSettled is set while they show no delivery that could be held.
	countsDeliveries, allSettled bool
	// hasFinished is set once a message has been seen to be finished.
	hasFinished bool
	// attended is how long it has been seen with a consumer, up to stall-after.
	attended time.Duration
	// passedOver counts the held messages that later ones have overtaken. The consumer does not hang on those.
	passedOver int64
	pause      pause
	// recent holds the samples of the last skew, so that one reading without the consumer changes no cause.
	recent window
}

// pause is the time since a message was last finished. The zero pause has just begun.
type pause struct {
	// since is when a message was first seen, ready or held.
	since        time.Time
	startUnknown bool
	// length is how long messages have waited against the consumer's will, and idle how long none has.
	length, idle time.Duration
	// How long messages have been held; held and not on purpose; and ready with no consumer.
	held, blocked, unattended time.Duration
	wasHolding                bool
	// filledAt is what held was at the latest first delivery.
	filledAt time.Duration
	// finished and postponed count the acknowledgements since finishedAt, and the copies in the delay queue that may explain them.
	finished, postponed int64
	finishedAt          time.Time
	// grip and suspect are what the latest look at the consumers showed.
	grip    grip
	suspect Suspect
	depths  snapshot.Trail

	attempts               int
	turns                  float64
	mostHeld               int64
	lastAttemptAt, backOff time.Duration

	// consumerLeft is set once one may have left, and replaced once one has been seen to.
	consumerLeft, replaced bool
	// overdue is set while a consumer holds messages for longer than is like it. If it then leaves, it has abandoned them.
	overdue, abandoned bool
	// paged is the latest cause that paged. It stands until the pause ends.
	paged Cause
}

// observe takes a step. timedOut is set if a held message had just reached the broker's consumer_timeout.
func (st *stall) observe(s step, r Reading, settings Settings, timedOut bool) {
	st.takeFigures(s, r, settings)
	now, p := s.recent.last(), &st.pause

	// A TTL or a length limit drops what a hung consumer gave back, which looks like rejects or a purge.
	isPaged := p.paged != ""
	dropped := isPaged && s.grown.Settled == 0 && (r.Limits.Expiring() || r.Limits.Capped())
	emptied := st.recent.most(messages) == 0 && (st.recent.span() >= skew || s.unseen)
	switch {
	case p.hasProgressed(s, r) && !dropped:
		st.endPause(s, settings)
	case emptied && (!isPaged || !r.Limits.Expiring()), !isPaged && st.movesUncounted(s):
		*p = pause{}
	default:
		st.addTime(s, settings)
		st.addUnseenHold(s, settings)
		st.addDeparture(s, settings, timedOut && (p.grip == pinned || p.grip == roomy && !r.HoldsDelayed) && st.seesHolders())
	}

	p.wasHolding = now.Unacked > st.passedOver
	if p.since.IsZero() && (now.Ready() > 0 || p.wasHolding) {
		p.since, p.startUnknown = s.at, s.unseen
		if more := now.Unacked - st.passedOver - 1; s.resumed && !s.unseen && more > 0 && s.grown.Delivered > 0 {
			// Their share of the deliveries tells when it began. The depth may be ahead of the counters.
			p.held = time.Duration(float64(s.gap) * min(1, float64(more)/float64(s.grown.Delivered)))
			p.blocked, p.filledAt = p.held, p.held
		}
	}
	if p.length > 0 && st.hadConsumer {
		p.depths = p.depths.With(s.at, float64(now.Messages))
	}
	p.mostHeld = max(p.mostHeld, now.Unacked)
	st.noteOverdue(settings)
	if cause, _ := st.cause(r, settings); cause.Pages() && p.length >= settings.StallAfter && r.Role != topology.Delay {
		p.paged = cause
	}
}

func (st *stall) noteOverdue(settings Settings) {
	if p := &st.pause; p.wasHolding {
		p.overdue = st.seesHolders() && st.isPinned() && st.pace.witnessed(settings) && p.blocked >= st.pace.unusual(settings)
	}
}

// hasProgressed reports whether messages have been finished. A time limit ends a task that hangs, and its worker acknowledges it and
// puts a copy in the delay queue. That is no progress. Either of the two may show a skew before the other.
func (p *pause) hasProgressed(s step, r Reading) bool {
	if !p.overdue || r.Postponed == nil {
		return s.finished > 0
	}
	if p.finished == 0 {
		p.finishedAt = s.at
	}
	p.finished, p.postponed = p.finished+s.finished, p.postponed+*r.Postponed
	switch {
	case p.finished == 0:
		p.postponed = *r.Postponed
	case s.at.Sub(p.finishedAt) < skew:
	case p.postponed < p.finished || p.postponed > 2*p.finished:
		return true
	default:
		p.finished, p.postponed = 0, 0
	}
	return false
}

func (st *stall) takeFigures(s step, r Reading, settings Settings) {
	now := s.recent.last()
	st.recent = s.recent.back(1)
	c := *r.Counters
	// A quorum queue counts whoever peeks as a consumer, for that moment.
	onlyPeeked := c.Fetched > 0 && c.Delivered == c.Fetched && now.Messages > 0
	st.hadConsumer = st.hadConsumer || now.Consumers > 0 && !onlyPeeked || c.Delivered > c.Fetched || isPolled(c)
	heldByFetch := c.Fetched > 0 && now.Unacked > 0 && st.recent.most(consumers) == 0
	st.countsDeliveries = st.countsDeliveries || c.Delivered > c.Fetched || isPolled(c) || heldByFetch
	st.allSettled = c.Delivered > 0 && c.Delivered <= c.Settled
	if now.Consumers > 0 {
		st.attended = min(st.attended+s.elapsed, settings.StallAfter)
	}
	st.passedOver = min(st.passedOver, st.recent.most(unacked))
}

// seesHolders reports whether the counters would show it if the held messages were settled.
func (st *stall) seesHolders() bool { return st.countsDeliveries && !st.allSettled }

// foundNoChannel takes a look that met no channel. Consumers that hold messages without one speak another protocol,
// whatever their forerunners have left in the counters. So it means nothing that those stand still.
func (st *stall) foundNoChannel() {
	if p := &st.pause; p.grip == unseen && p.paged == "" && p.attempts == 0 && st.recent.least(consumers) > 0 && st.recent.least(unacked) > 0 {
		*p = pause{}
	}
}

// movesUncounted reports whether the depth shows the progress of consumers that move no counter.
func (st *stall) movesUncounted(s step) bool {
	n := len(s.recent)
	return n > 1 && !st.seesHolders() && s.recent[n-1].Consumers > 0 && s.recent[n-1].Unacked > 0 &&
		s.recent[n-1].Messages < s.recent[n-2].Messages+min(1, s.grown.Published)
}

func (st *stall) endPause(s step, settings Settings) {
	p := &st.pause
	length := p.held
	if st.recent.most(ready) == 0 && s.grown.Delivered >= s.finished && s.recent.back(2).least(unacked) > 0 && (s.prompt || p.grip != unseen && p.grip != pinned) {
		// New messages were taken and finished, past those that are still held. So the time was merely quiet.
		// Any other consumer that has always had some in hand may hold new ones each time.
		st.passedOver, length = st.recent.least(unacked), p.blocked
	}
	if !s.unseen {
		st.pace.learn(habit.Pause{Length: length, End: s.at, ConsumersChanged: p.consumerLeft, Paged: p.paged != ""}, settings)
	}
	*p, st.hasFinished = pause{}, true
}

// isPinned reports whether the consumers hold all that they can get, so that what they hold is not held on purpose.
func (st *stall) isPinned() bool {
	return st.pause.grip == pinned || st.pause.grip != delaying && st.recent.most(ready) > 0
}

// isHoarding reports whether a consumer that has been seen to settle nothing still holds every message, and has let none go.
// What it is given then is not rejected, even if the depth lags behind, as it does while a quorum queue changes its leader.
func (st *stall) isHoarding(d snapshot.Depth) bool {
	return st.pause.grip == pinned && d.Ready() == 0 && d.Unacked > fewMessages && d.Unacked >= st.pause.mostHeld
}

func (st *stall) addTime(s step, settings Settings) {
	now, p := s.recent.last(), &st.pause
	if p.since.IsZero() {
		return
	}
	holding := now.Unacked > st.passedOver || now.Unacked > 0 && now.Ready() > 0
	// Of a time that nobody saw, only what holds at both ends is believed.
	if holding && (!s.unseen || p.wasHolding && s.grown.Redelivered == 0) {
		p.held += s.waited
		if s.grown.Delivered > s.grown.Redelivered {
			p.filledAt = p.held
		}
		// A consumer that hangs first fills its prefetch, and only then do messages stay ready.
		if filling := p.held-p.filledAt < settings.StallAfter; filling || now.Ready() > 0 || !p.grip.mayBeOnPurpose() {
			p.blocked += s.waited
		}
	}
	if now.Ready() == 0 && (!holding || p.grip != pinned && p.grip != unreadable) {
		// A consumer that crashes holds the messages for a while each time, so the wait only stands still at first.
		if p.idle += s.waited; p.length > 0 && p.idle >= max(settings.StallAfter, skew) && p.paged == "" {
			*p = pause{held: p.held, filledAt: p.filledAt, consumerLeft: p.consumerLeft, grip: p.grip, suspect: p.suspect}
		}
		return
	}
	p.length, p.idle = p.length+s.waited, 0
	if now.Consumers == 0 && now.Unacked == 0 && (!s.unseen || !p.wasHolding) {
		if p.unattended += s.waited; p.unattended >= settings.StallAfter/2 {
			p.blocked = 0 // the consumer was stopped, so the next one starts with its whole patience
		}
	}
}

// addUnseenHold is for a consumer that has left while the exporter was away. Its share of that time's messages tells how long it stayed.
// Only a look can tell a hang from delayed tasks, so without one that time proves nothing.
func (st *stall) addUnseenHold(s step, settings Settings) {
	p := &st.pause
	if !s.resumed || !p.wasHolding || p.grip != pinned || s.grown.Published == 0 || s.grown.Redelivered > 0 || s.recent.last().Consumers > 0 {
		return
	}
	stayed := time.Duration(float64(s.waited) * min(1, float64(s.grown.Delivered)/float64(s.grown.Published)))
	p.overdue = p.overdue || st.pace.witnessed(settings) && p.blocked+stayed >= st.pace.unusual(settings)
}

// addDeparture notes a consumer that has left, or messages that have come back.
func (st *stall) addDeparture(s step, settings Settings, timedOut bool) {
	now, p := s.recent.last(), &st.pause
	if s.returned == 0 && now.Consumers >= st.recent.most(consumers) && (now.Consumers > 0 || !p.wasHolding || now.Unacked > 0) {
		return
	}
	p.consumerLeft, p.abandoned = true, p.abandoned || p.overdue
	p.replaced = p.replaced || now.Consumers == 0 || now.Consumers < st.recent.most(consumers)
	if timedOut && p.held >= settings.StallAfter {
		p.abandoned, p.paged = true, cmp.Or(p.paged, Blocked)
	}
	if s.returned == 0 {
		return
	}
	if p.attempts > 0 {
		p.backOff = s.clock() - p.lastAttemptAt
	}
	p.attempts, p.lastAttemptAt = p.attempts+1, s.clock()
	if p.mostHeld == 0 {
		p.turns++ // the consumer dies too soon for a poll to meet it
	} else {
		p.turns += float64(s.returned) / float64(p.mostHeld)
	}
}

// givesCause reports whether the consumers have paused for longer than is like them. For those that are not known to pause at all,
// that is as soon as the counters can show it: a consumer that hangs may be gone in two minutes.
func (st *stall) givesCause(settings Settings) bool {
	return st.pause.held >= st.pace.unusual(settings) || st.pause.held >= skew && st.pace.longest < skew
}

// looked takes what a look at the consumers showed, while the queue has finished nothing.
func (st *stall) looked(g grip, suspect Suspect, channelsGone int, settings Settings) {
	p := &st.pause
	defer st.noteOverdue(settings)
	p.replaced = p.replaced || channelsGone > 0
	if p.since.IsZero() || g == unseen || g == unreadable && p.grip != unseen {
		return
	}
	if p.grip == unseen && !g.mayBeOnPurpose() {
		p.length = max(p.length, p.blocked)
	}
	p.grip, p.suspect = g, suspect
}

// isCrashLoop holds for as long as the next attempt may still come. A back-off usually doubles, up to 5 minutes in Kubernetes.
func (st *stall) isCrashLoop(settings Settings) bool {
	p := &st.pause
	return p.attempts >= attemptsInACrashLoop && p.turns >= turnsInACrashLoop && (p.replaced || st.recent.most(ready) > 0) &&
		st.recent.last().clock-p.lastAttemptAt <= max(2*settings.StallAfter, 3*p.backOff, skew)
}

func (st *stall) verdict(r Reading, settings Settings) *Wait {
	p := &st.pause
	cause, judged := st.cause(r, settings)
	if p.paged != "" {
		cause, judged = p.paged, true
	}
	onPurpose := p.paged == "" && p.length == 0 && p.grip.mayBeOnPurpose() && st.recent.last().Ready() == 0
	if p.since.IsZero() || r.Role == topology.Delay || !judged || onPurpose {
		return nil
	}
	w := &Wait{
		Since: p.since, StartUnknown: p.startUnknown, Length: p.length, Stalled: p.length >= settings.StallAfter || p.paged != "",
		Cause: cause, Suspect: p.suspect, Attempts: p.attempts, Depths: p.depths,
	}
	switch {
	case cause == Blocked && p.abandoned:
		w.Sign = Abandoned
	case cause == Stuck && p.grip == delaying:
		w.Sign = BehindDelayed
	}
	return w
}

// cause returns false for a queue that nobody is expected to consume.
func (st *stall) cause(r Reading, settings Settings) (cause Cause, judged bool) {
	p := &st.pause
	holding := st.recent.most(unacked) > 0 && st.seesHolders()
	tooLong := holding && p.blocked >= st.pace.patience(settings) && p.length >= settings.StallAfter && p.idle == 0
	// A pattern such as payments* also matches payments.dlq, which nobody may be meant to consume.
	alwaysOn := settings.AlwaysOn && (r.Role != topology.Error || settings.AlwaysOnByName || st.attended >= settings.StallAfter)
	switch {
	case st.isCrashLoop(settings) && p.grip != delaying:
		return CrashLoop, true
	case tooLong && st.isPinned() && st.pace.witnessed(settings):
		return Blocked, true
	case tooLong:
		return Stuck, true
	case r.Type == snapshot.Stream:
		return Slow, holding
	case holding || st.recent.most(consumers) > 0:
		return Slow, true
	case p.abandoned && p.unattended >= settings.StallAfter/2:
		return Blocked, true
	case alwaysOn && p.unattended >= settings.StallAfter:
		return Down, true
	case alwaysOn:
		return Slow, true // it has only just left, as in a deploy
	}
	// Tools that replay an error queue come and go.
	return NoConsumer, r.Role == topology.Work && st.hadConsumer
}
