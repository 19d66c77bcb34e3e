package explain

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	decoding "github.com/poisonwatch/poisonwatch/internal/record/payload"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// How many offsets are read at the end of each partition, and how many records are shown.
	newestRead, newestShown = 100, 5
	// newestTime bounds the look at the ends of a topic with many partitions.
	newestTime = 10 * time.Second

	headersShown = 20
	excerptBytes = 4 << 10
	// maxDecodedBytes is the largest value whose format is named.
	maxDecodedBytes = 2 << 20
)

// newestRecords are the last records of the partition that was written last.
type newestRecords struct {
	partition int32
	records   []shownRecord
}

// shownRecord is what is printed of a record. The record itself may be large, so it is not kept.
type shownRecord struct {
	at      time.Time
	row     []string
	payload Row
	// deadLetter is set if it has a framework's headers, and sourceTime if its time is not that of the failure.
	deadLetter, sourceTime bool
}

func show(r snapshot.Record) shownRecord {
	own := framework.WithoutFailure(r.Headers)
	var names []string
	for _, h := range own[:min(len(own), headersShown)] {
		names = append(names, excerpt([]byte(h.Name)))
	}
	// The framework's headers are the same on every dead letter.
	if failure := len(r.Headers) - len(own); failure > 0 {
		names = append(names, fmt.Sprintf("(%d about the failure)", failure))
	}
	format := ""
	if len(r.Value) <= maxDecodedBytes {
		format = decoding.ChooseReading([][]byte{r.Value}, nil).Decode(r.Value).Kind.Format()
	}
	return shownRecord{
		at: r.Time, row: []string{fmt.Sprint(r.Offset), clock(r.Time), fmt.Sprint(len(r.Value), " B"), format, strings.Join(names, ", ")},
		payload: payloadOf(r, len(r.Value)), deadLetter: len(own) < len(r.Headers), sourceTime: framework.KeepsSourceTime(r.Headers),
	}
}

// readNewest leaves a partition that cannot be read for the survey to name.
func readNewest(ctx context.Context, reader TopicReader, partitions []snapshot.Fetch) (newest newestRecords) {
	ctx, cancel := context.WithTimeout(ctx, newestTime)
	defer cancel()
	for _, tail := range partitions {
		tail.From = max(tail.From, tail.Until-newestRead)
		var last []shownRecord
		reader.Scan(ctx, tail, func(record snapshot.Scanned) bool {
			if !record.Aborted && record.Damage == snapshot.Intact {
				last = append(last[max(0, len(last)-newestShown+1):], show(record.Record))
			}
			return true
		})
		if len(last) > 0 && (newest.records == nil || last[len(last)-1].at.After(newest.records[len(newest.records)-1].at)) {
			newest = newestRecords{tail.Partition, last}
		}
	}
	return newest
}

func (n newestRecords) areDeadLetters() bool {
	return slices.ContainsFunc(n.records, func(r shownRecord) bool { return r.deadLetter })
}

func (n newestRecords) haveSourceTimes() bool {
	return slices.ContainsFunc(n.records, func(r shownRecord) bool { return r.sourceTime })
}

func (n newestRecords) write(w phrase.Lines, showPayload bool) {
	if len(n.records) == 0 {
		w.Say("No committed record is among the last %d offsets of any partition that was read.", newestRead)
		return
	}
	w.Say("")
	w.Say("The newest records are in partition %d.", n.partition)
	w.Say("")
	rows := [][]string{{"OFFSET", "TIMESTAMP", "SIZE", "FORMAT", "HEADERS"}}
	for _, r := range n.records {
		rows = append(rows, r.row)
	}
	w.Table(rows)
	w.Say("")
	if !showPayload {
		w.Say("Add --show-payload to see keys, values and header values, which may hold private data.")
		return
	}
	for _, r := range n.records {
		r.payload.writePayload(w)
	}
}

func excerpt(data []byte) string { return excerptOf(data, len(data)) }

// excerptOf takes the start of some bytes, and the size that they had.
func excerptOf(data []byte, size int) string {
	switch {
	case data == nil:
		return "(null)"
	case size == 0:
		return "(empty)"
	case size > excerptBytes:
		return phrase.Printable(fmt.Sprintf("%s ... (%d more bytes)", data[:excerptBytes], size-excerptBytes))
	default:
		return phrase.Printable(string(data))
	}
}
