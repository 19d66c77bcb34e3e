package flood

import (
	"cmp"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// maxHeldBytes is how many bytes of records are compared with each other at a time.
	maxHeldBytes = 16 << 20
	// maxComparedBytes is the largest record that is compared.
	maxComparedBytes = 2 << 20
	// Broken records are "few" if at most one in fewOf is. Where more are, the class of the exception says it all.
	fewOf = 5
	// maxSuspects is how many are named for one class and source.
	maxSuspects = 20
)

// Suspect is a broken record among dead letters that otherwise look good. Its place is that in the source topic,
// if the headers give it, and otherwise that in the dead-letter topic.
type Suspect struct {
	culprit.Evidence
	// At is its place in the dead-letter topic.
	At Position `json:"at"`
}

// Suspects finds the few bad records for which a consumer has dead-lettered whole batches.
// It compares each record with the others of its class and source.
type Suspects struct {
	// Topic is the dead-letter topic.
	Topic     string
	kinds     map[kind]*lineup
	heldBytes int
}

type lineup struct {
	records          []snapshot.Record
	examples         []Example
	examined, broken int
	named            []Suspect
}

// Add takes a dead letter and its record.
func (s *Suspects) Add(letter Letter, record snapshot.Record) {
	which := kind{letter.Class, letter.Source}
	if framework.BlamesDependency(letter.Class) || s.kinds[which] == nil && len(s.kinds) >= maxGroups {
		return
	}
	if s.kinds == nil {
		s.kinds = map[kind]*lineup{}
	}
	if s.kinds[which] == nil {
		s.kinds[which] = &lineup{}
	}
	record.Headers = framework.WithoutFailure(record.Headers)
	if record.Size() > maxComparedBytes {
		return
	}
	s.heldBytes += record.Size()
	l := s.kinds[which]
	l.records, l.examples = append(l.records, record.Detached()), append(l.examples, letter.Example)
	if s.heldBytes > maxHeldBytes {
		s.compare()
	}
}

func (s *Suspects) compare() {
	for which, l := range s.kinds {
		if len(l.records) == 0 {
			continue
		}
		broken := culprit.Broken(nil, l.records)
		for _, evidence := range broken[:min(len(broken), maxSuspects-len(l.named))] {
			example := l.examples[evidence.Behind]
			topic, place := s.Topic, example.At
			if example.Origin != nil && which.source != "" {
				topic, place = which.source, example.Origin
			}
			evidence.Topic, evidence.Partition, evidence.Offset = topic, place.Partition, place.Offset
			l.named = append(l.named, Suspect{evidence, *example.At})
		}
		l.examined, l.broken = l.examined+len(l.records), l.broken+len(broken)
		l.records, l.examples = nil, nil
	}
	s.heldBytes = 0
}

// Found returns the suspects in the order of their places, and how many there are, named or not.
func (s *Suspects) Found() (named []Suspect, total int) {
	s.compare()
	named = []Suspect{}
	for _, l := range s.kinds {
		if l.broken*fewOf <= l.examined {
			named, total = append(named, l.named...), total+l.broken
		}
	}
	slices.SortFunc(named, func(a, b Suspect) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
	})
	return named, total
}
