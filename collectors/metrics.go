// Package collectors declares the metrics, and turns a poll's verdicts into their series.
package collectors

import (
	"slices"
	"strings"
)

// Metric describes one exported metric. Every series also has the label broker_cluster.
type Metric struct {
	Name    string
	Help    string
	Counter bool
	Labels  []string

	index        int
	sortedLabels []declaredLabel // with clusterLabel
}

const clusterLabel = "broker_cluster"

// declaredLabel is a label, and where it stands in Metric.Labels.
type declaredLabel struct {
	name     string
	position int
}

// Metrics describes every metric that a source can export.
func Metrics() []Metric {
	out := make([]Metric, len(table))
	for i, m := range table {
		out[i] = *m
		out[i].Labels = slices.Clone(m.Labels)
	}
	return out
}

var table []*Metric

// metric declares a metric of our own.
func metric(name, labels, help string) *Metric { return declare("poisonwatch_"+name, labels, help) }

// declare adds a metric to the table: a counter if its name ends in _total, otherwise a gauge.
func declare(name, labels, help string) *Metric {
	m := &Metric{
		Name:    name,
		Help:    help,
		Counter: strings.HasSuffix(name, "_total"),
		Labels:  strings.Fields(labels),
		index:   len(table),
	}
	for position, name := range append(slices.Clone(m.Labels), clusterLabel) {
		m.sortedLabels = append(m.sortedLabels, declaredLabel{name, position})
	}
	slices.SortFunc(m.sortedLabels, func(a, b declaredLabel) int { return strings.Compare(a.name, b.name) })
	table = append(table, m)
	return m
}

var (
	sourceUp = metric("source_up", "system",
		"1 if the last poll reached the cluster. Absent until the first poll has finished.")
	sourceComplete = metric("source_complete", "system",
		"1 if the last poll also read everything it should have.")
	sourceInfo = metric("source_info", "system program flags",
		"Always 1. How a command starts, and the flags with which it reaches the cluster. They hold no secret.")
	sourceStateSaved = metric("source_state_saved", "system",
		"0 if the cluster's state file could not be written at the last try. Otherwise 1.")
	sourcePolls = metric("source_polls_total", "system",
		"Polls finished, whatever the outcome.")
	sourcePollDuration = metric("source_poll_duration_seconds", "system",
		"How long the last poll took.")
	sourceLastSuccess = metric("source_last_success_timestamp_seconds", "system",
		"When a poll last reached the cluster. Absent if none has.")
	sourceErrors = metric("source_errors_total", "system kind",
		"Things that polls could not read, by kind: unreachable, timeout, tls, authentication, permission, bad_response, unavailable or limit.")
	sourceSeriesDropped = metric("source_series_dropped", "system",
		"Series of healthy detail left out of this scrape because of the series cap.")
)
