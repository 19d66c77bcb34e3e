package report

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// pageSize bounds every list on the page, which keeps it quick on a phone however much is wrong.
const pageSize = 100

// asideSize bounds a list that is not the page's subject.
const asideSize = 20

// frame is what every HTML page has.
type frame struct {
	// Root is the way up to the status page, such as "../".
	Root  string
	Title string
	Now   time.Time
	Links config.Links
	// Check is the command that looks at the clusters without the exporter.
	Check []string
}

func (s Summary) frame(title string) frame {
	return frame{Root: "./", Title: title, Now: s.at, Links: s.Links, Check: checkCommand(s.sources...)}
}

// checkCommand reaches all the clusters. Those of a file differ only in the flag that picks one.
func checkCommand(sources ...findings.Source) []string {
	command := []string{"poisonwatch", "check"}
	for i := range sources {
		for _, flag := range sources[i].Settings.Flags {
			if !slices.Contains(command, flag) && (len(sources) == 1 || !strings.HasPrefix(flag, "--cluster=")) {
				command = append(command, flag)
			}
		}
	}
	return command
}

// Age says how long before the page was made something happened.
func (f frame) Age(t time.Time) string { return phrase.Span(f.Now.Sub(t)) }

// framedCard is the data of the "card" template.
type framedCard struct {
	frame
	Card card
	// Whole is set on a finding's own page, which has room for the way out.
	Whole bool
}

// Saved is the command that lists the files which skips have saved.
func (framedCard) Saved() []string { return []string{"poisonwatch", "saved"} }

// Show puts a card into the frame.
func (f frame) Show(c card, whole bool) framedCard { return framedCard{f, c, whole} }

// page is the data of status.html.
type page struct {
	frame
	Status    Status
	Unread    []findings.Source
	Undecided int

	Filter string
	Tally  []titleCount
	Cards  []card
	Paging

	// Ended are the latest cards that are over. Watched is empty without a filter.
	Ended   clipped[card]
	Watched clipped[entry]
	Sources []sourceCard
}

// Paging says which part of a long list a page shows.
type Paging struct {
	Total int
	// First and Last number the items shown, from 1. Previous and Next are page numbers, or 0.
	First, Last, Previous, Next int
}

// turnTo returns the nearest page that exists: findings come and go while a page stays open.
func turnTo[T card | sourced | entry](items []T, query url.Values) ([]T, Paging) {
	number, _ := strconv.Atoi(query.Get("page")) // anything else is the first page
	pages := (len(items) + pageSize - 1) / pageSize
	number = max(1, min(number, pages))
	p := Paging{Total: len(items), First: (number-1)*pageSize + 1, Last: min(number*pageSize, len(items)), Previous: number - 1}
	if number < pages {
		p.Next = number + 1
	}
	return items[p.First-1 : p.Last], p
}

type titleCount struct {
	Title    string
	Severity findings.Severity
	Count    int
}

// Filter finds the cards that are counted.
func (c titleCount) Filter() string { return string(c.Severity) + ` "` + c.Title + `"` }

type sourceCard struct {
	findings.Source
	Problems   clipped[snapshot.Problem]
	Discovered clipped[findings.Discovered]
}

// Check is the command that tries the cluster again, and says what it meets.
func (c sourceCard) Check() []string { return append(checkCommand(c.Source), "--watch=5s") }

type clipped[T snapshot.Problem | findings.Discovered | card | entry] struct {
	Shown []T
	More  int
}

func clip[T snapshot.Problem | findings.Discovered | card | entry](all []T, most int) clipped[T] {
	n := min(len(all), most)
	return clipped[T]{all[:n], len(all) - n}
}

func newPage(s Summary, query url.Values) page {
	all := s.everything()
	p := page{
		frame:  s.frame(s.headline()),
		Status: s.Status(), Unread: s.unread(), Undecided: s.undecided,
		Filter: strings.TrimSpace(query.Get("q")), Tally: tally(all),
	}
	terms := parseFilter(p.Filter)
	p.Cards, p.Paging = turnTo(fold(slices.DeleteFunc(all, func(f sourced) bool { return !terms.matchesFinding(f) })), query)
	p.Ended = clip(fold(slices.DeleteFunc(slices.Clone(s.ended), func(f sourced) bool { return !terms.matchesFinding(f) })), pageSize)
	if len(terms) > 0 {
		p.Watched = clip(s.watched(terms.matchesEntry), asideSize)
	}
	for _, src := range s.sources {
		discovered := slices.DeleteFunc(slices.Clone(src.Discovered), func(d findings.Discovered) bool {
			return !terms.matches(nil, d.Where(), src.System, src.Name, d.Reason, strings.Join(d.Sources, " "))
		})
		p.Sources = append(p.Sources, sourceCard{src, clip(src.Health.Problems, pageSize), clip(discovered, pageSize)})
	}
	return p
}

// tally counts the findings of each title, in the order of their first.
func tally(all []sourced) []titleCount {
	var counts []titleCount
	for _, f := range all {
		i := slices.IndexFunc(counts, func(c titleCount) bool { return c.Title == f.Title && c.Severity == f.Severity })
		if i < 0 {
			i, counts = len(counts), append(counts, titleCount{Title: f.Title, Severity: f.Severity})
		}
		counts[i].Count++
	}
	return counts
}

// sourceRunbook is the path of the runbook for a source that was not read in full.
func sourceRunbook(s findings.Source) string {
	alert := alerts.PoisonwatchSourceDown
	if s.Health.Up {
		alert = alerts.PoisonwatchSourceIncomplete
	}
	return "runbooks/" + alert.Name + "?" + s.Query(findings.Subject{})
}
