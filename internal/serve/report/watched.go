package report

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

// entry is one watched thing, with the worst of its findings or nil.
type entry struct {
	*findings.Watched
	Source *findings.Source
	Worst  *findings.Finding
	// trouble orders entries, the lowest first.
	trouble [4]int
}

// watched returns the entries that are wanted, worst first.
func (s Summary) watched(wanted func(entry) bool) []entry {
	type about struct {
		source *findings.Source
		findings.Subject
	}
	worst := map[about]*findings.Finding{}
	for _, f := range slices.Backward(s.everything()) {
		whole := f.Subject
		whole.Partition, whole.Offset = nil, nil
		worst[about{f.Source, whole}] = f.Finding
		if f.Connector != "" && f.Group != "" { // a failed sink's finding stands for its group, in each topic
			worst[about{f.Source, findings.Subject{Group: f.Group}}] = f.Finding
		}
	}
	var entries []entry
	for i := range s.sources {
		source := &s.sources[i]
		all := source.Watched()
		for j := range all {
			e := entry{Watched: &all[j], Source: source}
			if e.Worst = cmp.Or(worst[about{source, findings.Subject{Group: e.Group}}], worst[about{source, e.Subject}]); wanted(e) {
				e.trouble = e.weigh()
				entries = append(entries, e)
			}
		}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if order := slices.Compare(a.trouble[:], b.trouble[:]); order != 0 {
			return order
		}
		return cmp.Or(strings.Compare(a.Source.Name, b.Source.Name), a.Compare(b.Subject))
	})
	return entries
}

// weigh goes by the size of figures only roughly, so that healthy entries keep their places from poll to poll.
func (e entry) weigh() [4]int {
	class := len(severities) + 1
	switch {
	case e.Worst != nil && e.Worst.Severity != findings.Info:
		class = slices.Index(severities, e.Worst.Severity)
	case e.State == findings.NotRead:
		class -= 2
	case e.State == findings.Idle:
		class++
	case e.Worst != nil:
		class--
	case e.State == findings.Excluded:
		class += 2
	}
	var owed, minutes, thousands float64
	if e.DeadLettersOwed != nil {
		owed = float64(*e.DeadLettersOwed)
	}
	if e.LagSeconds != nil {
		minutes = *e.LagSeconds / 60
	}
	if e.Lag != nil {
		thousands = float64(*e.Lag) / 1000
	}
	digits := func(n float64) int { return int(math.Log10(max(n, 0.1)) + 1.001) }
	return [...]int{class, -digits(minutes), -digits(owed), -digits(thousands)}
}

// ID is the entry's element ID, by which a refresh knows it.
func (e entry) ID() string { return elementID("entry", e.Source.System+e.Source.Query(e.Subject)) }

// KindName reads as "dead-letter topic".
func (e entry) KindName() string {
	return strings.NewReplacer("dead_", "dead-", "_", " ").Replace(string(e.Kind))
}

// StateName is the title of the worst finding, or else the state in words.
func (e entry) StateName() string {
	if e.Worst != nil {
		return e.Worst.Title
	}
	return strings.ReplaceAll(string(e.State), "_", " ")
}

// Tone is the entry's colour. Only what is read and has a consumer, or needs none, is green.
func (e entry) Tone() string {
	switch {
	case e.Worst != nil:
		return string(e.Worst.Severity)
	case e.State == findings.NotRead:
		return string(StatusUnknown)
	case e.State == findings.CaughtUp || e.State == findings.KeepingUp || e.State == findings.Running,
		e.State == findings.Quiet && (e.DeadLettersOwed == nil || *e.DeadLettersOwed == 0):
		return string(StatusHealthy)
	default:
		return string(findings.Info)
	}
}

// Figures returns what is known of its lag, its deadline and its debt.
func (e entry) Figures() []findings.Coordinate {
	var figures []findings.Coordinate
	add := func(label, value string) { figures = append(figures, findings.Coordinate{Label: label, Value: value}) }
	if e.Lag != nil {
		add("lag", humanize.Comma(*e.Lag))
	}
	if e.LagSeconds != nil && *e.LagSeconds >= 1 {
		add("oldest", phrase.Span(time.Duration(*e.LagSeconds*float64(time.Second))))
	}
	if e.DeadLettersOwed != nil {
		add("owed", humanize.Comma(*e.DeadLettersOwed))
	}
	if !e.Deadline.IsZero() {
		add("deleted in", phrase.Spoken(e.Deadline.Sub(e.Source.Health.At)))
	}
	return figures
}

// History is the course of its lag, or of its dead letters.
func (e entry) History() findings.History { return e.Source.HistoryOf(e.Watched) }

// framedEntry is the data of the "entry" template.
type framedEntry struct {
	frame
	Entry entry
}

// List puts an entry into the frame.
func (f frame) List(e entry) framedEntry { return framedEntry{f, e} }

// watchedPage is the data of watched.html.
type watchedPage struct {
	frame
	Unread  []findings.Source
	Filter  string
	Entries []entry
	Paging
}

func newWatchedPage(s Summary, query url.Values) watchedPage {
	p := watchedPage{frame: s.frame("Watched"), Unread: s.unread(), Filter: strings.TrimSpace(query.Get("q"))}
	p.Entries, p.Paging = turnTo(s.watched(parseFilter(p.Filter).matchesEntry), query)
	return p
}

type entryJSON struct {
	System  string `json:"system"`
	Cluster string `json:"broker_cluster"`
	*findings.Watched
	Severity findings.Severity `json:"severity,omitempty"`
	Alert    string            `json:"alert,omitempty"`
}

func (s Summary) writeWatchedJSON(w io.Writer, terms filter) error {
	fmt.Fprintf(w, `{"time":%q,"complete":%t,"watched":`, s.at.Format(time.RFC3339Nano), len(s.unread()) == 0)
	err := writeList(w, s.watched(terms.matchesEntry), func(e entry) entryJSON {
		out := entryJSON{System: e.Source.System, Cluster: e.Source.Name, Watched: e.Watched}
		if e.Worst != nil {
			out.Severity, out.Alert = e.Worst.Severity, e.Worst.Alert
		}
		return out
	})
	_, closeErr := fmt.Fprintln(w, "}")
	return errors.Join(err, closeErr)
}
