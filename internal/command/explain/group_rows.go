package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/record/payload"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	rowsBefore = 3
	// maxRowBytes is how much of a key or a value is kept for the table.
	maxRowBytes = 1 << 20
)

// Row is a record in a partition's table. Its key and values are printable, and are shown only if payloads were asked for.
type Row struct {
	Offset  int64       `json:"offset"`
	Time    time.Time   `json:"-"`
	Size    int         `json:"size"`
	Format  string      `json:"format"`
	Key     string      `json:"key"`
	Value   string      `json:"value"`
	Headers []RowHeader `json:"headers"`

	note string // why the record is in the table
}

// RowHeader is a header of a Row.
type RowHeader struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// surroundings keeps the last records that a group has read, and the first that it waits on.
type surroundings struct {
	from           int64
	before         []tableRecord
	aborted, first *tableRecord
}

// tableRecord is a record that may have been cut short, and the size that its value had.
type tableRecord struct {
	snapshot.Scanned
	size int
}

func toShow(record snapshot.Scanned) tableRecord {
	size := len(record.Value)
	record.Key, record.Value = record.Key[:min(len(record.Key), maxRowBytes)], record.Value[:min(size, maxRowBytes)]
	record.Headers = record.Headers[:min(len(record.Headers), headersShown)]
	record.Record = record.Detached()
	return tableRecord{record, size}
}

func (s *surroundings) see(record snapshot.Scanned) {
	switch {
	case record.LastOffset < s.from:
		if n := len(s.before); !record.Aborted && (n == 0 || record.Offset > s.before[n-1].Offset) {
			s.before = append(slices.Clone(s.before[max(0, n-rowsBefore+1):]), toShow(record))
		}
	case s.first != nil:
	case !record.Aborted:
		s.first = new(toShow(record))
	case s.aborted == nil:
		s.aborted = new(toShow(record))
	}
}

// describe fills in a partition's table. It reads the suspect again, because the search has kept no record.
func (s *surroundings) describe(ctx context.Context, r *searchRound, answer *PartitionAnswer) {
	records, notes := s.before, map[int64]string{}
	if len(s.before) > 0 {
		answer.lastRead = new(s.before[len(s.before)-1].Offset)
	}
	if s.aborted != nil {
		records, notes[s.aborted.Offset], answer.firstAborted = append(records, *s.aborted), "aborted >", new(s.aborted.Offset)
	}
	if s.first != nil {
		records, notes[s.first.Offset], answer.firstWaiting = append(records, *s.first), "waits here >", s.first.Offset
	}
	suspect := r.Offset
	if suspect == Any && len(answer.culprits) > 0 {
		suspect = answer.culprits[0].Offset
	}
	if suspect >= s.from && suspect < answer.place.log.Stable && notes[suspect] == "" {
		r.reader.Scan(ctx, snapshot.Fetch{Topic: answer.Topic, Partition: answer.Partition, From: suspect, Until: suspect + 1}, func(record snapshot.Scanned) bool {
			records = append(records, toShow(record))
			return false
		})
	}
	if notes[suspect] == "" {
		notes[suspect] = "suspect >"
	}
	var values [][]byte
	for _, record := range records {
		values = append(values, record.Value)
	}
	reading := payload.ChooseReading(values, nil)
	for _, record := range records {
		answer.rows = append(answer.rows, newRow(record, notes[record.Offset], reading))
	}
	if r.ShowPayload {
		answer.Records = answer.rows
	}
}

func newRow(record tableRecord, note string, reading payload.Reading) Row {
	node, row := reading.Decode(record.Value), payloadOf(record.Record, record.size)
	row.Time, row.Size, row.Format, row.note = record.Time, record.size, node.Kind.Format(), note
	switch {
	case record.Damage != snapshot.Intact:
		row.Format = "unreadable"
	case record.size > maxRowBytes:
		row.Format = "over 1 MiB"
	case node.Kind == payload.Framed:
		row.Format = node.Frame.ID.String()
	}
	if record.Codec != "" {
		row.Format += ", " + record.Codec
	}
	return row
}

// payloadOf fills in a record's key, value and headers. size is that of the whole value.
func payloadOf(record snapshot.Record, size int) Row {
	row := Row{Offset: record.Offset, Key: excerpt(record.Key), Value: excerptOf(record.Value, size)}
	for _, header := range record.Headers[:min(len(record.Headers), headersShown)] {
		row.Headers = append(row.Headers, RowHeader{excerpt([]byte(header.Name)), excerpt(header.Value)})
	}
	return row
}

func (r Row) writePayload(w phrase.Lines) {
	w.Say("  Offset %d", r.Offset)
	w.Say("    key:   %s", r.Key)
	w.Say("    value: %s", r.Value)
	for _, header := range r.Headers {
		w.Say("    header %s: %s", header.Name, header.Value)
	}
}

func writeRows(w phrase.Lines, rows []Row, showPayload bool) {
	table := [][]string{{" ", "OFFSET", "TIMESTAMP", "SIZE", "FORMAT", "HEADERS"}}
	for _, row := range rows {
		var names []string
		for _, header := range row.Headers {
			names = append(names, header.Name)
		}
		written := "-"
		if !row.Time.IsZero() {
			written = row.Time.UTC().Format("2006-01-02T15:04:05.000Z")
		}
		table = append(table, []string{cmp.Or(row.note, " "), fmt.Sprint(row.Offset), written, fmt.Sprint(row.Size, " B"), row.Format, strings.Join(names, ", ")})
	}
	w.Table(table)
	for i := 0; showPayload && i < len(rows); i++ {
		rows[i].writePayload(w)
	}
}
