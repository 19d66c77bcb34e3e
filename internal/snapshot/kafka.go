package snapshot

import (
	"slices"
	"strings"
	"time"
)

// Kafka is one reading of a Kafka cluster. Commits are read after Started, and log offsets
// after them and before At, so that lag is not negative.
type Kafka struct {
	Health
	Started time.Time
	// ClusterID is empty if the brokers give none.
	ClusterID string
	// Topics holds every visible topic, by name. Only those in use have their offsets read.
	Topics []Topic
	// Groups holds the consumer groups that passed the filter and whose commits were read, by name.
	Groups []Group
	// GroupNames holds every listed group, sorted, whatever the filter.
	GroupNames []string
	// AllTopics and AllGroups say that what is missing does not exist, as far as the user may see.
	AllTopics bool
	AllGroups bool
	// Replays holds the commits of replay's own groups, by topic. ReplaysUnread is set if some could not be read.
	Replays       map[string][]ReplayCommit
	ReplaysUnread bool
	// Transactions holds the transactions that pin a log's stable offset, as far as the leaders named their producers.
	Transactions []Transaction
	// Inventory is nil unless the settings ask for it and the cluster was reached.
	Inventory *Inventory
	// ConnectWorkers holds the members of Connect's worker groups: the scheme of each one's REST API, by its host and port.
	ConnectWorkers map[string]string
}

// Transaction is an open transaction that holds back the read-committed consumers of one partition.
type Transaction struct {
	Topic         string
	Partition     int32
	Offset        int64 // its first, which is the log's stable offset
	ProducerID    int64
	ProducerEpoch int16
	// Began is given for a transaction that was already open at the first reading, by its records' timestamps.
	// It is zero for one that opened later: the readings then tell its age, whatever the producer's clock says.
	Began time.Time
}

// Topic returns the topic of that name, or nil.
func (k *Kafka) Topic(name string) *Topic {
	i, found := slices.BinarySearchFunc(k.Topics, name, func(t Topic, name string) int { return strings.Compare(t.Name, name) })
	if !found {
		return nil
	}
	return &k.Topics[i]
}

// GroupTopic returns a group's place in a topic, or nil.
func (k *Kafka) GroupTopic(group, topic string) *GroupTopic {
	i, found := slices.BinarySearchFunc(k.Groups, group, func(g Group, name string) int { return strings.Compare(g.Name, name) })
	if !found {
		return nil
	}
	return k.Groups[i].Topic(topic)
}

// HasGroup reports whether a broker listed the group.
func (k *Kafka) HasGroup(name string) bool {
	_, found := slices.BinarySearch(k.GroupNames, name)
	return found
}

// Topic is a topic and its logs.
type Topic struct {
	Name string
	ID   TopicID
	Logs []Log // by partition; empty while the broker cannot describe the topic
}

// TopicID changes when a topic is re-created. Brokers before 2.8 give zero.
type TopicID [16]byte

// Follow takes on a later ID of the same name, and reports whether it is another topic's.
// Zero says nothing: an upgrade gives IDs to old topics, and old and new brokers answer in turn.
func (id *TopicID) Follow(later TopicID) (recreated bool) {
	if later == (TopicID{}) {
		return false
	}
	recreated, *id = *id != TopicID{} && *id != later, later
	return recreated
}

// Log holds the offsets of one partition: Start <= Stable <= End.
type Log struct {
	Read   bool
	Start  int64
	Stable int64 // below it, no transaction is open
	End    int64
}

// The states that all types of group share.
const (
	EmptyState  = "Empty"  // no members
	StableState = "Stable" // each member holds what it was assigned
)

// The types of group, as the broker names them.
const (
	ClassicGroup  = "classic"
	ConsumerGroup = "consumer" // the protocol of KIP-848
	StreamsGroup  = "streams"
	ShareGroup    = "share"
)

// Group is a consumer group.
type Group struct {
	Name  string
	Type  string // one of the four above
	State string // empty if the broker did not say
	// Described is false if the members could not be read. State then says whether there are any.
	Described bool
	Members   []Member
	// Epoch rises with each join and leave. Classic groups have none, and keep 0.
	Epoch int32
	// SubscriptionKnown is false when no member says what it reads, as in an empty or rebalancing group.
	SubscriptionKnown bool
	// Topics holds the topics with a commit, a subscriber or an owner, by name.
	Topics []GroupTopic
	// Glimpses holds the looks since the last poll that found members, oldest first. Only watched groups have any.
	Glimpses []Glimpse
	// CannotCommit is true while too few brokers are in sync for the coordinator to accept a commit.
	// An unchanged commit then says nothing about the consumer.
	CannotCommit bool
	// Mirrored is true if MirrorMaker's checkpoints name the group, and no commit has gone beyond them.
	Mirrored bool
	// Connector is what Connect's status topic says of the sink that reads with this group.
	Connector ConnectorState
}

// ConnectorState sums up a Kafka Connect connector and its tasks.
type ConnectorState int8

// Where two Connect clusters have a connector of one name, the later state counts.
const (
	ConnectorUnknown ConnectorState = iota
	ConnectorDeleted
	// ConnectorHalted means paused or stopped.
	ConnectorHalted
	// ConnectorOrphaned means that its worker has gone without a word, or belongs to another Kafka cluster.
	ConnectorOrphaned
	// ConnectorMoving means that it restarts, or that its worker has shut down and no other has started it yet.
	ConnectorMoving
	ConnectorRunning
	ConnectorFailed
)

// Topic returns the group's place in a topic, or nil.
func (g *Group) Topic(name string) *GroupTopic {
	i, found := slices.BinarySearchFunc(g.Topics, name, func(t GroupTopic, name string) int { return strings.Compare(t.Name, name) })
	if !found {
		return nil
	}
	return &g.Topics[i]
}

// Owner returns the member that holds a position of the group, or nil.
func (g *Group) Owner(p Position) *Member {
	if p.OwnerNumber == 0 {
		return nil
	}
	return &g.Members[p.OwnerNumber-1]
}

// Glimpse is one look at a group's members between two polls.
type Glimpse struct {
	At      time.Time
	Members []Member
	// Topics holds what those members subscribe to, where the broker says so.
	Topics []string
}

// Member is one consumer in a group.
type Member struct {
	ID         string
	InstanceID string // set for a static member, and the same after its restart
	ClientID   string
	ClientHost string
}

// GroupTopic is a group's place in one topic.
type GroupTopic struct {
	*Topic
	Subscribed bool
	// Positions are in partition order. A subscribed topic has one for each partition.
	Positions []Position
	// ShareLags holds a share group's unfinished records by partition, as the broker counts them from Kafka 4.2 on.
	// They can be fewer than the offsets after the commit, which for a share group is its first unfinished record.
	ShareLags map[int32]int64
}

// Position is a group's place in one partition. There may be a million, so it holds no pointer for the garbage collector to follow.
type Position struct {
	Commit    int64 // valid if Committed
	Partition int32
	// OwnerNumber counts the group's Members from 1. It is 0 if no owner is known.
	OwnerNumber uint16
	Committed   bool
	Unread      bool // the coordinator gave an error in place of the commit
}
