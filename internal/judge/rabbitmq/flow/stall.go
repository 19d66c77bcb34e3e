package flow

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/habit"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Cause says why a queue's messages wait, and so what to do.
type Cause string

// The causes. The first three page.
const (
	// Blocked means that consumers hold messages, and have settled none for longer than their patience.
	Blocked Cause = "blocked"
	// CrashLoop means that consumers keep taking messages and giving them back.
	CrashLoop Cause = "crash_loop"
	// Down means that an always-on queue has no consumer.
	Down Cause = "down"
	// Stuck means that messages are held for too long, but nothing proves an incident: the consumer's habit is not known yet.
	Stuck Cause = "stuck"
	// NoConsumer means that the queue's consumer has stopped.
	NoConsumer Cause = "no_consumer"
	// Slow means that a consumer is attached, and is within its patience.
	Slow Cause = "slow"
)

// Pages reports whether the cause needs a person now.
func (c Cause) Pages() bool { return c == Blocked || c == CrashLoop || c == Down }

// Wait is a time in which messages are ready and none is settled.
type Wait struct {
	Since time.Time
	// StartUnknown is set if messages already waited when the exporter first met the queue. The wait is at least as old as Since.
	StartUnknown bool
	// Length leaves out the time in which no message was ready.
	Length time.Duration
	// Stalled is set once Length has reached stall-after.
	Stalled bool
	Cause   Cause
	// Patience is how long its consumers may hold messages and settle none.
	Patience time.Duration
	// HabitKnown is false while Patience is the long one for a consumer whose pauses have not been seen.
	HabitKnown bool
	// Attempts counts the polls that showed messages coming back.
	Attempts int
	// Holding is set if consumers hold messages.
	Holding bool
	// Throughout is set if no message has been finished in this queue, as far as this exporter has seen or remembers.
	Throughout bool
	// StallAfter is the setting for this queue.
	StallAfter time.Duration
	// Ready is the recent course of the number of ready messages.
	Ready snapshot.Trail
}

const (
	// A crash loop has returned its messages at attemptsInACrashLoop polls, and each message turnsInACrashLoop times.
	// A rolling deploy returns messages at many polls too, but each message only once.
	attemptsInACrashLoop = 3
	turnsInACrashLoop    = 2.5
)

// stall follows the time since a queue last finished a message, and learns how long that usually is.
type stall struct {
	habit habit.Habit
	// hadConsumer is set once a consumer has been seen, or its traffic.
	hadConsumer bool
	// countsDeliveries is set once the counters have shown a delivery. Until then they may not see acknowledgements either.
	countsDeliveries bool
	// hasFinished is set once a message has been seen to be finished.
	hasFinished bool
	// attended is how long it has been seen with a consumer.
	attended time.Duration
	firstAt  time.Time
	pause    pause
	// recent holds the samples of the last skew, so that one reading without the consumer changes no cause.
	recent window
}

// pause is the time since a message was last finished. The zero pause has just begun.
type pause struct {
	// since is when a message was first seen ready. It is zero while consumers only hold messages,
	// as Celery does with tasks that are not due: then nothing waits.
	since       time.Time
	lastReadyAt time.Duration
	// How long messages have been ready; held by consumers; held while more arrived or were ready; and ready with no consumer.
	ready, held, blocked, unattended time.Duration

	readyTrail snapshot.Trail

	attempts                 int
	turns                    float64
	mostHeld                 int64
	lastAttemptAt, backOff   time.Duration
	consumerLeft, isIncident bool
}

func (st *stall) observe(s step, r Reading, settings Settings) {
	now, p := s.recent.last(), &st.pause
	st.recent = s.recent.back(1)
	if st.firstAt.IsZero() {
		st.firstAt = s.at
	}
	c := *r.Counters
	st.hadConsumer = st.hadConsumer || now.Consumers > 0 || c.Delivered > c.Fetched || isPolled(c)
	st.countsDeliveries = st.countsDeliveries || c.Delivered > 0
	if now.Consumers > 0 {
		st.attended += s.elapsed
	}
	switch {
	case s.finished > 0:
		st.habit.Learn(habit.Pause{Length: p.length(s), End: s.at, ConsumersChanged: p.consumerLeft, Paged: p.isIncident}, settings.StallAfter)
		*p, st.hasFinished = pause{}, true
	case st.recent.span() >= skew && st.recent.most(messages) == 0:
		*p = pause{} // the messages were purged, or have expired
	default:
		p.addTime(s, settings)
		p.addAttempt(s)
	}
	if now.Ready() > 0 && p.since.IsZero() {
		p.since = s.at
	}
	if now.Ready() > 0 {
		p.lastReadyAt = now.clock
	}
	if !p.since.IsZero() && st.hadConsumer {
		p.readyTrail = p.readyTrail.With(s.at, float64(now.Ready()))
	}
	p.mostHeld = max(p.mostHeld, now.Unacked)
	p.isIncident = p.isIncident || p.ready >= settings.StallAfter && (st.isCrashLoop(settings) || p.blocked >= st.patience(settings))
}

