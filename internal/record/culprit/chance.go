package culprit

import (
	"math"

	"github.com/poisonwatch/poisonwatch/internal/record/payload"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// A breakage, or a lapse at the commit, is strong if an innocent partition shows such a thing, that early, at most this often.
	maxFaultChance = 0.01
	// An oddity at the commit is strong if at most this share of the partition's records are the first to have one.
	maxOddityRate = 0.006
	// After a death or a crash loop, something is known to be wrong, and a record is blamed on less.
	maxChanceAfterDeath, maxChanceAfterCrashes = 0.01, 0.2
	// A weak breakage is ranked below the unusual records if an innocent partition shows such a thing more often than this.
	likelyByChance = 0.1
	// A rehearsal learns from the first 1/rehearsalShare of the earlier records.
	rehearsalShare = 8
	// minSupport is the fewest records that show what a field is like, unless they are all the records there are.
	minSupport = 20
	// otherSortWeight is how much a first of one sort, such as a changed type, says about the chance of another.
	otherSortWeight = 0.2
	// lastBatch is how many records a consumer takes at once by default, and so how far a crash can reach.
	lastBatch = 500
	// nearCommit is how far a single death reaches. A plain stop leaves some unusual record deeper in the batch all too often.
	nearCommit = 5
	// A waiting share of broken records is the earlier one going on, unless it is more than surge times that.
	surge = 3
)

// A prior is how many innocent firsts of one reason are expected while a partition grows tenfold, before its own records
// say more. A small sample misses even common things, so the expectation is base + smallSample/records.
type prior struct {
	base, smallSample float64
	// tolerated is how many scattered waiting records may all be faulty in this way. More show a habit.
	tolerated int
}

func priorOf(d difference, earlier int) prior {
	switch {
	case d.reason == FieldMissing, d.reason == FieldRenamed && !d.isRespelling(),
		d.reason == TypeChanged && (d.withinKind || isJSON(d.found) && isJSON(d.usual)):
		return prior{base: 0.002, smallSample: 1 + float64(min(3, d.slot.parent.optionalFields())), tolerated: 2}
	case d.reason == Tombstone, d.reason == FormatChanged && d.grade == lapse:
		return prior{base: 0.002, smallSample: 1, tolerated: 2}
	case d.reason == TypeChanged, d.reason == OddValue, d.reason == OddTimestamp:
		return prior{base: 0.001, smallSample: 0.1, tolerated: min(MaxFew, 3+earlier/40)}
	default:
		return prior{smallSample: 0.02, tolerated: MaxWaiting}
	}
}

// rehearse searches the earlier records as if they were waiting. The group got past them all,
// so what this finds is what chance alone produces in this partition.
func rehearse(earlier []snapshot.Scanned, schemas registries) *lineup {
	learned := max(1, len(earlier)/rehearsalShare)
	rehearsal := newLineup(learn(earlier[:learned], schemas, false))
	for _, record := range earlier[learned:] {
		rehearsal.examine(record)
	}
	return rehearsal
}

// scales weigh the suspects of a search against chance.
type scales struct {
	waiting   *lineup
	rehearsal *lineup // nil if the waiting records are their own norm
	// skipped counts the broken earlier records that were left out of the norm.
	skipped map[identity]int
	// ofOtherKind counts those among them that also had a field or a name of their own.
	ofOtherKind map[identity]int
}

func (w scales) earlier() int {
	if w.waiting.ownRecords {
		return 0
	}
	return w.waiting.records
}

// A verdict is how much one record weighs.
type verdict struct {
	strong      bool
	strongAfter Sign
	// plausible is true for a weak breakage that chance seldom produces.
	plausible bool
}

