package alerts

import (
	"slices"
	"time"
)

// Severity says how soon an alert needs a person.
type Severity string

// The severities, worst first.
const (
	Critical Severity = "critical" // a page
	Warning  Severity = "warning"  // a ticket
	Info     Severity = "info"     // only for the dashboards and the status page
)

// Alert is one entry of the catalogue. Its rule is templates/<Name>.yml, and its runbook is runbooks/<Name>.md.
type Alert struct {
	Name     string
	Severity Severity
	// Rank orders the findings of one severity, lowest first. Consumers that cannot go on (from 100) come before
	// failures (from 200), risks (from 300) and the exporter's own troubles (from 400).
	Rank int
	// Subject holds the labels that tell one instance of the alert from another in the same cluster.
	Subject []string
	// Causes holds the values of a stall's cause label that this alert is for.
	Causes []string
	// Thresholds are the settings that the rule and the finding read.
	Thresholds []*Threshold
	// NeedsHistory marks an alert that only Prometheus can judge, so that it may fire without a finding.
	NeedsHistory bool
	// Summary is one sentence on what the alert means, for the notification and the index of runbooks.
	Summary string
	// When and Why fill the manual's table. In When, {flood-per-minute} stands for that threshold's default.
	When, Why string
}

// Covers reports whether a stall with this cause raises the alert.
func (a *Alert) Covers(cause string) bool { return slices.Contains(a.Causes, cause) }

// Group is one Prometheus rule group. Its rules run in order, so an alert may read what an earlier one records.
type Group struct {
	Name string
	// System is kafka, rabbitmq or poisonwatch. It names the rule file, and chooses each alert's command.
	System   string
	Interval time.Duration
	Alerts   []*Alert
}

// The subjects that alerts have.
var (
	aboutGroupPartition = []string{"consumergroup", "topic", "partition"}
	aboutGroupTopic     = []string{"consumergroup", "topic"}
	aboutPartition      = []string{"topic", "partition"}
	aboutTopic          = []string{"topic"}
	aboutQueue          = []string{"vhost", "queue"}
)

// Groups returns the whole catalogue, in the order of the rule files.
func Groups() []Group {
	return slices.Concat(kafkaStallGroups, kafkaTrafficGroups, poisonwatchGroups, rabbitMQGroups)
}

// All returns every alert of the catalogue.
func All() []*Alert {
	var all []*Alert
	for _, group := range Groups() {
		all = append(all, group.Alerts...)
	}
	return all
}
