package culprit

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/record/payload"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// These bound a Shape.
const maxLayouts, maxShapeFields = 128, 32

// Shape is what a topic's records have been like, in paths and types alone. It is small, and tells cheaply whether
// new records are worth a comparison. Its JSON form is a stored format.
type Shape struct {
	// Layouts holds a checksum for each combination of paths, types and schema that good records had, the latest first.
	Layouts []uint32 `json:"layouts,omitempty"`
	// Fields holds the value's format, under the empty path, and the shallowest of the fields that every record had.
	Fields []Field `json:"fields,omitempty"`
}

// Field is a path that may be shown, and what it holds, such as "a number".
type Field struct {
	Path string `json:"path"`
	Type string `json:"type"`
}

// Sample is a run of a topic's records, oldest first, and their paths and types.
type Sample struct {
	Records []snapshot.Record
	// Unresolved is true if the Schema Registry has not given a schema that the records name.
	Unresolved bool

	topic   string
	schemas payload.Schemas
	layouts []uint32 // of each record
	// common holds the fields that most records have, and how many do.
	common []commonField
}

type commonField struct {
	Field
	kind    payload.Kind
	holders *trait
}

// NewSample reads the last MaxEarlier of the records. schemas may be nil.
func NewSample(topic string, records []snapshot.Record, schemas payload.Schemas) *Sample {
	records = records[max(0, len(records)-MaxEarlier):]
	s := &Sample{Records: records, topic: topic, schemas: schemas, layouts: make([]uint32, len(records))}
	n := learnTypes(records, registriesOf(topic, schemas))
	for queue := []*slot{n.value, n.key}; len(queue) > 0; queue = queue[1:] {
		if at := queue[0]; at != nil && at.reached != nil {
			s.trace(n, at)
			queue = append(append(queue, at.ordered...), at.entries, at.elements)
		}
	}
	return s
}

func (s *Sample) trace(n *norm, at *slot) {
	place := fmt.Sprint(at.part, at.role, wording{n, true}.path(at))
	mark := func(t *trait, what string) {
		sum := crc32.ChecksumIEEE([]byte(place + what))
		for i := range s.layouts {
			if t.holders.has(i) {
				s.layouts[i] += sum
			}
		}
	}
	for kind, t := range at.kinds {
		if t != nil && payload.Kind(kind) != payload.Absent {
			mark(t, payload.Kind(kind).String())
		}
	}
	for id, known := range at.schemas {
		mark(known.trait, id.String())
		s.Unresolved = s.Unresolved || s.schemas != nil && !id.Glue && known.schema == nil
	}
	// A schema speaks for its own fields.
	isFramed := at.within(func(above *slot) bool { return above.role == frameBody || above.role == frameID })
	path := wording{norm: n}.field(difference{slot: at})
	if at.part != valuePart || at.role == unpacked || isFramed || at.repeats() || strings.Contains(path, hiddenName) {
		return
	}
	for kind, t := range at.kinds {
		if kind := payload.Kind(kind); kind != payload.Absent && t.seen()*2 > n.records {
			s.common = append(s.common, commonField{Field{path, kind.String()}, kind, t})
		}
	}
}

// Knows reports whether every record of the sample has a layout that good records had.
func (shape Shape) Knows(s *Sample) bool { return shape.knownAtEnd(s) == len(s.Records) }

func (shape Shape) knownAtEnd(s *Sample) (records int) {
	for records < len(s.layouts) && slices.Contains(shape.Layouts, s.layouts[len(s.layouts)-1-records]) {
		records++
	}
	return records
}

// With returns the shape once a sample has been found good. A layout that only a few of its records have is left out unless
// all of them were compared and had no fault: it would let any number like them pass unseen.
func (shape Shape) With(s *Sample, faultless bool) Shape {
	var next Shape
	holders := map[uint32]int{}
	for _, layout := range s.layouts {
		holders[layout]++
	}
	for _, layout := range slices.Concat(s.layouts, shape.Layouts) {
		isGood := faultless || holders[layout] > MaxFew || slices.Contains(shape.Layouts, layout)
		if isGood && len(next.Layouts) < maxLayouts && !slices.Contains(next.Layouts, layout) {
			next.Layouts = append(next.Layouts, layout)
		}
	}
	for _, f := range s.common {
		isAlways := f.holders.count == len(s.Records) || f.Path == ""
		if isAlways && isContent(f.kind) && len(next.Fields) < maxShapeFields && (shape.Fields == nil || slices.Contains(shape.Fields, f.Field)) {
			next.Fields = append(next.Fields, f.Field)
		}
	}
	return next
}

// Changes stands in for Sample.Changes once retention has removed the earlier records. It cannot tell a new kind of event
// by its values, so it asks for more: most of the sample has another format, or differs in one field alone.
// If none is strong, the one weak change says how many records at the end are as before.
func (shape Shape) Changes(s *Sample) []Change {
	var found []Change
	for _, was := range shape.Fields {
		if slices.ContainsFunc(found, func(c Change) bool { return c.Field == "" || strings.HasPrefix(was.Path, c.Field+".") }) {
			continue
		}
		if c, differs := was.changeIn(s); differs {
			found = append(found, c)
		}
	}
	if len(found) != 1 {
		found = []Change{{Evidence: Evidence{Confidence: Weak}, Vague: true}}
	}
	found[0].GoodAtEnd = shape.knownAtEnd(s)
	return found
}

// Garbled returns a change if most of the sample does not parse. A comparison misses that in a topic that has always had some junk.
func (shape Shape) Garbled(s *Sample) []Change {
	if len(shape.Fields) > 0 && shape.Fields[0].Path == "" && len(s.common) > 0 && s.common[0].Path == "" && s.common[0].kind == payload.Malformed {
		if c, differs := shape.Fields[0].changeIn(s); differs {
			return []Change{c}
		}
	}
	return nil
}

func (was Field) changeIn(s *Sample) (c Change, differs bool) {
	subject, now := fmt.Sprintf("field %q", was.Path), "missing"
	c = Change{Evidence: Evidence{Topic: s.topic, Confidence: Strong, Reason: FieldMissing, Field: was.Path, Records: len(s.Records)}}
	if i := slices.IndexFunc(s.common, func(f commonField) bool { return f.Path == was.Path }); i >= 0 {
		f := s.common[i]
		c.Reason, c.Broken, c.Records, c.First = TypeChanged, true, f.holders.count, f.holders.holders.first()
		for !f.holders.holders.has(len(s.Records) - 1 - c.GoodAtEnd) {
			c.GoodAtEnd++
		}
		if now = f.Type; now == was.Type || !isContent(f.kind) {
			return c, false
		}
	} else if was.Path == "" {
		return c, false
	}
	if was.Path == "" {
		subject, c.Reason = "the value", FormatChanged
	}
	if now == payload.Malformed.String() {
		c.Reason = Malformed
	}
	c.NewestShare = float64(c.Records) / float64(len(s.Records)-c.First)
	c.Detail = fmt.Sprintf("%s is %s and not %s, unlike the earlier records", subject, now, was.Type)
	return c, true
}
