package culprit

import (
	"hash/maphash"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/record/payload"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// Faults and lesser differences are each followed up to maxSuspects, so that a flood of oddities cannot crowd a fault out.
	maxSuspects = 200
	maxHarmless = 2000
	noOffset    = -1
)

// identity is the same for two records that differ from the norm in the same way.
type identity struct {
	reason  Reason
	slot    *slot
	found   payload.Kind
	value   uint64
	text    string
	aborted bool
}

func (d difference) identity() identity {
	id := identity{reason: d.reason, slot: d.slot, found: d.found, value: d.value, text: d.newName[:min(len(d.newName), maxNameBytes)]}
	if d.reason != Malformed && d.reason != NewField && d.reason != NewValue {
		id.text += d.phrase
	}
	return id
}

// place is where a record lies.
type place struct {
	offset, lastOffset int64
	behind             int
}

func (p place) holds(offset int64) bool {
	return offset >= p.offset && offset <= max(p.offset, p.lastOffset)
}

// A suspect is one difference, and the records that have it.
type suspect struct {
	difference
	aborted   bool
	places    []place
	records   int
	lastNoted int64     // the offset of the last of those records
	since     time.Time // the timestamp of the first
	newest    []int     // how many records lie ahead of each of the last few
}

// newestShare is the share of the last examined records that have the difference.
func (s *suspect) newestShare(examined int) float64 {
	older, _ := slices.BinarySearch(s.newest, examined-Newest)
	return min(1, float64(len(s.newest)-older)/float64(max(1, min(examined, Newest))))
}

// lineup follows the differences of a run of records from one norm.
type lineup struct {
	*norm
	suspects []*suspect // in the order in which they first appeared
	byID     map[identity]*suspect
	faults   int   // how many of the suspects are faults
	named    int64 // a record that is always kept among a suspect's places
	examined int   // the records so far, without the aborted ones
	trail    keyTrail
	sampling bool // as in a Search
	// harmless holds the new fields and values that came in a record with nothing else wrong.
	// They do not make a later record a new kind of event, so they cannot hide its fault.
	harmless map[identity]bool
}

// keyTrail follows the keys of a run of records.
type keyTrail struct {
	last uint64 // a hash
	vary bool
}

// repeats takes the next key, and reports whether it is the last one again, among keys that vary.
func (t *keyTrail) repeats(key []byte) bool {
	last := t.last
	t.last = maphash.Bytes(hashSeed, key)
	t.vary = t.vary || last != 0 && last != t.last
	return key != nil && t.vary && last == t.last
}

func newLineup(n *norm) *lineup {
	return &lineup{norm: n, named: noOffset, trail: n.keys, byID: map[identity]*suspect{}, harmless: map[identity]bool{}}
}

// examine compares the next record, and returns its differences.
func (l *lineup) examine(record snapshot.Scanned) []difference {
	differences := l.differences(record)
	for _, d := range differences {
		if !record.Aborted || d.isFault() {
			l.note(d, record)
		}
	}
	if !record.Aborted {
		l.examined++
	}
	return differences
}

func (l *lineup) differences(record snapshot.Scanned) []difference {
	switch record.Damage {
	case snapshot.FailedChecksum:
		return []difference{{reason: Checksum, grade: breakage, phrase: "fails its checksum"}}
	case snapshot.Undecodable:
		return []difference{{reason: Checksum, grade: breakage, phrase: "cannot be decompressed or split into records"}}
	case snapshot.OverLimit:
		return []difference{{reason: Size, grade: mild, phrase: "is too large to compare"}}
	}
	c := l.compare(record, false)
	if i := slices.IndexFunc(c.differences, difference.isTombstone); l.trail.repeats(record.Key) && i >= 0 {
		// That is how change capture follows a delete event.
		c.differences[i].grade, c.differences[i].phrase = mild, "is null (a tombstone) for the key of the record before it"
	}
	var known []difference
	fresh := slices.DeleteFunc(c.differences, func(d difference) bool {
		isKnown := l.harmless[d.identity()]
		if isKnown {
			known = append(known, d)
		}
		return isKnown
	})
	onlyGains := !slices.ContainsFunc(fresh, func(d difference) bool { return d.isOfFields() && d.reason != NewField })
	onlyValues := !slices.ContainsFunc(fresh, difference.isOfFields)
	for _, d := range fresh {
		if len(l.harmless) < maxHarmless && (d.reason == NewField && onlyGains || d.reason == NewValue && onlyValues) {
			l.harmless[d.identity()] = true
		}
	}
	return append(interpret(fresh, c.knownEvent || l.sampling && isEvenTrade(fresh)), known...)
}

func (l *lineup) note(d difference, record snapshot.Scanned) {
	aborted, at := record.Aborted, place{record.Offset, record.LastOffset, l.examined}
	id := d.identity()
	id.aborted = aborted
	s := l.byID[id]
	isNamed := at.holds(l.named)
	if s == nil {
		if isFull := d.isFault() && l.faults >= maxSuspects || !d.isFault() && len(l.suspects)-l.faults >= maxSuspects; isFull && !isNamed {
			return
		}
		if d.isFault() {
			l.faults++
		}
		d.newName = string([]byte(d.newName[:min(len(d.newName), maxNameBytes)]))
		s = &suspect{difference: d, aborted: aborted, since: timeOf(record)}
		l.byID[id], l.suspects = s, append(l.suspects, s)
	}
	if s.records > 0 && s.lastNoted == at.offset {
		return // another element of the same array
	}
	s.records, s.lastNoted = s.records+1, at.offset
	s.newest = append(s.newest[max(0, len(s.newest)+1-Newest):], at.behind)
	if len(s.places) == 0 || isNamed || d.isFault() && len(s.places) < MaxFew {
		s.places = append(s.places, at)
	}
}

// firsts adds up the records that were the first to differ in some way. Each counts with its weightiest difference.
func (l *lineup) firsts(weight func(*suspect) float64) (sum float64) {
	previous, counted := int64(-1), 0.0
	for _, s := range l.suspects {
		if s.places[0].offset != previous {
			previous, counted = s.places[0].offset, 0
		}
		if w := weight(s); w > counted && !s.aborted {
			sum, counted = sum+w-counted, w
		}
	}
	return sum
}

// timeOf returns a record's timestamp, or zero if it has none that JSON can hold.
func timeOf(record snapshot.Scanned) time.Time {
	if at := record.Time.UTC(); at.UnixMilli() >= 0 && at.Year() <= 9999 {
		return at
	}
	return time.Time{}
}
