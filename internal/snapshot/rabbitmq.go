package snapshot

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"
)

const (
	// StatisticsInterval is how often, by default, a queue reports its depth and the channels their counters, each on a timer of its own.
	StatisticsInterval = 5 * time.Second
	// StatisticsSkew is how far apart in time the two may therefore have been taken.
	StatisticsSkew = 2 * StatisticsInterval
)

// RabbitMQ is one reading of a RabbitMQ cluster.
type RabbitMQ struct {
	Health
	Version  Version
	Queues   []Queue
	Topology Topology
	// Nodes holds the running nodes whose disks were read.
	Nodes []Node
	// Members holds every node of the cluster by name, stopped ones too. It is nil if the nodes were not read.
	Members map[string]NodeState
}

// NodeNames lists the nodes that the reading has met. A user who may not read the nodes still sees those that hold queues.
func (r *RabbitMQ) NodeNames() []string {
	names := map[string]bool{}
	for name := range r.Members {
		names[name] = true
	}
	for i := range r.Queues {
		names[r.Queues[i].Node] = true
	}
	delete(names, "")
	return slices.Sorted(maps.Keys(names))
}

// NodeState is the state of one node, as the node that was asked sees it.
type NodeState struct {
	Running bool
	Uptime  time.Duration
}

// Version is a broker's release. It is zero if the broker did not say.
type Version struct{ Major, Minor int }

// AtLeast reports whether the release is major.minor or later.
func (v Version) AtLeast(major, minor int) bool {
	return v.Major > major || v.Major == major && v.Minor >= minor
}

// QueueID names a queue.
type QueueID struct{ VHost, Name string }

func (id QueueID) String() string { return fmt.Sprintf("queue %q in vhost %q", id.Name, id.VHost) }

// QueueType is a queue's type. Plugins add others.
type QueueType string

// The built-in types.
const (
	Classic QueueType = "classic"
	Quorum  QueueType = "quorum"
	Stream  QueueType = "stream"
)

// Queue is one queue. What the broker did not report is nil.
type Queue struct {
	QueueID
	Type QueueType
	Node string
	// Halted is the state of a queue that is not running, such as "stopped", and otherwise empty.
	Halted string
	// Members are the nodes that a replicated or halted queue lives on. Online are those that a halted queue takes to be up.
	Members, Online []string

	Exclusive  bool
	AutoDelete bool
	// SingleActiveConsumer is set if only one of its consumers gets messages at a time.
	SingleActiveConsumer bool
	// NoDeliveryLimit is set for a quorum queue that is known to take a message back any number of times.
	NoDeliveryLimit bool

	Arguments QueueSettings
	// Policy is the policy and the operator policy, as the broker merged them.
	Policy             *QueueSettings
	PolicyName         string
	OperatorPolicyName string

	Depth     *Depth
	BodyBytes *int64
	Counters  *Counters
	// ConsumersUnread is set if Depth lacks the number of consumers.
	ConsumersUnread bool
}

// IsRead reports whether the broker gave both the depth and the limits.
func (q *Queue) IsRead() bool { return q.Depth != nil && q.Policy != nil }

// QueueSettings is what one origin, arguments or policies, says about a queue. What it leaves unsaid is nil.
type QueueSettings struct {
	MaxLength, MaxLengthBytes *int64
	MessageTTL, Expires       *int64 // milliseconds
	DeliveryLimit             *int64
	MaxAge, Overflow          *string
	DeadLetterExchange        *string
	DeadLetterKey             *string
	DeadLetterStrategy        *string
}

// Depth is what a queue holds.
type Depth struct {
	// Messages counts them all: ready, unacknowledged and withheld.
	Messages int64
	Unacked  int64
	// Withheld are the messages that a quorum queue offers to no consumer: delayed retries, and HeldDeadLetters.
	Withheld int64
	// HeldDeadLetters are at-least-once dead letters that their target has not yet confirmed.
	HeldDeadLetters int64
	Consumers       int64
}

// Ready returns the number of messages that wait for a consumer to take them.
func (d Depth) Ready() int64 { return max(0, d.Messages-d.Unacked-d.Withheld) }

// Counters is a queue's traffic. Each node counts what passes through its own channels, and the API adds up the
// nodes that answer. So the sums fall when a node is away, and jump back when it returns without a restart.
type Counters struct {
	Published   int64 // dead-lettering does not move it
	Delivered   int64 // pushed or fetched, redeliveries included
	Fetched     int64 // the deliveries by basic.get, which is how a peek counts
	Redelivered int64
	Settled     int64 // acknowledgements and no-ack deliveries
}

// Plus returns the sum of two sets of counters.
func (c Counters) Plus(o Counters) Counters {
	return Counters{c.Published + o.Published, c.Delivered + o.Delivered, c.Fetched + o.Fetched, c.Redelivered + o.Redelivered, c.Settled + o.Settled}
}

