package remedy

import (
	"context"
	"errors"
	"hash/maphash"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// maxTraced is how many dead letters with no origin one run looks for. The next run takes the next ones.
	maxTraced = 200_000
	// The search starts so long before the oldest of them, since only Connect gives a dead letter the timestamp of its record.
	traceBack = time.Hour
	// It reads up to traceBytes. Where no name narrows it down, it begins only if all consumed topics have at most traceOffsets since then.
	traceBytes   = 1 << 30
	traceOffsets = 1_000_000
)

// tracing finds the source of dead letters that name none: the one topic, of all that may feed theirs, with the same key and value.
// If such a letter has the headers of a failure upstream, its record has them too.
type tracing struct {
	seed maphash.Seed
	// found is keyed by the hash of a dead letter's key, value and origin.
	found    map[uint64]*traced
	oldest   time.Time
	searched bool
	// missing counts the hashes that no topic has had yet.
	missing, bytes int
}

type traced struct {
	partition
	ambiguous bool
}

func newTracing() *tracing { return &tracing{seed: maphash.MakeSeed(), found: map[uint64]*traced{}} }

func (t *tracing) hash(record snapshot.Record) uint64 {
	origin := maphash.Comparable(t.seed, framework.OriginOf(record.Headers))
	return maphash.Comparable(t.seed, [3]uint64{maphash.Bytes(t.seed, record.Key), maphash.Bytes(t.seed, record.Value), origin})
}

// offer notes a dead letter before the search, and gives it its source after, if that was found.
func (t *tracing) offer(c *candidate) (found bool) {
	hash := t.hash(c.record)
	switch place := t.found[hash]; {
	case t.searched && place != nil && place.topic != "" && !place.ambiguous:
		c.Source, c.partition, c.group = place.topic, place.index, ""
		return true
	case !t.searched && place == nil && len(t.found) < maxTraced && len(c.record.Key)+len(c.record.Value) > 0:
		t.found[hash], t.missing = &traced{}, t.missing+1
		if t.oldest.IsZero() || c.record.Time.Before(t.oldest) {
			t.oldest = c.record.Time
		}
	}
	return false
}

var (
	errAllTraced = errors.New("each dead letter has been found")
	errTooLong   = errors.New("there is too much to read")
)

// trace reports whether it has looked for any dead letter. Unless only one topic can be the source, it believes only a search that has read them all.
func (r *recordReplay) trace(ctx context.Context, t *tracing, known []string) (looked bool, err error) {
	topics := r.possibleSources(known)
	if t.searched = true; len(t.found) == 0 || len(topics) == 0 {
		return false, nil
	}
	ranges, err := r.rangesSince(ctx, topics, t.oldest.Add(-traceBack), len(known) == 0)
	for i := 0; i < len(ranges) && err == nil; i++ {
		r.Progress("Looking for their source", int64(i), int64(len(ranges)))
		err = r.scan(ctx, ranges[i], func(record snapshot.Scanned) error {
			return t.compare(partition{ranges[i].Topic, ranges[i].Partition}, record, len(topics) == 1)
		})
	}
	if ctx.Err() != nil {
		return false, errInterrupted
	}
	if err != nil && !errors.Is(err, errAllTraced) {
		r.warn("the search for the records of the dead letters that name no known source was given up: %v.", err)
		if len(topics) > 1 {
			clear(t.found)
		}
	}
	return true, nil
}

// possibleSources are the known ones, or else all that a group reads.
func (r *recordReplay) possibleSources(known []string) []string {
	topics := slices.Clone(known)
	for i := 0; len(known) == 0 && i < len(r.snap.Groups); i++ {
		for _, read := range r.snap.Groups[i].Topics {
			topics = append(topics, read.Name)
		}
	}
	exists := func(topic string) bool { return r.partitions[topic] > 0 }
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(topics))), func(topic string) bool {
		return topic == r.from || !exists(topic) || len(known) == 0 && framework.TopicName(topic, exists, r.snap.HasGroup).Kind != framework.Ordinary
	})
}

func (r *recordReplay) rangesSince(ctx context.Context, topics []string, since time.Time, fewOnly bool) (ranges []snapshot.Fetch, err error) {
	if err := r.look(ctx, topics...); err != nil {
		return nil, err
	}
	var offsets int64
	for _, name := range topics {
		topic, err := r.topic(name)
		if err != nil {
			return nil, err
		}
		first := r.reader.OffsetsSince(ctx, name, since)
		for i, log := range topic.Logs {
			from := max(log.Start, first[int32(i)])
			ranges, offsets = append(ranges, snapshot.Fetch{Topic: name, Partition: int32(i), From: from, Until: log.Stable}), offsets+max(0, log.Stable-from)
			if !log.Read {
				return nil, errors.New("not all partitions answer")
			}
		}
		if fewOnly && offsets > traceOffsets {
			return nil, errTooLong
		}
	}
	return ranges, nil
}

func (t *tracing) compare(at partition, record snapshot.Scanned, onlyTopic bool) error {
	if t.bytes += record.Size(); t.bytes > traceBytes {
		return errTooLong
	}
	switch place := t.found[t.hash(record.Record)]; {
	case place == nil || record.Aborted || record.Damage != snapshot.Intact:
	case place.topic == "":
		place.partition, t.missing = at, t.missing-1
	case place.topic != at.topic:
		place.ambiguous = true
	case place.index != at.index:
		place.index = unknownPartition
	}
	if onlyTopic && t.missing == 0 {
		return errAllTraced
	}
	return nil
}
