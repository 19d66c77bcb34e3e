package snapshot

// Inventory is the reading of a Kafka cluster that kafka_exporter's series show. It is wider than what is judged:
// it has the topics that nobody reads, and the groups that are thrown away or consume nothing. No verdict reads it.
type Inventory struct {
	Brokers []Broker
	Topics  []*ListedTopic
	Groups  []ListedGroup
}

// Broker is a live broker.
type Broker struct {
	ID      int32
	Address string
}

// ListedTopic is a topic that passed the filter.
type ListedTopic struct {
	Name       string
	Partitions []ListedPartition
}

// ListedPartition is a partition's offsets and replicas.
type ListedPartition struct {
	Log
	Leader          int32 // -1 if it has none
	Replicas        int32
	InSync          int32
	PreferredLeader bool
}

// ListedGroup is a group of any kind that passed the user's filter.
type ListedGroup struct {
	Name      string
	Members   int // valid if Described
	Described bool
	// Commits holds the topics in which the group has at least one.
	Commits []TopicCommits
}

// TopicCommits is a group's commits in one topic.
type TopicCommits struct {
	Topic *ListedTopic
	// Offsets has an entry for each partition: a commit, NoCommit or UnreadCommit.
	Offsets []int64
}

// What stands in TopicCommits in place of a commit.
const (
	NoCommit     = -1
	UnreadCommit = -2
)
