package scorecard

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// baselines are the rules of baselines.rules.yml, in the order of their columns.
var baselines = []struct{ alert, title string }{
	{"BaselineLag", "`lag > 100`"},
	{"BaselineUnchanged", "Offset unchanged, lag > 0"},
}

// writeTable prints the totals and the rows, in Markdown.
func writeTable(out io.Writer, results []result) {
	kafka := slices.DeleteFunc(slices.Clone(results), func(r result) bool { return !r.onKafka() })
	rabbitMQ := slices.DeleteFunc(slices.Clone(results), result.onKafka)

	fmt.Fprint(out, "\n| Rules | Missed incidents | False pages |\n|---|---|---|\n")
	ours := func(r result) (missed, falsePage bool) { return r.missed, r.falsePage }
	writeTotals(out, "poisonwatch, Kafka", kafka, ours)
	for _, b := range baselines {
		// A baseline has one level. So it gets the credit for an incident that needs only a ticket, and for a late alert.
		writeTotals(out, b.title+", Kafka", kafka, func(r result) (missed, falsePage bool) {
			fired := slices.Contains(r.seen.baselines, b.alert)
			return r.isIncident() && !fired, !r.isIncident() && fired
		})
	}
	writeTotals(out, "poisonwatch, RabbitMQ", rabbitMQ, ours)

	writeRows(out, kafka, true)
	writeRows(out, rabbitMQ, false)
	fmt.Fprintln(out)
}

func (r result) onKafka() bool    { return r.site == kafkaSite || r.site == restartSite }
func (r result) isIncident() bool { return r.want.least != silence }

func writeTotals(out io.Writer, title string, results []result, score func(result) (missed, falsePage bool)) {
	if len(results) == 0 {
		return
	}
	var incidents, missed, falsePages int
	for _, r := range results {
		wasMissed, wasFalse := score(r)
		incidents, missed, falsePages = incidents+count(r.isIncident()), missed+count(wasMissed), falsePages+count(wasFalse)
	}
	fmt.Fprintf(out, "| %s | %d of %d | %d, with %d healthy rows |\n", title, missed, incidents, falsePages, len(results)-incidents)
}

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}

func writeRows(out io.Writer, results []result, withBaselines bool) {
	if len(results) == 0 {
		return
	}
	line := func(cells []string) { fmt.Fprintf(out, "| %s |\n", strings.Join(cells, " | ")) }
	head := []string{"Row", "What happens", "Should arrive", "Arrived"}
	if withBaselines {
		head = append(head, baselines[0].title, baselines[1].title)
	}
	fmt.Fprintln(out)
	line(head)
	fmt.Fprintln(out, strings.Repeat("|---", len(head))+"|")
	for _, r := range results {
		cells := []string{"`" + r.name + "`", r.storyWithNote(), r.want.String(), r.arrived()}
		for _, b := range baselines[:len(head)-len(cells)] {
			cells = append(cells, []string{"silent", "fires"}[count(slices.Contains(r.seen.baselines, b.alert))])
		}
		line(cells)
	}
}

func (r row) storyWithNote() string {
	if r.note == "" {
		return r.story
	}
	return r.story + " *(" + r.note + ")*"
}

// arrived describes the first of the loudest notifications.
func (r result) arrived() string {
	text := "nothing"
	if len(r.seen.arrivals) > 0 {
		loudest := slices.MaxFunc(r.seen.arrivals, func(a, b arrival) int { return int(a.level - b.level) })
		text = fmt.Sprintf("%s at %s, `%s`", loudest.level, clock(unscaled(loudest.at.Sub(r.began))), loudest.alert)
		if loudest.pending {
			text = "pending " + text
		}
	}
	if r.fault != "" {
		text = "**Wrong:** " + text
	}
	return text
}
