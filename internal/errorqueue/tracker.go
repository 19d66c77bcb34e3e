// Package errorqueue judges RabbitMQ's queues: which ones keep dead letters, what bounds them, how many arrive,
// where messages circle and where they would be lost. It does no I/O, and takes the time from its snapshots.
package errorqueue

import (
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/pattern"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Settings are the user's choices.
type Settings struct {
	LoopAfter      time.Duration
	VHosts, Queues pattern.Filter
	ErrorQueues    pattern.Amendment
}

// Verdict is the judgement of one queue.
type Verdict struct {
	*snapshot.Queue
	// Limits may lack what policies set, while Policy is nil.
	Limits Limits
	// Delays marks a retry or delay queue.
	Delays bool
	Loss   Loss
	// Error is nil unless it is an error queue.
	Error *ErrorQueue
	// Circling is nil unless it has had messages returned, and its counters were read.
	Circling *Circling
}

// ErrorQueue is the part of a verdict that only error queues have.
type ErrorQueue struct {
	Discovery
	// Bound is empty while the limits are unknown.
	Bound Bound
	// Full is set if the next arrival costs a message.
	Full bool
	// Arrivals is nil while the depth is unknown.
	Arrivals *Arrivals
	Depths   snapshot.Trail
	// Growth is the trend of the depth over the last minutes, in messages a second.
	Growth float64
	// DiskFullIn is nil unless the queue is bringing its node's disk to the limit.
	DiskFullIn *time.Duration

	Sample         *Sample
	SampleFailure  *snapshot.Problem
	headersCounted bool
}

// Arrivals counts what has reached an error queue.
type Arrivals struct {
	Total, LastMinute int64
	// LowerBound is set while some may go unseen.
	LowerBound bool
	// PerMinute is the recent course of LastMinute.
	PerMinute snapshot.Trail
}

// forgetAfter is how long a deleted error queue's count waits for the queue to be declared again.
const forgetAfter = 10 * time.Minute

// Tracker judges one cluster's snapshots in turn.
type Tracker struct {
	settings Settings
	queues   map[snapshot.QueueID]*history
	headroom map[string]course // by node
	nodes    []snapshot.Node
	now      time.Time
	seen     snapshot.Topology // at the previous poll
}

// NewTracker returns a tracker with no history.
func NewTracker(settings Settings) *Tracker {
	return &Tracker{settings: settings, queues: map[snapshot.QueueID]*history{}}
}

// Judge returns a verdict for each watched queue. A cluster that is down gives none, and keeps its history.
func (t *Tracker) Judge(snap snapshot.RabbitMQ) []Verdict {
	if !snap.Up {
		return nil
	}
	t.now = snap.At
	t.observeDisks(snap.Nodes)
	verdicts := make([]Verdict, 0, len(snap.Queues))
	for _, nodes := range t.nodesByVHost(snap) {
		// Queues that the filter leaves out still route dead letters, so they stay in the graph.
		r := wire(nodes, snap.Topology.VHosts[nodes[0].VHost])
		for _, n := range nodes {
			n.observeTraffic(t.now, t.settings.LoopAfter)
		}
		for _, n := range nodes {
			if t.settings.Queues.Allows(n.Name) {
				verdicts = append(verdicts, t.judge(r, n, snap))
			}
		}
	}
	t.forget(snap.Topology)
	t.seen = snap.Topology
	return verdicts
}

func (t *Tracker) nodesByVHost(snap snapshot.RabbitMQ) (groups [][]*node) {
	index := map[string]int{}
	for i := range snap.Queues {
		q := &snap.Queues[i]
		if !t.settings.VHosts.Allows(q.VHost) {
			continue
		}
		if _, ok := index[q.VHost]; !ok {
			index[q.VHost], groups = len(groups), append(groups, nil)
		}
		h := t.history(q.QueueID)
		h.note(t.now, q)
		n := &node{Queue: q, past: h, limits: effective(q.Type, q.Arguments, h.policy, snap.Version)}
		groups[index[q.VHost]] = append(groups[index[q.VHost]], n)
	}
	return groups
}

func (t *Tracker) history(id snapshot.QueueID) *history {
	if t.queues[id] == nil {
		// A queue is new if the last poll would have shown it. In a virtual host that has just been opened to us, none is.
		newVHost := t.seen.Current && t.seen.AllListed && !slices.Contains(t.seen.Hidden, id.VHost)
		h := &history{firstSeen: t.now, born: t.seen.VHosts[id.VHost] != nil || newVHost}
		if h.born {
			h.raw = &snapshot.Counters{}
		}
		t.queues[id] = h
	}
	return t.queues[id]
}

func (t *Tracker) judge(r *router, n *node, snap snapshot.RabbitMQ) Verdict {
	h := n.past
	v := Verdict{Queue: n.Queue, Limits: n.limits, Delays: n.delays, Loss: r.loss(n, snap.Topology)}
	if h.returned && n.Counters != nil {
		v.Circling = h.circling(t.now, t.settings.LoopAfter)
	}
	if found := r.discover(n, t.settings.ErrorQueues); found.FoundBy != "" {
		v.Error = n.judgeErrorQueue(found, t.now, snap.Version)
		v.Error.DiskFullIn = t.diskFullIn(&v)
	} else if h.policyKnown {
		h.arrivals = nil
	}
	return v
}

func (n *node) judgeErrorQueue(found Discovery, at time.Time, broker snapshot.Version) *ErrorQueue {
	h := n.past
	e := &ErrorQueue{Discovery: found, headersCounted: countsHeaders(n.Type, broker)}
	if n.Policy != nil {
		e.Bound = n.limits.bound(n.Type, broker)
	}
	if n.Depth == nil {
		return e
	}
	e.Full = e.Bound != "" && e.Bound != NotEnforced && n.limits.reached(n.Queue)
	// A stream drops whole segments, at a size that the API does not show. What a consumer rejects leaves no trace either.
	blind := e.Full || n.limits.expiring() || n.Type == snapshot.Stream && n.limits.capped() || at.Sub(h.rejectedAt) < time.Minute
	n.count(at, blind)
	lastMinute := h.arrivals.lastMinute()
	h.depths, h.rates = h.depths.With(at, float64(n.Depth.Messages)), h.rates.With(at, float64(lastMinute))
	h.course = h.course.with(at, float64(n.Depth.Messages))
	if n.Depth.Messages == 0 {
		h.sample, h.sampleFailure = nil, nil
	}
	e.Arrivals = &Arrivals{Total: h.arrived, LastMinute: lastMinute, LowerBound: blind || n.Counters == nil, PerMinute: h.rates}
	e.Depths, e.Growth, e.Sample, e.SampleFailure = h.depths, h.course.perSecond(), h.sample, h.sampleFailure
	return e
}

func (t *Tracker) forget(topology snapshot.Topology) {
	for id, h := range t.queues {
		switch {
		case h.lastSeen.Equal(t.now):
		case !h.wasError || t.now.Sub(h.lastSeen) > forgetAfter:
			delete(t.queues, id)
		case topology.Current && topology.VHosts[id.VHost] != nil:
			h.deleted(t.now) // and not merely out of sight
		}
	}
}
