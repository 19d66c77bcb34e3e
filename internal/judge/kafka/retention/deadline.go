package retention

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/backlog"
	"github.com/poisonwatch/poisonwatch/internal/record/framework"
)

// Limit is what sets a deadline.
type Limit string

// The limits.
const (
	ByTime Limit = "time"
	BySize Limit = "size"
	ByPace Limit = "pace"
)

// Deadline is when retention may take the first of some records.
type Deadline struct {
	// At is zero if nothing is known to take them. It may have passed.
	At time.Time
	By Limit
	// Used is the largest share of its time that any of them has used.
	Used float64
	// Unknown is set if records have waited for long, and nothing tells how long they may.
	Unknown bool
}

// Expiry is the deadline of one group's unread records in one topic.
type Expiry struct {
	Group, Topic string
	Deadline
	// Unjudged is set for a group that is not expected to read them: it is idle, a mirror's copy, or has left the topic.
	Unjudged bool
	// Overtaken is set if the start of a log has passed the group's commit.
	Overtaken bool
}

// farOff bounds a time that is left, so that a trickle overflows nothing.
const farOff = 100 * 365 * 24 * time.Hour

// Deadline returns the deadline of a reader's first unread records, one for each partition.
func (t *Tracker) Deadline(name string, unread []backlog.Unread) (d Deadline) {
	known := t.topics[name]
	if known == nil {
		return Deadline{Unknown: len(unread) > 0}
	}
	var oldest time.Time // by which retention.ms goes
	longAgo := t.now.Add(-briefPolls * t.interval)
	for i := range unread {
		record := &unread[i]
		if int(record.Partition) >= len(known.partitions) {
			continue
		}
		p := &known.partitions[record.Partition]
		isLong := record.Arrived.Before(longAgo)
		p.waits, known.atRisk = p.waits || isLong, known.atRisk || isLong
		t.noteOldOnArrival(&d, known, record, longAgo)
		if written := p.writtenAt(record, t.now); oldest.IsZero() || written.Before(oldest) {
			oldest = written
		}
		if limits := known.settings; limits != nil && limits.Bytes > 0 {
			if known.atRisk = true; p.bytesPerOffset > 0 {
				t.bySize(&d, p, record, float64(limits.Bytes))
			}
		}
		// Kafka Streams deletes from its own topics what it has read, so their start always follows the commit.
		if known.goesByPace(p) && isLong && !framework.IsInternalTopic(name) {
			at, found := p.startReaches(record.Offset, longAgo)
			if d.Unknown = d.Unknown || !found && known.tellsNothing(); found {
				d.take(ByPace, record.Arrived, at, t.now)
			}
		}
	}
	if limits := known.settings; limits != nil && limits.Time > 0 && !oldest.IsZero() {
		d.take(ByTime, oldest, oldest.Add(limits.Time), t.now)
	}
	return d
}

// noteOldOnArrival asks for a look-up for such a record too, which tells whether an earlier record keeps it.
func (t *Tracker) noteOldOnArrival(d *Deadline, known *topic, record *backlog.Unread, longAgo time.Time) {
	if limits := known.settings; limits != nil && limits.Time > 0 && !record.Timestamp.IsZero() && record.Arrived.Sub(record.Timestamp) > t.now.Sub(longAgo) {
		p := &known.partitions[record.Partition]
		p.waits = true
		d.Unknown = d.Unknown || p.boundary.poll == 0 && t.now.Sub(record.Timestamp).Seconds() >= Urgent*limits.Time.Seconds()
	}
}

func (k *topic) tellsNothing() bool { return k.settings == nil || k.settings.Refused }

func (k *topic) goesByPace(p *partition) bool {
	return k.tellsNothing() || k.settings.Bytes > 0 && p.bytesPerOffset == 0
}

func (d *Deadline) take(by Limit, written, at, now time.Time) {
	if d.At.IsZero() || at.Before(d.At) {
		d.At, d.By = at, by
	}
	d.Used = max(d.Used, now.Sub(written).Seconds()/max(at.Sub(written), time.Millisecond).Seconds())
}

// writtenAt returns the time from which retention.ms runs for a record. Its own timestamp counts unless an earlier record is newer.
func (p *partition) writtenAt(record *backlog.Unread, now time.Time) time.Time {
	written, b := record.Arrived, &p.boundary
	isOld := record.Offset < b.offset
	if b.poll > 0 && !record.Timestamp.IsZero() && (isOld || !record.Timestamp.Before(b.found)) {
		written = record.Timestamp
	}
	switch {
	case isOld && written.After(b.asked):
		return b.asked
	case !isOld && written.Before(b.found) && b.found.Before(now):
		return b.found
	default:
		return written
	}
}

// bySize takes the faster of two paces: that since the record arrived, and that of the last minutes.
func (t *Tracker) bySize(d *Deadline, p *partition, record *backlog.Unread, limit float64) {
	paceSince := func(earlier reading) float64 {
		return float64(p.log.End-earlier.Offset) / max(t.now.Sub(earlier.At), t.interval).Seconds()
	}
	after := float64(p.log.End-record.Offset) * p.bytesPerOffset
	pace := max(paceSince(reading{record.Arrived, record.Offset}), paceSince(p.ends[0])) * p.bytesPerOffset
	if pace > 0 {
		d.take(BySize, record.Arrived, t.now.Add(seconds(max(0, limit-after)/pace)), t.now)
		d.Used = max(d.Used, after/limit)
	}
}

func seconds(s float64) time.Duration {
	return time.Duration(min(s, farOff.Seconds()) * float64(time.Second))
}

// startReaches needs two moves of the log's start, since one may be a person's purge. They are believed until several more are overdue.
func (p *partition) startReaches(offset int64, now time.Time) (at time.Time, found bool) {
	const overdueMoves = 4
	if len(p.moves) < 2 {
		return time.Time{}, false
	}
	first, last := p.moves[0], p.moves[len(p.moves)-1]
	span := last.At.Sub(first.At)
	if last.Offset <= first.Offset || now.Sub(last.At) > overdueMoves*span/time.Duration(len(p.moves)-1) {
		return time.Time{}, false
	}
	return last.At.Add(seconds(span.Seconds() * float64(max(0, offset-last.Offset)) / float64(last.Offset-first.Offset))), true
}
