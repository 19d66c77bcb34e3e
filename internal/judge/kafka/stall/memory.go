package stall

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/habit"
	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
)

// Memory is what a history keeps through a restart. Its JSON names, and those of all types in this file, are a stored format.
// It holds no payload, and members only as hashes.
type Memory struct {
	// At is the last poll.
	At     moment       `json:"at,omitempty"`
	Logs   []savedLog   `json:"logs,omitempty"`   // by name
	Groups []savedGroup `json:"groups,omitempty"` // by name
}

// moment is a time in milliseconds since 1970, or 0 for none.
type moment int64

func momentOf(t time.Time) moment {
	if t.IsZero() {
		return 0
	}
	return moment(t.UnixMilli())
}

func (m moment) time() time.Time {
	if m == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(m))
}

// millis is a duration, or a reading of a wait's clock.
type millis int64

func millisOf(d time.Duration) millis    { return millis(d.Milliseconds()) }
func (m millis) duration() time.Duration { return time.Duration(m) * time.Millisecond }

type savedLog struct {
	Topic      string           `json:"topic"`
	ID         []byte           `json:"id"`
	Partitions []savedPartition `json:"partitions"`
}

// savedPartition is the last reading of a log.
type savedPartition struct {
	NeverRead bool  `json:"never_read,omitempty"`
	Start     int64 `json:"start,omitempty"`
	End       int64 `json:"end,omitempty"`
	// Held counts the offsets behind an open transaction.
	Held      int64  `json:"held,omitempty"`
	OpenSince moment `json:"open_since,omitempty"`
	Trimming  bool   `json:"trimming,omitempty"`
}

type savedGroup struct {
	Name         string       `json:"name"`
	Type         string       `json:"type,omitempty"`
	MetAt        moment       `json:"met_at"`
	ReadAt       moment       `json:"read_at"`
	Working      bool         `json:"working,omitempty"`
	OnlyReads    moment       `json:"only_reads_since,omitempty"`
	CannotCommit bool         `json:"cannot_commit,omitempty"`
	Members      savedMembers `json:"members"`
	Habit        habit.Saved  `json:"habit,omitzero"`
	Topics       []savedTopic `json:"topics,omitempty"` // by name
	// The crashes from before any topic of the group was known.
	UnplacedSince   moment       `json:"unplaced_since,omitempty"`
	UnplacedCrashes savedCrashes `json:"unplaced_crashes,omitzero"`
}

type savedMembers struct {
	Current      []savedMember `json:"current,omitempty"`
	Epoch        int32         `json:"epoch,omitempty"`
	Live         bool          `json:"live,omitempty"`
	EverLive     bool          `json:"ever_live,omitempty"`
	LastJoin     moment        `json:"last_join,omitempty"`
	LastLeave    moment        `json:"last_leave,omitempty"`
	CommitsAlone int8          `json:"commits_alone,omitempty"`
}

type savedMember struct {
	ID         memberID `json:"id"`
	Since      moment   `json:"since"`
	LastCommit moment   `json:"last_commit,omitempty"`
}

type savedTopic struct {
	Name         string        `json:"name"`
	Rule         savedRule     `json:"rule"`
	Habit        habit.Saved   `json:"habit,omitzero"`
	Sizes        [2]savedSizes `json:"sizes,omitzero"` // the recent commits, and those before
	Ending       ending        `json:"ending,omitempty"`
	LastCommit   moment        `json:"last_commit,omitempty"`
	LossAt       moment        `json:"loss_at,omitempty"`
	BacklogAge   backlogAge    `json:"backlog_age,omitempty"`
	Interest     interest      `json:"interest,omitempty"`
	SubscribedAt moment        `json:"subscribed_at,omitempty"`
	Successor    string        `json:"successor,omitempty"`
	// Positions are in partition order. If each is the plainPosition of its lag, as most are, Lags stands in their place.
	Positions []savedPosition `json:"positions,omitempty"`
	Lags      []int64         `json:"lags,omitempty"`
}

type savedRule struct {
	StallAfter   millis `json:"stall_after"`
	Exact        bool   `json:"exact,omitempty"`
	ToleratedLag int64  `json:"tolerated_lag,omitempty"`
	AlwaysOn     bool   `json:"always_on,omitempty"`
}

type savedSizes struct {
	Count         int8  `json:"count,omitempty"`
	Smallest      int64 `json:"smallest,omitempty"`
	Largest       int64 `json:"largest,omitempty"`
	SmallestTotal int64 `json:"smallest_total,omitempty"`
	Divisor       int64 `json:"divisor,omitempty"`
	Paused        bool  `json:"paused,omitempty"`
}

