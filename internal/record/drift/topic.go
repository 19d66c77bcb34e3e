package drift

import (
	"cmp"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// A sample has up to maxRecords, or as many as fit sampleBytes, from up to maxPartitions. Fewer than minRecords say nothing.
	minRecords, maxRecords = 20, 200
	sampleBytes            = 256 << 10
	maxPartitions          = 16
	// The earlier records are those of the last few good samples, in at most maxRanges stretches.
	goodSamples, maxRanges = 5, 64
)

// Topic is all that is kept of one topic. Its JSON form is a stored format. Its lists are replaced, and never changed.
type Topic struct {
	Name  string           `json:"name"`
	ID    snapshot.TopicID `json:"id,omitzero"`
	MetAt time.Time        `json:"met_at"`
	// Passed holds each partition's offset below which no record is new.
	Passed []int64 `json:"passed"`
	// Size is how many offsets a sample spans. It is 0 until the first visit.
	Size int64 `json:"size,omitempty"`
	// Good says where the last good samples lie, oldest first.
	Good   []Range       `json:"good,omitempty"`
	Shape  culprit.Shape `json:"shape,omitzero"`
	Change *Change       `json:"change,omitempty"`

	// listedAt and restsUntil count polls. visitedAt is the sum of the logs' ends at the last visit.
	listedAt, restsUntil int
	visitedAt            int64
}

// Range is a stretch of one partition, without the offset Until.
type Range struct {
	Partition int32 `json:"partition"`
	From      int64 `json:"from"`
	Until     int64 `json:"until"`
}

// Change is a fault that many of a topic's new records share. Its offset and time are those of the first such record in its partition.
type Change struct {
	culprit.Evidence
	// MayBeEarlier is true if the records before that one could not be searched.
	MayBeEarlier bool      `json:"may_be_earlier,omitempty"`
	Found        time.Time `json:"found"`
	// Unchecked holds the topic's subjects for which the Schema Registry accepts any schema.
	Unchecked []string `json:"unchecked,omitempty"`
}

// isSound is false for a saved topic that no exporter can have written.
func (t Topic) isSound() bool {
	return t.Size >= 0 && t.Size <= culprit.MaxEarlier && (t.Change == nil || t.Change.NewestShare > 0) &&
		!slices.ContainsFunc(t.Good, func(r Range) bool { return r.Partition < 0 || int(r.Partition) >= len(t.Passed) || r.From >= r.Until })
}

// following returns the topic as it stands after a poll.
func (t Topic) following(read *snapshot.Topic, now time.Time) Topic {
	if t.Name = read.Name; !isRead(read.Logs) {
		return t
	}
	isCut := len(t.Passed) > len(read.Logs)
	for p := 0; p < len(t.Passed) && !isCut; p++ {
		isCut = read.Logs[p].Read && read.Logs[p].End < t.Passed[p] && read.ID == (snapshot.TopicID{})
	}
	switch {
	case t.ID.Follow(read.ID) || isCut || t.Passed == nil:
		t = Topic{Name: read.Name, ID: read.ID, MetAt: now}
		t.pass(read.Logs)
	case len(t.Passed) < len(read.Logs):
		t.Passed = append(slices.Clip(t.Passed), make([]int64, len(read.Logs)-len(t.Passed))...)
	case t.Change != nil && now.Sub(t.Change.Found) >= NormAfter:
		t.forget(read.Logs)
	}
	return t
}

func isRead(logs []snapshot.Log) bool {
	return slices.ContainsFunc(logs, func(log snapshot.Log) bool { return log.Read })
}

// forget makes the last sample's worth of records the norm.
func (t *Topic) forget(logs []snapshot.Log) {
	t.Good, t.Shape, t.Change, t.visitedAt = nil, culprit.Shape{}, nil, 0
	newest := t.newest(logs)
	t.pass(logs)
	for _, r := range newest {
		t.Passed[r.Partition] = r.From
	}
}

