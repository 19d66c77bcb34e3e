package explain

import (
	"context"
	"fmt"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/report"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// lookAhead covers one poll of a Java consumer (500 records) or of Kafka Streams (1,000).
	lookAhead = 1000
	// lookBehind is as long, or a healthy topic's rarer records would look new.
	lookBehind = lookAhead
	// The search for earlier records starts narrow, in case they are large, and widens over markers, aborts and compaction.
	firstSpan, widenBy, widenings = 20, 8, 7
)

// ReadRecords reads a range of one partition without joining a group or committing.
type ReadRecords func(context.Context, snapshot.Fetch) snapshot.Fetched

// window is the records of one partition around the offset at which a group waits, oldest first.
type window struct {
	Topic     string
	Partition int32
	Before    []snapshot.Record
	Waiting   []snapshot.Record
	// More is true if the look-ahead stopped short of the log's end.
	More bool
}

// readError is a fetch that failed.
type readError struct{ snapshot.Problem }

func (e readError) Error() string {
	e.Optional = false // the exporter can do without records; explain cannot
	return report.Describe(e.Problem)
}

// readWindow reads at least as far as the offset through, which may be Any.
func readWindow(ctx context.Context, read ReadRecords, p place, through int64) (window, error) {
	w := window{Topic: p.topic, Partition: p.Partition}
	ask := snapshot.Fetch{Topic: p.topic, Partition: p.Partition, From: p.from(), Until: p.log.Stable}
	ask.MaxRecords = lookAhead + int(max(0, min(through, ask.Until)-ask.From))
	ahead := read(ctx, ask)
	w.Waiting, w.More = ahead.Records, ahead.Next < ask.Until
	switch {
	case len(w.Waiting) > 0:
	case ahead.Problem != nil:
		return w, readError{*ahead.Problem}
	case w.More:
		return w, fmt.Errorf("topic %q, partition %d: gave up the search for a record at offset %d", p.topic, p.Partition, ahead.Next)
	default:
		return w, nil
	}

	ask.MaxRecords = 0
	for i, span := 0, int64(firstSpan); i < widenings && len(w.Before) < lookBehind && ask.From > p.log.Start; i, span = i+1, span*widenBy {
		ask.From, ask.Until = max(p.log.Start, ask.From-span), ask.From
		behind := read(ctx, ask)
		if behind.Problem != nil && len(w.Before) == 0 {
			return w, readError{*behind.Problem}
		}
		if w.Before = slices.Concat(behind.Records, w.Before); behind.Next < ask.Until && len(w.Before) > 0 {
			break // they are too large for more, or retention has just taken them
		}
	}
	w.Before = w.Before[max(0, len(w.Before)-lookBehind):]
	return w, nil
}
