package culprit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

// namedOfRelease is how many records of a release are listed. The rest are counted.
const namedOfRelease = 3

// candidate is one record of one suspect.
type candidate struct {
	*suspect
	place
	verdict
}

// isMet is true for a strong candidate that every consumer meets as it goes on from the commit.
func (c candidate) isMet() bool { return c.strong && c.behind >= 0 && !c.aborted }

func (c candidate) isSurelyBroken() bool { return c.isMet() && c.grade == breakage }

// rank orders the evidence: what is strong, broken before unusual; then what a crash would make strong; then the rest.
// Among equals the first that the consumer meets wins.
func (c candidate) rank() int {
	return slices.Index([]bool{c.isSurelyBroken(), c.isMet(), c.strong, c.plausible, c.strongAfter != "", true}, true)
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
	for i, c := range candidates {
		if s.compacted && c.isTombstone() && (c.strong || c.strongAfter != "") {
			candidates[i].verdict = verdict{strongAfter: Crashes}
		}
	}
	// Any other record is blamed for lack of a better reason. A broken one in the consumer's batch is one.
	brokenIsNear := slices.ContainsFunc(candidates, func(c candidate) bool { return c.isSurelyBroken() && c.behind < lastBatch })
	for i, c := range candidates {
		if brokenIsNear && (c.grade != breakage || c.behind < 0) {
			candidates[i].strong, candidates[i].strongAfter = false, ""
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int {
		return cmp.Or(a.rank()-b.rank(), cmp.Compare(uint(a.behind), uint(b.behind)), cmp.Compare(a.offset, b.offset), int(b.grade-a.grade), b.records-a.records)
	})
	lastOfFew := lastOfFew(candidates)
	var ranked []Evidence
	for _, c := range candidates {
		if len(ranked) >= MaxCulprits && !c.holds(s.named) || slices.ContainsFunc(ranked, func(e Evidence) bool { return e.Offset == c.offset }) {
			continue
		}
		e := s.evidence(wording{w.waiting.norm, reveal}, c, w.skipped[c.identity()])
		e.NewestShare = c.newestShare(w.waiting.examined)
		switch {
		case c.isSurelyBroken():
			e.LastOffset = max(e.LastOffset, lastOfFew)
		case c.records <= MaxFew && !c.aborted:
			e.LastOffset = max(e.LastOffset, c.lastNoted)
		}
		ranked = append(ranked, e)
	}
	return ranked
}

// lastOfFew returns the offset through which a skip passes the first few broken records, whatever their faults.
// It stops short of a release. The candidates are in their order of rank.
func lastOfFew(candidates []candidate) int64 {
	last, records := int64(noOffset), 0
	for _, c := range candidates {
		if !c.isSurelyBroken() || c.records > MaxFew && c.reason != Checksum || records == MaxFew {
			break
		}
		if c.offset > last {
			last, records = max(c.offset, c.lastOffset), records+1
		}
	}
	return last
}

func (s *Search) candidates(w scales) (candidates []candidate) {
	for _, one := range w.waiting.suspects {
		for i, at := range one.places {
			v := w.weigh(one, at)
			isRoutine := !v.strong && v.strongAfter == "" && w.isRoutine(one)
			if at.holds(s.named) || !isRoutine && (i < namedOfRelease || one.records <= MaxFew) {
				candidates = append(candidates, candidate{one, at, v})
			}
		}
	}
	for _, one := range s.passed {
		v := w.weigh(one, one.places[0])
		// A lapse on both sides of the commit is one that the consumer may have got past. So is any null.
		if one.grade < lapse || one.grade == lapse && one.places[0].behind < 0 && slices.ContainsFunc(s.passed, func(p *suspect) bool { return p.places[0].behind == 0 }) {
			v = verdict{}
		}
		candidates = append(candidates, candidate{one, one.places[0], v})
	}
	return candidates
}

func confidenceOf(strong bool) Confidence {
	if strong {
		return Strong
	}
	return Weak
}

// evidence words a candidate. skipped counts the records like it that were left out of the norm.
func (s *Search) evidence(w wording, c candidate, skipped int) Evidence {
	e := Evidence{
		Topic: s.topic, Partition: s.partition, Offset: c.offset, LastOffset: max(c.offset, c.lastOffset), Behind: c.behind,
		Confidence: confidenceOf(c.strong), StrongAfter: c.strongAfter, Reason: c.publicReason(), Broken: c.grade == breakage,
		Records: max(1, c.records), Since: c.since, Field: w.field(c.difference),
	}
	d := c.difference
	if c.behind >= 0 {
		d.seen, d.support = d.seen+skipped, d.support+skipped
	}
	if d.support == 0 && d.slot == nil {
		e.BatchEnd = e.LastOffset
		e.Detail = fmt.Sprintf("the batch of offsets %d to %d %s", e.Offset, e.BatchEnd, d.phrase)
	} else {
		e.Detail = w.describe(d)
	}
	switch {
	case c.aborted:
		e.Reason = Aborted
		e.Detail += "; its transaction was aborted, so only a read_uncommitted consumer meets it"
	case c.behind < 0:
		e.Detail += "; it lies just before the commit, where a consumer that commits early can be stuck"
	case d.seen > 0 && !w.ownRecords:
		e.Detail += fmt.Sprintf("; the group has got past %s like it, perhaps by a skip", phrase.Count(d.seen, "record"))
	}
	e.Detail = shortened(e.Detail, MaxDetailBytes)
	return e
}
