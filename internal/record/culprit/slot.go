package culprit

import (
	"math/bits"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/record/payload"
)

// recordSet is a set of learned records, by their index.
type recordSet [(MaxEarlier + 63) / 64]uint64

func (s *recordSet) add(record int) { s[record/64] |= 1 << (record % 64) }

func (s *recordSet) has(record int) bool { return s[record/64]&(1<<(record%64)) != 0 }

func (s *recordSet) addAll(other *recordSet) {
	for i := range s {
		s[i] |= other[i]
	}
}

func (s *recordSet) size() (count int) {
	for _, word := range s {
		count += bits.OnesCount64(word)
	}
	return count
}

func (s *recordSet) and(other *recordSet) (both recordSet) {
	for i := range s {
		both[i] = s[i] & other[i]
	}
	return both
}

func (s *recordSet) overlap(other *recordSet) int {
	both := s.and(other)
	return both.size()
}

// first returns the lowest index in a set that is not empty.
func (s *recordSet) first() int {
	for i, word := range s {
		if word != 0 {
			return i*64 + bits.TrailingZeros64(word)
		}
	}
	return 0
}

// A trait is something that a record can have, such as "amount is a number" or "status is PAID".
type trait struct {
	holders recordSet
	count   int // of holders
	// exclusions are the kinds of record that never have this trait, though others do.
	exclusions []exclusion
	// erratic is true if most holders are not of a kind that always has the trait. It then seems to come and go at will.
	erratic bool
}

// with adds a record to a trait, which may be nil.
func (t *trait) with(record int) *trait {
	if t == nil {
		t = &trait{}
	}
	t.holders.add(record)
	t.count = t.holders.size()
	return t
}

// seen returns how many learned records have a trait, which may be nil.
func (t *trait) seen() int {
	if t == nil {
		return 0
	}
	return t.count
}

// part is the part of a record that a slot lies in.
type part int

const (
	valuePart part = iota
	keyPart
	headerPart
)

// role says how a slot hangs from its parent.
type role int

const (
	whole     role = iota // the value, the key, or the list of headers
	field                 // a named field
	element               // all elements of an array
	mapEntry              // all entries of a map whose keys are data
	frameBody             // what follows a schema's ID
	frameID               // a schema's ID
	unpacked              // what a compressed key or value holds
)

// A slot is one place in a record, such as the field "items[].price", and what the learned records had there.
type slot struct {
	parent *slot
	name   string
	part   part
	role   role

	reading payload.Reading
	// reached is held by the records that have the slot's parent, and filled by those with more than null here.
	reached, filled *trait
	kinds           [payload.KindCount]*trait
	scalars         scalars
	schemas         map[payload.SchemaID]*knownSchema
	hasSchema       bool // the registry has given one of them
	breaches        int  // the records that break a rule of their own schema

	fields   map[string]*slot
	ordered  []*slot          // the fields, by name
	entries  *slot            // takes the fields whose names are data
	isMap    bool             // every name that is not in fields is data, whatever it looks like
	stems    map[string]*slot // the fields by the stem of their name
	elements *slot
	// declaredMap is true if a schema says that the names of the fields are a map's keys.
	declaredMap bool
	// cutShort is true if the limit on slots has left children out.
	cutShort bool

	// lastVisit lets a comparison find the fields that an object lacks without building a set.
	lastVisit int
}

// within reports whether the slot or one above it satisfies is.
func (s *slot) within(is func(*slot) bool) bool {
	return s != nil && (is(s) || s.parent.within(is))
}

func (s *slot) isWithin(other *slot) bool {
	return s.within(func(above *slot) bool { return above == other })
}

// repeats reports whether one record can have the slot many times.
func (s *slot) repeats() bool {
	return s.within(func(s *slot) bool { return s.role == element || s.role == mapEntry })
}

// isPayload reports whether the slot is a whole key or value, where the kind is a format and not a field's type.
func (s *slot) isPayload() bool { return s.role == whole || s.role == frameBody || s.role == unpacked }

// isValue reports whether the slot is the whole value, as it is or once decompressed.
func (s *slot) isValue() bool { return s.part == valuePart && (s.role == whole || s.role == unpacked) }

// decodedBySchema reports whether the slot's content has passed its Avro or Protobuf schema, so that its type cannot be wrong.
func (s *slot) decodedBySchema() bool {
	return s.role != frameBody && s.within(func(s *slot) bool {
		return s.role == frameBody && (s.reading == payload.Reading{} || s.kinds[payload.Protobuf] != nil && s.parent.hasSchema)
	})
}

// optionalFields counts the fields that some of the slot's objects lack.
func (s *slot) optionalFields() (count int) {
	for _, f := range s.ordered {
		if f.kinds[payload.Absent] != nil {
			count++
		}
	}
	return count
}

// isContent is false for the kinds that say only that nothing is there.
func isContent(kind payload.Kind) bool {
	return kind != payload.Absent && kind != payload.Null && kind != payload.Empty
}

// isPlain is true for the kinds that junk has: they show no structure.
func isPlain(kind payload.Kind) bool {
	return !kind.HasFields() && kind != payload.Array
}

// usualKind returns the commonest kind of content among some records, leaving one kind out. It is Absent if there is none.
func (s *slot) usualKind(among *recordSet, except payload.Kind) (usual payload.Kind) {
	count := 0
	for kind, t := range s.kinds {
		if kind := payload.Kind(kind); t != nil && kind != except && isContent(kind) {
			if holders := t.holders.overlap(among); holders > count {
				usual, count = kind, holders
			}
		}
	}
	return usual
}

// commonestKind is usualKind among all records. It is Absent for a slot that a limit has kept from being learned.
func (s *slot) commonestKind() payload.Kind {
	if s.reached == nil {
		return payload.Absent
	}
	return s.usualKind(&s.reached.holders, payload.Absent)
}

var dropSeparators = strings.NewReplacer("_", "", "-", "", " ", "")

// stem is the same for names that differ only in letter case and separators.
func stem(name string) string { return dropSeparators.Replace(strings.ToLower(name)) }
