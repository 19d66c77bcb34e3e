package flow

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Circling is the state of a queue that has had messages returned.
type Circling struct {
	// Loop is set while the same messages keep coming back, and little else is settled.
	Loop bool
	// Throughout is set if they have done so for as long as the queue has been watched, however short that is.
	Throughout bool
	Watched    time.Duration
	// Since is zero unless messages are circling now.
	Since time.Time
	// Returned and Settled are the counts since then, and Messages about how many messages take part.
	Returned, Settled, Messages int64
	// RetriesEnd is set if messages are seen to leave the round through a retry queue.
	RetriesEnd bool
	// Rate is returns a second.
	Rate snapshot.Trail
}

const (
	// turnsInALoop is how often each message must come back. A rolling deploy can hand the same messages
	// from one worker to the next several times.
	turnsInALoop = 10
	// turnsInARetryLoop is lower, because a deploy sends nothing through a retry queue. It lets five attempts pass.
	turnsInARetryLoop = 6
	// mostTurnsOfAJob is how often a job may go round a retry queue and still finish, as one does that polls for a result.
	mostTurnsOfAJob = 20
	// returnsPerSettled is the least number of returns that one settled message excuses.
	returnsPerSettled = 4
	// stepsInALoop keeps one burst, which two updates of the statistics may share, from being a loop.
	stepsInALoop = 3
)

// loop tells a message that keeps coming back from many messages that came back once. The counters name no
// message, so it compares the returns with the number of messages that could have made them.
//
// It keeps a balance. Each return adds one. Each settled message takes off four, or twice what the consumers
// hold if that is more, since a worker that is recycled after every message returns its whole prefetch each time.
// A balance of zero ends the streak. A streak is a loop once it has lasted loop-after, and its balance is
// ten returns for each message that takes part.
//
//	in one minute                       returned  settled   held  balance  needed
//	one message, requeued for ever        12,000      600      2    9,600      20  a loop
//	a deploy with a prefetch of 250        2,496      374  2,500        0  25,000
//	30% fail once                             51      165      1        0      10
//	a retry queue with a TTL of 60 s           1        0      1        1       6  a loop in the sixth minute
//
// The zero loop has no streak.
type loop struct {
	// usualTurns is the most that messages have gone round the retry queue before they were settled. It outlasts a streak.
	usualTurns int64
	turns
	rate snapshot.Trail
}

// turns is a loop's streak. Its JSON names are a stored format.
type turns struct {
	Since time.Time `json:"since"`
	// First is the clock at the last poll before the streak, and Last at the latest of the Steps that showed a return.
	First      time.Duration `json:"first"`
	Last       time.Duration `json:"last"`
	LongestGap time.Duration `json:"longest_gap"`
	Steps      int           `json:"steps"`

	Returned int64 `json:"returned"`
	Settled  int64 `json:"settled"`
	Balance  int64 `json:"balance"`
	// MostUnacked is the most that consumers have held, and MostAway the most that they and the retry queues have together.
	MostUnacked int64 `json:"most_unacked"`
	MostAway    int64 `json:"most_away"`
	TakingPart  int64 `json:"taking_part"`
	// HasTurned is set once the balance has been enough, and IsLoop once the streak has also lasted.
	HasTurned bool `json:"has_turned,omitempty"`
	IsLoop    bool `json:"is_loop,omitempty"`
}