// weigh judges one of a suspect's records. A broken one is strong anywhere, and an unusual one only at the commit.
func (w scales) weigh(s *suspect, at place) verdict {
	chance, limit := w.chance(s), maxOddityRate
	if s.isFault() {
		limit = maxFaultChance
	}
	switch {
	case s.aborted:
		return verdict{strong: at.behind == 0 && chance <= limit}
	case chance <= limit && (s.grade == breakage || s.grade > mild && at.behind <= 0):
		return verdict{strong: true}
	}
	v := verdict{plausible: s.grade == breakage && chance <= likelyByChance}
	switch {
	case at.behind < nearCommit && chance <= maxChanceAfterDeath && s.grade > mild:
		v.strongAfter = Death
	case at.behind < lastBatch && chance <= maxChanceAfterCrashes:
		v.strongAfter = Crashes
	}
	return v
}

// chance estimates how often an innocent partition would show such a record, no later than the suspect's first.
func (w scales) chance(s *suspect) float64 {
	ahead := s.places[0].behind
	switch {
	case s.reason == Checksum:
		return 0
	case w.isTolerated(s):
		return 1
	case w.mayBeRareKind(s):
		return max(w.share(s), float64(w.skipped[s.identity()])/float64(w.earlier())) * float64(max(0, ahead)+1)
	case s.reason == UnknownSchema, s.reason == IncompatibleSchema, s.grade == breakage && ahead == 0 && s.slot.isPayload():
		return 0
	case s.grade == lapse && s.seen > 0 && ahead <= 0 && !w.waiting.ownRecords:
		return float64(s.seen+1) / float64(s.support)
	case s.grade == lapse && w.mayBeRareHabit(s) && s.records > maxLackingByFault:
		return max(w.faultChance(s), w.share(s)*float64(ahead+1))
	case s.isFault():
		return w.faultChance(s)
	case w.earlier() > 1:
		return w.oddityRate(s) * float64(ahead+1)
	default:
		return 1
	}
}

// isTolerated reports whether the records like a suspect are a steady share, which the consumer has got past so far.
func (w scales) isTolerated(s *suspect) bool {
	if s.grade == mild && (s.reason == Malformed || s.reason == FormatChanged || s.found == payload.Empty) {
		return true
	}
	skipped := w.skipped[s.identity()]
	earlierShare, waitingShare := float64(skipped)/float64(w.earlier()+skipped), float64(s.records)/float64(max(1, w.waiting.examined))
	return skipped > 0 && s.records > MaxFew && waitingShare <= min(surge*earlierShare, 0.5)
}

// mayBeRareKind reports whether a field's other type seems to belong to a rare kind of event: the group has got past
// such records, and each was new in more than that type. If most waiting records have it, it is a release all the same.
func (w scales) mayBeRareKind(s *suspect) bool {
	passed := w.ofOtherKind[s.identity()]
	itself := int(oneIf(s.places[0].behind < 0))
	return s.reason == TypeChanged && passed > itself && passed == w.skipped[s.identity()] && 2*s.records <= w.waiting.examined
}

// oddityRate estimates the share of records that are the first to have any oddity.
// Firsts grow rarer as records go by, so only the later half of the earlier records tells today's rate.
func (w scales) oddityRate(s *suspect) float64 {
	half := w.earlier() / 2
	firsts := w.rehearsal.firsts(func(r *suspect) float64 { return oneIf(r.places[0].behind >= w.rehearsal.examined-half) })
	rate := (firsts + 0.15) / float64(half)
	// The waiting records tell it too, if the earlier ones were a quiet spell.
	next := min(w.waiting.examined, lastBatch)
	others := w.waiting.firsts(func(o *suspect) float64 { return oneIf(o.places[0].behind < next && o.places[0] != s.places[0]) })
	if s.places[0].behind == 0 { // all of them come after the record, and can show that a young topic is as regular as it seems
		rate = max(firsts/float64(half), (firsts+others+0.15)/float64(half+next))
	}
	rate = max(rate, (firsts+others)/float64(half+next))
	if s.reason == NewValue {
		rate = max(rate, float64(s.slot.scalars.loneValues)/float64(s.support))
	}
	if w.mayBeRareHabit(s) {
		rate = max(rate, w.share(s))
	}
	return rate
}

// share is the share of all records that are like the suspect.
func (w scales) share(s *suspect) float64 {
	return float64(s.records) / float64(w.earlier()+w.waiting.examined)
}

