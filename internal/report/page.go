package report

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// pageSize bounds every list on the page, which keeps it quick on a phone however much is wrong.
const pageSize = 100

// page is the data of status.html.
type page struct {
	Now      time.Time
	Status   Status
	Headline string
	Unread   []findings.Source

	Filter     string
	Filterable bool
	Alerts     []alertCount
	Findings   []sourced
	Matches    int
	// First and Last number the findings shown, from 1. Previous and Next are page numbers, or 0.
	First, Last, Previous, Next int

	Sources []sourceCard
}

type alertCount struct {
	Alert    string
	Severity findings.Severity
	Count    int
}

type sourceCard struct {
	findings.Source
	Problems   clipped[snapshot.Problem]
	Discovered clipped[findings.Discovered]
}

type clipped[T snapshot.Problem | findings.Discovered] struct {
	Shown []T
	More  int
}

func clip[T snapshot.Problem | findings.Discovered](all []T) clipped[T] {
	n := min(len(all), pageSize)
	return clipped[T]{all[:n], len(all) - n}
}

func newPage(s Summary, query url.Values) page {
	p := page{
		Now: s.at, Status: s.Status(), Headline: s.headline(), Unread: s.unread(),
		Filter: strings.TrimSpace(query.Get("q")), Alerts: countAlerts(s.findings),
	}
	p.Filterable = p.Filter != "" || len(s.findings) > 10
	words := strings.Fields(strings.ToLower(p.Filter))
	number, _ := strconv.Atoi(query.Get("page")) // anything else is the first page
	p.turnTo(number, slices.DeleteFunc(s.findings, func(f sourced) bool {
		return !matches(words, f.Subject, f.Alert, f.Source.Name, string(f.Severity))
	}))
	for _, src := range s.sources {
		discovered := slices.DeleteFunc(slices.Clone(src.Discovered), func(d findings.Discovered) bool { return !matches(words, d.Subject, src.Name) })
		p.Filterable = p.Filterable || len(discovered) > pageSize
		p.Sources = append(p.Sources, sourceCard{src, clip(src.Health.Problems), clip(discovered)})
	}
	return p
}

// turnTo shows the nearest page that exists: findings come and go while a page stays open.
func (p *page) turnTo(number int, found []sourced) {
	pages := (len(found) + pageSize - 1) / pageSize
	number = max(1, min(number, pages))
	p.Matches, p.Previous = len(found), number-1
	p.First, p.Last = (number-1)*pageSize+1, min(number*pageSize, len(found))
	p.Findings = found[p.First-1 : p.Last]
	if number < pages {
		p.Next = number + 1
	}
}

// matches reports whether each lower-case word occurs in the subject or in one of the names.
func matches(words []string, subject findings.Subject, names ...string) bool {
	if len(words) == 0 {
		return true
	}
	text := strings.ToLower(subject.Where() + " " + strings.Join(names, " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

// countAlerts relies on the findings' order, which keeps those of one alert together.
func countAlerts(found []sourced) []alertCount {
	var counts []alertCount
	for i, f := range found {
		if i == 0 || f.Alert != found[i-1].Alert || f.Severity != found[i-1].Severity {
			counts = append(counts, alertCount{Alert: f.Alert, Severity: f.Severity})
		}
		counts[len(counts)-1].Count++
	}
	return counts
}

// Age says how long before the page was made something happened.
func (p page) Age(t time.Time) string { return phrase.Span(p.Now.Sub(t)) }
