package flow

import "github.com/poisonwatch/poisonwatch/internal/snapshot"

// success learns what share of a queue's messages succeeds by habit. A subscriber may always have discarded most of what it gets.
type success struct {
	// usual is that share since the broker's counters began. It stands still while a queue that mostly succeeds does not.
	usual float64
	// failedSince counts the failures since the last success.
	failedSince int64
	// copiesAhead counts the copies in an error queue whose acknowledgements have yet to show.
	copiesAhead int64
}

const (
	// Below rareSuccess, that nearly all messages fail is the queue's habit. Below noSuccess, all of them have always failed.
	rareSuccess = 0.2
	noSuccess   = 0.005
	// leastForAShare is how many messages make a share.
	leastForAShare = 100
	// missedSuccesses is how many successes must fail to come before that is no chance: it happens once in a thousand times.
	missedSuccesses = 7
)

func (s *success) observe(q *snapshot.Queue, v *Verdict, failed int64, fate Fate) {
	s.failedSince += failed
	succeeded := v.Grown.Settled - fate.Republished - s.copiesAhead
	if s.copiesAhead = min(max(0, -succeeded), 2*fate.Republished); succeeded > 0 {
		s.failedSince = 0
	}
	c := q.Counters
	handled := c.Settled + max(0, c.Unsettled()-q.Depth.Unacked)
	if s.usual < rareSuccess || handled < leastForAShare || succeeded > failed {
		s.usual = float64(max(0, c.Settled-fate.RepublishedEver)) / float64(max(1, handled))
	}
}

// FailsByHabit reports whether the queue has always failed most of its messages, and some still succeed. That all fail is never a habit.
func (o *Outcomes) FailsByHabit() bool {
	s := o.success
	return s.usual >= noSuccess && s.usual < rareSuccess && float64(s.failedSince)*s.usual < missedSuccesses
}
