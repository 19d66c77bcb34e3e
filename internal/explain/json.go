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
	seen     int
	types    map[string]int // how many values had each
	fields   map[string]*shape
	required []string          // the fields that every object had
	spelling map[string]string // the commonest name of each stem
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
		s = &shape{types: map[string]int{}}
	}
	s.seen++
	s.types[jsonType(value)]++
	switch value := value.(type) {
	case map[string]any:
		if s.objects() == 1 {
			s.fields, s.required, s.spelling = map[string]*shape{}, slices.Collect(maps.Keys(value)), map[string]string{}
		}
		s.required = slices.DeleteFunc(s.required, func(name string) bool { _, ok := value[name]; return !ok })
		for name, field := range value {
			s.fields[name] = s.fields[name].with(field)
			if rival, known := s.spelling[stem(name)]; !known || s.fields[name].seen > s.fields[rival].seen {
				s.spelling[stem(name)] = name
			}
		}
	case []any:
		for _, item := range value {
			s.items = s.items.with(item)
		}
	}
	return s
}

func (s *shape) objects() int { return s.types["object"] }

func (s *shape) count() int {
	if s == nil {
		return 0
	}
	return s.seen
}

// admits takes one null as proof that the value is optional.
func (s *shape) admits(t string) bool {
	return s.types[t] > 0 && (t == "null" || !stray(s.types[t], s.seen-s.types["null"]))
}

// compare yields each way in which a value does not fit the shape, until yield returns false.
func (s *shape) compare(path string, value any, yield func(difference) bool) bool {
	if s == nil || s.types["null"] == s.seen {
		return true // no example shows what belongs here
	}
	if t := jsonType(value); !s.admits(t) {
		usual := slices.DeleteFunc(slices.Sorted(maps.Keys(s.types)), func(t string) bool { return !s.admits(t) })
		return len(usual) == 0 || yield(retyped(path, strings.Join(usual, " or "), t))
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
	// A rename need not be of a required field, nor be the first of its kind.
	for _, name := range names {
		usual, known := s.spelling[stem(name)]
		count, usualCount := s.fields[name].count(), s.fields[usual].count()
		if _, has := object[usual]; known && !has && !stray(usualCount, s.objects()) && stray(count, count+usualCount) {
			lost, gained = append(lost, usual), append(gained, name)
		}
	}
	for _, d := range membership(path, lost, gained, s.objects() < enoughExamples) {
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
	return s.objects() >= enoughExamples && len(s.fields) > 0 && len(s.required) == 0
}
