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
	// Topics holds every visible topic, by name. Only those in use have their offsets read.
	Topics []Topic
	// Groups holds the consumer groups that passed the filter and whose commits were read, by name.
	Groups []Group
	// GroupNames holds every listed group, sorted, whatever the filter.
	GroupNames []string
	// AllTopics and AllGroups say that what is missing does not exist, as far as the user may see.
	AllTopics bool
	AllGroups bool
}

// Topic returns the topic of that name, or nil.
func (k *Kafka) Topic(name string) *Topic {
	i, found := slices.BinarySearchFunc(k.Topics, name, func(t Topic, name string) int { return strings.Compare(t.Name, name) })
	if !found {
		return nil
	}
	return &k.Topics[i]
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

// Group is a consumer group.
type Group struct {
	Name  string
	Type  string // classic, consumer or streams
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
}

// Member is one consumer in a group.
type Member struct {
	ID         string
	ClientID   string
	ClientHost string
}

// GroupTopic is a group's place in one topic.
type GroupTopic struct {
	*Topic
	Subscribed bool
	// Positions are in partition order. A subscribed topic has one for each partition.
	Positions []Position
}

// Position is a group's place in one partition.
type Position struct {
	Commit    int64   // valid if Committed
	Owner     *Member // nil if none is known
	Partition int32
	Committed bool
	Unread    bool // the coordinator gave an error in place of the commit
}
