package flood

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Others stands for the class and source of the dead letters beyond the first maxGroups kinds.
const Others = "(others)"

const maxGroups = 1000

// Group is the dead letters with one class and one source.
type Group struct {
	Exception string `json:"exception,omitempty"`
	Source    string `json:"source,omitempty"`
	// Count is an estimate if the dead letters were sampled.
	Count int64 `json:"count"`
	// First and Last are zero if none of them carries a time.
	First   time.Time `json:"first,omitzero"`
	Last    time.Time `json:"last,omitzero"`
	Example Example   `json:"example"`
}

type kind struct{ class, source string }

// Sorter counts dead letters by class and source. The zero Sorter is empty.
type Sorter struct {
	groups map[kind]*Group
}

// Add counts one dead letter.
func (s *Sorter) Add(letter Letter) {
	at := letter.Time.UTC()
	s.add(Group{Exception: letter.Class, Source: letter.Source, Count: 1, First: at, Last: at, Example: letter.Example})
}

// AddSample counts what another Sorter saw of a sample. A weight of 10 means that it saw one dead letter in ten.
func (s *Sorter) AddSample(sample *Sorter, weight float64) {
	for _, g := range sample.Groups() {
		g.Count = int64(math.Round(float64(g.Count) * weight))
		s.add(g)
	}
}

func (s *Sorter) add(more Group) {
	if s.groups == nil {
		s.groups = map[kind]*Group{}
	}
	if s.groups[kind{more.Exception, more.Source}] == nil && len(s.groups) >= maxGroups {
		more.Exception, more.Source = Others, Others
	}
	g := s.groups[kind{more.Exception, more.Source}]
	if g == nil {
		s.groups[kind{more.Exception, more.Source}] = new(more)
		return
	}
	g.Count += more.Count
	if !more.First.IsZero() && (g.First.IsZero() || more.First.Before(g.First)) {
		g.First, g.Example = more.First, more.Example
	}
	if more.Last.After(g.Last) {
		g.Last = more.Last
	}
}

// Groups returns the groups, the largest first. Each one's example is its earliest dead letter.
func (s *Sorter) Groups() []Group {
	groups := make([]Group, 0, len(s.groups))
	for _, g := range s.groups {
		groups = append(groups, *g)
	}
	slices.SortFunc(groups, func(a, b Group) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Exception, b.Exception), cmp.Compare(a.Source, b.Source))
	})
	return groups
}
