package culprit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
)

// candidate is one record of one suspect.
type candidate struct {
	*suspect
	place
	confidence Confidence
	// plausible is true for a weak fault that chance seldom produces.
	plausible bool
}

// rank orders the evidence: what is strong, then the faults that were nearly strong, then the rest.
// Among equals the first that the consumer meets wins.
func (c candidate) rank() int {
	switch {
	case c.confidence == Strong && c.behind >= 0 && !c.aborted:
		return 0
	case c.confidence == Strong:
		return 1
	case c.plausible:
		return 2
	default:
		return 3
	}
}

// Culprits returns the evidence so far, best first, with one entry for each record.
func (s *Search) Culprits() []Evidence { return s.culprits(false) }

// RevealedCulprits is Culprits for a user who has asked to see payloads. It names every field, though some names may be data.
func (s *Search) RevealedCulprits() []Evidence { return s.culprits(true) }

func (s *Search) culprits(reveal bool) []Evidence {
	switch {
	case s.scales.waiting != nil:
		return s.rank(s.scales, reveal)
	case s.earlier > 0:
		s.learnEarlier()
		return s.rank(s.scales, reveal)
	default:
		return s.rank(s.examineHeld(), reveal) // more records may come, and change the norm
	}
}

func (s *Search) rank(w scales, reveal bool) []Evidence {
	candidates := s.candidates(w)
	// An oddity at the commit is strong for lack of a better reason. A fault in the same batch is one.
	faultIsNear := slices.ContainsFunc(candidates, func(c candidate) bool { return c.rank() == 0 && c.grade == fault && c.behind < lastBatch })
	for i, c := range candidates {
		if faultIsNear && c.grade != fault {
			candidates[i].confidence = Weak
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int {
		return cmp.Or(a.rank()-b.rank(), cmp.Compare(uint(a.behind), uint(b.behind)), cmp.Compare(a.offset, b.offset), int(b.grade-a.grade))
	})
	var ranked []Evidence
	for _, c := range candidates {
		if (len(ranked) < MaxCulprits || c.holds(s.named)) && !slices.ContainsFunc(ranked, func(e Evidence) bool { return e.Offset == c.offset }) {
			e := s.evidence(wording{w.waiting.norm, reveal}, c.suspect, c.place, c.confidence)
			e.NewestShare = c.newestShare(w.waiting.examined)
			if !e.IsStrong() && c.behind >= 0 && c.behind < lastBatch && !c.aborted && w.earlier() > 1 && w.oddityRate(c.suspect)*float64(c.behind+1) <= likelyByChance {
				e.StrongAfter = Crashes
			}
			ranked = append(ranked, e)
		}
	}
	return ranked
}

func (s *Search) candidates(w scales) (candidates []candidate) {
	for _, one := range w.waiting.suspects {
		if w.isRoutine(one) && !slices.ContainsFunc(one.places, func(at place) bool { return at.holds(s.named) }) {
			continue
		}
		confidence := confidenceOf(w.isStrong(one))
		plausible := one.grade == fault && w.faultChance(one) <= likelyByChance
		for _, at := range one.places {
			candidates = append(candidates, candidate{one, at, confidence, plausible})
		}
	}
	for _, one := range s.passed {
		// A fault on both sides of the commit is one that the consumer may have got past.
		lastOnly := one.places[0].behind < 0 && !slices.ContainsFunc(s.passed, func(p *suspect) bool { return p.places[0].behind == 0 })
		candidates = append(candidates, candidate{one, one.places[0], confidenceOf(lastOnly && w.isStrong(one)), true})
	}
	return candidates
}

func confidenceOf(strong bool) Confidence {
	if strong {
		return Strong
	}
	return Weak
}

func (s *Search) evidence(w wording, of *suspect, at place, confidence Confidence) Evidence {
	e := Evidence{
		Topic: s.topic, Partition: s.partition, Offset: at.offset, LastOffset: max(at.offset, at.lastOffset), Behind: at.behind,
		Confidence: confidence, Reason: of.publicReason(), Records: max(1, of.records), Broken: of.isBroken(), Since: of.since, Field: w.field(of.difference),
	}
	if of.support == 0 && of.slot == nil {
		e.BatchEnd = e.LastOffset
		e.Detail = fmt.Sprintf("the batch of offsets %d to %d %s", e.Offset, e.LastOffset, of.phrase)
	} else {
		e.Detail = w.describe(of.difference)
	}
	switch {
	case of.aborted:
		e.Reason = Aborted
		e.Detail += "; its transaction was aborted, so only a read_uncommitted consumer meets it"
	case at.behind < 0:
		e.Detail += "; it lies just before the commit, where a consumer that commits early can be stuck"
	case of.seen > 0 && !w.ownRecords:
		e.Detail += fmt.Sprintf("; the group has got past %s like it, unless somebody skipped by hand", humanize.Comma(int64(of.seen)))
	}
	return e
}
