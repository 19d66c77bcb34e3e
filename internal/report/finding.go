// Package report turns verdicts into findings, and findings into a web page, terminal text and JSON.
package report

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Severity says how soon a finding needs a person.
type Severity string

// The severities, worst first.
const (
	Critical Severity = "critical"
	Warning  Severity = "warning"
	// Suspect stood still, circled or flooded for a whole audit, but for less than its threshold.
	Suspect Severity = "suspect"
	Info    Severity = "info"
)

// Subject says where a finding is. Fields that do not apply are empty.
type Subject struct {
	Group     string `json:"consumergroup,omitempty"`
	Topic     string `json:"topic,omitempty"`
	Partition *int32 `json:"partition,omitempty"`
	Offset    *int64 `json:"offset,omitempty"`
	VHost     string `json:"vhost,omitempty"`
	Queue     string `json:"queue,omitempty"`
}

// Finding is one thing that is wrong, with its evidence. Names in it are raw: each view escapes them.
type Finding struct {
	Severity Severity `json:"severity"`
	// Alert is the alert that covers the finding, and so names its runbook.
	Alert string `json:"alert"`
	Title string `json:"title"`
	Subject
	Evidence string    `json:"evidence"`
	Since    time.Time `json:"since,omitzero"`
	// Command is the next command to run, as an argument list.
	Command []string `json:"-"`
	History History  `json:"history,omitzero"`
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
	System string
	Name   string
	// Health.At is zero until the first poll has finished.
	Health     snapshot.Health
	Took       time.Duration
	Watching   string // such as "12 groups, 340 partitions"
	Findings   []Finding
	Discovered []Discovered
}
