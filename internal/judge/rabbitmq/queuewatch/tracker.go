// Package queuewatch judges a RabbitMQ cluster's snapshots in turn. It remembers each queue, and gathers what
// three packages say about it: its role (topology), how its messages move (flow), and, for an error queue,
// what it keeps (errorqueue). It does no I/O, and takes the time from its snapshots.
package queuewatch

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/errorqueue"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/flow"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Verdict is the judgement of one queue.
type Verdict struct {
	*snapshot.Queue
	// Limits may lack what policies set, while Policy is nil.
	Limits topology.Limits
	Role   topology.Role
	Loss   topology.Loss
	// Retries is set if the messages that its consumers reject come back by themselves.
	Retries bool
	// RetryQueues are the queues that they come back through, and AwaitingRetry how many messages those hold.
	RetryQueues   []string
	AwaitingRetry int64
	// Round names, sorted, the queues that its rejects may come back through. It is empty until a message has come back.
	Round []string
	// HasSureTarget is set if all of its dead letters that reach any queue reach the same ones.
	HasSureTarget bool
	// RoutesEveryKey is set if no routing key with which a message can have come in leads its dead letter nowhere.
	RoutesEveryKey bool
	// FailsInto names the shared error queue, or the delay queue, that gets a copy of each message that its consumers acknowledge.
	FailsInto string
	// Flow is nil, and Outcomes zero, unless the queue's counters were read.
	Flow     *flow.Verdict
	Outcomes flow.Outcomes
	// CountersLost is set while the depth is known, and the counters no longer are.
	CountersLost bool
	// Error is nil unless the role is topology.Error.
	Error *errorqueue.Verdict
}

// RejectsVanish reports whether a message that is rejected, or that passes the delivery limit, is sure to be deleted.
func (v *Verdict) RejectsVanish() bool {
	return v.Policy != nil && v.Type != snapshot.Stream && (!v.Limits.Exchange.IsSet() || v.Loss.Risk != "")
}

// Stall returns the queue's wait if it has lasted stall-after, and otherwise nil.
func (v *Verdict) Stall() *flow.Wait {
	if v.Flow != nil && v.Flow.Wait != nil && v.Flow.Wait.Stalled {
		return v.Flow.Wait
	}
	return nil
}

// Circling returns nil unless the queue has had messages returned, and its counters were read.
func (v *Verdict) Circling() *flow.Circling {
	if v.Flow == nil {
		return nil
	}
	return v.Flow.Circling
}

// InLoop reports whether the same messages keep coming back to the queue.
func (v *Verdict) InLoop() bool { return v.Circling() != nil && v.Circling().Loop }

// Settings say which queues are judged, and how.
type Settings struct {
	VHosts, Queues pattern.Filter
	ErrorQueues    pattern.Amendment
	FlowOf         func(snapshot.QueueID) flow.Settings
}

// Tracker judges one cluster.
type Tracker struct {
	settings Settings
	queues   map[snapshot.QueueID]*history
	members  membership
	disks    errorqueue.Disks
	// The times of the first poll, the previous one and this one.
	firstAt, lastAt, now time.Time
	// lastTopology is from the previous poll.
	lastTopology snapshot.Topology
	// recalled holds what an earlier exporter knew of the queues that this one has yet to list.
	recalled   map[snapshot.QueueID]QueueMemory
	recalledAt time.Time
}

// NewTracker returns a tracker with no history.
func NewTracker(settings Settings) *Tracker {
	return &Tracker{settings: settings, queues: map[snapshot.QueueID]*history{}}
}

// Judge returns a verdict for each watched queue. A cluster that is down gives none, and keeps its history.
func (t *Tracker) Judge(snap snapshot.RabbitMQ) []Verdict {
	if !snap.Up {
		for _, h := range t.queues {
			h.flow.Missed()
		}
		return nil
	}
	t.lastAt, t.now = t.now, snap.At
	t.disks.Observe(snap.At, snap.Nodes)
	cluster := t.members.observe(snap.At, snap.Members)
	vhosts := t.listedQueues(&snap)
	t.addMissingQueues(vhosts, snap.Topology)
	t.forgetDeleted()
	verdicts := make([]Verdict, 0, len(snap.Queues))
	for _, name := range slices.Sorted(maps.Keys(vhosts)) {
		verdicts = append(verdicts, t.judgeVHost(vhosts[name], &snap, cluster)...)
	}
	t.lastTopology = snap.Topology
	return verdicts
}

// listedQueues returns the queues of each watched virtual host. Those that the queue filter leaves out
// still route dead letters, so they are among them.
func (t *Tracker) listedQueues(snap *snapshot.RabbitMQ) map[string][]*topology.Queue {
	vhosts := map[string][]*topology.Queue{}
	for i := range snap.Queues {
		q := &snap.Queues[i]
		if !t.settings.VHosts.Allows(q.VHost) {
			continue
		}
		if t.queues[q.QueueID] == nil {
			t.queues[q.QueueID] = t.meet(q.QueueID)
		}
		vhosts[q.VHost] = append(vhosts[q.VHost], t.queues[q.QueueID].listed(t.now, q, snap.Version))
	}
	return vhosts
}

// wouldHaveSeen reports whether the previous poll would have shown a queue of this virtual host, had it existed.
// In a virtual host that has just been opened to the user, no queue is new.
func (t *Tracker) wouldHaveSeen(vhost string) bool {
	last := t.lastTopology
	return last.VHosts[vhost] != nil || last.Current && last.AllListed && !slices.Contains(last.Hidden, vhost)
}

// forgetAfter is how long a deleted error queue's count waits for the queue to be declared again.
const forgetAfter = 10 * time.Minute

// addMissingQueues deals with the queues that the listing lacks. One listing proves nothing, so until a later one
// confirms that a queue is gone, it keeps its history and its place among the others.
func (t *Tracker) addMissingQueues(vhosts map[string][]*topology.Queue, current snapshot.Topology) {
	for id, h := range t.queues {
		if h.lastListed.Equal(t.now) {
			continue
		}
		h.flow.Missed()
		h.missingSince = cmp.Or(h.missingSince, t.now)
		switch {
		case h.mayStillExist(t.now):
			vhosts[id.VHost] = append(vhosts[id.VHost], h.standIn())
		case h.errors == nil || t.now.Sub(h.missingSince) > forgetAfter:
			delete(t.queues, id)
		case current.Current && current.VHosts[id.VHost] != nil: // and not merely out of sight
			h.deleted()
		}
	}
}
