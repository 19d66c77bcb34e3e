package flow

import "github.com/poisonwatch/poisonwatch/internal/snapshot"

// rejects estimates the messages that a queue's consumers reject. The broker has no such counter:
// they are the ones that were delivered, were never settled, and are no longer in the queue.
//
// The estimate is prompt, and may be off by the few messages that are in flight. That serves for rates and shares.
// To say that a message is lost takes the proof in discards.go.
type rejects struct {
	// counted is how many of the unsettled messages have been taken for rejects, or were from before the start.
	counted int64
	// peeked is how many of the messages in the queue may be there because somebody fetched them and put them back.
	peeked int64
}

func (r *rejects) restart(s sample) { r.counted = unsettled(s) - s.Unacked }

// observe returns the rejects that this step shows. ever holds the broker's own counters.
func (r *rejects) observe(s step, ever snapshot.Counters, peakUnacked int64) int64 {
	recent := s.recent.back(1)
	if !s.polled {
		r.peeked = min(r.peeked+s.grown.Fetched, recent.most(messages))
	}
	if s.grown.Redelivered > 0 {
		// After a restart the broker marks its whole backlog as redelivered. Settling that lowers the count of
		// unsettled messages, and would hide as many rejects.
		r.counted = min(r.counted, recent.most(unsettled))
	}
	stillQueued := recent.most(func(each sample) int64 {
		if each.Consumers == 0 && ever.Delivered > ever.Fetched {
			return each.Messages - each.HeldDeadLetters // a consumer has gone, and may have held any number
		}
		return min(each.Messages-each.HeldDeadLetters, peakUnacked+r.peeked)
	})
	fresh := max(0, recent.least(unsettled)-stillQueued-r.counted)
	r.counted += fresh
	return fresh
}
