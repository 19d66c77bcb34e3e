// Package findings turns verdicts into findings: what is wrong, with the evidence and the next command.
//
// Each kind of finding is one check, in a file of its own, and names its alert in the catalogue.
// The lists of checks are in kafka_stalls.go, kafka_traffic.go and rabbitmq.go.
package findings

import (
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Severity says how soon a finding needs a person.
type Severity string

// The severities, worst first.
const (
	Critical = Severity(alerts.Critical)
	Warning  = Severity(alerts.Warning)
	// Suspect stood still, circled or flooded for a whole audit, but for less than its threshold.
	Suspect Severity = "suspect"
	Info             = Severity(alerts.Info)
)

// Finding is one thing that is wrong, with its evidence. Names in it are raw: each view escapes them.
type Finding struct {
	// Severity is the alert's, unless the check gives a milder one to something that would not fire yet.
	Severity Severity `json:"severity"`
	// Alert is the alert that covers the finding, and so names its runbook.
	Alert string `json:"alert"`
	// Rank is the alert's place among those of one severity.
	Rank  int    `json:"-"`
	Title string `json:"title"`
	Subject
	// Cause is a stall's cause, as in the metrics.
	Cause    string `json:"cause,omitempty"`
	Evidence string `json:"evidence"`
	// Culprit is the record that is most likely at fault, if there is one.
	Culprit *culprit.Evidence `json:"culprit,omitempty"`
	// WayOut says what to do, in order.
	WayOut []Step    `json:"-"`
	Since  time.Time `json:"since,omitzero"`
	// Command is the next command to run, as an argument list. By default it explains the subject.
	Command []string `json:"-"`
	History History  `json:"history,omitzero"`
	// SeenAt is set only on a finding that can no longer be seen: it is the time of the last poll that had it.
	SeenAt time.Time `json:"last_seen,omitzero"`
}

// Step is one piece of advice. Its command, if it has one, runs as it stands.
type Step struct {
	Text    string
	Command []string
}

// History is the recent course of the one figure that matters most to a finding.
type History struct {
	Label  string           `json:"label"`
	Points []snapshot.Point `json:"points"`
}

// Discovered is a dead-letter topic or an error queue.
type Discovered struct {
	Subject
	Reason  string   `json:"reason"`
	Sources []string `json:"sources,omitempty"`
}

// Source is what one cluster's last poll showed.
type Source struct {
	System   string
	Name     string
	Settings Settings
	// Health.At is zero until the first poll has finished.
	Health     snapshot.Health
	Took       time.Duration
	Watching   string // such as "12 groups, 340 partitions"
	Findings   []Finding
	Discovered []Discovered
	// LastSeen holds earlier findings whose subjects could not be read this time.
	LastSeen []Finding
	// FirstRead is when the exporter first reached the cluster.
	FirstRead time.Time

	read      map[Subject]bool // filled only if the poll was not complete
	undecided []undecided
	slow      []slowConsumer
}
