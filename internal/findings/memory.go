package findings

import (
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
)

// Memory is the findings as the state file holds them. Its JSON form is a stored format.
type Memory struct {
	Open  []SavedFinding `json:"open,omitempty"`
	Ended []SavedFinding `json:"ended,omitempty"`
}

// SavedFinding adds to a finding's public JSON what that leaves out. It has no history.
type SavedFinding struct {
	Finding
	WayOut  []Step   `json:"way_out,omitempty"`
	Command []string `json:"command"`
	Gist    string   `json:"gist,omitempty"`
	Figure  Figure   `json:"figure,omitzero"`
	Reason  string   `json:"reason,omitempty"`

	Opened    time.Time `json:"opened"`
	Confirmed time.Time `json:"confirmed"`
	Fading    bool      `json:"fading,omitempty"`
	Gauge     string    `json:"gauge,omitempty"`
	Value     float64   `json:"value,omitempty"`
	// Speaker is the subject of the page that PartOf names.
	Speaker   Subject `json:"speaker,omitzero"`
	KeepsPage bool    `json:"keeps_page,omitempty"`
}

// Memory returns what a later exporter needs of a concluded poll.
func (s *Source) Memory() Memory { return Memory{Open: save(s.open), Ended: save(s.Ended)} }

func save(all []Finding) []SavedFinding {
	saved := make([]SavedFinding, len(all))
	for i, f := range all {
		f.History = History{}
		c := f.course
		saved[i] = SavedFinding{
			Finding: f, WayOut: f.WayOut, Command: f.Command, Gist: f.Gist, Figure: f.Figure, Reason: f.Reason,
			Opened: c.opened, Confirmed: c.confirmed, Fading: c.fading, Value: c.value,
		}
		if c.speaker != (key{}) {
			saved[i].Speaker, saved[i].KeepsPage = c.speaker.subject(), c.keepsPage
		}
		if c.gauge != nil {
			saved[i].Gauge = c.gauge.Name
		}
	}
	return saved
}

// Recall makes s stand for the last poll of an earlier exporter, so that the next poll can Conclude from it.
// A finding that rests on a window has expired if the exporter was away for longer than the rules bridge.
func (s *Source) Recall(m Memory, now time.Time) {
	for _, saved := range m.Open {
		f, known := saved.finding()
		if !known {
			continue
		}
		s.Readings = append(s.Readings, f.reading())
		if !alerts.Named(f.Alert).RestsOnWindow() || now.Sub(f.course.confirmed) <= alerts.Bridge {
			s.open = append(s.open, f)
		} else {
			s.remember(f, f.course.confirmed, maybeOver("It was still open when the exporter stopped."))
		}
	}
	for _, saved := range m.Ended {
		f, known := saved.finding()
		if !known {
			continue
		}
		s.Ended = append(s.Ended, f)
		// The earlier exporter may have stopped before a scrape told Prometheus of the end.
		rest := f.reading()
		rest.Value, rest.at = rest.atRest(), f.Ended
		s.Readings = append(s.Readings, rest)
	}
}

// finding returns false for an alert that this release does not have.
func (saved SavedFinding) finding() (f Finding, known bool) {
	alert := alerts.Named(saved.Alert)
	if alert == nil || len(saved.Command) == 0 {
		return Finding{}, false
	}
	f = saved.Finding
	f.Rank, f.WayOut, f.Command, f.Gist, f.Figure, f.Reason = alert.Rank, saved.WayOut, saved.Command, saved.Gist, saved.Figure, saved.Reason
	f.course = course{opened: saved.Opened, confirmed: saved.Confirmed, fading: saved.Fading, value: saved.Value}
	if i := slices.IndexFunc(alert.Gauges, func(g *alerts.Gauge) bool { return g.Name == saved.Gauge }); i >= 0 {
		f.course.gauge = alert.Gauges[i]
	}
	if f.PartOf != "" {
		f.course.speaker, f.course.keepsPage = key{f.PartOf, saved.Speaker.place()}, saved.KeepsPage
	}
	return f, true
}

// SameIncidents reports whether the same findings are open as at another poll.
func (s *Source) SameIncidents(other *Source) bool {
	return slices.EqualFunc(s.open, other.open, func(a, b Finding) bool { return a.key() == b.key() })
}

// Doubt is for findings that were recalled under other settings. If one is not made again, that may be why, so it is not called over.
func (s *Source) Doubt() {
	for i := range s.open {
		s.open[i].course.doubted = true
	}
}

// Forgotten stands in for findings that have turned out to be of another cluster. Only their gauges are left, to come to rest.
func (s *Source) Forgotten() *Source { return &Source{Readings: s.Readings} }
