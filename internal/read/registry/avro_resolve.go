package registry

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/avro"

	"github.com/poisonwatch/poisonwatch/internal/record/payload"
)

// promotions are the types that a reader may have in place of the writer's.
var promotions = map[string][]string{
	"int": {"long", "float", "double"}, "long": {"float", "double"}, "float": {"double"}, "string": {"bytes"}, "bytes": {"string"},
}

// Reads resolves one body, as Java's reader does. A symbol or a branch that the reader lacks fails only the bodies that use it.
func (s *avroSchema) Reads(writer payload.Schema, body []byte) error {
	other, ok := writer.(*avroSchema)
	if !ok {
		return errOtherLanguage
	}
	var value any
	if len(body) > payload.MaxBodyBytes || !other.isRawBytes() && !other.decodes(body, &value) {
		return nil // it is beyond the stated limit, or Decode has said what is wrong
	}
	return resolution{writer: other, reader: s}.check(other.root, s.root, value, "")
}

func (s *avroSchema) decodes(body []byte, value *any) bool {
	_, err := s.schema.Decode(body, value, avro.TaggedUnions())
	return err == nil
}

type resolution struct{ writer, reader *avroSchema }

// check quotes only fields' names and Avro's own types. A symbol is a value, and a record's name may be a type of event.
func (r resolution) check(written, read *avro.SchemaNode, value any, path string) error {
	if written = r.writer.named(written); written.Type == "union" {
		written, value = r.writer.branch(written, value)
	}
	read = r.reader.named(read)
	match := read
	for i := range read.Branches {
		if branch := r.reader.named(&read.Branches[i]); canRead(branch, written) {
			match = branch
		}
	}
	switch {
	case canRead(match, written):
		return r.checkContent(written, match, value, path)
	case path == "":
		return errors.New("it is of another type")
	case written.Type == "null":
		return fmt.Errorf("field %.100q is null, which it could not be before", path)
	case written.Type == read.Type:
		return fmt.Errorf("field %.100q is gone, or has changed", path)
	default:
		return fmt.Errorf("field %.100q changed type from %s to %s", path, read.Type, written.Type)
	}
}

func canRead(read, written *avro.SchemaNode) bool {
	if read.Type != written.Type {
		return slices.Contains(promotions[written.Type], read.Type)
	}
	isSame := func(name string) bool { return unqualified(name) == unqualified(written.Name) }
	return !isNamed(read) || (isSame(read.Name) || slices.ContainsFunc(read.Aliases, isSame)) && read.Size == written.Size
}

func (r resolution) checkContent(written, read *avro.SchemaNode, value any, path string) error {
	switch value := value.(type) {
	case string:
		if read.Type == "enum" && !read.HasEnumDefault && !slices.Contains(read.Symbols, value) {
			return fmt.Errorf("field %.100q has a symbol that is new to its enum", path)
		}
	case []any:
		return r.checkEach(written.Items, read.Items, value, path+"[]")
	case map[string]any:
		if read.Type == "map" {
			return r.checkEach(written.Values, read.Values, slices.Collect(maps.Values(value)), path+".*")
		}
		return r.checkFields(written, read, value, path)
	}
	return nil
}

func (r resolution) checkEach(written, read *avro.SchemaNode, values []any, path string) error {
	for _, value := range values {
		if err := r.check(written, read, value, path); err != nil {
			return err
		}
	}
	return nil
}

func (r resolution) checkFields(written, read *avro.SchemaNode, values map[string]any, path string) error {
	for i := range read.Fields {
		field := &read.Fields[i]
		at := strings.TrimPrefix(path+"."+field.Name, ".")
		source := slices.IndexFunc(written.Fields, func(f avro.SchemaField) bool { return f.Name == field.Name || slices.Contains(field.Aliases, f.Name) })
		if source >= 0 {
			if err := r.check(&written.Fields[source].Type, &field.Type, values[written.Fields[source].Name], at); err != nil {
				return err
			}
		} else if _, hasDefault := field.Props[uncheckedDefault]; !hasDefault {
			return fmt.Errorf("field %.100q is gone", at)
		}
	}
	return nil
}

// branch returns the member of a union that a tagged value has, and the bare value.
func (s *avroSchema) branch(union *avro.SchemaNode, tagged any) (*avro.SchemaNode, any) {
	byTag, _ := tagged.(map[string]any)
	for i := range union.Branches {
		branch := s.named(&union.Branches[i])
		tag := branch.Type
		if isNamed(branch) {
			tag = fullName(branch)
		}
		if value, ok := byTag[tag]; ok {
			return branch, value
		}
	}
	return &avro.SchemaNode{Type: "null"}, nil
}

// named follows a reference to a named type.
func (s *avroSchema) named(node *avro.SchemaNode) *avro.SchemaNode {
	if definition := s.types[node.Type]; definition != nil {
		return definition
	}
	return node
}

func isNamed(node *avro.SchemaNode) bool {
	return node.Type == "record" || node.Type == "error" || node.Type == "enum" || node.Type == "fixed"
}

func fullName(node *avro.SchemaNode) string {
	if node.Namespace == "" || strings.Contains(node.Name, ".") {
		return node.Name
	}
	return node.Namespace + "." + node.Name
}

func unqualified(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }
