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
	lastSeen  []sourced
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
		s.undecided += len(source.Undecided())
	}
	slices.SortFunc(s.findings, worstFirst)
	slices.SortFunc(s.lastSeen, worstFirst)
	return s
}

// everything returns the findings and those last seen in one new list, worst first.
func (s Summary) everything() []sourced {
	all := slices.Concat(s.findings, s.lastSeen)
	if len(s.lastSeen) > 0 {
		slices.SortFunc(all, worstFirst)
	}
	return all
}

// worstFirst is a total order, so that nothing changes place between two refreshes of the page.
func worstFirst(a, b sourced) int {
	if a.Severity != b.Severity {
		return slices.Index(severities, a.Severity) - slices.Index(severities, b.Severity)
	}
	return cmp.Or(
		cmp.Compare(a.Rank, b.Rank),
		strings.Compare(a.Alert, b.Alert),
		a.Since.Compare(b.Since),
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
