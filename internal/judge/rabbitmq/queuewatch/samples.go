package queuewatch

import (
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// samplePeriod is the least time between two peeks at one queue.
const samplePeriod = 5 * time.Minute

// WhyNoPeek says why a look at the queue's messages could do harm or would fail. It returns "" if a look is safe.
func (v *Verdict) WhyNoPeek() string {
	switch {
	case v.Type == snapshot.Quorum && !v.NoDeliveryLimit:
		return "on a quorum queue a look counts as a failed delivery, and at the delivery limit that deletes the message"
	case v.Type == snapshot.Quorum && v.Error == nil:
		return "a quorum queue may put the message at its back"
	case v.Type == snapshot.Quorum && v.SingleActiveConsumer:
		return "a quorum queue with a single active consumer cannot be fetched from"
	case v.Type != snapshot.Classic && v.Type != snapshot.Quorum:
		return "the management API cannot fetch from a queue of type " + string(v.Type)
	case v.Exclusive:
		return "an exclusive queue lets only its own connection read"
	case !v.IsRead():
		return "its limits are not known"
	case v.Limits.Expires.IsSet():
		return "a look would renew its x-expires, and keep the queue alive"
	}
	return ""
}

// CanSample reports whether the queue is an error queue at which a peek would show something and do no harm.
func (v *Verdict) CanSample() bool {
	return v.Error != nil && v.WhyNoPeek() == "" && v.Depth.Ready() > 0
}

// isSampledEnough spares a quorum queue until it has doubled. It counts each look as a delivery, which a limit that is set later would hold against the message.
func (v *Verdict) isSampledEnough() bool {
	return v.Type == snapshot.Quorum && v.Error.Sample != nil && v.Depth.Messages < 2*v.Error.Sample.Depth
}

// DueSamples returns the error queues to peek at now, those never sampled first.
func (t *Tracker) DueSamples(verdicts []Verdict) []*Verdict {
	var due []*Verdict
	for i := range verdicts {
		if v := &verdicts[i]; v.CanSample() && t.now.Sub(t.queues[v.QueueID].peekedAt) >= samplePeriod && !v.isSampledEnough() {
			due = append(due, v)
		}
	}
	slices.SortStableFunc(due, func(a, b *Verdict) int { return t.queues[a.QueueID].peekedAt.Compare(t.queues[b.QueueID].peekedAt) })
	return due
}

// Sampled records a peek at an error queue, or why it failed, and amends the verdict.
func (t *Tracker) Sampled(v *Verdict, messages []snapshot.Peeked, failure *snapshot.Problem) {
	h := t.queues[v.QueueID]
	h.peekedAt = t.now
	h.flow.Peeked(messages)
	h.errors.Sampled(v.Error, messages, failure)
}
