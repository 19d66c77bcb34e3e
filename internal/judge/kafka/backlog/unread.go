package backlog

import (
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Unread is the first record that a reader has left in a partition.
type Unread struct {
	Partition int32
	Offset    int64
	// Arrived is when it was written, within 25% of its age or one poll.
	Arrived time.Time
	// Timestamp is the record's own, or zero if no probe has read a plausible one.
	Timestamp time.Time
}

// Unread appends a group's first unread record in each partition of a topic. The partitions in drained count as caught up.
// The list is unknown if the group has no commit there, or while the age in any partition is.
func (t *Tracker) Unread(list []Unread, read *snapshot.GroupTopic, drained []int32) (_ []Unread, known bool) {
	history, now := t.topics[read.Name], time.UnixMilli(t.clock.now)
	for _, p := range read.Positions {
		if !p.Committed && !p.Unread {
			continue
		}
		offset, found := nextOffset(read, p)
		if !found {
			return list, false
		}
		known = true
		if _, isDrained := slices.BinarySearch(drained, p.Partition); isDrained || offset >= read.Logs[p.Partition].End {
			continue
		}
		partition := history.read(p.Partition)
		if partition == nil {
			return list, false
		}
		if s := partition.standAt(offset); s != nil && !partition.drained(s) {
			arrived, dated := partition.oldestUnread(s, t.clock, t.canProbe)
			if !dated {
				return list, false
			}
			record := Unread{Partition: p.Partition, Offset: s.next, Arrived: time.UnixMilli(arrived)}
			if s.hasRecord && snapshot.PlausibleTimestamp(time.UnixMilli(s.timestamp), now) {
				record.Timestamp = time.UnixMilli(s.timestamp)
			}
			list = append(list, record)
		}
	}
	return list, known
}

// Waited returns how long the oldest of some records has waited, or 0 if there is none.
func (t *Tracker) Waited(unread []Unread) time.Duration {
	oldest := t.clock.now
	for i := range unread {
		oldest = min(oldest, unread[i].Arrived.UnixMilli())
	}
	return time.Duration(t.clock.now-oldest) * time.Millisecond
}
