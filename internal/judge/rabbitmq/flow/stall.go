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
	// backOffGrowth is the most by which one back-off is longer than the last. It usually doubles, up to 5 minutes in Kubernetes.
	backOffGrowth = 3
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

// observe takes a step. timedOut is set if a held message had just reached the broker's consumer_timeout.
func (st *stall) observe(s step, r Reading, settings Settings, timedOut bool) {
	st.takeFigures(s, r, settings)
	now, p := s.recent.last(), &st.pause

	// A TTL or a length limit drops what a hung consumer gave back, which looks like rejects or a purge.
	isPaged := p.Paged != ""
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
		st.addDeparture(s, settings, timedOut && (p.Grip == pinned || p.Grip == roomy && !r.HoldsDelayed) && st.seesHolders())
	}

	p.WasHolding = now.Unacked > st.passedOver
	if p.Since.IsZero() && (now.Ready() > 0 || p.WasHolding) {
		p.Since, p.StartUnknown = s.at, s.unseen
		if more := now.Unacked - st.passedOver - 1; s.resumed && !s.unseen && more > 0 && (more < s.grown.Delivered || s.wasEmpty && s.grown.Delivered > 0) {
			// Their share of the deliveries tells when it began. The depth may be ahead of the counters.
			p.Held = time.Duration(float64(s.gap) * min(1, float64(more)/float64(s.grown.Delivered)))
			p.Blocked, p.FilledAt = p.Held, p.Held
		}
	}
	if p.Length > 0 && st.hadConsumer {
		p.depths = p.depths.With(s.at, float64(now.Messages))
	}
	p.MostHeld = max(p.MostHeld, now.Unacked)
	st.noteOverdue(settings)
	if cause, _ := st.cause(r, settings); cause.Pages() && p.Length >= settings.StallAfter && r.Role != topology.Delay {
		p.Paged = cause
	}
}

