package explain

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Fewer examples than this say little about which fields are optional.
const enoughExamples = 3

// shape is all that a set of JSON documents held at one path.
type shape struct {
	types    []string
	objects  int // how many of the values seen were objects
	fields   map[string]*shape
	required []string // the fields that every object had
	items    *shape
}

// decodeJSON takes a document that sniff found valid.
func decodeJSON(data []byte) any {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber() // a float64 would refuse 1e999
	var document any
	_ = decoder.Decode(&document)
	return document
}

func jsonType(value any) string {
	switch value.(type) {
	case map[string]any:
		return "object"
	case []any:
		return "array"
	case string:
		return "string"
	case json.Number:
		return "number"
	case bool:
		return "boolean"
	default:
		return "null"
	}
}

// with adds an example to the shape, which may be nil.
func (s *shape) with(value any) *shape {
	if s == nil {
		s = &shape{}
	}
	if t := jsonType(value); !slices.Contains(s.types, t) {
		s.types = append(s.types, t)
	}
	switch value := value.(type) {
	case map[string]any:
		if s.objects++; s.objects == 1 {
			s.fields, s.required = map[string]*shape{}, slices.Collect(maps.Keys(value))
		}
		s.required = slices.DeleteFunc(s.required, func(name string) bool { _, ok := value[name]; return !ok })
		for name, field := range value {
			s.fields[name] = s.fields[name].with(field)
		}
	case []any:
		for _, item := range value {
			s.items = s.items.with(item)
		}
	}
	return s
}

// compare yields each way in which a value does not fit the shape, until yield returns false.
func (s *shape) compare(path string, value any, yield func(difference) bool) bool {
	if s == nil || slices.Equal(s.types, []string{"null"}) {
		return true // no example shows what belongs here
	}
	if t := jsonType(value); !slices.Contains(s.types, t) {
		return yield(retyped(path, strings.Join(s.types, " or "), t))
	}
	switch value := value.(type) {
	case map[string]any:
		return s.compareObject(path, value, yield)
	case []any:
		for _, item := range value {
			if !s.items.compare(path+"[]", item, yield) {
				return false
			}
		}
	}
	return true
}

func (s *shape) compareObject(path string, object map[string]any, yield func(difference) bool) bool {
	names := slices.Sorted(maps.Keys(object))
	lost := slices.DeleteFunc(slices.Clone(s.required), func(name string) bool { _, ok := object[name]; return ok })
	gained := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return s.fields[name] != nil })
	if s.isDictionary() {
		gained = nil
	}
	for _, d := range membership(path, lost, gained, s.objects < enoughExamples) {
		if !yield(d) {
			return false
		}
	}
	for _, name := range names {
		if !s.fields[name].compare(child(path, name), object[name], yield) {
			return false
		}
	}
	return true
}

// isDictionary reports whether the names are data, such as user IDs: no name is common to all examples.
func (s *shape) isDictionary() bool {
	return s.objects >= enoughExamples && len(s.fields) > 0 && len(s.required) == 0
}
