package topology

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Use is how applications use a queue. It settles the roles that the exchanges leave open.
type Use struct {
	// Consumed is set if an application takes the queue's messages. A person who takes a few does not set it.
	Consumed bool
	// Published is set if messages have been published to the queue, as opposed to dead-lettered into it.
	Published bool
	// LosesUndelivered is set if messages have left it that were never delivered, as with a TTL of their own.
	LosesUndelivered bool
}

const (
	// leastStay is how long a consumer must be attached to count as an application.
	leastStay = time.Minute
	// Without such a consumer, leastTaken messages must have been taken, and one in leastShare of those published.
	leastTaken = 10
	leastShare = 10
)

// UseHistory learns a queue's Use from its readings. The zero value has seen none.
type UseHistory struct {
	use       Use
	firstSeen time.Time
	// attachedSince is zero while the queue has no consumer.
	attachedSince  time.Time
	consumerStayed bool
	// published is the publish counter at publishedAt, which the depth has since had time to show.
	published   int64
	publishedAt time.Time
}

// UseMemory is what is kept of a queue's use. Its JSON names are a stored format.
type UseMemory struct {
	Consumed  bool `json:"consumed,omitempty"`
	Published bool `json:"published,omitempty"`
	// Unconsumed is set if the queue has been seen for a while with no application, so that a new consumer must first stay.
	Unconsumed bool `json:"unconsumed,omitempty"`
}

// Memory returns what is worth keeping.
func (h *UseHistory) Memory() UseMemory {
	return UseMemory{Consumed: h.consumerStayed, Published: h.use.Published, Unconsumed: !h.use.Consumed && h.publishedAt.Sub(h.firstSeen) >= leastStay}
}

// History is the reverse of UseHistory.Memory.
func (m UseMemory) History() UseHistory {
	h := UseHistory{use: Use{Consumed: m.Consumed, Published: m.Published}, consumerStayed: m.Consumed}
	if m.Unconsumed {
		h.firstSeen = time.Unix(0, 0)
	}
	return h
}

// Observe takes a reading and returns the queue's use. A queue that was not read keeps its last one.
// isNew is set for a queue that was declared while the exporter watched.
func (h *UseHistory) Observe(at time.Time, q *snapshot.Queue, limits Limits, isNew bool) Use {
	if q.Depth == nil {
		return h.use
	}
	if h.firstSeen.IsZero() {
		h.firstSeen = at
	}
	h.use.Consumed = h.hasApplication(at, q.Depth.Consumers)
	if c := q.Counters; c != nil {
		h.use.Published = h.use.Published || c.Published > 0
		// A retry queue that only dead letters fill has no total with which to compare what a person took out of it.
		if taken := max(c.Settled, c.Delivered-c.Fetched); c.Published > 0 || !limits.Expiring() {
			h.use.Consumed = h.use.Consumed || taken >= max(leastTaken, c.Published/leastShare)
		}
		h.noteUndelivered(at, *c, q.Depth.Messages, isNew)
	}
	return h.use
}

// hasApplication believes a consumer at once in the first minute, since it may have been there for months.
func (h *UseHistory) hasApplication(at time.Time, consumers int64) bool {
	if consumers == 0 {
		h.attachedSince = time.Time{}
		return h.consumerStayed
	}
	if h.attachedSince.IsZero() {
		h.attachedSince = at
	}
	h.consumerStayed = h.consumerStayed || at.Sub(h.attachedSince) >= leastStay
	return h.consumerStayed || h.attachedSince.Sub(h.firstSeen) < leastStay
}

// noteUndelivered compares the depth with an earlier publish counter, because a counter that is merely
// ahead of the depth is no sign of expiry.
func (h *UseHistory) noteUndelivered(at time.Time, c snapshot.Counters, messages int64, isNew bool) {
	if h.publishedAt.IsZero() && !isNew {
		h.published = c.Published // the first verdict does not wait
	}
	if at.Sub(h.publishedAt) >= snapshot.StatisticsSkew {
		h.use.LosesUndelivered = min(h.published, c.Published) > messages+c.Delivered
		h.published, h.publishedAt = c.Published, at
	}
}
