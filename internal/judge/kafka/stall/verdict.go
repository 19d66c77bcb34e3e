// Package stall decides which Kafka partitions are stuck, and why.
//
// Each poll is Observe, then Probes, then Judge with the probes' answers. The package does no I/O and reads no clock.
//
// A position is one group's place in one partition. While records lie beyond a commit that does not change, the
// position has a wait. A wait has a state, which is its Cause, and four witnesses:
//
//	clock.go       how long the records have waited
//	attendance.go  which members came and went meanwhile
//	probe.go       whether the offsets hold a record, or only transaction markers
//	search.go      whether one of the records is to blame
//
// nextState, in state.go, turns what they say and the group's habits (habits.go) into the next state.
package stall

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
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
	// Idle is true if the group is a mirror's copy, or if it is idle in every topic in which records wait.
	Idle bool
	// Mirror is true for MirrorMaker's copy of a group, until a member joins it.
	Mirror bool
	// Connector is the state of the sink that reads with this group, if Connect has told it.
	Connector snapshot.ConnectorState
	Rewinds   int
	Topics    []Topic
}

// Topic is the verdict on one group's reading of one topic. Each poll makes thousands, so its booleans stand together, where they pack.
type Topic struct {
	Name string
	Rule Rule
	// Patience is how long a live consumer may leave ordinary records waiting.
	Patience time.Duration
	Outlook  Outlook
	// ReplacedBy names the namesake that reads the topic since this group stopped. The group is then Idle, unless it pages.
	ReplacedBy string
	// Undecided counts the partitions in which records have waited since the first poll, but not yet for stall-after.
	// Each may be a stall that began before this process did.
	Undecided int
	// Drained lists the partitions whose commit is behind the end, though no record is left to read.
	Drained []int32
	// LossAt is when records were last seen to be removed unread.
	LossAt     time.Time
	Partitions []Partition
	Watched    int // partitions, with those that Brief left out

	Lag    int64
	HasLag bool // false if a partition was not read, or none has a lag
	// PartlyRead is true if the log of a partition was not read.
	PartlyRead bool
	// Abandoned is true if the group's members no longer subscribe to the topic.
	Abandoned bool
	// Idle is true if the group is not judged here: it is a mirror's copy or a deleted sink's, or it stopped over a day ago.
	Idle bool
	// Stalled is true if a partition has a cause that pages or makes a ticket.
	Stalled bool
	// Notable is true if any of the partitions is Notable.
	Notable bool
	// RetryNotDue is true if a partition stands at a retry whose time has not come.
	RetryNotDue bool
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
	lag       int64
}

// Lag is unknown without a commit: the group may have chosen to start at the end. A stall other than Slow shows that it has not.
func (p *Partition) Lag() (lag int64, known bool) {
	return p.lag, p.LogRead && (p.Committed || p.Stalled() && p.Stall.Cause != Slow)
}

// Notable reports whether there is more to say of the partition than its lag.
func (p *Partition) Notable() bool { return p.Waiting || p.Lost > 0 || p.Stall != nil }

// Stalled reports whether records have waited for stall-after.
func (p *Partition) Stalled() bool { return p.Stall != nil && p.Stall.Cause != Watching }

// Stall is the evidence on a partition that is stuck.
type Stall struct {
	// Cause is Watching for a suspect, which stood still for a whole audit but for less than stall-after, and for a sink that has only just failed.
	Cause    Cause
	Verified bool // a probe has seen a waiting record
	Since    time.Time
	Waited   time.Duration
	// StartUnknown is true if the records already waited when the exporter first met the group. They have waited at least since Since.
	StartUnknown bool
	// RecordTime is the timestamp of the waiting record, or zero if unknown.
	RecordTime time.Time
	Lags       snapshot.Trail

	Owner *snapshot.Member
	// Memberless is true for a consumer that commits without joining its group, as Flink and Spark do.
	// It may keep its place elsewhere, and then ignores a commit that somebody has moved.
	Memberless bool
	// MayBePaused is true for a Connect sink whose status cannot be read.
	MayBePaused bool
	// Crashes counts the times that members left at this offset.
	Crashes int
	// Evicted is true if the owner left after it had held the records for so long that Kafka probably evicted it.
	Evicted bool

	// Patience is the topic's, or more for a static member.
	Patience time.Duration
	// PatienceEndsIn is the cause that follows once that is spent, if nothing changes: Blocked, Stuck, NoConsumer, Down or OutOfRange.
	PatienceEndsIn Cause
	// Excuse says why the cause is only Slow.
	Excuse Excuse
	// UsualCommit is the least that the group has been seen to commit at once, if Excuse is FillingBatch.
	UsualCommit int64

	// Culprit is the best evidence against a record, or nil. It may lie in another partition of the same consumer.
	Culprit *culprit.Evidence
	// CulpritInLastBatch is true if the culprit is strong, and the consumer has reached it.
	CulpritInLastBatch bool
	// Search is the state of the search for a culprit in this partition, or nil if none was asked for.
	Search *culprit.Result
}

// Excuse is a reason for which a live consumer on ordinary records does not page.
type Excuse int8

const (
	// WithinPatience means that the consumer may be working on a long batch.
	WithinPatience Excuse = iota
	// ProbeQueued means that no probe has had its turn, so the lag may be only transaction markers.
	ProbeQueued
	// NeverCommitted means that the group may be a reader that keeps its offsets elsewhere.
	NeverCommitted
	// FillingBatch means that fewer records wait than the group always commits at once.
	FillingBatch
	// MayBeOneShort means that one record waits, and that the group has never been seen to commit past the last one.
	MayBeOneShort
)

// Transaction is a producer's transaction that has stayed open from one poll to the next.
type Transaction struct {
	Topic     string
	Partition int32
	Offset    int64
	Held      int64
	Since     time.Time
	Open      time.Duration
	// Producer is nil if the partition's leader did not name it.
	Producer *snapshot.Transaction
}