// mayBeRareHabit reports whether a difference comes back so seldom that the records before it could have lacked it by luck.
// It asks how often all the repeats would lie after the first one, if they were dealt out at random.
func (w scales) mayBeRareHabit(s *suspect) bool {
	after, all := w.waiting.examined-s.places[0].behind-1, w.earlier()+w.waiting.examined-1
	luck := 1.0
	for i := 0; i < s.records-1 && luck > maxFaultChance; i++ {
		luck *= float64(after-i) / float64(all-i)
	}
	return s.records > 1 && luck > maxFaultChance
}

// faultChance estimates how often an innocent partition would show a fault like this one, no later than this one.
//
// Rare traits come at all frequencies, so each tenfold growth of the records brings about the same number of firsts.
// The chance is that number, times the growth from the records that vouch for the norm to those up to the suspect.
func (w scales) faultChance(s *suspect) float64 {
	ahead := max(0, s.places[0].behind)
	after, repeats := max(1, w.waiting.examined-ahead-1), s.records-1
	// The waiting records after the suspect vouch for the norm too, if they do not share its fault.
	vouching := w.earlier() + after - repeats
	p := priorOf(s.difference, w.earlier())
	firsts := p.base + w.firstsLike(s, p)

	if s.reason == TypeChanged {
		firsts += otherSortWeight * float64(w.waiting.looselyTyped)
	}
	if w.mayBeRareHabit(s) {
		vouching = max(w.earlier(), vouching/s.records)
		firsts += oneIf(s.records > p.tolerated || w.waiting.ownRecords && s.reason != Malformed)
	}
	vouching = max(1, vouching)
	support := float64(max(1, s.support-s.seen))
	if s.support >= min(minSupport, w.waiting.records) {
		support *= max(1, float64(vouching+ahead)/float64(w.waiting.records))
	} else if s.slot != nil && !s.slot.isPayload() && (s.places[0].behind != 0 || s.support < minKindRecords) {
		return 1 // a corner of the records that few have: too little is known of it
	}
	// A kind that 1 record in 40 has may be one of 40 such kinds, and a first in any of them would do.
	kinds := float64(max(1, w.waiting.records)) / float64(max(1, s.support))
	return (firsts + kinds*p.smallSample/support) * math.Log10(1+float64(ahead+1)/float64(vouching))
}

// firstsLike counts the other faults of fields that this partition has shown for the first time.
func (w scales) firstsLike(s *suspect, p prior) float64 {
	// A first counts in full if it was as surprising as the suspect, and in the same way.
	weightIn := func(l *lineup, fullSupport int) func(*suspect) float64 {
		return func(other *suspect) float64 {
			if !other.isFault() || other.reason != s.reason && (!other.isOfFields() || !s.isOfFields()) {
				return 0
			}
			weight := min(1, float64(other.support)/float64(fullSupport))
			if other.reason != s.reason || other.withinKind && !s.withinKind {
				weight *= otherSortWeight
			}
			if l == w.rehearsal {
				weight *= math.Pow(min(1, 3/float64(other.records)), 2) // a common trait says little about rare ones
			}
			return weight
		}
	}
	if s.reason == Malformed || s.reason == FormatChanged || s.isRespelling() {
		return 0
	}
	firsts := max(0, w.waiting.firsts(weightIn(w.waiting, max(1, s.support)))-float64(p.tolerated))
	if w.rehearsal != nil {
		firsts += w.rehearsal.firsts(weightIn(w.rehearsal, max(minSupport, s.support/rehearsalShare)))
	}
	return firsts
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// isRoutine reports whether the earlier records are so full of such oddities that one more, further on, is not worth naming.
func (w scales) isRoutine(s *suspect) bool {
	if s.isFault() || s.places[0].behind == 0 {
		return false
	}
	return w.rehearsal == nil || w.rehearsal.firsts(func(r *suspect) float64 { return oneIf(r.reason == s.reason && r.support >= 2*minSupport) }) > 2
}
