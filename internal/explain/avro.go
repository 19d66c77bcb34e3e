package explain

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/avro"
)

// compareAvro lists the fields that changed, and ends with whether a reader of the old schema can read the new data.
func compareAvro(old, next *avro.Schema) (sentences []string, breaks bool) {
	changes := avroChanges("", old.Root(), next.Root())
	for _, d := range changes[:min(len(changes), maxDifferences)] {
		sentences = append(sentences, d.sentence)
	}
	err := avro.CheckCompatibility(next, old)
	if err == nil {
		return append(sentences, "a reader of the old schema can still read it"), false
	}
	reason := err.Error()
	if e, ok := errors.AsType[*avro.CompatibilityError](err); ok {
		reason = fmt.Sprintf("at %s: %s", e.Path, e.Detail)
	}
	return append(sentences, fmt.Sprintf("this breaks a reader of the old schema (%s)", reason)), true
}

func avroChanges(path string, old, next *avro.SchemaNode) []difference {
	if from, to := avroType(old), avroType(next); from != to {
		changes := []difference{retyped(path, from, to)}
		if old.Type == "record" && next.Type == "record" {
			changes = append(changes, avroFieldChanges(path, old, next)...)
		}
		return changes
	}
	switch {
	case old.Items != nil && next.Items != nil:
		return avroChanges(path+"[]", old.Items, next.Items)
	case old.Values != nil && next.Values != nil:
		return avroChanges(path+"{}", old.Values, next.Values)
	case old.Type != next.Type:
		return nil // one defines the named type here, and the other refers to it
	case !slices.Equal(old.Symbols, next.Symbols):
		return []difference{retyped(path, "enum "+strings.Join(old.Symbols, "|"), "enum "+strings.Join(next.Symbols, "|"))}
	}
	changes := avroFieldChanges(path, old, next)
	for i := range min(len(old.Branches), len(next.Branches)) {
		changes = append(changes, avroChanges(path, &old.Branches[i], &next.Branches[i])...)
	}
	return changes
}

func avroFieldChanges(path string, old, next *avro.SchemaNode) []difference {
	unmatched := map[string]*avro.SchemaNode{}
	for i, field := range next.Fields {
		unmatched[field.Name] = &next.Fields[i].Type
	}
	var changes []difference
	var lost []string
	for _, field := range old.Fields {
		if now, kept := unmatched[field.Name]; kept {
			changes = append(changes, avroChanges(child(path, field.Name), &field.Type, now)...)
			delete(unmatched, field.Name)
		} else {
			lost = append(lost, field.Name)
		}
	}
	return append(membership(path, lost, slices.Collect(maps.Keys(unmatched)), false), changes...)
}

// avroType names a type without its contents. A reference and a definition of one named type read the same.
func avroType(node *avro.SchemaNode) string {
	var branches []string
	for i := range node.Branches {
		branches = append(branches, avroType(&node.Branches[i]))
	}
	name := cmp.Or(strings.Join(branches, " or "), node.Name, node.Type)
	if len(branches) == 0 {
		name = name[strings.LastIndex(name, ".")+1:]
	}
	if node.LogicalType != "" {
		name += " (" + node.LogicalType + ")"
	}
	return name
}
