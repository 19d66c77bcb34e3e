package flow

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// defaultTimeout is the consumer_timeout that RabbitMQ ships with. It looks for late consumers once in timeoutCheck.
	defaultTimeout = 30 * time.Minute
	timeoutCheck   = time.Minute
)

// waits compares the age of a queue's oldest unsettled message with its consumers' habit. Such a message shows in five ways:
//
//	stall    nothing is settled
//	holders  one consumer settles nothing
//	dropout  such a consumer has left
//	surplus  the consumers settle all but a few
//	dying    it keeps coming back, and takes its consumer along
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
	if r.Type == snapshot.Stream || r.Role == topology.Delay {
		return ws.describe(ws.stall.verdict(r, settings))
	}

	ws.holders.finished += s.finished
	ws.stall.pace.batch.observe(s.grown)
	if ws.stall.countsDeliveries {
		ws.surplus.observe(s, settings, isFirst)
	}
	ws.dropout.observe(s, settings)
	if ws.dying.observe(s, ws.surplus.sitsOnMessages() && ws.holders.worst().grip == pinned, settings); ws.stall.pause.paged == CrashLoop && !ws.dying.streak.since.IsZero() {
		ws.dying.streak.paged = true // a few good messages do not end the crash loop
	}
	if ws.backlog.observe(recent.last(), ws.dying.rate); s.at.Sub(ws.queued.oldest(s.at)) < settings.StallAfter {
		ws.backlog = backlog{}
	}
	if recent.most(unacked) == 0 && !ws.dying.givesCause(s.at, settings) || ws.lookEvery(s.at, settings) == 0 {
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
	return max(ws.stall.pace.patience(settings), 3*ws.surplus.holds.UsualPause())
}

// oldestHeld returns when the message that has been held for longest was delivered, or now.
func (ws *waits) oldestHeld(now time.Time) time.Time {
	oldest := ws.held.oldest(now)
	if sp := &ws.surplus; sp.sitsOnMessages() && !sp.returned && sp.since.Before(oldest) {
		oldest = sp.since
	}
	for _, h := range ws.holders.channels {
		if h.frozen && h.since.Before(oldest) {
			oldest = h.since
		}
	}
	return oldest
}

// oldest returns when the oldest unsettled message came, or now.
func (ws *waits) oldest(now time.Time, w *Wait) time.Time {
	times := []time.Time{ws.queued.oldest(now), ws.oldestHeld(now)}
	if w != nil && w.Sign == Dying {
		times = append(times, w.Since)
	}
	return slices.MinFunc(times, time.Time.Compare)
}

// heldTooLong is the ticket for held messages that no other verdict is about. Delayed tasks raise none.
func (ws *waits) heldTooLong(now time.Time, r Reading, settings Settings) *Wait {
	worst, oldest := ws.holders.worst(), ws.oldestHeld(now)
	w := &Wait{Stalled: true, Cause: Stuck, Suspect: worst.suspect}
	if timeout := ws.holders.timeout; timeout == 0 || now.Sub(oldest) < timeout*4/5 {
		ws.nearTimeout = time.Time{}
	} else if ws.nearTimeout.IsZero() {
		ws.nearTimeout = oldest
	}
	switch {
	case worst.grip == unseen || worst.grip == delaying || r.HoldsDelayed:
		return nil
	case ws.surplus.sitsOnMessages() && ws.stall.passedOver > 0 && ws.surplus.length(now) >= ws.patienceWithOne(settings):
		w.Sign, w.Since = PassedOver, ws.surplus.since
	case !ws.nearTimeout.IsZero():
		w.Sign, w.Since = NearTimeout, ws.nearTimeout
		w.StartUnknown = ws.stall.pause.startUnknown && w.Since.Equal(ws.stall.pause.since)
	default:
		return nil
	}
	w.Length = now.Sub(w.Since)
	return w
}

