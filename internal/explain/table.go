package explain

import (
	"cmp"
	"fmt"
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
	var rows []row
	for _, r := range w.Before[max(0, len(w.Before)-rowsBefore):] {
		rows = append(rows, row{Record: r})
	}
	rows = append(rows, row{w.Waiting[0], "waits here >"})
	if bad > 0 {
		for _, r := range w.Waiting[max(1, bad-rowsBefore):bad] {
			rows = append(rows, row{Record: r})
		}
		rows = append(rows, row{w.Waiting[bad], "suspect >"})
	}
	return rows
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