// pass takes all records so far for old.
func (t *Topic) pass(logs []snapshot.Log) {
	passed := make([]int64, len(logs))
	copy(passed, t.Passed)
	for p, log := range logs {
		if log.Read {
			passed[p] = log.Stable
		}
	}
	t.Passed = passed
}

func sumOfEnds(logs []snapshot.Log) (sum int64) {
	for _, log := range logs {
		sum += log.Stable
	}
	return sum
}

// hasNews is false for a topic that has not grown enough since its last visit to be worth another.
func (t Topic) hasNews(logs []snapshot.Log) bool {
	if len(logs) != len(t.Passed) || sumOfEnds(logs) == t.visitedAt {
		return false
	}
	if t.Size == 0 {
		return offsets(t.oldest(logs)) >= minRecords
	}
	return offsets(t.newest(logs)) >= minRecords
}

// newest returns the next sample: the last new records of the partitions that have most of them.
func (t Topic) newest(logs []snapshot.Log) []Range {
	ranges := t.stretches(logs, 0)
	// An open change may be in its own partition alone.
	if i := slices.IndexFunc(ranges, func(r Range) bool { return t.Change != nil && r.Partition == t.Change.Partition }); i > 0 {
		ranges[0], ranges[i] = ranges[i], ranges[0]
	}
	return take(ranges, t.Size, func(r Range, wanted int64) Range { return Range{r.Partition, max(r.From, r.Until-wanted), r.Until} })
}

// oldest returns the first norm. It lies a little before the time when the topic was met, so that a recent change is not part of it.
func (t Topic) oldest(logs []snapshot.Log) []Range {
	var halves, old []Range
	for _, r := range t.stretches(logs, culprit.MaxEarlier) {
		r.Until -= (r.Until - r.From) / 2
		halves = append(halves, r)
		if r.Until = min(r.Until, t.Passed[r.Partition]); r.From < r.Until {
			old = append(old, r)
		}
	}
	if offsets(old) < minRecords {
		old = halves
	}
	return take(old, maxRecords, func(r Range, wanted int64) Range { return Range{r.Partition, r.From, min(r.Until, r.From+wanted)} })
}

// stretches returns the new records of each partition, and some before them, longest first.
func (t Topic) stretches(logs []snapshot.Log, before int64) (ranges []Range) {
	for p, log := range logs {
		if r := (Range{int32(p), max(log.Start, t.Passed[p]-before), log.Stable}); log.Read && r.From < r.Until {
			ranges = append(ranges, r)
		}
	}
	slices.SortStableFunc(ranges, func(a, b Range) int { return cmp.Compare(b.Until-b.From, a.Until-a.From) })
	return ranges
}

// take cuts a part from each range in turn, until it has enough offsets.
func take(ranges []Range, wanted int64, part func(r Range, wanted int64) Range) (parts []Range) {
	for i := 0; i < min(len(ranges), maxPartitions) && offsets(parts) < wanted; i++ {
		parts = append(parts, part(ranges[i], wanted-offsets(parts)))
	}
	return parts
}

func offsets(ranges []Range) (sum int64) {
	for _, r := range ranges {
		sum += r.Until - r.From
	}
	return sum
}

// keep adds a good sample's ranges, and drops the oldest beyond the limits.
func (t *Topic) keep(sample []Range) {
	good := slices.Clone(t.Good)
	for _, r := range sample {
		if i := slices.IndexFunc(good, func(g Range) bool { return g.Partition == r.Partition && g.Until == r.From }); i >= 0 {
			r.From, good = good[i].From, slices.Delete(good, i, i+1)
		}
		good = append(good, r)
	}
	good = good[max(0, len(good)-maxRanges):]
	for excess := offsets(good) - goodSamples*t.Size; excess > 0; {
		cut := min(excess, good[0].Until-good[0].From)
		if good[0].From, excess = good[0].From+cut, excess-cut; good[0].From == good[0].Until {
			good = good[1:]
		}
	}
	t.Good = good
}
