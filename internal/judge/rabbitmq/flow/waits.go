package flow

import (
	"cmp"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// defaultTimeout is the consumer_timeout that RabbitMQ ships with. It looks for late consumers once in timeoutCheck.
	defaultTimeout = 30 * time.Minute
	timeoutCheck   = time.Minute
	// A message is looked at, and then a ticket, once it has been held for these shares of consumer_timeout.
	lookAtTimeout, warnAtTimeout = 0.75, 0.8
)

// waits compares the age of a queue's oldest unsettled message with its consumers' habit. Such a message shows in six ways:
//
//	stall    nothing is settled
//	holders  one consumer settles nothing
//	dropout  such a consumer has left
//	surplus  the consumers settle all but a few
//	dying    it keeps coming back, and takes its consumer along
//	laggard  a consumer of a stream has stopped
//
// The queue's own figures say when one of them may be so. Only then are its consumers read.
type waits struct {
	// queued holds all the messages, and held those that consumers have.
	queued, held line
	stall        stall
	holders      holders
	surplus      surplus
	dying        dying
	dropout      dropout
	backlog      backlog
	// laggard is nil unless the queue is a stream.
	laggard *laggard
	// nearTimeout is from when a message has been held for most of consumer_timeout: the time of its delivery.
	nearTimeout time.Time
}

// observe takes a step, and returns the gravest wait or nil.
func (ws *waits) observe(s step, r Reading, settings Settings) *Wait {
	heldFor := s.at.Sub(ws.held.oldest(s.at))
	timeout := cmp.Or(ws.holders.timeout, defaultTimeout)
	timedOut := heldFor+s.gap >= timeout && heldFor <= timeout+timeoutCheck+2*s.gap && s.gap <= settings.StallAfter
	isFirst := !ws.stall.hasFinished
	s.prompt = ws.surplus.isPrompt()
	ws.stall.observe(s, r, settings, timedOut)

	// The highest of a skew, so that one false reading of 0 makes no message younger.
	recent := s.recent.back(1)
	size := func(figure func(sample) int64) int64 {
		if s.finished > 0 || s.returned > 0 {
			return figure(recent.last())
		}
		return recent.most(figure)
	}
	// Dead letters come in with no publish, and show only once they are delivered.
	came := s.grown.Published
	if r.Counters.Published < r.Counters.Settled {
		came = max(came, s.grown.Delivered)
	}
	ws.queued = ws.queued.observe(s.at, came, s.finished, size(messages))
	ws.held = ws.held.observe(s.at, s.grown.Delivered, s.finished+s.returned, size(unacked))
	switch {
	case r.Type == snapshot.Stream:
		return ws.describe(gravest(ws.stall.verdict(r, settings), ws.laggard.verdict(s.at, settings)))
	case r.Role == topology.Delay:
		return ws.describe(ws.stall.verdict(r, settings))
	}

	ws.holders.addFinished(s.finished)
	ws.stall.pace.batch.observe(s.grown)
	if ws.stall.countsDeliveries {
		ws.surplus.observe(s, settings, isFirst)
	}
	ws.dropout.observe(s, settings)
	longHeld := ws.holders.anyHoldingSince(s.at.Add(settings.moment() - settings.StallAfter)) // the looks meet a new consumer up to a moment late
	sitsOn := ws.surplus.sitsOnMessages() && ws.holders.worst().Grip == pinned && longHeld
	ws.dying.observe(s, sitsOn, settings)
	if ws.stall.pause.Paged == CrashLoop && !ws.dying.streak.Since.IsZero() {
		ws.dying.streak.Paged = true // a few good messages do not end the crash loop
	}
	if ws.backlog.observe(recent.last(), ws.dying.rate); s.at.Sub(ws.queued.oldest(s.at)) < settings.StallAfter {
		ws.backlog = backlog{}
	}
	if ws.lookEvery(s.at, settings) == 0 {
		ws.holders.channels, ws.holders.inARow = nil, 0
	}
	return ws.describe(gravest(
		ws.stall.verdict(r, settings), ws.dying.verdict(s.at),
		ws.holders.verdict(s.at, ws.patienceWithOne(settings), ws.stall.pace.witnessed(settings), ws.surplus.isPrompt()),
		ws.dropout.verdict(s.at, settings), ws.heldTooLong(s.at, r, settings),
	))
}

// describe adds to a wait what all of them have in common.
func (ws *waits) describe(w *Wait) *Wait {
	if st := &ws.stall; w != nil {
		w.Timeout, w.Holding, w.Throughout = ws.holders.timeout, st.recent.most(unacked) > 0, !st.hasFinished
	}
	return w
}

// patienceWithOne is how long some messages may be held while others flow.
func (ws *waits) patienceWithOne(settings Settings) time.Duration {
	return max(ws.stall.pace.patience(settings), unusualFactor*ws.surplus.holds.UsualPause())
}

// oldestHeld returns when the message that has been held for longest was delivered, or now.
func (ws *waits) oldestHeld(now time.Time) time.Time {
	oldest := ws.held.oldest(now)
	if sp := &ws.surplus; sp.sitsOnMessages() && !sp.Returned && sp.Since.Before(oldest) {
		oldest = sp.Since
	}
	for _, h := range ws.holders.channels {
		if h.Frozen && h.Since.Before(oldest) {
			oldest = h.Since
		}
	}
	return oldest
}

// oldest returns when the oldest unsettled message came, or now.
func (ws *waits) oldest(now time.Time, w *Wait) time.Time {
	times := []time.Time{ws.queued.oldest(now), ws.oldestHeld(now)}
	if w != nil && (w.Sign == Dying || w.Sign == Laggard) {
		times = append(times, w.Since)
	}
	return slices.MinFunc(times, time.Time.Compare)
}

// heldTooLong is the ticket for held messages that no other verdict is about. Delayed tasks raise none.
func (ws *waits) heldTooLong(now time.Time, r Reading, settings Settings) *Wait {
	worst, oldest := ws.holders.worst(), ws.oldestHeld(now)
	w := &Wait{Stalled: true, Cause: Stuck, Suspect: worst.Suspect}
	if timeout := ws.holders.timeout; timeout == 0 || now.Sub(oldest).Seconds() < warnAtTimeout*timeout.Seconds() {
		ws.nearTimeout = time.Time{}
	} else if ws.nearTimeout.IsZero() {
		ws.nearTimeout = oldest
	}
	// Busy consumers can have some message between them at every poll, but not the same consumer each time.
	sp := &ws.surplus
	sp.Confirmed = sp.Confirmed || !sp.Since.IsZero() && ws.holders.anyHoldingSince(now.Add(-ws.patienceWithOne(settings)))
	switch {
	case worst.Grip == unseen || worst.Grip == delaying || r.HoldsDelayed:
		return nil
	case sp.sitsOnMessages() && sp.Confirmed && ws.stall.passedOver > 0 && sp.length(now) >= ws.patienceWithOne(settings):
		w.Sign, w.Since = PassedOver, sp.Since
	case !ws.nearTimeout.IsZero():
		w.Sign, w.Since = NearTimeout, ws.nearTimeout
		w.StartUnknown = ws.stall.pause.StartUnknown && w.Since.Equal(ws.stall.pause.Since)
	default:
		return nil
	}
	w.Length = now.Sub(w.Since)
	return w
}