// observe takes a step, and the number of messages on a round through a retry queue. While a stall pages, the same incident does not become a loop too.
func (l *loop) observe(s step, r Reading, away int64, settings Settings, stallPages bool) {
	if l.Steps == 0 && s.returned == 0 {
		return
	}
	l.MostUnacked = max(l.MostUnacked, s.recent.back(1).most(unacked))
	if !r.Retries {
		away = l.MostUnacked
	}
	l.MostAway = max(l.MostAway, away)
	l.Returned, l.Balance = l.Returned+s.returned, l.Balance+s.returned
	if l.Steps > 0 || s.resumed { // what the first step settled may be from before the trouble began, but a long one must not outweigh the next
		l.Settled += s.grown.Settled
		excused := max(returnsPerSettled, 2*l.MostUnacked)
		if r.Retries {
			excused = max(excused, mostTurnsOfAJob)
		}
		if l.Balance -= s.grown.Settled * excused; !l.IsLoop {
			l.Balance = min(l.Balance, l.Returned-l.Settled*excused) // the earlier polls may all have missed what the consumers hold
		}
	}
	switch {
	case l.Balance <= 0 || l.hasEnded(s, r, settings):
		usual := l.usualTurns
		if each := l.Returned / max(1, l.TakingPart); r.Retries && l.Settled > 0 && each <= mostTurnsOfAJob {
			usual = max(usual, each)
		}
		*l = loop{usualTurns: usual}
	case s.returned > 0:
		wasLoop := l.IsLoop
		l.addTurn(s, r, settings)
		l.IsLoop = wasLoop || l.IsLoop && !stallPages
	}
}

func (l *loop) addTurn(s step, r Reading, settings Settings) {
	if l.Steps == 0 {
		l.Since, l.First = s.at.Add(-s.elapsed), s.clock()-s.elapsed
	} else if gap := s.clock() - l.Last; gap > 0 {
		l.LongestGap = max(l.LongestGap, gap)
		l.rate = l.rate.With(s.at, float64(s.returned)/gap.Seconds())
	}
	l.Last, l.Steps = s.clock(), l.Steps+1

	l.TakingPart = max(1, l.MostAway)
	if l.MostAway+r.AwaitingRetry == 0 && s.grown.Fetched < s.grown.Delivered {
		l.TakingPart = max(1, r.Depth.Messages) // no poll has met the consumer, so it may take them all each time
	}
	needed, least := l.TakingPart*turnsInALoop, settings.LoopAfter
	if r.Retries {
		needed = l.TakingPart * max(turnsInARetryLoop, 2*l.usualTurns)
		if l.Returned <= l.TakingPart*mostTurnsOfAJob {
			least = max(least, settings.StallAfter)
		}
	}
	// A long loop saves nothing up, so that it ends as soon as messages are settled again.
	l.Balance = min(l.Balance, 2*max(needed, s.returned))
	l.HasTurned = l.HasTurned || l.Balance >= needed
	hasLasted := l.Last-l.First+s.elapsed/4 >= least // so that jitter costs no whole poll
	l.IsLoop = l.IsLoop || l.Balance >= needed && l.Steps >= stepsInALoop && hasLasted
}

// passedLimit reports whether the delivery limit has taken the messages, so that any that comes back later is another.
func (l *loop) passedLimit(s step, r Reading) bool {
	limit := r.Limits.DeliveryLimit
	return limit.IsSet() && l.Returned >= limit.Value*l.TakingPart && s.recent.back(1).least(messages)+r.AwaitingRetry == 0
}

// hasEnded reports whether the streak is over. A step without a return is no recovery by itself: the statistics may not have moved, or the loop is slow.
func (l *loop) hasEnded(s step, r Reading, settings Settings) bool {
	quiet := s.clock() - l.Last
	switch {
	case s.returned > 0:
		return l.Steps > 0 && !l.IsLoop && !r.Retries && l.passedLimit(s, r) // these were the messages' last returns
	case l.passedLimit(s, r):
		return true
	case quiet < skew:
		return false
	case s.recent.back(1).most(messages)+r.AwaitingRetry == 0:
		return true // the message is gone
	case l.IsLoop:
		return quiet > max(settings.LoopAfter*2/3, 3*l.LongestGap)
	}
	return r.AwaitingRetry == 0 && quiet > settings.StallAfter+settings.LoopAfter
}

func (l *loop) verdict(watched time.Duration) *Circling {
	// The statistics take a while to show the first return, and the last.
	slack := max(watched/3, skew*2/3)
	return &Circling{
		Loop: l.IsLoop, Watched: watched,
		Throughout: l.HasTurned && l.Steps >= stepsInALoop-1 && l.First <= slack && watched-l.Last <= slack,
		Since:      l.Since, Returned: l.Returned, Settled: l.Settled, Messages: l.TakingPart, Rate: l.rate,
	}
}
