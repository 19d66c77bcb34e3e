package explain

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/deadletter"
	decoding "github.com/poisonwatch/poisonwatch/internal/payload"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// How many offsets are read at the end of each partition, and how many records are shown.
	newestRead, newestShown = 100, 5
	// newestTime bounds the look at the ends of a topic with many partitions.
	newestTime = 10 * time.Second

	headersShown = 20
	excerptBytes = 4 << 10
)

// newestRecords are the last records of the partition that was written last.
type newestRecords struct {
	partition int32
	records   []snapshot.Record
}

// readNewest leaves a partition that cannot be read for the survey to name.
func readNewest(ctx context.Context, reader TopicReader, partitions []snapshot.Fetch) (newest newestRecords) {
	ctx, cancel := context.WithTimeout(ctx, newestTime)
	defer cancel()
	for _, tail := range partitions {
		tail.From = max(tail.From, tail.Until-newestRead)
		var last []snapshot.Record
		reader.Scan(ctx, tail, func(record snapshot.Scanned) bool {
			if !record.Aborted && record.Damage == snapshot.Intact {
				last = append(last[max(0, len(last)-newestShown+1):], record.Record)
			}
			return true
		})
		if len(last) > 0 && (newest.records == nil || last[len(last)-1].Time.After(newest.records[len(newest.records)-1].Time)) {
			newest = newestRecords{tail.Partition, last}
		}
	}
	return newest
}

func (n newestRecords) areDeadLetters() bool {
	return slices.ContainsFunc(n.records, func(r snapshot.Record) bool { return len(deadletter.WithoutFailure(r.Headers)) < len(r.Headers) })
}

func (n newestRecords) haveSourceTimes() bool {
	return slices.ContainsFunc(n.records, func(r snapshot.Record) bool { return deadletter.KeepsSourceTime(r.Headers) })
}

func (n newestRecords) write(w lineWriter, showPayload bool) {
	if len(n.records) == 0 {
		w.say("No committed record is among the last %d offsets of any partition that was read.", newestRead)
		return
	}
	w.say("")
	w.say("The newest records are in partition %d.", n.partition)
	w.say("")
	values := make([][]byte, len(n.records))
	for i, r := range n.records {
		values[i] = r.Value
	}
	reading := decoding.ChooseReading(values, nil)
	rows := [][]string{{"OFFSET", "TIMESTAMP", "SIZE", "FORMAT", "HEADERS"}}
	for _, r := range n.records {
		rows = append(rows, []string{fmt.Sprint(r.Offset), clock(r.Time), fmt.Sprint(len(r.Value), " B"), reading.Decode(r.Value).Kind.Format(), ownHeaderNames(r)})
	}
	w.table(rows)
	w.say("")
	if !showPayload {
		w.say("Add --show-payload to see keys, values and header values, which may hold private data.")
		return
	}
	for _, r := range n.records {
		w.payloads(r)
	}
}

// payloads prints a record's key, value and header values.
func (w lineWriter) payloads(r snapshot.Record) {
	w.say("  Offset %d", r.Offset)
	w.say("    key:   %s", excerpt(r.Key))
	w.say("    value: %s", excerpt(r.Value))
	for _, h := range r.Headers[:min(len(r.Headers), headersShown)] {
		w.say("    header %s: %s", h.Name, excerpt(h.Value))
	}
}

func excerpt(data []byte) string {
	switch {
	case data == nil:
		return "(null)"
	case len(data) == 0:
		return "(empty)"
	case len(data) > excerptBytes:
		return fmt.Sprintf("%s ... (%d more bytes)", data[:excerptBytes], len(data)-excerptBytes)
	default:
		return string(data)
	}
}

// ownHeaderNames leaves out the framework's headers, which are the same on every dead letter.
func ownHeaderNames(r snapshot.Record) string {
	var names []string
	own := deadletter.WithoutFailure(r.Headers)
	for _, h := range own[:min(len(own), headersShown)] {
		names = append(names, h.Name)
	}
	if failure := len(r.Headers) - len(own); failure > 0 {
		names = append(names, fmt.Sprintf("(%d about the failure)", failure))
	}
	return strings.Join(names, ", ")
}
