package queuewatch

import (
	"cmp"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/errorqueue"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/flow"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// history is what the tracker remembers of one queue.
type history struct {
	presence
	// The latest policy that was read, so that a halted queue keeps its role.
	policy      snapshot.QueueSettings
	policyKnown bool
	use         topology.UseHistory
	// lastInGraph is how the queue last entered the graph, without its figures.
	lastInGraph placement

	stallAfter time.Duration
	// recalled is set until a queue that an earlier exporter knew has been read.
	recalled bool

	flow     *flow.History
	outcomes flow.Outcomes
	// rejectsAwaitingRoute are a young queue's rejects from before its dead-letter route showed.
	rejectsAwaitingRoute int64
	unarrived            unarrived
	sources              sources
	// mayBeSource is set while only a look at its consumers can tell whether they fill a shared error queue.
	// consumersPublish is what the latest look showed.
	mayBeSource, consumersPublish bool

	// errors is nil unless it has been an error queue.
	errors *errorqueue.History
	// totals are the counters since the exporter started, less the messages that a replay has rotated.
	totals   snapshot.Counters
	rotation errorqueue.Rotation
	peekedAt time.Time
	// uncounted is set if the last reading had a depth, but no counters.
	uncounted bool
}

// presence is when a queue was listed and read. Each time is zero if it does not apply.
type presence struct {
	// declaredAt is set for a queue that was declared while the exporter watched.
	declaredAt   time.Time
	lastListed   time.Time
	missingSince time.Time
	unreadSince  time.Time
	// matters is set if an alert may rest on the queue's last verdict, so that its absence must not pass for health.
	matters bool
	// isDeleted is set once the absence is confirmed.
	isDeleted bool
}

type placement struct {
	id     snapshot.QueueID
	limits topology.Limits
	use    topology.Use
}

// youth is how long a new queue is counted from its declaration. Its statistics, and the policy that gives it a role, take a while to show.
const youth = 2 * time.Minute

func (p *presence) isYoung(at time.Time) bool { return at.Sub(p.declaredAt) <= youth }

// mayStillExist is for a queue that the listing lacks.
func (p *presence) mayStillExist(at time.Time) bool {
	return !p.missingSince.IsZero() && at.Sub(p.missingSince) < snapshot.StatisticsSkew
}

func newHistory(at time.Time, settings flow.Settings, justDeclared bool) *history {
	h := &history{stallAfter: settings.StallAfter, flow: flow.NewHistory(settings, justDeclared)}
	if justDeclared {
		h.declaredAt = at
	}
	return h
}

// listed takes a queue from the listing, and returns it as the graph needs it.
func (h *history) listed(at time.Time, q *snapshot.Queue, broker snapshot.Version) *topology.Queue {
	h.lastListed, h.missingSince, h.isDeleted = at, time.Time{}, false
	if q.IsRead() {
		h.unreadSince = time.Time{}
	} else {
		h.unreadSince = cmp.Or(h.unreadSince, at)
	}
	if q.Policy != nil {
		h.policy, h.policyKnown = *q.Policy, true
	}
	limits := topology.Effective(q.Type, q.Arguments, h.policy, broker)
	use := h.use.Observe(at, q, limits, !h.declaredAt.IsZero())
	h.lastInGraph = placement{q.QueueID, limits, use}
	return &topology.Queue{Queue: q, Limits: limits, PolicyKnown: h.policyKnown, Use: use, RejectsAll: h.outcomes.SettlesNextToNone()}
}

// standIn keeps the place of a queue that the listing lacks, so that its neighbours keep their roles.
func (h *history) standIn() *topology.Queue {
	last := h.lastInGraph
	return &topology.Queue{Queue: &snapshot.Queue{QueueID: last.id}, Limits: last.limits, PolicyKnown: h.policyKnown, Use: last.use}
}

// deleted notes that an error queue is gone. One declared in its place starts empty, and carries on its count.
func (h *history) deleted() {
	if h.isDeleted {
		return
	}
	h.errors.Deleted()
	*h = history{
		presence: presence{lastListed: h.lastListed, missingSince: h.missingSince, isDeleted: true},
		flow:     h.flow.Redeclared(), totals: h.totals, outcomes: h.outcomes, errors: h.errors, stallAfter: h.stallAfter,
	}
}
