package corpus

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

type object = map[string]any

func encode(document any) []byte {
	data, err := json.Marshal(document)
	if err != nil {
		panic(err)
	}
	return data
}

// decode returns nil for anything but a JSON object.
func decode(data []byte) (document object) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if decoder.Decode(&document) != nil {
		return nil
	}
	return document
}

// replaceValue makes a change that gives one record another value, unless its present one is null or junk.
func replaceValue(name string, value func(s *stream, old []byte) []byte) change {
	return change{name, func(s *stream, at int) bool {
		old := s.records[at].Value
		if len(old) < 4 || s.kindOf != nil && s.kindOf(s.records[at].Record) == "" {
			return false
		}
		s.records[at].Value = value(s, old)
		return true
	}}
}

var (
	truncated = replaceValue("truncated", func(s *stream, old []byte) []byte { return old[:len(old)/2+s.IntN(len(old)/2-1)] })
	errorPage = replaceValue("error page", func(*stream, []byte) []byte {
		return []byte("upstream connect error or disconnect/reset before headers")
	})
	rawJSON      = replaceValue("raw JSON", func(*stream, []byte) []byte { return []byte(`{"id": 7, "test": true}`) })
	javaBytes    = replaceValue("Java serialization", func(*stream, []byte) []byte { return []byte("\xac\xed\x00\x05sr\x00\x0ecom.acme.Order\x8f\x01") })
	encodedTwice = replaceValue("encoded twice", func(_ *stream, old []byte) []byte { return encode(string(old)) })
	tombstone    = change{"first tombstone", func(s *stream, at int) bool {
		if slices.ContainsFunc(s.records, func(r snapshot.Scanned) bool { return r.Value == nil }) {
			return false
		}
		s.records[at].Value = nil
		return true
	}}
	newCodec = change{"new codec", func(s *stream, at int) bool {
		for i := at; i < len(s.records); i++ {
			s.records[i].Codec = "snappy"
		}
		return s.commit > 0
	}}
	newHeader = change{"new header", func(s *stream, at int) bool {
		s.records[at].Headers = append(slices.Clip(s.records[at].Headers), snapshot.Header{Name: "replayed-by", Value: []byte("ops")})
		return true
	}}
	noHeaders = change{"no headers", func(s *stream, at int) bool {
		had := len(s.records[at].Headers) > 0
		s.records[at].Headers = nil
		return had
	}}
	noKey = change{"no key", func(s *stream, at int) bool {
		had := s.records[at].Key != nil
		s.records[at].Key = nil
		return had
	}}
	envelopeChanges = []change{newCodec, newHeader, noHeaders, noKey}
)

// leaf is one field of a record's JSON, and what the usual records have at its path.
type leaf struct {
	parent object
	name   string
	usual  []any
}

// alwaysThere returns the fields that every usual record has, with one type and never null.
func alwaysThere(document object, usual []any) (leaves []leaf) {
	for _, name := range slices.Sorted(maps.Keys(document)) {
		var values []any
		for _, other := range usual {
			if value := other.(object)[name]; value != nil && reflect.TypeOf(value) == reflect.TypeOf(document[name]) {
				values = append(values, value)
			}
		}
		if len(values) == len(usual) {
			leaves = append(leaves, leaf{document, name, values})
			if nested, ok := document[name].(object); ok {
				leaves = append(leaves, alwaysThere(nested, values)...)
			}
		}
	}
	return leaves
}

// editField makes a change to a field that is always there, in a kind of record that has been seen ten times or more.
func editField(name string, edit func(s *stream, l leaf) bool) change {
	return change{name, func(s *stream, at int) bool {
		document := decode(s.records[at].Value)
		var usual []any
		for _, record := range s.usual(at) {
			if other := decode(record.Value); other != nil {
				usual = append(usual, other)
			}
		}
		if len(usual) < 10 {
			return false
		}
		leaves := alwaysThere(document, usual)
		for _, i := range s.Perm(len(leaves)) {
			if edit(s, leaves[i]) {
				s.records[at].Value = encode(document)
				return true
			}
		}
		return false
	}}
}

