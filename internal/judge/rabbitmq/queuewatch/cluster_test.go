package queuewatch

import (
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/flow"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// cluster is one virtual host that a test changes between polls.
type cluster struct {
	*Tracker
	at           time.Time
	queues       []*snapshot.Queue
	exchanges    snapshot.Exchanges
	nodes        []snapshot.Node
	members      map[string]snapshot.NodeState
	acknowledged map[snapshot.QueueID]bool
	verdicts     []Verdict
}

var defaults = flow.Settings{StallAfter: 5 * time.Minute, LoopAfter: time.Minute}

func newCluster() *cluster {
	return &cluster{Tracker: NewTracker(Settings{FlowOf: func(snapshot.QueueID) flow.Settings { return defaults }}), at: time.Unix(1_800_000_000, 0), exchanges: snapshot.Exchanges{}}
}

type option func(*snapshot.Queue)

func (c *cluster) queue(name string, options ...option) *snapshot.Queue {
	q := &snapshot.Queue{
		QueueID: snapshot.QueueID{VHost: "/", Name: name}, Type: snapshot.Classic, Node: "node",
		Policy: &snapshot.QueueSettings{}, Depth: &snapshot.Depth{}, BodyBytes: new(int64), Counters: &snapshot.Counters{},
	}
	for _, apply := range options {
		apply(q)
	}
	c.queues = append(c.queues, q)
	return q
}

func via(exchange string) option {
	return func(q *snapshot.Queue) { q.Arguments.DeadLetterExchange = &exchange }
}

func to(queue string) option {
	return func(q *snapshot.Queue) { q.Arguments.DeadLetterExchange, q.Arguments.DeadLetterKey = new(""), &queue }
}

func maxLength(n int64) option   { return func(q *snapshot.Queue) { q.Arguments.MaxLength = &n } }
func ttl(q *snapshot.Queue)      { q.Arguments.MessageTTL = new(int64(30_000)) }
func consumed(q *snapshot.Queue) { q.Depth.Consumers = 1 }

// exchange declares one with bindings given as key, queue, key, queue.
func (c *cluster) exchange(name, kind string, bindings ...string) {
	x := &snapshot.Exchange{Type: kind}
	for pair := range slices.Chunk(bindings, 2) {
		x.Bindings = append(x.Bindings, snapshot.Binding{Key: pair[0], Destination: pair[1]})
	}
	c.exchanges[name] = x
}

func (c *cluster) poll(after time.Duration) {
	c.at = c.at.Add(after)
	snap := snapshot.RabbitMQ{
		Health: snapshot.Health{At: c.at, Up: true}, Version: snapshot.Version{Major: 4, Minor: 2}, Nodes: c.nodes, Members: c.members,
		Topology: snapshot.Topology{Current: true, AcknowledgedStreams: c.acknowledged, VHosts: map[string]snapshot.Exchanges{"/": c.exchanges}},
	}
	for _, q := range c.queues {
		snap.Queues = append(snap.Queues, *q)
	}
	c.verdicts = c.Judge(snap)
}

func (c *cluster) verdict(queue string) *Verdict {
	return &c.verdicts[slices.IndexFunc(c.verdicts, func(v Verdict) bool { return v.Name == queue })]
}
