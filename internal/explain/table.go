package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/poisonwatch/poisonwatch/internal/report"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	rowsBefore      = 3
	maxPayloadShown = 4 << 10
	maxHeadersShown = 20
)

// row is a record in the table, with a word on why it is there.
type row struct {
	snapshot.Record
	note string
}

// rows picks the last good records, the one that the group waits on, and the bad one if that is a later one.
func (w window) rows(bad int) []row {
	rows := append(plainRows(w.Before, rowsBefore), row{w.Waiting[0], "waits here >"})
	if bad > 0 {
		rows = append(append(rows, plainRows(w.Waiting[1:bad], rowsBefore)...), row{w.Waiting[bad], "suspect >"})
	}
	return rows
}

// plainRows takes the last n records.
func plainRows(records []snapshot.Record, n int) (rows []row) {
	for _, r := range records[max(0, len(records)-n):] {
		rows = append(rows, row{Record: r})
	}
	return rows
}

// ranked reads as "a (3), b (1)", the most frequent first.
func ranked(counts map[string]int) string {
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) })
	names = names[:min(len(names), namesShown)]
	for i, name := range names {
		names[i] = fmt.Sprintf("%s (%d)", name, counts[name])
	}
	return strings.Join(names, ", ")
}

func (e *Explanation) printRecords(rows []row, values reading) {
	table := tabwriter.NewWriter(e.Out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\t\tOFFSET\tTIMESTAMP\tSIZE\tFORMAT\tHEADERS")
	for _, r := range rows {
		names := headerNames(r.Record)
		if len(names) > maxHeadersShown {
			names = append(names[:maxHeadersShown], "...")
		}
		fmt.Fprintf(table, "\t%s\t%d\t%s\t%d B\t%s\t%s\n", r.note, r.Offset, r.Time.UTC().Format("2006-01-02T15:04:05.000Z"),
			len(r.Value), values.label(r.Value), cmp.Or(report.Printable(strings.Join(names, ", ")), "-"))
	}
	table.Flush()
	fmt.Fprintln(e.Out)
	if !e.ShowPayload {
		return
	}
	for _, r := range rows {
		fmt.Fprintf(e.Out, "  Offset %d\n    key:   %s\n    value: %s\n", r.Offset, payload(r.Key), payload(r.Value))
		for _, h := range r.Headers[:min(len(r.Headers), maxHeadersShown)] {
			fmt.Fprintf(e.Out, "    header %s: %s\n", report.Printable(h.Name), payload(h.Value))
		}
	}
	fmt.Fprintln(e.Out)
}

func payload(data []byte) string {
	switch {
	case data == nil:
		return "(null)"
	case len(data) == 0:
		return "(empty)"
	case len(data) > maxPayloadShown:
		return payload(data[:maxPayloadShown]) + " ... (" + strconv.Itoa(len(data)-maxPayloadShown) + " more bytes)"
	default:
		return report.Printable(string(data))
	}
}
