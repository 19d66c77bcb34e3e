// Package findings turns verdicts into findings. A finding is the exporter's one decision on an incident: its subject,
// start, evidence, advice and command. The rules, the status page, check, explain and the runbooks only show it.
//
// Each kind of finding is one check, in a file of its own, and names its alert in the catalogue.
// The lists of checks are in kafka_stalls.go, kafka_traffic.go and rabbitmq.go.
// After the checks, Conclude carries findings on from the poll before, and gives the gauges and texts for the rules.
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
	// Advice is the kind of cure for a Kafka consumer that stands still.
	Advice Advice `json:"advice,omitempty"`
	// WayOut says what to do, in order.
	WayOut []Step    `json:"-"`
	Since  time.Time `json:"since,omitzero"`
	// StartUnknown is set if the trouble was there when the exporter first looked, so it has lasted at least since Since.
	StartUnknown bool `json:"start_unknown,omitempty"`
	// WrittenAt is the time of the record at which a Kafka group stands, or zero.
	WrittenAt time.Time `json:"-"`
	// LettersSince is the --since that selects a flood's own dead letters. It is zero if the flood was under way at the first look.
	LettersSince time.Time `json:"letters_since,omitzero"`
	// Command is the next command to run, as an argument list. By default it explains the subject.
	Command []string `json:"-"`
	History History  `json:"history,omitzero"`
	// SeenAt is set only on a finding that can no longer be seen: it is the time of the last poll that had it.
	SeenAt time.Time `json:"last_seen,omitzero"`
	// Ended is set only on a finding that is over.
	Ended time.Time `json:"ended,omitzero"`
	// Ending says how, as far as that is known. EndUnseen is set if the finding was closed, but its trouble was not seen to end.
	Ending    string `json:"ending,omitempty"`
	EndUnseen bool   `json:"end_unseen,omitempty"`
	// PartOf names the page that speaks for this finding, which meanwhile raises no alert of its own.
	PartOf string `json:"part_of,omitempty"`

	// Gist is the part of the evidence for a notification. It becomes a label, and so holds no count or time that moves.
	Gist string `json:"-"`
	// Figure is the one count that a notification has.
	Figure Figure `json:"-"`
	// Reason is the alert's label of that name, if it has one.
	Reason string `json:"-"`

	course course
}

// Figure is a count that moves. Format is a sentence with one verb of printf for it, or empty.
type Figure struct {
	Format string  `json:"format"`
	Value  float64 `json:"value"`
}

// Step is one piece of advice. Its command, if it has one, runs as it stands.
type Step struct {
	Text    string   `json:"text"`
	Command []string `json:"command,omitempty"`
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
	// Ended holds the findings that have ended lately, oldest first.
	Ended []Finding
	// BetweenPauses holds the slow consumers that have lately moved on. Only the page shows them.
	BetweenPauses []Finding
	Listing       Listing
	// FirstRead is when the exporter first reached the cluster.
	FirstRead time.Time
	// NotSaved says why the state file cannot be written, or is empty.
	NotSaved string

	// Readings, Notices and Unmoved are what the rules read.
	Readings []Reading
	Notices  []Notice
	Unmoved  []Subject

	coverage
	judged
	// open holds each finding that raises an alert or is part of one, seen in this poll or not.
	open []Finding
	// measured holds what the checks of this poll have compared with a threshold.
	measured []Reading
	// sampled holds the topics whose payloads are watched.
	sampled []*snapshot.Topic
	// speakers lists the pages that would speak for a finding.
	speakers map[key][]key
}