// Minus returns how much each counter has grown since o.
func (c Counters) Minus(o Counters) Counters {
	return Counters{c.Published - o.Published, c.Delivered - o.Delivered, c.Fetched - o.Fetched, c.Redelivered - o.Redelivered, c.Settled - o.Settled}
}

// Unsettled counts the messages that were delivered at least once and never settled. Each of them is
// with a consumer, is back in the queue, or was rejected.
func (c Counters) Unsettled() int64 { return c.Delivered - c.Redelivered - c.Settled }

// Topology is how messages are routed. It is reread less often than the queues.
type Topology struct {
	// Current is false if a reading was due and failed, so that this one may be out of date.
	Current bool
	// VHosts holds the virtual hosts that the user can see into.
	VHosts map[string]Exchanges
	// Hidden holds those that the broker lists but the user cannot see into.
	Hidden []string
	// AllListed is false for a user who is told only of its own virtual hosts.
	AllListed bool
	// AcknowledgedStreams holds the streams that have a consumer which acknowledges.
	// It is read only if some stream has deliveries that were not acknowledged.
	AcknowledgedStreams map[QueueID]bool
}

// Exchanges holds a virtual host's exchanges by name.
type Exchanges map[string]*Exchange

// Exchange is one exchange, with the bindings that leave it.
type Exchange struct {
	Type      string
	Alternate *string
	// AlternateUnknown is set if a policy that could not be read applies to the exchange.
	AlternateUnknown bool
	Bindings         []Binding
}

// Binding leads to a queue, or to another exchange.
type Binding struct {
	Key         string
	Destination string
	ToExchange  bool
}

// Node is a running broker node.
type Node struct {
	Name                    string
	DiskFree, DiskFreeLimit int64
	DiskAlarm, MemoryAlarm  bool
}

// Peeked is what a look at one message showed. A property that the publisher did not set is zero.
type Peeked struct {
	MessageID, CorrelationID, Type string
	Exchange, RoutingKey           string
	Timestamp                      time.Time
	Redelivered                    bool

	HeaderBytes int
	Headers     []Header // those with text values
	// Deaths is the x-death header, latest first.
	Deaths []Death

	BodyBytes int64
	// Body is nil unless it was asked for, and may be cut short.
	Body []byte
}

// Death says how often a message was dead-lettered from one queue for one reason.
type Death struct {
	Queue, Reason string
	Count         int64
	// Exchange and RoutingKeys are how the message had reached that queue.
	Exchange    string
	RoutingKeys []string
	At          time.Time // of the first such death
}

// QueueDetail is what only `explain` reads about a queue.
type QueueDetail struct {
	Consumers []Consumer
	// Messages a second, over the broker's last few seconds.
	DeliverRate, RedeliverRate, AckRate float64
	// Policies holds the virtual host's policies.
	Policies []Policy
}

// Consumer is one consumer of a queue.
type Consumer struct {
	Tag, Connection, User string
	Prefetch              int
}

// MostHolders is how many of one queue's channels are read, each with a request of its own.
// A list of them would make the broker gather every channel of the virtual host.
const MostHolders = 100

// Holder is a channel through which a queue is consumed. The broker counts what is held and settled by channel, not by consumer.
type Holder struct {
	// Channel is unique while the channel lives.
	Channel, Connection, Host string
	// Prefetch is how many messages of the queue it may hold, and 0 if its consumers set no limit.
	Prefetch int64
	// Timeout is for how long the broker lets it hold a message. It is 0 if there is no limit, or the broker does not say.
	Timeout time.Duration
	// Figures is nil if the channel could not be read.
	Figures *ChannelFigures
	// Offsets stands in its place for a consumer that uses the stream protocol, and so has no channel.
	Offsets *StreamOffsets
}

// StreamOffsets is how far a consumer has got in a stream.
type StreamOffsets struct {
	// Consumed counts the messages that it has been sent, and Lag the stream's entries after those.
	Consumed, Lag int64
	// Credits is how many more chunks of messages it has asked for.
	Credits int64
}

// ChannelFigures cover all the queues that a channel consumes.
type ChannelFigures struct {
	Held, Delivered, Redelivered, Settled, Published int64
	// SharedPrefetch limits all of its consumers together. It is 0 if there is none.
	SharedPrefetch int64
	// Widened is by how much the client has raised its prefetch since it began to consume, which the broker ignores.
	Widened int64
	// Silent is set if its client has sent nothing for its whole heartbeat timeout. It is read only while the prefetch has room.
	Silent bool
}

// Policy is one policy, whole.
type Policy struct {
	Name       string
	Priority   int
	Definition map[string]json.RawMessage
}