var (
	retyped = editField("type changed", func(s *stream, l leaf) bool {
		switch value := l.parent[l.name].(type) {
		case json.Number:
			l.parent[l.name] = pick[any](s.Rand, value.String(), "N/A", object{"value": value})
		case string:
			l.parent[l.name] = pick[any](s.Rand, 42, []any{value}, object{"value": value})
		default:
			l.parent[l.name] = string(encode(value))
		}
		return true
	})
	dropped = editField("field missing", func(_ *stream, l leaf) bool {
		delete(l.parent, l.name)
		return true
	})
	renamed = editField("field renamed", func(s *stream, l leaf) bool {
		l.parent[pick(s.Rand, "_"+strings.ToUpper(l.name), "other")] = l.parent[l.name]
		delete(l.parent, l.name)
		return true
	})
	firstNull = editField("first null", func(_ *stream, l leaf) bool {
		l.parent[l.name] = nil
		return true
	})
	negative = editField("first negative", func(_ *stream, l leaf) bool {
		_, isNumber := l.parent[l.name].(json.Number)
		if !isNumber || slices.ContainsFunc(l.usual, func(v any) bool { return v.(json.Number)[0] == '-' }) {
			return false
		}
		l.parent[l.name] = -5
		return true
	})
	newEnumValue = editField("new enum value", func(_ *stream, l leaf) bool {
		values := map[any]bool{}
		if _, isString := l.parent[l.name].(string); isString {
			for _, value := range l.usual {
				values[value] = true
			}
		}
		if len(values) == 0 || len(values) > min(10, len(l.usual)/5) {
			return false
		}
		l.parent[l.name] = "UNHEARD_OF"
		return true
	})
	emoji = editField("emoji", func(_ *stream, l leaf) bool {
		text, isString := l.parent[l.name].(string)
		if isString {
			l.parent[l.name] = text + " 🎉"
		}
		return isString
	})
)

func addField(name string, onwards bool, value any) change {
	return change{name, func(s *stream, at int) bool {
		if decode(s.records[at].Value) == nil {
			return false
		}
		for i := at; i == at || onwards && i < len(s.records); i++ {
			if document := decode(s.records[i].Value); document != nil {
				document["added_later"] = value
				s.records[i].Value = encode(document)
			}
		}
		return true
	}}
}

var (
	newFieldOnce = addField("new field", false, "x")
	rollout      = addField("rollout of a field", true, object{"region": "eu"})
	largeRecord  = addField("large record", false, strings.Repeat("lorem ipsum ", 9000))
	// rareEvent keeps what every type of event has, gives a new name to the type if the record has one, and brings its own fields.
	rareEvent = change{"rare event type", func(s *stream, at int) bool {
		document := decode(s.records[at].Value)
		if document == nil {
			return false
		}
		event := object{"reason": "audit", "operator": object{"id": 7}}
		for _, name := range []string{"id", "ts", "time"} {
			if value, ok := document[name]; ok {
				event[name] = value
			}
		}
		if _, named := document["type"].(string); named {
			event["type"] = "audit.requested"
		}
		s.records[at].Value, s.records[at].Headers = encode(event), slices.Clone(s.records[at].Headers)
		for i, header := range s.records[at].Headers {
			if header.Name == typeHeader {
				s.records[at].Headers[i].Value = []byte("com.acme.AuditRequested")
			}
		}
		return true
	}}
)

var brokenJSON = []change{truncated, errorPage, javaBytes, encodedTwice, retyped, retyped, renamed, renamed}

// withJSONChanges completes a source whose values are JSON objects.
func withJSONChanges(src source) source {
	if src.faults == nil {
		src.faults = brokenJSON
	}
	src.oddities = append([]change{dropped, tombstone, firstNull, negative, newEnumValue, newFieldOnce}, envelopeChanges...)
	src.harmless = append([]change{firstNull, newEnumValue, emoji, newFieldOnce, rollout, largeRecord, rareEvent, rareEvent}, envelopeChanges...)
	return src
}
