package backlog

import (
	"math"
	"slices"
	"sort"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// An age is precise enough once its upper bound is at most preciseRatio times its lower bound.
	preciseRatio = 1.25
	// Old readings are thinned out to about one for each step of thinRatio in age: some 60 for a week.
	thinRatio = 1.2
)

// reading says where a log ended at some time, in Unix milliseconds.
type reading struct{ at, end int64 }

// timeline holds readings of one partition. Both their times and their ends never decrease.
//
// If the log ended at 100 at 10:00:00 and at 130 at 10:00:15, then record 110 was written between
// the two, at about 10:00:05. Polls give the readings from the exporter's start on, whatever the producers'
// clocks say. Earlier ones come from look-ups by time: "the first record from 09:00 on is 40" is the reading (09:00, 40).
type timeline []reading

// beginningOfTime is the time of a reading that is older than any plausible timestamp.
var beginningOfTime = snapshot.EarliestTimestamp.UnixMilli()

// with adds a poll's reading.
func (t timeline) with(r reading) timeline {
	n := len(t)
	if n > 0 {
		r = reading{max(r.at, t[n-1].at), max(r.end, t[n-1].end)}
	}
	if n >= 2 && t[n-2].end == r.end {
		t = t[:n-1] // of a time in which nothing was written, only the two ends matter
	}
	return append(t, r)
}

// insert adds a reading from a producer's timestamp. Where that contradicts the other readings, they win.
func (t timeline) insert(r reading) timeline {
	i := sort.Search(len(t), func(i int) bool { return t[i].at > r.at || t[i].at == r.at && t[i].end > r.end })
	if i == len(t) {
		return t
	}
	if r.end = min(r.end, t[i].end); i > 0 {
		r.end = max(r.end, t[i-1].end)
	}
	return slices.Insert(t, i, r)
}

// insertRecord adds the timestamp of one record, if it lies between the readings around that record.
func (t timeline) insertRecord(offset, at int64) timeline {
	i := t.firstWith(offset)
	if i == len(t) || at > t[i].at || at <= beginningOfTime || i > 0 && at < t[i-1].at {
		return t
	}
	return slices.Insert(t, i, reading{at, offset}, reading{at, offset + 1})
}

// firstWith returns the index of the first reading at which the log held the offset.
func (t timeline) firstWith(offset int64) int {
	return sort.Search(len(t), func(i int) bool { return t[i].end > offset })
}

// date returns when a record that the last reading holds was written. If that is not yet precise, writtenAt is
// the latest that it can have been, and lookUp is the time whose look-up would narrow it most; otherwise lookUp is 0.
func (t timeline) date(offset, now, tolerance int64) (writtenAt, lookUp int64) {
	i := t.firstWith(offset)
	after := t[i]
	switch {
	case after.at == beginningOfTime:
		// The record has no plausible timestamp. All that is known is when a later reading found it there.
		return t[sort.Search(len(t), func(i int) bool { return t[i].at > beginningOfTime })].at, 0
	case i == 0 && now-after.at < tolerance:
		return after.at, now - tolerance // most lags are young, and this one look-up settles them
	case i == 0:
		return after.at, beginningOfTime
	}
	before := t[i-1]
	youngest, oldest := float64(now-after.at), float64(now-before.at)
	if after.at-before.at > tolerance && oldest > preciseRatio*youngest {
		return after.at, now - int64(math.Sqrt(oldest*max(youngest, float64(tolerance)/2)))
	}
	share := float64(offset+1-before.end) / float64(after.end-before.end)
	return before.at + int64(share*float64(after.at-before.at)), 0
}

// thinned drops the readings that no offset from lowest on needs for its precision.
func (t timeline) thinned(lowest, now int64) timeline {
	rest := t[max(0, t.firstWith(lowest)-1):]
	kept := t[:0]
	for i, r := range rest {
		if i == 0 || i == len(rest)-1 || float64(now-kept[len(kept)-1].at) > thinRatio*float64(now-rest[i+1].at) {
			kept = append(kept, r)
		}
	}
	return kept
}
