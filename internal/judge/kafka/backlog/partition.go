package backlog

import (
	"slices"
	"sort"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// maxLookUpFailures is after how many polls without an answer a record counts as written when it was first seen.
	maxLookUpFailures = 3
	// manyOffsets are taken to hold a record, until a probe has had its turn.
	manyOffsets = 1000
	fewOffsets  = 4
)

// partition is the history of one partition that some group reads.
type partition struct {
	log      snapshot.Log // of this poll
	grew     bool         // since the reading before
	readings int
	timeline timeline
	// stands holds the offsets at which groups have something left to read, in order.
	stands []stand
	// recordsUntil is past the highest offset at which a probe has found a record.
	recordsUntil int64

	lookUpFailures int
	lookUpFailed   bool // in this poll
	// futureTimestamps is true if a record is dated ahead of the clock. Look-ups by time cannot see past such a record.
	futureTimestamps bool
	probeFailures    int
}

// stand is an offset at which one group or more would read next.
type stand struct {
	offset int64
	// next is at or after offset. A probe has found only markers and aborted records in between.
	next      int64
	hasRecord bool  // a probe has found the record at next
	timestamp int64 // of that record
	polls     int
	// writtenAt is when the record at next was written, once that is settled. It is kept, so that the lag grows evenly.
	writtenAt int64
}

func (p *partition) standAt(offset int64) *stand {
	if i := p.firstStandFrom(offset); i < len(p.stands) && p.stands[i].offset == offset {
		return &p.stands[i]
	}
	return nil
}

// firstStandFrom returns an index into stands, or their number if all lie before the offset.
func (p *partition) firstStandFrom(offset int64) int {
	return sort.Search(len(p.stands), func(i int) bool { return p.stands[i].offset >= offset })
}

// observe takes this poll's reading, and the offsets at which groups stand in it.
func (p *partition) observe(log snapshot.Log, offsets []int64, now int64) {
	p.grew, p.log, p.lookUpFailed = p.readings > 0 && log.End > p.timeline[len(p.timeline)-1].end, log, false
	p.readings++
	slices.Sort(offsets)
	offsets = slices.Compact(offsets)
	const usualStands = 32 // so many fit on the stack
	stands, lowest := make([]stand, 0, usualStands), log.End
	for i, offset := range offsets {
		stands = append(stands, stand{offset: offset, next: offset})
		if old := p.standAt(offset); old != nil {
			stands[i] = *old
		}
		stands[i].polls++
		lowest = min(lowest, stands[i].next)
	}
	p.stands, p.timeline = append(p.stands[:0], stands...), p.timeline.with(reading{now, log.End}).thinned(lowest, now)
}

// drained reports whether nothing is left to read. Records behind an open transaction
// do not count, unless the group has read beyond its start, and so is not held back by it.
func (p *partition) drained(s *stand) bool {
	return s.next >= p.log.End || s.next >= p.log.Stable && s.offset <= p.log.Stable
}

// date returns when the stand's next record was written, or else the time to look up.
func (p *partition) date(s *stand, c clock) (writtenAt, lookUp int64) {
	if s.writtenAt != 0 {
		return s.writtenAt, 0
	}
	return p.timeline.date(s.next, c.now, c.tolerance)
}

// nextLookUp serves the lowest stand first. Each answer also narrows the age of the others.
func (p *partition) nextLookUp(c clock) (at int64, wanted bool) {
	for i := range p.stands {
		if s := &p.stands[i]; !p.lookUpFailed && !p.drained(s) {
			if _, lookUp := p.date(s, c); lookUp != 0 {
				return lookUp, true
			}
		}
	}
	return 0, false
}

func (p *partition) takeLookUp(at int64, answer snapshot.TimeAnswer, c clock) {
	if p.lookUpFailed = !answer.Answered; p.lookUpFailed {
		p.lookUpFailures++
		return
	}
	p.lookUpFailures = 0
	if answer.Offset < 0 {
		p.timeline = p.timeline.insert(reading{at, p.log.End})
		return
	}
	p.timeline = p.timeline.insert(reading{at, answer.Offset}).insertRecord(answer.Offset, answer.Time.UnixMilli())
	p.futureTimestamps = p.futureTimestamps || answer.Time.UnixMilli() > c.now+time.Minute.Milliseconds()
}

// wantsProbe reports whether a stand may be behind nothing but markers, long enough for that to matter.
// A consumer that merely commits once a minute on a busy topic is not worth a fetch.
func (p *partition) wantsProbe(s *stand, c clock) bool {
	if s.hasRecord || p.drained(s) || s.next >= p.log.Stable {
		return false
	}
	writtenAt, lookUp := p.date(s, c)
	age, left := c.now-writtenAt, p.log.End-s.next
	switch {
	case p.readings == 1:
		return lookUp != 0 || age > c.tolerance || left <= fewOffsets
	case s.polls > 1:
		return lookUp != 0 || age > 3*c.tolerance || !p.grew || p.futureTimestamps
	default:
		return age > 3*c.tolerance && left <= manyOffsets && s.next >= p.recordsUntil
	}
}

// nextProbe serves the highest stand first: a record there is one that all lower stands wait for too.
func (p *partition) nextProbe(c clock) *stand {
	for i := range slices.Backward(p.stands) {
		if p.wantsProbe(&p.stands[i], c) {
			return &p.stands[i]
		}
	}
	return nil
}

func (p *partition) takeProbe(s *stand, answer snapshot.Fetched, c clock) {
	switch {
	case len(answer.Records) > 0:
		record := answer.Records[0]
		s.next, s.hasRecord, s.timestamp, s.writtenAt = record.Offset, true, record.Time.UnixMilli(), 0
		p.recordsUntil, p.probeFailures = max(p.recordsUntil, record.Offset+1, answer.RecordsUntil), 0
		p.timeline = p.timeline.insertRecord(record.Offset, record.Time.UnixMilli())
		if p.futureTimestamps && snapshot.PlausibleTimestamp(record.Time, time.UnixMilli(c.now)) {
			s.writtenAt = record.Time.UnixMilli()
		}
	case answer.Next > s.next:
		s.next, s.writtenAt, p.probeFailures = answer.Next, 0, 0
	case answer.Problem != nil:
		p.probeFailures++
	}
}

// settle ends a poll: it keeps the dates that are now precise.
func (p *partition) settle(c clock) {
	for i := range p.stands {
		if s := &p.stands[i]; !p.drained(s) {
			if writtenAt, lookUp := p.date(s, c); lookUp == 0 {
				s.writtenAt = writtenAt
			}
		}
	}
}

// oldestUnread returns when the stand's next record was written, or now if there is none.
func (p *partition) oldestUnread(s *stand, c clock, canProbe bool) (writtenAt int64, known bool) {
	if p.drained(s) {
		return c.now, true
	}
	if s.next >= p.recordsUntil && p.wantsProbe(s, c) {
		// Without a probe, a single offset may well be the marker that ends a transaction.
		doubtful := int64(manyOffsets)
		if !canProbe || p.probeFailures > 0 {
			doubtful = 1
		}
		if p.log.End-s.next <= doubtful {
			return 0, false
		}
	}
	writtenAt, lookUp := p.date(s, c)
	return writtenAt, lookUp == 0 || p.lookUpFailures >= maxLookUpFailures
}
