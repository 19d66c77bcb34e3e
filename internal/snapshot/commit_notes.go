package snapshot

// CommitNotes are the facts about a group that make a move of its commit do something else than it seems to.
type CommitNotes struct {
	// NeverHasMembers is true for a group that only stores commits, for a consumer that assigns partitions to itself.
	NeverHasMembers bool
	// MetadataBytes is the size of each commit's metadata, by topic and partition.
	MetadataBytes map[string]map[int32]int
}
