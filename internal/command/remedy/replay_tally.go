package remedy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

// Outcome is what becomes of a dead letter. Only a sent one changes its place.
type Outcome string

// The outcomes. Send is for a plan, and becomes Sent or Refused.
const (
	Send          Outcome = "to_send"
	Sent          Outcome = "sent"
	AlreadySent   Outcome = "already_sent"
	NotSelected   Outcome = "not_selected"
	Surveyed      Outcome = "surveyed"
	OverLimit     Outcome = "over_limit"
	SkippedRecord Outcome = "skipped_record"
	BrokenRecord  Outcome = "broken_record"
	UnknownOrigin Outcome = "unknown_origin"
	UnknownTime   Outcome = "unknown_time"
	TargetGone    Outcome = "target_gone"
	Refused       Outcome = "refused"
)

// The outcomes of a dismissal, and of its undoing. Dismiss and Undismiss are for a plan.
const (
	Dismiss          Outcome = "to_dismiss"
	Dismissed        Outcome = "dismissed"
	AlreadyDismissed Outcome = "already_dismissed"
	Undismiss        Outcome = "to_undismiss"
	Undismissed      Outcome = "undismissed"
)

var outcomeWords = map[Outcome]string{
	Send:          "send back",
	Sent:          "sent",
	AlreadySent:   "sent by an earlier run",
	NotSelected:   "not selected",
	OverLimit:     "beyond --limit",
	SkippedRecord: "left out: it is the record that was skipped, and --all sends it too",
	BrokenRecord:  "left out: it is broken, and --all sends it too",
	UnknownOrigin: "stays: its origin is unknown, so name a target with --to",
	UnknownTime:   "stays: it carries no time, so leave out --since",
	TargetGone:    "stays: its target does not exist, or is hidden from this user",
	Refused:       "stays",

	Dismiss:          "dismiss",
	Dismissed:        "dismissed",
	AlreadyDismissed: "dismissed by an earlier run, which --undismiss takes back",
	Undismiss:        "make owed again",
	Undismissed:      "owed again",
}

// stuck reports whether the user asked for such a message to be sent, and it cannot be.
func (o Outcome) stuck() bool {
	return slices.Contains([]Outcome{UnknownOrigin, UnknownTime, TargetGone, Refused}, o)
}

// Kind is what the dead letters of one row of a report have in common.
type Kind struct {
	Exception string  `json:"exception,omitempty"`
	Source    string  `json:"source,omitempty"`
	Target    string  `json:"target,omitempty"`
	Outcome   Outcome `json:"outcome"`
	// Reason says why they were refused.
	Reason string `json:"reason,omitempty"`
}

// Row counts the dead letters of one kind.
type Row struct {
	Kind
	Count int64 `json:"count"`
}

// Tally accounts for each dead letter that was looked at.
type Tally struct {
	Examined    int64 `json:"examined"`
	ToSend      int64 `json:"to_send"`
	Sent        int64 `json:"sent"`
	AlreadySent int64 `json:"already_sent"`
	ToDismiss   int64 `json:"to_dismiss,omitempty"`
	Dismissed   int64 `json:"dismissed,omitempty"`
	// Stuck counts those that were selected, and cannot be sent.
	Stuck int64 `json:"stuck"`
	Rows  Rows  `json:"groups"`
}

// Rows counts dead letters by kind.
type Rows map[Kind]int64

// sorted puts the largest first.
func (r Rows) sorted() []Row {
	rows := []Row{}
	for kind, count := range r {
		if count > 0 {
			rows = append(rows, Row{kind, count})
		}
	}
	slices.SortFunc(rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(fmt.Sprint(a.Kind), fmt.Sprint(b.Kind)))
	})
	return rows
}

// MarshalJSON writes a list of Row.
func (r Rows) MarshalJSON() ([]byte, error) { return json.Marshal(r.sorted()) }

// maxRows bounds the report of a source whose every message has a class of its own. Further rows differ only by outcome.
const maxRows = 1000

func newTally() *Tally { return &Tally{Rows: Rows{}} }

func (t *Tally) add(kind Kind) { t.count(kind, 1) }

// settle gives some dead letters of the plan their final outcome.
func (t *Tally) settle(planned Kind, n int64, outcome Outcome, reason string) {
	t.count(planned, -n)
	planned.Outcome, planned.Reason = outcome, reason
	t.count(planned, n)
}

func (t *Tally) count(kind Kind, n int64) {
	t.Examined += n
	switch {
	case kind.Outcome == Send:
		t.ToSend += n
	case kind.Outcome == Sent:
		t.Sent += n
	case kind.Outcome == AlreadySent:
		t.AlreadySent += n
	case kind.Outcome == Dismiss:
		t.ToDismiss += n
	case kind.Outcome == Dismissed:
		t.Dismissed += n
	case kind.Outcome.stuck():
		t.Stuck += n
	}
	if _, known := t.Rows[kind]; !known && len(t.Rows) >= maxRows {
		kind = Kind{Exception: flood.Others, Source: flood.Others, Outcome: kind.Outcome}
	}
	t.Rows[kind] += n
}

// write prints the rows that pass keep, the largest first.
func (t *Tally) write(o Options, keep func(Outcome) bool) {
	var rows [][]string
	for _, r := range t.Rows.sorted() {
		if keep(r.Outcome) {
			rows = append(rows, []string{humanize.Comma(r.Count), r.Exception, r.Source, r.Target, strings.TrimSuffix(outcomeWords[r.Outcome]+": "+r.Reason, ": ")})
		}
	}
	o.table(rows, "TARGET", "OUTCOME")
}

// hasOnlyRepeats reports whether an earlier run has sent all of a file that this one would. While anything is left, a run repeats nothing.
func (t *Tally) hasOnlyRepeats() bool { return t.AlreadySent > 0 && t.ToSend+t.Stuck == 0 }

func anyOutcome(Outcome) bool { return true }

// warnOfUnusedTarget is for the user who takes --to for a redirection.
func (t *Tally) warnOfUnusedTarget(to string, n *Notices) {
	if to != "" && slices.ContainsFunc(t.Rows.sorted(), func(r Row) bool { return r.Outcome == Send && r.Target != to }) {
		n.warn("--to is only for dead letters whose origin is unknown. The others go back to their own source, not to %q.", to)
	}
}

// stuckError makes a replay fail if it left behind what it was asked to send.
func (t *Tally) stuckError(noun string) error {
	if t.Stuck == 0 {
		return nil
	}
	var reasons []string
	for _, r := range t.Rows.sorted() {
		reason := cmp.Or(r.Reason, strings.TrimPrefix(outcomeWords[r.Outcome], "stays: "))
		if r.Outcome.stuck() && !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
	}
	return fmt.Errorf("%s could not be sent, and none of them is lost: %s", phrase.Count(t.Stuck, noun), strings.Join(reasons, "; "))
}
