package errorqueue

import (
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// leastToRotate is the depth below which fetches are mostly taken for a worker's. Fewer messages make no flood, however they move.
const leastToRotate = 100

// Rotation takes out of a quorum error queue's traffic the messages that only move from its front to its back.
// A survey does that to each message, and a replay to each that it passes over: it takes the message, publishes a copy
// to the same queue, and acknowledges it. Those publishes are no arrivals. Each batch begins with a fetch, which tells it from a consumer's.
//
// The publish and the fetch may be reported a skew apart, so publishes are passed on a skew late.
// The zero value has seen no traffic.
type Rotation struct {
	// publishes and fetches are the recent ones that have not cancelled each other, oldest first.
	publishes, fetches []batch
	// unacknowledged counts the fetches whose acknowledgements are still to come.
	unacknowledged int64
}

type batch struct {
	at    time.Time
	count int64
}

// WithoutAtOnce is Without for the time that the exporter was away. It passes nothing on late, which would look like a burst.
func WithoutAtOnce(q *snapshot.Queue, grown snapshot.Counters) snapshot.Counters {
	if q.Type == snapshot.Quorum && q.Depth.Messages >= leastToRotate && grown.Fetched > 0 {
		grown.Published, grown.Settled = max(0, grown.Published-grown.Delivered), max(0, grown.Settled-grown.Delivered)
	}
	return grown
}

// Without returns the growth of a queue's counters without the rotated messages. It also leaves out the acknowledgements
// of all fetches, so that to the count of arrivals a replay looks like a purge.
func (r *Rotation) Without(at time.Time, q *snapshot.Queue, grown snapshot.Counters) snapshot.Counters {
	if q.Type != snapshot.Quorum {
		return grown
	}
	if grown.Published > 0 {
		r.publishes = append(r.publishes, batch{at, grown.Published})
	}
	// A short queue is rotated between two polls, and still holds all that was published.
	shortTurn := grown.Published > 0 && grown.Published <= min(grown.Delivered, q.Depth.Messages)
	if grown.Fetched > 0 && (q.Depth.Messages >= leastToRotate || shortTurn) {
		r.fetches = append(r.fetches, batch{at, grown.Delivered})
		r.unacknowledged += grown.Delivered
	}
	for i := range r.publishes {
		for j := range r.fetches {
			both := min(r.publishes[i].count, r.fetches[j].count)
			r.publishes[i].count -= both
			r.fetches[j].count -= both
		}
	}
	acknowledged := min(grown.Settled, r.unacknowledged)
	grown.Settled, r.unacknowledged = grown.Settled-acknowledged, r.unacknowledged-acknowledged

	isOld := func(b batch) bool { return at.Sub(b.at) >= skew }
	for grown.Published = 0; len(r.publishes) > 0 && isOld(r.publishes[0]); r.publishes = r.publishes[1:] {
		grown.Published += r.publishes[0].count
	}
	if r.fetches = slices.DeleteFunc(r.fetches, isOld); len(r.fetches) == 0 {
		r.unacknowledged = 0
	}
	return grown
}
