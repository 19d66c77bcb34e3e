package culprit

import (
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/record/payload"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// goneShare is the share of records that must lack a field for it to be gone. Fewer may be a rare kind of event in a busy spell.
	goneShare = 0.4
	// goneRecords is the fewest that must lack it. Streams have runs of a dozen odd records, as at the end of a match.
	goneRecords = 30
	// changeSupport is the fewest earlier records that vouch for a field which only some of them have.
	changeSupport = 50
)

// Change is a fault in some records of a Sample. It is strong if more than a few have it, and chance does not explain that.
// Its NewestShare is of the records from the first of them on. It names no partition, offset or time.
type Change struct {
	Evidence
	// First is the index of the first record with the fault, and GoodAtEnd counts the records after the last.
	First, GoodAtEnd int
	// Few is true if too few records have the fault for it to be strong.
	Few bool
	// Has reports whether any other record of the topic has the fault. It is nil if that cannot be told.
	Has func(snapshot.Record) bool
	// Vague is true if the records are not as before, but no one field can be blamed.
	Vague bool
}

// Density is the share of the fault from its first record in a sample to its last.
func (c Change) Density(in *Sample) float64 {
	return float64(c.Records) / float64(max(c.Records, len(in.Records)-c.First-c.GoodAtEnd))
}

// Changes compares the sample with earlier records, as a Search does. It returns the ways in which its keys and values
// are broken, and the fields that they lack: the strong ones first, and among those the commonest.
func (s *Sample) Changes(earlier []snapshot.Record) (changes []Change) {
	search := NewSearch(s.topic, 0, s.schemas)
	search.sampling = true
	for i, record := range earlier {
		record.Offset = int64(i - len(earlier)) // the records are of several partitions
		search.Learn(snapshot.Scanned{Record: record})
	}
	for i, record := range s.Records {
		record.Offset = int64(i)
		search.Examine(snapshot.Scanned{Record: record})
	}
	w := search.scales
	for _, one := range w.waiting.suspects {
		if one.slot == nil || one.slot.part == headerPart || one.grade != breakage && (one.grade != lapse || one.reason != FieldMissing) {
			continue
		}
		words, first := wording{norm: w.waiting.norm}, one.places[0].behind
		share := float64(one.records) / float64(len(s.Records)-first)
		// In a young topic all records will do, but not to say which fields an array's elements must have.
		isKnown := one.support >= changeSupport || one.support >= w.earlier()*9/10 && (!one.slot.repeats() || one.found != payload.Absent)
		isFew := one.records <= MaxFew || one.grade == lapse && one.records < goneRecords
		isStrong := !isFew && isKnown && w.chance(one) <= maxFaultChance && (one.grade == breakage || share >= goneShare)
		changes = append(changes, Change{
			Evidence: Evidence{
				Topic: s.topic, Confidence: confidenceOf(isStrong), Reason: one.publicReason(), Detail: shortened(words.describe(one.difference), MaxDetailBytes),
				Broken: one.grade == breakage, Records: one.records, Field: words.field(one.difference), NewestShare: share,
			},
			Few: isFew, First: first, GoodAtEnd: len(s.Records) - 1 - int(one.lastNoted),
			Has: func(record snapshot.Record) bool {
				return slices.ContainsFunc(w.waiting.differences(snapshot.Scanned{Record: record}), func(d difference) bool { return d.slot == one.slot && d.isFault() })
			},
		})
	}
	weight := func(c Change) int { return c.Records + int(oneIf(c.IsStrong()))*MaxEarlier }
	slices.SortStableFunc(changes, func(a, b Change) int { return weight(b) - weight(a) })
	return changes
}

// isEvenTrade reports whether a record keeps at least half of its fields, and has traded the rest for as many of the same types.
// One such record may be a new kind of event. A whole stream of them is a release that has renamed several fields.
func isEvenTrade(differences []difference) bool {
	var balance [payload.KindCount]int
	lost := count(differences, difference.isLoss)
	for _, d := range differences {
		switch {
		case d.isGain():
			balance[d.found]--
		case d.isLoss() && 2*lost > len(d.slot.parent.ordered):
			return false
		case d.isLoss():
			balance[d.usual]++
		}
	}
	return balance == [payload.KindCount]int{}
}
