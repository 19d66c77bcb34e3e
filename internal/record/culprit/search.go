package culprit

import (
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/record/payload"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// The limits of a search.
const (
	// MaxEarlier and MaxEarlierBytes bound the records that a norm is learned from. The newest are kept.
	MaxEarlier      = 1000
	MaxEarlierBytes = 8 << 20
	// MaxWaiting is how many waiting records the exporter and explain compare in one partition.
	MaxWaiting = 100_000
	// MaxCulprits is the length of the ranked evidence.
	MaxCulprits = 10
)

// Search looks for the culprit in one partition. Call Learn with the earlier records, and then Examine with the
// waiting ones, each oldest first. Culprits may be asked for at any time. Its memory does not grow with the records.
type Search struct {
	topic     string
	partition int32
	schemas   registries

	// held are the earlier records until the first one waits. If there are none, they are the first waiting records.
	held      []snapshot.Scanned
	heldBytes int
	earlier   int
	waiting   int
	// earlierAborted are the last few aborted records before the commit.
	earlierAborted []snapshot.Scanned

	named     int64 // see Name
	compacted bool
	// sampling is true if the search looks for a fault that many records share. See Sample.
	sampling bool
	scales   scales
	// passed are the suspects that the group has got past, or seems to have.
	passed []*suspect
	// ignoreAborted is true if the group has got past a faulty aborted record: it reads only committed ones.
	ignoreAborted bool
}

// NewSearch starts a search. schemas may be nil.
func NewSearch(topic string, partition int32, schemas payload.Schemas) *Search {
	return &Search{topic: topic, partition: partition, schemas: registriesOf(topic, schemas), named: noOffset}
}

// Name makes Culprits include the evidence about one record, however low it ranks. Call it before Examine.
func (s *Search) Name(offset int64) { s.named = offset }

// SetCompacted says that the topic is compacted, so that a tombstone is ordinary. It may be called at any time.
func (s *Search) SetCompacted() { s.compacted = true }

// Learn takes a record from before the commit.
func (s *Search) Learn(record snapshot.Scanned) {
	switch {
	case record.Damage != snapshot.Intact:
	case record.Aborted:
		if record.Size() < MaxEarlierBytes/100 {
			s.earlierAborted = append(s.earlierAborted[max(0, len(s.earlierAborted)-19):], detached(record))
		}
	default:
		s.hold(record)
		for len(s.held) > MaxEarlier || len(s.held) > 1 && s.heldBytes > MaxEarlierBytes {
			s.heldBytes -= s.held[0].Size()
			s.held[0], s.held = snapshot.Scanned{}, s.held[1:]
		}
		s.earlier = len(s.held)
	}
}

// HasRoomToLearn reports whether the earlier records so far are small enough that many more would fit.
func (s *Search) HasRoomToLearn() bool { return s.heldBytes < MaxEarlierBytes/4 }

// Examine takes the next waiting record.
func (s *Search) Examine(record snapshot.Scanned) {
	if !record.Aborted {
		s.waiting++
	}
	switch {
	case s.scales.waiting == nil && s.earlier == 0:
		if s.hold(record); len(s.held) == MaxEarlier || s.heldBytes > MaxEarlierBytes {
			s.scales, s.held = s.examineHeld(), nil
		}
		return
	case s.scales.waiting == nil:
		s.learnEarlier()
	}
	if record.Aborted && s.ignoreAborted {
		return
	}
	if s.scales.waiting.examined == 0 && !record.Aborted && s.earlier > 0 {
		s.noteRareLapses(record, 0)
	}
	s.scales.waiting.examine(record)
}

// Compared returns how many earlier records were learned from, and how many waiting ones were examined.
func (s *Search) Compared() (earlier, waiting int) { return s.earlier, s.waiting }

// Pause frees the records that a search holds while it has no earlier ones, if they are enough to learn from.
// Call it before keeping a search for later.
func (s *Search) Pause() {
	if s.earlier == 0 && (len(s.held) >= MaxEarlier/5 || s.heldBytes > MaxEarlierBytes/16 && len(s.held) > 0) {
		s.scales, s.held = s.examineHeld(), nil
	}
}

func (s *Search) hold(record snapshot.Scanned) {
	s.held, s.heldBytes = append(s.held, detached(record)), s.heldBytes+record.Size()
}

// examineHeld makes the waiting records their own norm.
func (s *Search) examineHeld() scales {
	waiting := newLineup(learn(learnable(s.held), s.schemas, true))
	waiting.named = s.named
	for _, record := range s.held {
		waiting.examine(record)
	}
	return scales{waiting: waiting}
}

func learnable(records []snapshot.Scanned) []snapshot.Scanned {
	return slices.DeleteFunc(slices.Clone(records), func(r snapshot.Scanned) bool { return r.Aborted || r.Damage != snapshot.Intact })
}

// detached keeps a record from holding on to the memory of its whole batch, unless it is most of that batch anyway.
func detached(record snapshot.Scanned) snapshot.Scanned {
	if record.Size() < MaxEarlierBytes {
		record.Record = record.Detached()
	}
	return record
}

// maxLackingByFault is how many records may lack the same thing before Broken takes it for optional.
const maxLackingByFault = 3

// Broken returns evidence for each of the records that has a fault, in their order: it does not parse, say, or a
// field has another type. One that only lacks a field or a value is listed too, but is not Broken. Behind is its index among the records. The other records look good.
// If earlier is empty, the majority of the first records is the norm.
// A field or a value that many of the records lack may be optional, so that evidence is weak.
func Broken(earlier, records []snapshot.Record) []Evidence {
	s := NewSearch("", 0, nil)
	for _, record := range earlier {
		s.Learn(snapshot.Scanned{Record: record})
	}
	for i := 0; s.earlier == 0 && i < min(len(records), MaxEarlier) && s.heldBytes <= MaxEarlierBytes; i++ {
		s.hold(snapshot.Scanned{Record: records[i]})
	}
	var n *norm
	if s.earlier == 0 {
		n = learn(s.held, s.schemas, true)
	} else {
		n, _, _ = learnWithoutSkipped(s.held, s.schemas, breakage)
	}
	l := newLineup(n)
	var broken []Evidence
	lacking := map[identity][]int{} // indexes into broken
	for i, record := range records {
		differences := l.examine(snapshot.Scanned{Record: record})
		if slices.ContainsFunc(differences, difference.isFault) {
			d := slices.MaxFunc(differences, func(a, b difference) int { return int(a.grade - b.grade) })
			if d.reason == FieldMissing || d.reason == Tombstone {
				lacking[d.identity()] = append(lacking[d.identity()], len(broken))
			}
			one := loneSuspect(d, snapshot.Scanned{Record: record}, i)
			broken = append(broken, s.evidence(wording{norm: l.norm}, candidate{one, one.places[0], verdict{strong: true}}, 0))
		}
	}
	for _, alike := range lacking {
		for _, i := range alike {
			broken[i].Confidence = confidenceOf(len(alike) <= maxLackingByFault)
		}
	}
	return broken
}
