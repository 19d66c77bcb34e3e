package snapshot

// ReplayGroupPrefix starts the names of the groups in which the replay command keeps its progress. They are no consumers.
const ReplayGroupPrefix = "poisonwatch-replay."

// ReplayCommit is one commit of such a group.
type ReplayCommit struct {
	Group     string
	Partition int32
	Metadata  string
}

// EpochEnd is the offset at which the records of a leader epoch end in a partition. It is negative until a broker has told it.
type EpochEnd struct {
	Topic            string
	Partition, Epoch int32
	Offset           int64
}
