package snapshot

// ReplayGroupPrefix starts the names of the groups in which the replay command keeps its progress. They are no consumers.
const ReplayGroupPrefix = "poisonwatch-replay."
