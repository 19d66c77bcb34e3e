package culprit

import (
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Records are a steady share if they turn up in all but one of this many stretches of the earlier records.
const stretches = 5

// isSteady reports whether broken records are too many, or come too regularly, for somebody to have skipped them.
// The consumer then evidently gets past them by itself.
func isSteady(broken *recordSet, records int) bool {
	var touched recordSet
	for i := range records {
		if broken.has(i) {
			touched.add(i * stretches / records)
		}
	}
	return broken.size() > MaxFew || touched.size() >= stretches-1
}

// learnWithoutSkipped learns the norm from the earlier records, and sets aside the few with a fault of the least grade or more.
// Somebody may have skipped those, so they prove no tolerance.
func learnWithoutSkipped(earlier []snapshot.Scanned, schemas registries, least grade) (n *norm, kept, skipped []snapshot.Scanned) {
	n = learn(earlier, schemas, false)
	brokenAt := map[*slot]*recordSet{}
	for i, record := range earlier {
		for _, d := range n.rarities(record) {
			if d.grade >= least {
				if brokenAt[d.slot] == nil {
					brokenAt[d.slot] = &recordSet{}
				}
				brokenAt[d.slot].add(i)
			}
		}
	}
	var few recordSet
	for _, broken := range brokenAt {
		if !isSteady(broken, len(earlier)) {
			few.addAll(broken)
		}
	}
	if few.size() == 0 || few.size() > MaxFew || few.size() == len(earlier) {
		return n, earlier, nil
	}
	for i, record := range earlier {
		if few.has(i) {
			skipped = append(skipped, record)
		} else {
			kept = append(kept, record)
		}
	}
	return learn(kept, schemas, false), kept, skipped
}

// rarities returns what a record has that only a few learned records have. It may be one of them.
func (n *norm) rarities(record snapshot.Scanned) []difference {
	c := n.compare(record, true)
	return interpret(c.differences, c.knownEvent)
}

func (s *Search) learnEarlier() {
	least := breakage
	if s.sampling {
		least = lapse // or one record that lacked a field would hide that all do
	}
	n, kept, skipped := learnWithoutSkipped(s.held, s.schemas, least)
	s.scales = scales{waiting: newLineup(n), rehearsal: rehearse(kept, s.schemas), skipped: map[identity]int{}, ofOtherKind: map[identity]int{}}
	s.scales.waiting.named, s.scales.waiting.sampling = s.named, s.sampling
	last := s.held[len(s.held)-1]
	for _, record := range skipped {
		c := n.compare(record, false)
		alike := map[identity]bool{}
		differences := interpret(c.differences, c.knownEvent)
		for _, d := range differences {
			if d.grade != breakage || alike[d.identity()] {
				continue
			}
			alike[d.identity()] = true
			s.scales.skipped[d.identity()]++
			if slices.ContainsFunc(differences, difference.hintsAtKind) {
				s.scales.ofOtherKind[d.identity()]++
			}
			if record.Offset == last.Offset {
				s.passed = append(s.passed, loneSuspect(d, record, -1))
			}
		}
	}
	s.noteRareLapses(last, -1)
	for _, record := range s.earlierAborted {
		s.ignoreAborted = s.ignoreAborted || slices.ContainsFunc(n.compare(record, false).differences, difference.isFault)
	}
	s.held, s.earlierAborted = nil, nil
}

// noteRareLapses looks at a record on either side of the commit for a lapse that the norm has, but hardly ever, or for its only null.
// The last earlier record may be the one that the consumer is stuck on, and the first waiting one may be like one that was skipped.
func (s *Search) noteRareLapses(record snapshot.Scanned, behind int) {
	if record.Damage != snapshot.Intact {
		return
	}
	for _, d := range s.scales.waiting.rarities(record) {
		isFirst := d.seen == 1 && d.support >= minSupport && (d.grade == lapse || d.reason == NullField && behind < 0)
		if isFirst || d.grade == lapse && behind == 0 && d.seen > 0 && d.seen <= MaxFew && d.support >= 50 {
			s.passed = append(s.passed, loneSuspect(d, record, behind))
		}
	}
}

func loneSuspect(d difference, record snapshot.Scanned, behind int) *suspect {
	return &suspect{difference: d, places: []place{{record.Offset, record.LastOffset, behind}}, records: 1, lastNoted: record.Offset, since: timeOf(record)}
}