func (st *stall) noteOverdue(settings Settings) {
	if p := &st.pause; p.WasHolding {
		p.Overdue = st.seesHolders() && st.isPinned() && st.pace.witnessed(settings) && p.Blocked >= st.pace.unusual(settings)
	}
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
// whatever their forerunners have left in the counters, such as a last return. So it means nothing that those stand still.
func (st *stall) foundNoChannel() {
	if p := &st.pause; p.Grip == unseen && p.Paged == "" && p.Attempts <= 1 && st.recent.least(consumers) > 0 && st.recent.least(unacked) > 0 {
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
	length := p.Held
	// The counters lag behind the depth. After an absence they may show only what was finished before the held messages came.
	heldAllAlong := s.recent.back(2).least(unacked) > 0 && (!s.resumed || st.passedOver > 0)
	if st.recent.most(ready) == 0 && s.grown.Delivered >= s.finished && heldAllAlong && (s.prompt || p.Grip != unseen && p.Grip != pinned) {
		// New messages were taken and finished, past those that are still held. So the time was merely quiet.
		// Any other consumer that has always had some in hand may hold new ones each time.
		st.passedOver, length = st.recent.least(unacked), p.Blocked
	}
	if !s.unseen {
		st.pace.learn(habit.Pause{Length: length, End: s.at, ConsumersChanged: p.ConsumerLeft, Paged: p.Paged != ""}, settings)
	}
	*p, st.hasFinished = pause{}, true
}

// isPinned reports whether the consumers hold all that they can get, so that what they hold is not held on purpose.
func (st *stall) isPinned() bool {
	return st.pause.Grip == pinned || st.pause.Grip != delaying && st.recent.most(ready) > 0
}

// isHoarding reports whether a consumer that has been seen to settle nothing still holds every message, and has let none go.
// What it is given then is not rejected, even if the depth lags behind, as it does while a quorum queue changes its leader.
func (st *stall) isHoarding(d snapshot.Depth) bool {
	return st.pause.Grip == pinned && d.Ready() == 0 && d.Unacked > fewMessages && d.Unacked >= st.pause.MostHeld
}

func (st *stall) addTime(s step, settings Settings) {
	now, p := s.recent.last(), &st.pause
	if p.Since.IsZero() {
		return
	}
	holding := now.Unacked > st.passedOver || now.Unacked > 0 && now.Ready() > 0
	// Of a time that nobody saw, only what holds at both ends is believed.
	if holding && (!s.unseen || p.WasHolding && s.grown.Redelivered == 0) {
		p.Held += s.waited
		if s.grown.Delivered > s.grown.Redelivered {
			p.FilledAt = p.Held
		}
		// A consumer that hangs first fills its prefetch, and only then do messages stay ready.
		if filling := p.Held-p.FilledAt < settings.StallAfter; filling || now.Ready() > 0 || !p.Grip.mayBeOnPurpose() {
			p.Blocked += s.waited
		}
	}
	if now.Ready() == 0 && (!holding || p.Grip != pinned && p.Grip != unreadable) {
		// A consumer that crashes holds the messages for a while each time, so the wait only stands still at first.
		if p.Idle += s.waited; p.Length > 0 && p.Idle >= max(settings.StallAfter, skew) && p.Paged == "" {
			*p = pause{Held: p.Held, FilledAt: p.FilledAt, ConsumerLeft: p.ConsumerLeft, Grip: p.Grip, Suspect: p.Suspect}
		}
		return
	}
	p.Length, p.Idle = p.Length+s.waited, 0
	if now.Consumers == 0 && now.Unacked == 0 && (!s.unseen || !p.WasHolding) {
		if p.Unattended += s.waited; p.Unattended >= settings.StallAfter/2 {
			p.Blocked = 0 // the consumer was stopped, so the next one starts with its whole patience
		}
	}
}

// addUnseenHold is for a consumer that has left while the exporter was away. Its share of that time's messages tells how long it stayed.
// Only a look can tell a hang from delayed tasks, so without one that time proves nothing.
func (st *stall) addUnseenHold(s step, settings Settings) {
	p := &st.pause
	if !s.resumed || !p.WasHolding || p.Grip != pinned || s.grown.Published == 0 || s.grown.Redelivered > 0 || s.recent.last().Consumers > 0 {
		return
	}
	stayed := time.Duration(float64(s.waited) * min(1, float64(s.grown.Delivered)/float64(s.grown.Published)))
	p.Overdue = p.Overdue || st.pace.witnessed(settings) && p.Blocked+stayed >= st.pace.unusual(settings)
}

// addDeparture notes a consumer that has left, or messages that have come back.
func (st *stall) addDeparture(s step, settings Settings, timedOut bool) {
	now, p := s.recent.last(), &st.pause
	if s.returned == 0 && now.Consumers >= st.recent.most(consumers) && (now.Consumers > 0 || !p.WasHolding || now.Unacked > 0) {
		return
	}
	p.ConsumerLeft, p.Abandoned = true, p.Abandoned || p.Overdue
	p.Replaced = p.Replaced || now.Consumers == 0 || now.Consumers < st.recent.most(consumers)
	if timedOut && p.Held >= settings.StallAfter {
		p.Abandoned, p.Paged = true, cmp.Or(p.Paged, Blocked)
	}
	if s.returned == 0 {
		return
	}
	if p.Attempts > 0 {
		p.BackOff = s.clock() - p.LastAttemptAt
	}
	p.Attempts, p.LastAttemptAt = p.Attempts+1, s.clock()
	if p.MostHeld == 0 {
		p.Turns++ // the consumer dies too soon for a poll to meet it
	} else {
		p.Turns += float64(s.returned) / float64(p.MostHeld)
	}
}

// givesCause reports whether the consumers have paused for longer than is like them. For those that are not known to pause at all,
// that is as soon as the counters can show it: a consumer that hangs may be gone in two minutes.
func (st *stall) givesCause(settings Settings) bool {
	return st.pause.Held >= st.pace.unusual(settings) || st.pause.Held >= skew && st.pace.longest < skew
}

// looked takes what a look at the consumers showed, while the queue has finished nothing.
func (st *stall) looked(g grip, suspect Suspect, channelsGone int, settings Settings) {
	p := &st.pause
	defer st.noteOverdue(settings)
	p.Replaced = p.Replaced || channelsGone > 0
	if p.Since.IsZero() || g == unseen || g == unreadable && p.Grip != unseen {
		return
	}
	if p.Grip == unseen && !g.mayBeOnPurpose() {
		p.Length = max(p.Length, p.Blocked)
	}
	p.Grip, p.Suspect = g, suspect
}

// isCrashLoop holds for as long as the next attempt may still come.
func (st *stall) isCrashLoop(settings Settings) bool {
	p := &st.pause
	return p.Attempts >= attemptsInACrashLoop && p.Turns >= turnsInACrashLoop && (p.Replaced || st.recent.most(ready) > 0) &&
		st.recent.last().clock-p.LastAttemptAt <= max(2*settings.StallAfter, backOffGrowth*p.BackOff, skew)
}

func (st *stall) verdict(r Reading, settings Settings) *Wait {
	p := &st.pause
	cause, judged := st.cause(r, settings)
	if p.Paged != "" {
		cause, judged = p.Paged, true
	}
	onPurpose := p.Paged == "" && p.Length == 0 && p.Grip.mayBeOnPurpose() && st.recent.last().Ready() == 0
	if p.Since.IsZero() || r.Role == topology.Delay || !judged || onPurpose {
		return nil
	}
	w := &Wait{
		Since: p.Since, StartUnknown: p.StartUnknown, Length: p.Length, Stalled: p.Length >= settings.StallAfter || p.Paged != "",
		Cause: cause, Suspect: p.Suspect, Attempts: p.Attempts, Depths: p.depths,
	}
	switch {
	case cause == Blocked && p.Abandoned:
		w.Sign = Abandoned
	case cause == Stuck && p.Grip == delaying:
		w.Sign = BehindDelayed
	}
	return w
}

// cause returns false for a queue that nobody is expected to consume.
func (st *stall) cause(r Reading, settings Settings) (cause Cause, judged bool) {
	p := &st.pause
	holding := st.recent.most(unacked) > 0 && st.seesHolders()
	tooLong := holding && p.Blocked >= st.pace.patience(settings) && p.Length >= settings.StallAfter && p.Idle == 0
	// A pattern such as payments* also matches payments.dlq, which nobody may be meant to consume.
	alwaysOn := settings.AlwaysOn && (r.Role != topology.Error || settings.AlwaysOnByName || st.attended >= settings.StallAfter)
	switch {
	case st.isCrashLoop(settings) && p.Grip != delaying:
		return CrashLoop, true
	case tooLong && st.isPinned() && st.pace.witnessed(settings):
		return Blocked, true
	case tooLong:
		return Stuck, true
	case r.Type == snapshot.Stream:
		return Slow, holding
	case holding || st.recent.most(consumers) > 0:
		return Slow, true
	case p.Abandoned && p.Unattended >= settings.StallAfter/2:
		return Blocked, true
	case alwaysOn && p.Unattended >= settings.StallAfter:
		return Down, true
	case alwaysOn:
		return Slow, true // it has only just left, as in a deploy
	}
	// Tools that replay an error queue come and go.
	return NoConsumer, r.Role == topology.Work && st.hadConsumer
}
