package errorqueue

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// history is what the tracker remembers of one queue.
type history struct {
	firstSeen, lastSeen time.Time
	// born is set for a queue that was declared while we watched: all that it holds has arrived since.
	born        bool
	unreadSince time.Time
	// The latest policy that was read, so that a halted queue keeps its role.
	policy      snapshot.QueueSettings
	policyKnown bool
	// worked is set once the queue has had a consumer or settled a message.
	worked bool
	// expiresMessages is set if messages have left it that were never delivered, as with a TTL of their own.
	expiresMessages bool
	// published is the publish counter of a while ago, which the depth has had time to show.
	published   int64
	publishedAt time.Time

	raw    *snapshot.Counters // the broker's, at the last reading
	totals snapshot.Counters  // since we started; they never fall
	own    snapshot.Counters  // our peeks that the broker's counters do not show yet
	// unacked is from the last reading at which the counters moved.
	unacked int64

	streak   streak
	returned bool
	rejects  *rejects
	// rejectedAt is when its consumers were last seen to reject.
	rejectedAt time.Time

	arrivals      *arrivals // nil unless it is an error queue now
	arrived       int64
	wasError      bool
	depths, rates snapshot.Trail
	course        course
	peekedAt      time.Time
	sample        *Sample
	sampleFailure *snapshot.Problem
}

// note takes what the roles of queues depend on.
func (h *history) note(at time.Time, q *snapshot.Queue) {
	h.lastSeen = at
	if q.Policy != nil {
		h.policy, h.policyKnown = *q.Policy, true
	}
	if q.IsRead() {
		h.unreadSince = time.Time{}
	} else if h.unreadSince.IsZero() {
		h.unreadSince = at
	}
	if q.Depth != nil && q.Depth.Consumers > 0 {
		h.worked = true
	}
	if c := q.Counters; c != nil {
		h.worked = h.worked || c.Settled > 0 || c.Delivered > c.Fetched
		h.noteExpiry(at, *c, q.Depth.Messages)
	}
}

// noteExpiry allows for skew: a publish counter that is ahead of the depth is no sign of expiry.
func (h *history) noteExpiry(at time.Time, c snapshot.Counters, messages int64) {
	if h.publishedAt.IsZero() && !h.born {
		h.published = c.Published // the first verdict does not wait
	}
	if at.Sub(h.publishedAt) >= skew {
		h.expiresMessages = min(h.published, c.Published) > messages
		h.published, h.publishedAt = c.Published, at
	}
	h.expiresMessages = h.expiresMessages && c.Delivered == 0
}

// advance adds the broker's counters to the totals, and returns their growth.
func (h *history) advance(raw snapshot.Counters) snapshot.Counters {
	last := h.raw
	h.raw = &raw
	if last == nil {
		return snapshot.Counters{}
	}
	grown := snapshot.Counters{
		Published: raw.Published - last.Published, Delivered: raw.Delivered - last.Delivered, Fetched: raw.Fetched - last.Fetched,
		Redelivered: raw.Redelivered - last.Redelivered, Settled: raw.Settled - last.Settled,
	}
	if min(grown.Published, grown.Delivered, grown.Fetched, grown.Redelivered, grown.Settled) < 0 {
		// When one node of several restarts, they fall only by its share. What is left is not new.
		h.rejects, h.own, h.born = nil, snapshot.Counters{}, false
		return snapshot.Counters{}
	}
	fetched, redelivered := min(grown.Fetched, h.own.Fetched), min(grown.Redelivered, h.own.Redelivered)
	h.own.Fetched -= fetched
	h.own.Redelivered -= redelivered
	grown.Fetched -= fetched
	grown.Delivered = max(0, grown.Delivered-fetched)
	grown.Redelivered -= redelivered

	h.totals.Published += grown.Published
	h.totals.Delivered += grown.Delivered
	h.totals.Fetched += grown.Fetched
	h.totals.Redelivered += grown.Redelivered
	h.totals.Settled += grown.Settled
	return grown
}

// observeTraffic follows a queue's counters, and tells its error queues of its rejects.
func (n *node) observeTraffic(at time.Time, loopAfter time.Duration) {
	if n.Counters == nil {
		return
	}
	h := n.past
	grown := h.advance(*n.Counters)
	if n.Type == snapshot.Stream {
		h.totals.Settled = 0 // reading a stream removes nothing, and returns nothing
		return
	}
	now := step{at: at, redelivered: grown.Redelivered, unsettled: grown.Delivered - grown.Settled, settled: grown.Settled}
	if n.circles() && grown.Delivered > 0 {
		now.redelivered = cycled(now.unsettled, n.Depth.Unacked-h.unacked)
	}
	if grown.Delivered > 0 || grown.Settled > 0 || at.Equal(h.firstSeen) {
		h.unacked = n.Depth.Unacked
	}
	h.streak.observe(now, loopAfter)
	h.returned = h.returned || grown.Redelivered > 0 || h.streak.steps > 1

	targets := n.sureTargets()
	switch {
	case len(targets) == 0 && !h.wasError:
		h.rejects = nil
	case h.rejects == nil && h.isYoung(at):
		h.rejects = newRejects(h.firstSeen, snapshot.Depth{}, snapshot.Counters{})
	case h.rejects == nil:
		h.rejects = newRejects(at, *n.Depth, h.totals)
	}
	if h.rejects != nil {
		rejected := h.rejects.observe(at, *n.Depth, h.totals)
		if rejected > 0 && n.Depth.Consumers > 0 { // without one, they are somebody's peeks
			h.rejectedAt = at
		}
		for _, target := range targets {
			target.fed += rejected
			target.fedEver += max(0, countUnsettled(*n.Counters)-n.Depth.Unacked)
		}
	}
}

// isYoung reports whether a queue is new enough to be counted from its declaration.
// Its statistics, and the policies that give it a role, take a while to show.
func (h *history) isYoung(at time.Time) bool { return h.born && at.Sub(h.firstSeen) <= youth }

const youth = 2 * time.Minute

func (h *history) circling(at time.Time, loopAfter time.Duration) *Circling {
	s := &h.streak
	return &Circling{
		Loop: s.isLoop(loopAfter), Throughout: s.spans(h.firstSeen, at), Watched: at.Sub(h.firstSeen),
		Since: s.since, Returned: s.sum.returned(), Settled: s.sum.settled, Totals: h.totals, Rate: s.rate,
	}
}

// count follows an error queue's arrivals.
func (n *node) count(at time.Time, blind bool) {
	h, depth := n.past, *n.Depth
	switch {
	case h.arrivals != nil:
	case h.isYoung(at) && !h.wasError:
		h.arrivals = newArrivals(h.firstSeen, snapshot.Depth{}, snapshot.Counters{}, 0)
	default:
		h.arrivals = newArrivals(at, depth, h.totals, h.arrived)
		if c := n.Counters; c != nil {
			h.arrivals.unreported = max(0, depth.Messages+c.Settled-c.Published-n.fedEver)
		}
	}
	h.arrivals.observe(at, depth.Messages, h.totals, n.fed, blind)
	h.arrived, h.wasError = h.arrivals.latest().total, true
}

// deleted notes that the queue is gone. One declared in its place starts empty, and carries on its count.
func (h *history) deleted(at time.Time) {
	if h.arrivals != nil {
		h.arrivals.observe(at, 0, h.totals, 0, false)
	}
	*h = history{
		firstSeen: h.firstSeen, lastSeen: h.lastSeen, raw: &snapshot.Counters{}, totals: h.totals,
		arrivals: h.arrivals, arrived: h.arrived, wasError: h.wasError,
	}
}
