package snapshot

import (
	"encoding/json"
	"fmt"
)

// RabbitMQ is one reading of a RabbitMQ cluster.
type RabbitMQ struct {
	Health
	Version  Version
	Queues   []Queue
	Topology Topology
	Nodes    []Node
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
	Halted     string
	Exclusive  bool
	AutoDelete bool

	Arguments QueueSettings
	// Policy is the policy and the operator policy, as the broker merged them.
	Policy             *QueueSettings
	PolicyName         string
	OperatorPolicyName string

	Depth     *Depth
	BodyBytes *int64
	Counters  *Counters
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
	Messages  int64 // ready and unacknowledged
	Unacked   int64
	Consumers int64
}

// Counters is a queue's traffic. The broker's own start again when it restarts or the queue is declared anew.
type Counters struct {
	Published   int64 // dead-lettering does not move it
	Delivered   int64 // pushed or fetched, redeliveries included
	Fetched     int64 // the deliveries by basic.get with an acknowledgement due, which is how a peek counts
	Redelivered int64
	Settled     int64 // acknowledgements and no-ack deliveries
}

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

// Peeked is what a look at one message showed. The body is never kept.
type Peeked struct {
	HeaderBytes int
	Headers     []Header // those with text values
	DeathReason string   // of its latest x-death, or empty
	Redelivered bool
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

// Policy is one policy, whole.
type Policy struct {
	Name       string
	Priority   int
	Definition map[string]json.RawMessage
}
