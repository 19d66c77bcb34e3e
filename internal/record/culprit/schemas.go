package culprit

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/record/payload"
)

// registries finds the schemas of a topic's keys and values. Both are nil without a Schema Registry.
type registries struct{ key, value payload.Schemas }

func registriesOf(topic string, schemas payload.Schemas) registries {
	if schemas == nil {
		return registries{}
	}
	return registries{schemas.Under(topic + "-key"), schemas.Under(topic + "-value")}
}

func (r registries) of(p part) payload.Schemas {
	if p == keyPart {
		return r.key
	}
	return r.value
}

// knownSchema is a schema that learned records name.
type knownSchema struct {
	*trait
	id       payload.SchemaID
	schema   payload.Schema // nil if it could not be looked up
	typeName string
}

func (s *slot) learnSchema(o occurrence) {
	frame := o.node.Frame
	if frame.Breach != "" {
		s.breaches++
	}
	if s.schemas == nil {
		s.schemas = map[payload.SchemaID]*knownSchema{}
	}
	known := s.schemas[frame.ID]
	if known == nil {
		if len(s.schemas) == maxKnownSchemas {
			return
		}
		known = &knownSchema{id: frame.ID, schema: frame.Schema}
		if frame.Schema != nil {
			known.typeName, s.hasSchema = frame.Schema.TypeName(frame.Body), true
		}
		s.schemas[frame.ID] = known
	}
	known.trait = known.with(o.record)
}

func (c *comparison) visitFrame(s *slot, node *payload.Node) {
	frame, total := node.Frame, s.kinds[payload.Framed].count
	d := difference{reason: NewSchema, grade: oddity, slot: s, found: payload.Framed, support: total}
	if known := s.schemas[frame.ID]; known != nil {
		d.seen = known.count
	}
	if frame.Breach != "" && c.isNew(s.breaches, total) {
		c.add(difference{reason: OddValue, grade: lapse, slot: s, phrase: frame.Breach, support: total, seen: s.breaches})
	}
	if isNew := d.seen == 0 || c.lenient && c.isFew(d.seen, total); !isNew || len(s.schemas) == maxKnownSchemas {
		c.visitFields(s, node)
		return
	}
	earlier := slices.DeleteFunc(slices.Collect(maps.Values(s.schemas)), func(k *knownSchema) bool { return k.id == frame.ID })
	slices.SortFunc(earlier, func(a, b *knownSchema) int { return cmp.Or(b.count-a.count, a.holders.first()-b.holders.first()) })
	d.phrase = "has " + frame.ID.String()
	// A subject that is named after its record's type would give away an event type's name.
	if frame.Schema != nil && !frame.Schema.SharesTopic(frame.Schema.TypeName(frame.Body)) {
		d.phrase += fmt.Sprintf(" (%s)", frame.Schema)
	}
	d.phrase += fmt.Sprintf(" in place of %s", earlier[0].id)
	judged := judgeSchema(&d, frame, earlier)
	c.add(d)

	// The registry's word on a new schema outweighs the fields, though the body must still fit it. If the earlier bodies
	// were decoded and this one cannot be, there is nothing to compare.
	from := len(c.differences)
	unusual := len(c.unusual)
	c.visitFields(s, node)
	if judged || frame.Schema == nil && earlier[0].schema != nil {
		ofBody := slices.DeleteFunc(c.differences[from:], func(d difference) bool {
			return frame.Schema == nil || d.reason != Malformed && (d.reason != OddValue || d.grade != lapse)
		})
		c.differences, c.unusual = c.differences[:from+len(ofBody)], c.unusual[:unusual]
	}
}

// judgeSchema compares a new schema with the earlier ones, commonest first, and reports whether the registry let it do so.
func judgeSchema(d *difference, frame *payload.Frame, earlier []*knownSchema) (judged bool) {
	resolved := slices.DeleteFunc(slices.Clone(earlier), func(k *knownSchema) bool { return k.schema == nil })
	switch {
	case errors.Is(frame.Err, payload.ErrUnknownSchema) && len(resolved) == len(earlier):
		d.reason, d.grade = UnknownSchema, breakage
		d.phrase += ", and the Schema Registry does not know that schema"
		return true
	case frame.Schema == nil:
		d.phrase += fmt.Sprintf(" (%v)", frame.Err)
		return false
	case len(resolved) == 0:
		d.phrase += ", which could not be looked up"
		return false
	}
	typeName := frame.Schema.TypeName(frame.Body)
	sameType := slices.DeleteFunc(slices.Clone(resolved), func(k *knownSchema) bool { return k.typeName != typeName })
	hasSeveralTypes := slices.ContainsFunc(resolved, func(k *knownSchema) bool {
		return k.typeName != resolved[0].typeName || k.schema.SharesTopic(k.typeName)
	})
	if len(sameType) == 0 && hasSeveralTypes {
		d.reason = NewValue
		d.phrase += ": a new type of event, in a topic that is meant for several"
		return true
	}
	if len(sameType) > 0 {
		resolved = sameType
	}
	// The consumer has read all the earlier schemas, and may have been built with any of them.
	var breaks error
	for _, reader := range resolved {
		err := reader.schema.Reads(frame.Schema, frame.Body)
		if err == nil {
			d.grade = mild
			d.phrase += ", and a reader of the earlier schema can read it"
			return true
		}
		breaks = cmp.Or(breaks, err)
	}
	if errors.Is(breaks, payload.ErrIfEnforced) {
		d.phrase += fmt.Sprintf(", and %v", breaks)
		return false
	}
	d.reason, d.grade = IncompatibleSchema, breakage
	d.phrase += fmt.Sprintf(", and a reader of the earlier schema cannot read it: %v", breaks)
	return true
}