// length is what a pause that ends with this step says about the consumer's pace.
func (p *pause) length(s step) time.Duration {
	// A new message was taken and finished at once, past those that are still held. They were not due, and the time was merely quiet.
	if p.since.IsZero() && s.recent.last().Unacked > 0 && s.grown.Delivered >= s.finished {
		return p.blocked
	}
	return p.held
}

func (p *pause) addTime(s step, settings Settings) {
	now := s.recent.last()
	// A node's restart must not delay a page. But a long outage may have held the consumer up too, so it counts only in part.
	elapsed := max(s.elapsed, min(s.gap, settings.StallAfter))
	p.consumerLeft = p.consumerLeft || now.Consumers < s.recent.back(1).most(consumers)
	if now.Unacked > 0 {
		p.held += elapsed
	}
	switch {
	case p.since.IsZero():
		if lately := s.recent.back(1).grown(); now.Unacked > 0 && lately.Delivered > lately.Redelivered {
			p.blocked += elapsed // a consumer that hangs first fills its prefetch, and only then do messages stay ready
		}
	case now.Ready() == 0:
		// A consumer that crashes holds the messages for a while each time, so the wait only stands still at first.
		if now.clock-p.lastReadyAt >= max(settings.StallAfter, skew) {
			*p = pause{held: p.held, consumerLeft: p.consumerLeft}
		}
	case now.Unacked > 0:
		p.ready, p.blocked = p.ready+elapsed, p.blocked+elapsed
	case now.Consumers == 0:
		p.ready, p.unattended = p.ready+elapsed, p.unattended+elapsed
		if p.unattended >= settings.StallAfter/2 && !p.isIncident {
			p.blocked = 0 // the consumer was stopped, so the next one starts with its whole patience
		}
	default:
		p.ready += elapsed
	}
}

func (p *pause) addAttempt(s step) {
	if s.returned == 0 || s.onlyPeeks {
		return
	}
	if p.attempts > 0 {
		p.backOff = s.clock() - p.lastAttemptAt
	}
	p.attempts, p.lastAttemptAt, p.consumerLeft = p.attempts+1, s.clock(), true
	if p.mostHeld == 0 {
		p.turns++ // the consumer dies too soon for a poll to meet it
	} else {
		p.turns += float64(s.returned) / float64(p.mostHeld)
	}
}

// isCrashLoop holds for as long as the next attempt may still come. A back-off usually doubles, up to 5 minutes in Kubernetes.
func (st *stall) isCrashLoop(settings Settings) bool {
	p := &st.pause
	return p.attempts >= attemptsInACrashLoop && p.turns >= turnsInACrashLoop &&
		st.recent.last().clock-p.lastAttemptAt <= max(2*settings.StallAfter, 3*p.backOff, skew)
}

func (st *stall) patience(settings Settings) time.Duration {
	if settings.ExactStallAfter {
		return settings.StallAfter
	}
	return st.habit.Patience(settings.StallAfter)
}

func (st *stall) verdict(r Reading, settings Settings) *Wait {
	p := &st.pause
	if p.since.IsZero() || r.Role == topology.Delay {
		return nil
	}
	cause, judged := st.cause(r, settings)
	if !judged {
		return nil
	}
	return &Wait{
		Since: p.since, StartUnknown: p.since.Equal(st.firstAt), Length: p.ready, Stalled: p.ready >= settings.StallAfter, Cause: cause,
		Patience: st.patience(settings), HabitKnown: st.habit.Known() || settings.ExactStallAfter, Attempts: p.attempts,
		Holding: st.recent.most(unacked) > 0, Throughout: !st.hasFinished, StallAfter: settings.StallAfter, Ready: p.readyTrail,
	}
}

// cause returns false for a queue that nobody is expected to consume.
func (st *stall) cause(r Reading, settings Settings) (cause Cause, judged bool) {
	p := &st.pause
	holding := st.recent.most(unacked) > 0 && st.countsDeliveries
	// A pattern such as payments* also matches payments.dlq, which nobody may be meant to consume.
	alwaysOn := settings.AlwaysOn && (r.Role != topology.Error || settings.AlwaysOnByName || st.attended >= settings.StallAfter)
	switch {
	case st.isCrashLoop(settings):
		return CrashLoop, true
	case holding && p.blocked >= st.patience(settings):
		return Blocked, true
	case r.Type == snapshot.Stream:
		return Slow, holding
	case holding || st.recent.most(consumers) > 0:
		return Slow, true
	case alwaysOn && (p.unattended >= settings.StallAfter || p.isIncident):
		return Down, true
	case alwaysOn:
		return Slow, true // it has only just left, as in a deploy
	}
	// Tools that replay an error queue come and go.
	return NoConsumer, r.Role == topology.Work && st.hadConsumer
}
