package culprit

import (
	"math"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/record/payload"
)

const (
	// minKindRecords is the fewest records from which a kind of event is learned.
	minKindRecords = 8
	maxMarkers     = 1000
	// An exclusion is real if chance alone would have put minExpectedOverlap records in both sets: it leaves none once in 8,000 times.
	minExpectedOverlap = 9
	maxExclusions      = 2 * maxEnumValues
)

// A marker is a trait that may tell what kind of event a record is: the value of an enum, or a field that only some have.
// Records are never sorted into kinds. Each marker stands for one, and a record may have many.
type marker struct {
	*trait
	enum *scalars // nil for a field
	slot *slot
}

// An exclusion says that records with a marker never have a trait. For example, of 300 records whose
// "type" is "paid", none lacks "amount", though 700 others do.
type exclusion struct {
	marker  *trait
	support int          // the records with the marker that could have had the trait
	seen    int          // those that do have it. It is 0 unless the waiting records are their own norm
	usual   payload.Kind // what they have instead
}

// learnKinds finds the exclusions of each type that a slot has in only some records.
func (n *norm) learnKinds(slots []*slot) {
	slots = slices.DeleteFunc(slots, func(s *slot) bool { return s.repeats() || s.reached == nil })
	markers := n.markers(slots)
	for _, s := range slots {
		for kind, t := range s.kinds {
			if t != nil && t.count < s.reached.count {
				t.exclusions, t.erratic = n.exclusions(s, payload.Kind(kind), markers), isErratic(s, t, markers)
			}
		}
		if s.role == field && s.part != headerPart && s.hasErraticTypes() {
			n.looselyTyped++
		}
	}
}

func (n *norm) markers(slots []*slot) (markers []marker) {
	for _, s := range slots {
		for _, value := range s.scalars.values {
			markers = append(markers, marker{value, &s.scalars, s})
		}
		if s.filled != nil && s.filled.count < s.reached.count {
			markers = append(markers, marker{trait: s.filled, slot: s})
		}
	}
	markers = slices.DeleteFunc(markers, func(m marker) bool { return m.count < minKindRecords || m.count == n.records })
	// The commonest come first. The tie-break only makes the order the same in each run.
	slices.SortStableFunc(markers, func(a, b marker) int {
		if a.count != b.count {
			return b.count - a.count
		}
		return a.holders.first() - b.holders.first()
	})
	return markers[:min(len(markers), maxMarkers)]
}

func (n *norm) exclusions(s *slot, kind payload.Kind, markers []marker) (found []exclusion) {
	t := s.kinds[kind]
	surprise := -math.Log1p(-float64(t.count) / float64(s.reached.count))
	// Two markers for each record are enough: a fault may take one of them away.
	var once, twice recordSet
	for _, m := range markers {
		if float64(m.count)*surprise < minExpectedOverlap {
			break
		}
		peers := m.holders.and(&s.reached.holders)
		support, seen := peers.size(), peers.overlap(&t.holders)
		// Where the waiting records are their own norm, the few that have the trait may be the faulty ones.
		excluded := seen == 0 || n.ownRecords && isRare(seen, support)
		if !excluded || float64(support)*surprise < float64(minExpectedOverlap+4*seen) || m.slot.isWithin(s) {
			continue
		}
		if m.enum != nil {
			m.enum.decidesFields = true
		}
		if peers.overlap(&twice) < support && len(found) < maxExclusions {
			usual := s.usualKind(&peers, kind)
			found = append(found, exclusion{m.trait, support, seen, usual})
			twice.addAll(new(once.and(&peers)))
			once.addAll(&peers)
		}
	}
	return found
}

// isErratic asks whether the kinds that always have a trait account for less than nine in ten of its holders.
func isErratic(s *slot, t *trait, markers []marker) bool {
	var explained recordSet
	for _, m := range markers {
		peers := m.holders.and(&s.reached.holders)
		if size := peers.size(); size >= minKindRecords && peers.overlap(&t.holders) == size && !m.slot.isWithin(s) {
			explained.addAll(&peers)
		}
	}
	// Kinds that are too small to be learned hold a few records in any partition.
	return t.count-explained.size() > max(t.count/10, min(t.count-1, minKindRecords))
}

// hasErraticTypes reports whether a field has several types, and the kind of record does not tell which.
func (s *slot) hasErraticTypes() bool {
	usual := s.commonestKind()
	for kind, t := range s.kinds {
		if kind := payload.Kind(kind); t != nil && kind != usual && isContent(kind) && t.erratic && t.count > 2 {
			return true
		}
	}
	return false
}

// isRare reports whether so few records have a trait that they may all be faulty: up to 3 among a dozen, or 1 in 50.
func isRare(seen, total int) bool {
	return seen < total && seen <= max(1, min(3, total/4), total/50)
}
