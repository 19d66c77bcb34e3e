// Package report shows findings: as a web page, as terminal text and as JSON.
package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

// Status is the verdict on all sources together.
type Status string

// The statuses. A critical finding outranks an unread source, because it is known to need a person.
// An unread source outranks a warning, because it may hide something worse.
const (
	StatusHealthy  Status = "healthy"
	StatusWarning  Status = "warning"
	StatusUnknown  Status = "unknown"
	StatusCritical Status = "critical"
)

var severities = []findings.Severity{findings.Critical, findings.Warning, findings.Suspect, findings.Info}

// Summary is what every view shows: all findings, worst first, and the sources that they came from.
type Summary struct {
	// Links shape the addresses and commands that the views print.
	Links config.Links

	at       time.Time
	sources  []findings.Source
	findings []sourced
	// lastSeen are the findings whose subjects cannot be read now. They count in no status.
	lastSeen []sourced
	// ended are the findings that are over, the latest first.
	ended     []sourced
	counts    map[findings.Severity]int
	undecided int
}

// sourced is a finding and the cluster that it is in.
type sourced struct {
	*findings.Finding
	Source *findings.Source
}

// Address is the path of the finding's own page, from the status page's root.
func (f sourced) Address() string { return f.Source.Address(f.Finding) }

// Runbook is the path of the runbook, with the finding's names filled in.
func (f sourced) Runbook() string { return "runbooks/" + f.Alert + "?" + f.Source.Query(f.Subject) }

// Summarize gathers the sources' findings as they stand at the given time.
func Summarize(at time.Time, sources []findings.Source) Summary {
	total := 0
	for i := range sources {
		total += len(sources[i].Findings)
	}
	s := Summary{at: at, sources: sources, findings: make([]sourced, 0, total), counts: map[findings.Severity]int{}}
	for i := range sources {
		source := &sources[i]
		for j := range source.Findings {
			s.findings = append(s.findings, sourced{&source.Findings[j], source})
			s.counts[source.Findings[j].Severity]++
		}
		for j := range source.LastSeen {
			s.lastSeen = append(s.lastSeen, sourced{&source.LastSeen[j], source})
		}
		for j := range source.Ended {
			s.ended = append(s.ended, sourced{&source.Ended[j], source})
		}
		s.undecided += len(source.Undecided())
	}
	slices.SortFunc(s.findings, worstFirst)
	slices.SortFunc(s.lastSeen, worstFirst)
	slices.SortFunc(s.ended, func(a, b sourced) int { return cmp.Or(b.Ended.Compare(a.Ended), worstFirst(a, b)) })
	return s
}

// everything returns all that has a card among the open findings in one new list, worst first.
func (s Summary) everything() []sourced {
	all := slices.Concat(s.findings, s.lastSeen)
	for i := range s.sources {
		for j := range s.sources[i].BetweenPauses {
			all = append(all, sourced{&s.sources[i].BetweenPauses[j], &s.sources[i]})
		}
	}
	if len(all) > len(s.findings) {
		slices.SortFunc(all, worstFirst)
	}
	return all
}

// isGrave is true of a page, and of a suspect that only lacks the time to be one.
func (f sourced) isGrave() bool {
	return f.Severity == findings.Critical || f.Severity == findings.Suspect && f.Culprit.IsStrong()
}

// urgency is lowest for the worst. A grave suspect comes before the warnings.
func (f sourced) urgency() int {
	if f.Severity == findings.Suspect && f.isGrave() {
		return 1
	}
	return 2 * slices.Index(severities, f.Severity)
}

// began orders findings of one kind. All suspects begin with the watch, so they go by the age of their records.
// A slow consumer begins again with each pause, which must not move its card.
func (f sourced) began() time.Time {
	switch {
	case f.Severity == findings.Suspect:
		return cmp.Or(f.WrittenAt, f.Since)
	case f.Severity == findings.Info && f.Cause != "":
		return time.Time{}
	default:
		return f.Since
	}
}

// worstFirst is a total order, so that nothing changes place between two refreshes of the page.
func worstFirst(a, b sourced) int {
	if order := a.urgency() - b.urgency(); order != 0 {
		return order
	}
	return cmp.Or(
		cmp.Compare(a.Rank, b.Rank),
		strings.Compare(a.Alert, b.Alert),
		a.began().Compare(b.began()),
		strings.Compare(a.Source.Name, b.Source.Name),
		a.Compare(b.Subject),
		strings.Compare(a.Title, b.Title),
	)
}

// Status judges the sources together.
func (s Summary) Status() Status {
	switch {
	case s.counts[findings.Critical] > 0:
		return StatusCritical
	case len(s.unread()) > 0:
		return StatusUnknown
	case s.counts[findings.Warning]+s.counts[findings.Suspect] > 0:
		return StatusWarning
	case s.undecided > 0:
		return StatusUnknown
	default:
		return StatusHealthy
	}
}

// unread returns the sources that were not read in full.
func (s Summary) unread() []findings.Source {
	return slices.DeleteFunc(slices.Clone(s.sources), func(src findings.Source) bool { return src.Health.Complete() })
}

// headline counts what needs a person. It says "Nothing wrong" only if everything was read and judged.
func (s Summary) headline() string {
	var parts []string
	if n := s.counts[findings.Critical]; n > 0 {
		parts = append(parts, humanize.Comma(int64(n))+" critical")
	}
	for _, severity := range []findings.Severity{findings.Warning, findings.Suspect} {
		if n := s.counts[severity]; n > 0 {
			parts = append(parts, phrase.Count(n, string(severity)))
		}
	}
	found := strings.Join(parts, ", ")
	switch {
	case len(s.unread()) == 0 && s.undecided > 0:
		return cmp.Or(found, "Cannot tell yet")
	case len(s.unread()) == 0:
		return cmp.Or(found, "Nothing wrong")
	case found != "":
		return found + ", and cannot see everything"
	case slices.ContainsFunc(s.sources, func(src findings.Source) bool { return src.Health.Up }):
		return "Cannot see everything"
	default:
		return "Cannot see"
	}
}

// state says in a few words how the last poll went.
func state(s findings.Source) string {
	switch {
	case s.Health.At.IsZero():
		return "not read yet"
	case !s.Health.Up:
		return "cannot be read"
	case !s.Health.Complete():
		return "partly read"
	default:
		return "fully read"
	}
}
