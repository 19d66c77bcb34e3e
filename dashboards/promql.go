package main

import (
	"fmt"
	"strings"

	"github.com/poisonwatch/poisonwatch/alerts"
)

const (
	maxLines = 10  // of one query in a graph
	maxRows  = 200 // in a table
	maxShare = 50  // of those rows, for one group or reason
)

// subject is a kind of thing that a panel has a line or a row for.
type subject struct {
	labels   string // what tells one from another, beside broker_cluster
	matchers string // what narrows them down, beside the job and cluster variables
}

func (s subject) with(labels string) subject {
	s.labels += ", " + labels
	return s
}

func (s subject) where(matcher string) subject {
	s.matchers += ", " + matcher
	return s
}

func (s subject) key() string { return "broker_cluster, " + s.labels }

func (s subject) legend() string {
	return "{{" + strings.ReplaceAll(s.key(), ", ", "}} {{") + "}}"
}

func (s subject) series(metric string) string {
	return fmt.Sprintf(`poisonwatch_%s{job=~"$job", broker_cluster=~"$broker_cluster"%s}`, metric, s.matchers)
}

// once keeps one value for each subject, however many exporters report it.
func (s subject) once(expr string) string {
	return fmt.Sprintf("max by (%s) (%s)", s.key(), expr)
}

func (s subject) value(metric string) string { return s.once(s.series(metric)) }

// age is the seconds since a timestamp, by the exporter that has watched longest.
func (s subject) age(metric string) string { return s.once("time() - " + s.series(metric)) }

func (s subject) perMinute(counter string) string {
	return s.once("60 * rate(" + s.series(counter) + "[$__rate_interval])")
}

// only keeps the subjects of expr that are also in filter.
func (s subject) only(expr, filter string) string {
	return fmt.Sprintf("(%s) and on (%s) (%s)", expr, s.key(), filter)
}

// withLabelsOf copies labels from an info series to the subjects of expr, and drops the subjects that have none.
// Two exporters may disagree for a while, and a row needs one answer, so one is picked.
func (s subject) withLabelsOf(expr, info, labels string) string {
	return fmt.Sprintf("(%s) * on (%s) group_left (%s) topk by (%[2]s) (1, group by (%[2]s, %[3]s) (%[4]s))", expr, s.key(), labels, info)
}

func withCauses(alert *alerts.Alert) string {
	return `cause=~"` + strings.Join(alert.Causes, "|") + `"`
}

// highest keeps the subjects for which a gauge was highest in the time range. They are ranked
// once, at its end: topk at every step would draw a line for each one that ever led.
func (s subject) highest(expr, gauge string) string {
	return s.only(expr, s.top("max_over_time", gauge))
}

// busiest is highest for the growth of a counter.
func (s subject) busiest(expr, counter string) string {
	return s.only(expr, s.top("increase", counter))
}

func (s subject) top(overRange, metric string) string {
	return fmt.Sprintf("topk(%d, %s)", maxLines, s.once(overRange+"("+s.series(metric)+"[$__range] @ end())"))
}

var sources = subject{labels: "system"}

// sourceState is a source's gauge, and 0 for an hour after its last exporter has gone.
func sourceState(s subject, gauge string) string {
	return s.value(gauge) + " or 0 * " + s.once("last_over_time("+s.series("source_polls_total")+"[1h])")
}

// countIn counts findings. With none, it is 0 only if every cluster of the system was read
// in full, and otherwise -1, which a stat shows as unknown.
func countIn(system subject, findings string) string {
	return fmt.Sprintf("count(%s) or min(%s) - 1", findings, sourceState(system, "source_complete"))
}
