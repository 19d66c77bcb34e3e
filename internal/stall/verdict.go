// Package stall decides which Kafka partitions are stuck, and why.
//
// Each poll is Observe, then Probes, then Judge with the probes' answers. The outcome depends
// only on the snapshots and answers so far, and on the settings.
package stall

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Rule is how one group is judged.
type Rule struct {
	StallAfter   time.Duration
	ToleratedLag int64
	AlwaysOn     bool
}

// Settings are a cluster's rules.
type Settings struct {
	RuleFor func(group string) Rule
	// Audit probes at once, and reports suspects.
	Audit bool
	// Brief leaves partitions with nothing to report out of the verdicts.
	Brief bool
}

// Cause is the state of a partition in which records wait. It says why nothing moves.
type Cause string

const (
	// Watching means that records have not waited long enough to be judged.
	Watching Cause = ""
	// Blocked means that a live consumer does not move.
	Blocked Cause = "blocked"
	// CrashLoop means that members keep joining and leaving at one offset.
	CrashLoop Cause = "crash_loop"
	// Down means that a group that must always run has no member.
	Down Cause = "down"
	// NoConsumer means that a group that was working has no member.
	NoConsumer Cause = "no_consumer"
)

// Verdicts is the outcome of one poll. It shares nothing with the history that can still change.
type Verdicts struct {
	// Complete is true if this poll and the one before read every group and partition that the user may see.
	Complete     bool
	Groups       []Group
	Transactions []Transaction
}

// Group is the verdict on one group.
type Group struct {
	Name      string
	Type      string
	State     string
	Described bool
	Members   int
	Idle      bool
	Rewinds   int
	Rule      Rule
	Topics    []Topic
}

// Topic is the verdict on one group's reading of one topic.
type Topic struct {
	Name string
	// Abandoned is true if the group's members no longer subscribe to the topic.
	Abandoned bool
	HasLag    bool // false if a partition was not read, or none has a lag
	Lag       int64
	// LossAt is when records were last seen to be removed unread.
	LossAt     time.Time
	Partitions []Partition
	Watched    int // partitions, with those that Brief left out
}

// Partition is the verdict on one group's reading of one partition.
type Partition struct {
	Index     int32
	Committed bool
	LogRead   bool // without it, only the commit is known
	Waiting   bool // records wait at Offset, and did so at the last reading
	Commit    int64
	Offset    int64 // the commit, or the log start if that is later or there is none
	End       int64
	Lost      int64
	Stall     *Stall
}

// Lag is unknown without a commit: the group may have chosen to start at the end. A stall shows that it has not.
func (p *Partition) Lag() (lag int64, known bool) {
	return max(0, p.End-p.Offset), p.LogRead && (p.Committed || p.Stalled())
}

// Notable reports whether there is more to say of the partition than its lag.
func (p *Partition) Notable() bool { return p.Waiting || p.Lost > 0 || p.Stall != nil }

// Stalled reports whether the partition has passed its threshold.
func (p *Partition) Stalled() bool { return p.Stall != nil && p.Stall.Cause != "" }

// Stall is the evidence on a partition that is stuck.
type Stall struct {
	// Cause is empty for a suspect, which stood still for a whole audit but for less than its threshold.
	Cause    Cause
	Verified bool
	Since    time.Time
	Waited   time.Duration
	// RecordTime is the timestamp of the waiting record, or zero if unknown.
	RecordTime time.Time
	Owner      *snapshot.Member
	// Crashes counts the members that came and went at this offset.
	Crashes int
	Lags    snapshot.Trail
}

// Transaction is a producer's transaction that has stayed open from one poll to the next.
type Transaction struct {
	Topic     string
	Partition int32
	Offset    int64
	Held      int64
	Since     time.Time
	Open      time.Duration
}
