package alerts

import (
	"slices"
	"strings"
	"sync"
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

// RulesVersion is exported by the exporter and written into the rules, which raise PoisonwatchRulesOutdated if theirs is lower.
// It rises by itself with each new alert or gauge.
func RulesVersion() int {
	const otherChanges = 0 // raise it to outdate the rules for any other reason, and by more than any entries that go
	version := otherChanges
	for _, alert := range All() {
		version += 1 + len(alert.Gauges)
	}
	return version
}

// Bridge is how long a rule goes by an exporter's last word while none is scraped, as between two pods.
// The exporter says for longer than this that a finding has ended, so that the last word is never an old one.
const Bridge = 10 * time.Minute

// Alert is one entry of the catalogue. Its rule is made from the entry, and its runbook is runbooks/<Name>.md.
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

	// Gauges are the figures of which one must reach its threshold. Without any, the rule reads the finding itself.
	Gauges []*Gauge
	// For is how long that must last before the alert fires. It is nil for at once.
	For *Threshold
	// Outlasts is how long the finding of an alert that has fired stays open after its cause was last seen, so that it does not flap.
	Outlasts time.Duration
	// IsState is set if that cause lasts until somebody acts, as a failed task does. Any other that is outlasted is a rate over a window.
	IsState bool
	// HasTemplate marks an alert that Prometheus judges, from its history or the exporter's health. It has no finding,
	// and its rule is templates/<Name>.yml, which may read TemplateThreshold.
	HasTemplate       bool
	TemplateThreshold *Threshold

	// Summary is one sentence on what the alert means, for the notification and the index of runbooks.
	Summary string
	// When and Why fill the manual's table, and Why is the rule's comment. In When, {flood-per-minute} stands for that threshold's default.
	When, Why string
}

// Gauge is a figure that a check measures, and that the check and the rule compare with the same threshold.
type Gauge struct {
	// Name is the metric's, without "poisonwatch_".
	Name, Help string
	Threshold  *Threshold
	// Below is set if the trouble lies under the threshold, and not at or over it.
	Below bool
}

// Thresholds returns the settings that change the alert.
func (a *Alert) Thresholds() []*Threshold {
	var all []*Threshold
	for _, gauge := range a.Gauges {
		all = append(all, gauge.Threshold)
	}
	return slices.DeleteFunc(append(all, a.TemplateThreshold, a.For), func(t *Threshold) bool { return t == nil || t.Name == "" })
}

// Wait returns how long the alert's condition must last before it fires.
func (a *Alert) Wait(in Thresholds) time.Duration {
	if a.For == nil {
		return 0
	}
	return in.Duration(a.For)
}

// IsStallPage reports whether the alert is a page that stands until its subject is seen to move.
func (a *Alert) IsStallPage() bool { return a.Severity == Critical && len(a.Causes) > 0 }

// RestsOnWindow reports whether the alert's finding goes out of date while nobody watches.
func (a *Alert) RestsOnWindow() bool { return a.Outlasts > 0 && !a.IsState }

// Covers reports whether a stall with this cause raises the alert.
func (a *Alert) Covers(cause string) bool { return slices.Contains(a.Causes, cause) }

// Group is one Prometheus rule group. Its rules run in order, so an alert may read what an earlier rule records.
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

// How long findings that rest on a rate outlast their cause.
const (
	pageOutlasts   = 5 * time.Minute
	ticketOutlasts = 3 * time.Minute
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

// Named returns the alert of that name in any letter case, or nil.
func Named(name string) *Alert { return byName()[strings.ToLower(name)] }

var byName = sync.OnceValue(func() map[string]*Alert {
	named := map[string]*Alert{}
	for _, alert := range All() {
		named[strings.ToLower(alert.Name)] = alert
	}
	return named
})
