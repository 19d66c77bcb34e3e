package snapshot

// ReplayGroupPrefix starts the names of the groups in which the replay command keeps its progress. They are no consumers.
const ReplayGroupPrefix = "poisonwatch-replay."

// ReplayCommit is one commit of such a group.
type ReplayCommit struct {
	Group     string
	Partition int32
	Metadata  string
}
