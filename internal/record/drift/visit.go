package drift

import (
	"context"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/read/kafka"
	"github.com/poisonwatch/poisonwatch/internal/read/registry"
	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// readBudget bounds each read of a visit, and so the records that are in memory at once.
var readBudget = kafka.Budget{Requests: 2 * maxPartitions, Bytes: 8 << 20, Time: 5 * time.Second}

const (
	// A stretch is taken to be free of a fault if it should have shown it this many times.
	expectedFaults = 10
	// maxProbes finds the first faulty record among a billion.
	maxProbes = 26
)

// visit is one turn of one topic. It works on a copy of what is kept.
type visit struct {
	Topic
	logs     []snapshot.Log
	now      time.Time
	ctx      context.Context
	fetch    Fetch
	registry *registry.Client

	spent  kafka.Spent
	denied bool
}

// records is what a read has brought, oldest first. Tombstones are left out.
type records struct {
	list []snapshot.Record
	// partitions holds that of each record, and ranges what was read.
	partitions []int32
	ranges     []Range
}

func (v *visit) run() {
	isFirst, endsWhenMet := v.Size == 0, v.Passed
	if isFirst && !v.learnFirstNorm() {
		return
	}
	if !v.judgeNewest() {
		return
	}
	v.visitedAt = sumOfEnds(v.logs)
	if c := v.Change; isFirst && c != nil && c.Offset < endsWhenMet[c.Partition] && snapshot.PlausibleTimestamp(c.Since, v.now.Add(-NormAfter)) {
		v.forget(v.logs) // it had become the norm before anybody looked
	}
}

// judgeNewest reports whether it could read what it needed.
func (v *visit) judgeNewest() bool {
	wanted := v.newest(v.logs)
	newest, ok := v.read(wanted)
	if !ok {
		return false
	}
	isFull := offsets(wanted) >= v.Size
	v.fitSize(newest)
	if len(newest.list) < minRecords {
		if isFull && v.Change == nil { // it is all markers or tombstones
			v.pass(v.logs)
		}
		return true
	}
	sample := culprit.NewSample(v.Name, newest.list, v.registry.ForSearch(v.ctx))
	changes, compared, ok := v.compare(sample)
	switch {
	case !ok:
		return false
	case v.staysOpen(changes):
	case len(changes) > 0 && changes[0].IsStrong() && !isOver(changes[0], changes[0].Density(sample)):
		v.open(changes[0], newest)
	case slices.ContainsFunc(changes, func(c culprit.Change) bool { return c.Few && (!isFull || c.GoodAtEnd < minRecords) }):
		// The records stay new until it is clear whether more like them follow.
	case slices.ContainsFunc(changes, spoilsNorm) || compared && sample.Unresolved:
		v.pass(v.logs)
	default:
		v.keep(newest.ranges)
		v.Shape = v.Shape.With(sample, compared && len(changes) == 0)
		v.pass(v.logs)
	}
	return true
}

// spoilsNorm is true for a fault that is over, and for a few broken records, as the first pod of a rollout writes them.
func spoilsNorm(c culprit.Change) bool { return c.IsStrong() || c.Broken && c.Few }

// isOver reports whether enough records have followed the last faulty one, given the share that had the fault.
func isOver(c culprit.Change, share float64) bool {
	return c.GoodAtEnd >= minRecords && float64(c.GoodAtEnd)*share >= expectedFaults
}

func (v *visit) learnFirstNorm() bool {
	oldest, ok := v.read(v.oldest(v.logs))
	if !ok {
		return false
	}
	v.Size, v.Passed = maxRecords, slices.Clone(v.Passed)
	v.fitSize(oldest)
	for _, r := range oldest.ranges {
		v.Passed[r.Partition] = r.Until
	}
	if len(oldest.list) >= minRecords {
		v.keep(oldest.ranges)
		v.Shape = v.Shape.With(culprit.NewSample(v.Name, oldest.list, v.registry.ForSearch(v.ctx)), false)
	}
	return true
}

// fitSize makes the next sample as long as its bytes allow. It allows for offsets that hold no record.
func (v *visit) fitSize(read records) {
	bytes := 1
	for _, record := range read.list {
		bytes += record.Size()
	}
	if n := int64(len(read.list)); n > 0 {
		fitting := min(max(sampleBytes*n/int64(bytes), 2*minRecords), maxRecords)
		v.Size = min(fitting*offsets(read.ranges)/n, culprit.MaxEarlier)
	}
}

// compare returns the sample's faults, and whether it had to be held against earlier records for that.
func (v *visit) compare(sample *culprit.Sample) (changes []culprit.Change, compared, ok bool) {
	garbled := v.Shape.Garbled(sample)
	if v.Good == nil || v.Shape.Knows(sample) {
		return garbled, false, true
	}
	earlier, ok := v.read(v.Good)
	switch {
	case !ok:
		return nil, false, false
	case len(earlier.list) < minRecords:
		return v.Shape.Changes(sample), false, true
	}
	if changes = sample.Changes(earlier.list); len(changes) == 0 || !changes[0].IsStrong() {
		changes = append(garbled, changes...)
	}
	return changes, true, true
}

// staysOpen ends an open change once the records are as before. Until then nothing is learned, and no record becomes old.
func (v *visit) staysOpen(changes []culprit.Change) bool {
	if v.Change == nil {
		return false
	}
	open := *v.Change
	v.Change = nil
	for _, c := range changes {
		if (c.Field == open.Field || c.Vague) && !isOver(c, open.NewestShare) {
			if c.IsStrong() && c.GoodAtEnd < minRecords {
				open.Records, open.NewestShare = c.Records, c.NewestShare
			}
			v.Change = &open
			break
		}
	}
	return v.Change != nil
}

func (v *visit) open(c culprit.Change, newest records) {
	change := Change{Evidence: c.Evidence, Found: v.now}
	change.Partition = newest.partitions[c.First]
	first, isExact := v.findFirst(c, change.Partition, newest.list[c.First])
	change.Offset, change.LastOffset, change.MayBeEarlier = first.Offset, first.Offset, !isExact
	if snapshot.PlausibleTimestamp(first.Time, v.now.Add(time.Hour)) {
		change.Since = first.Time.UTC()
	}
	change.Unchecked, _ = v.registry.Unchecked(v.ctx, []string{v.Name}) // the finding stands without it
	v.Change = &change
}

// findFirst bisects the offsets between the last sample and a record that has the fault.
func (v *visit) findFirst(c culprit.Change, partition int32, known snapshot.Record) (first snapshot.Record, isExact bool) {
	if c.Has == nil {
		return known, false
	}
	stretch := min(v.Size, int64(expectedFaults/c.NewestShare))
	// The fault may have begun too late in the last sample to count.
	low := max(v.logs[partition].Start, v.Passed[partition]-stretch)
	for probes := 0; low < known.Offset; probes++ {
		from := low + max(0, known.Offset-low-v.Size)/2
		until := min(known.Offset, from+max(stretch, minRecords))
		if from == low {
			until = known.Offset
		}
		probe, ok := v.read([]Range{{partition, from, until}})
		if !ok || probes == maxProbes {
			return known, false
		}
		if i := slices.IndexFunc(probe.list, c.Has); i >= 0 {
			known = probe.list[i]
		} else {
			low = until
		}
		if from == low {
			break
		}
	}
	return known, true
}

// read gives up on any problem, since a part of the records may mislead. What retention has removed is no problem.
func (v *visit) read(ranges []Range) (read records, ok bool) {
	var fetches []snapshot.Fetch
	for _, r := range slices.Backward(ranges) {
		log := v.logs[r.Partition]
		if !log.Read {
			return records{}, false
		}
		if from, until := max(r.From, log.Start), min(r.Until, log.Stable); from < until {
			fetches = append(fetches, snapshot.Fetch{Topic: v.Name, Partition: r.Partition, From: from, Until: until})
		}
	}
	budget := readBudget
	budget.Spent = &v.spent
	answers := v.fetch(v.ctx, fetches, budget, snapshot.Record.Detached)
	for i, answer := range answers {
		if answer.Problem != nil {
			v.denied = answer.Problem.Kind == snapshot.Permission
			return records{}, false
		}
		if f := fetches[i]; answer.Next > f.From {
			read.ranges = append(read.ranges, Range{f.Partition, f.From, min(answer.Next, f.Until)})
		}
	}
	read.list, read.partitions = interleave(fetches, answers)
	return read, v.ctx.Err() == nil
}

// interleave returns the answers' records by time, without tombstones, and the partition of each.
// It may overwrite the answers' lists of records.
func interleave(fetches []snapshot.Fetch, answers []snapshot.Fetched) (list []snapshot.Record, partitions []int32) {
	isTombstone := func(record snapshot.Record) bool { return record.Value == nil }
	if len(answers) == 1 {
		list = slices.DeleteFunc(answers[0].Records, isTombstone)
		return list, slices.Repeat([]int32{fetches[0].Partition}, len(list))
	}
	type placed struct {
		*snapshot.Record
		partition int32
		order     time.Time
	}
	var all []placed
	for i, answer := range answers {
		all = slices.Grow(all, len(answer.Records))
		var order time.Time // never falls within a partition, whatever its producers' clocks say
		for j := range answer.Records {
			record := &answer.Records[j]
			if record.Time.After(order) {
				order = record.Time
			}
			if !isTombstone(*record) {
				all = append(all, placed{record, fetches[i].Partition, order})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b placed) int { return a.order.Compare(b.order) })
	list, partitions = make([]snapshot.Record, len(all)), make([]int32, len(all))
	for i, one := range all {
		list[i], partitions[i] = *one.Record, one.partition
	}
	return list, partitions
}
