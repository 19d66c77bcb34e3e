package errorqueue

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// rejects counts the messages that a queue's consumers reject. The broker has no such counter:
// they are the ones that were delivered, were never settled, and are no longer in the queue.
type rejects struct {
	counted     int64
	peakUnacked int64
	recent      []unsettled // oldest first, covering a skew
}

type unsettled struct {
	at       time.Time
	messages int64
	// pending is how many of them may still be in the queue: with a consumer, or put back by one.
	pending int64
}

func countUnsettled(c snapshot.Counters) int64 { return c.Delivered - c.Redelivered - c.Settled }

func newRejects(at time.Time, depth snapshot.Depth, c snapshot.Counters) *rejects {
	start := unsettled{at: at, messages: countUnsettled(c), pending: depth.Unacked}
	return &rejects{counted: start.messages - start.pending, peakUnacked: depth.Unacked, recent: []unsettled{start}}
}

// observe returns the rejects that this reading makes certain.
func (r *rejects) observe(at time.Time, depth snapshot.Depth, c snapshot.Counters) int64 {
	r.peakUnacked = max(r.peakUnacked, depth.Unacked)
	now := unsettled{at: at, messages: countUnsettled(c), pending: min(depth.Messages, r.peakUnacked)}
	if depth.Consumers == 0 && c.Delivered > c.Fetched {
		now.pending = depth.Messages // a consumer has gone, and may have held any number
	}
	for len(r.recent) > 1 && at.Sub(r.recent[1].at) >= skew {
		r.recent = r.recent[1:]
	}
	r.recent = append(r.recent, now)

	fewest, pending := now.messages, now.pending
	for _, u := range r.recent {
		fewest, pending = min(fewest, u.messages), max(pending, u.pending)
	}
	fresh := max(0, fewest-pending-r.counted)
	r.counted += fresh
	return fresh
}