// savedPosition may be there a million times. So it and what it holds give each offset as the distance back
// from the End of the savedPartition: those numbers are small, and compress well.
type savedPosition struct {
	// Skip counts the partitions that are left out before this one.
	Skip        int32            `json:"skip,omitempty"`
	Lag         int64            `json:"lag,omitempty"`
	Uncommitted bool             `json:"uncommitted,omitempty"`
	NeverRead   bool             `json:"never_read,omitempty"`
	Onset       onset            `json:"onset,omitempty"`
	Still       *savedStandstill `json:"still,omitempty"`
}

// plainPosition is that of a consumer that has just committed, or has nothing to read. It is part of the stored format.
func plainPosition(lag int64) savedPosition {
	if lag == 0 {
		return savedPosition{Onset: afterCatchingUp}
	}
	return savedPosition{Lag: lag}
}

type savedStandstill struct {
	Clear           int64           `json:"clear,omitempty"` // an offset itself, as it is mostly 0
	BeyondEnd       bool            `json:"beyond_end,omitempty"`
	OldRecordsCount bool            `json:"old_records_count,omitempty"`
	Skipped         bool            `json:"skipped,omitempty"`
	Departure       *savedDeparture `json:"departure,omitempty"`
	Wait            *savedWait      `json:"wait,omitempty"`
}

type savedDeparture struct {
	At         moment `json:"at,omitempty"`
	LogEnd     int64  `json:"log_end,omitempty"`
	MemberSeen bool   `json:"member_seen,omitempty"`
	Brief      bool   `json:"brief,omitempty"`
	OutsideLog bool   `json:"outside_log,omitempty"`
}

type savedWait struct {
	Cause Cause `json:"cause,omitempty"`
	Paged bool  `json:"paged,omitempty"`
	Onset onset `json:"onset,omitempty"`

	Since         moment        `json:"since"`
	Began         moment        `json:"began"`
	Elapsed       millis        `json:"elapsed,omitempty"`
	RecordArrived millis        `json:"record_arrived,omitempty"`
	LagAboveOne   millis        `json:"lag_above_one,omitempty"`
	BatchFilled   millis        `json:"batch_filled,omitempty"`
	Unseen        millis        `json:"unseen,omitempty"`
	Paused        millis        `json:"paused,omitempty"`
	Growths       []savedGrowth `json:"growths,omitempty"`

	Owners            []memberID   `json:"owners,omitempty"`
	SilentStaticOwner bool         `json:"silent_static_owner,omitempty"`
	EverOwned         bool         `json:"ever_owned,omitempty"`
	FirstOwnedAt      millis       `json:"first_owned_at,omitempty"`
	LastOwnedAt       millis       `json:"last_owned_at,omitempty"`
	OwnedSince        millis       `json:"owned_since,omitempty"`
	SteadySince       millis       `json:"steady_since,omitempty"`
	ReadingsUnowned   int          `json:"readings_unowned,omitempty"`
	Crashes           savedCrashes `json:"crashes,omitzero"`

	ProbeFailures int          `json:"probe_failures,omitempty"`
	Unprobeable   bool         `json:"unprobeable,omitempty"`
	Record        *savedRecord `json:"record,omitempty"`
	Search        *savedSearch `json:"search,omitempty"`
}

type savedGrowth struct {
	At   millis `json:"at"`
	From int64  `json:"from"`
}

type savedCrashes struct {
	Count   int    `json:"count,omitempty"`
	Brief   int    `json:"brief,omitempty"`
	Last    moment `json:"last,omitempty"`
	Evicted bool   `json:"evicted,omitempty"`
}

// savedRecord is the record that a probe has found.
type savedRecord struct {
	Offset     int64  `json:"offset"`
	AloneUntil int64  `json:"alone_until,omitempty"` // an offset itself, as it is mostly 0
	Written    moment `json:"written,omitempty"`
	DueAt      moment `json:"due_at,omitempty"`
}

type savedSearch struct {
	FromMark bool `json:"from_mark,omitempty"`
	// Culprit is the best evidence in the wait's own partition. The three counts say how far the search had come by then.
	Culprit *culprit.Evidence `json:"culprit,omitempty"`
	Earlier int               `json:"earlier,omitempty"`
	Waiting int               `json:"waiting,omitempty"`
	Next    int64             `json:"next,omitempty"`
}
