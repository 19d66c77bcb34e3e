package stall

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
)

// Rule is how one group's reading of one topic is judged.
type Rule struct {
	StallAfter   time.Duration
	ToleratedLag int64
	// Exact is true if the user gave this very group or topic its StallAfter. No patience is then added.
	Exact    bool
	AlwaysOn bool
}

// Settings are a cluster's rules, and the witnesses that the snapshot does not hold. A nil witness knows nothing.
type Settings struct {
	RuleFor func(group, topic string) Rule
	// Audit probes at once, and reports suspects.
	Audit bool
	// Brief leaves partitions with nothing to report out of the verdicts.
	Brief bool

	// WrittenAt returns when the record at an offset was written. Observe calls it.
	WrittenAt func(topic string, partition int32, offset int64) (at time.Time, known bool)
	// DeadLettered reports whether a group has sent a record to a dead-letter topic. Judge calls it.
	DeadLettered func(group, topic string, partition int32, offset int64) bool
	// Searcher looks for the record to blame. Judge calls it once.
	Searcher culprit.Searcher
}