// lookEvery returns how often the queue's consumers should be read, and 0 if it gives no cause.
func (ws *waits) lookEvery(now time.Time, settings Settings) time.Duration {
	st, p := &ws.stall, &ws.stall.pause
	if ws.dying.givesCause(now, settings) {
		return settings.moment()
	}
	if st.recent.most(unacked) == 0 || !st.countsDeliveries {
		return 0
	}
	last, worst, unusual := st.recent.last(), ws.holders.worst(), st.pace.unusual(settings)
	overdue := p.held >= unusual || !st.hasFinished && p.held >= skew
	nearTimeout := now.Sub(ws.oldestHeld(now)) >= cmp.Or(ws.holders.timeout, defaultTimeout)*3/4
	holdsMore := ws.surplus.length(now) >= max(ws.surplusByChance(now, settings), unusual) || ws.surplus.pilesUp(now, last, settings) || ws.holders.anyHoarding()
	switch {
	case !overdue && !nearTimeout && !holdsMore:
		if ws.backlog.fallsBehind(last, ws.dying.rate, settings) || ws.backlog.Depth > 0 && ws.holders.inARow > 0 && !ws.holders.allWork() {
			return settings.StallAfter
		}
		return 0
	case worst.grip == delaying, overdue && p.grip != unseen && !st.pace.witnessed(settings):
		return settings.StallAfter // nothing is about to page
	case worst.grip == roomy && overdue && p.held < settings.StallAfter:
		return settings.moment() / 2 // a blocked client is silent for only a minute or two before the broker drops it
	}
	return settings.moment()
}

// surplusByChance is how long a surplus may last without a look. Several consumers that were not nearly always idle
// can have a job in hand at many polls in a row, so they are read only in time for a verdict.
func (ws *waits) surplusByChance(now time.Time, settings Settings) time.Duration {
	sp, last := &ws.surplus, ws.stall.recent.last()
	emptyBefore := ws.dying.empty * math.Exp(float64(sp.length(now))/float64(settings.StallAfter)) // the share has been fading since
	if sp.isPrompt() && !sp.returned && last.Consumers > 1 && last.Unacked <= last.Consumers && emptyBefore < 0.7 {
		return max(settings.StallAfter, ws.stall.pace.patience(settings)-2*settings.moment())
	}
	return settings.StallAfter
}

// looked takes the queue's channels. ok is false if they could not be read.
func (ws *waits) looked(now time.Time, seen []snapshot.Holder, ok bool, peakUnacked int64, settings Settings) {
	hs := &ws.holders
	if hs.lookedAt = now; !ok {
		ws.stall.looked(unreadable, Suspect{}, 0)
		return
	}
	gone, thawed := hs.look(now, seen, ws.stall.recent.last().Unacked, ws.surplus.since)
	ws.dying.replaced(gone)
	worst := hs.worst()
	if last := ws.stall.recent.last(); worst.grip == pinned && worst.unlimited && last.Ready() == 0 && !ws.surplus.isPrompt() && ws.stall.pace.batch.mayHold(last.Depth, peakUnacked) {
		worst.grip = delaying
	}
	ws.stall.looked(worst.grip, worst.suspect, gone)
	ws.stall.noteOverdue(settings)
	sp, allWork := &ws.surplus, hs.allWork()
	if allWork {
		ws.backlog = backlog{}
	}
	if len(seen) > 0 && !slices.ContainsFunc(hs.channels, func(h holder) bool { return !h.isFull() }) {
		ws.stall.passedOver = 0 // no later message could overtake them
	}
	switch {
	case !sp.sitsOnMessages():
		if sp.learn(thawed, now, settings); allWork && sp.length(now) >= settings.StallAfter {
			sp.accept()
		}
	case allWork && worst.grip == pinned && hs.allFullAndWorking():
		sp.accept()
		ws.stall.passedOver = 0
	case worst.grip == pinned && (worst.frozen || hs.inARow == 1) && ws.stall.pace.witnessed(settings) && ws.dropout.LeftAt.IsZero():
		ws.dropout = dropout{Suspect: worst.suspect, Since: worst.since, Held: worst.held, Consumers: ws.stall.recent.last().Consumers}
	}
}
