package registry

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"time"

	"github.com/twmb/avro"

	"github.com/poisonwatch/poisonwatch/internal/record/payload"
)

// uncheckedDefault takes the place of a field's "default". The registry stores defaults that do not fit their
// types, Confluent's client accepts them, and all that matters here is whether a field has one.
const uncheckedDefault = "uncheckedDefault"

type avroSchema struct {
	registration
	schema *avro.Schema
	root   *avro.SchemaNode
	types  map[string]*avro.SchemaNode // the named ones, by their full names
	fields map[string]bool             // the names of all records' fields
}

func compileAvro(at registration, text string, imports []imported) (payload.Schema, error) {
	var cache avro.SchemaCache
	s := &avroSchema{registration: at, types: map[string]*avro.SchemaNode{}, fields: map[string]bool{}}
	for _, source := range append(imports, imported{text: text}) {
		var document any
		if err := json.Unmarshal([]byte(source.text), &document); err != nil {
			return nil, err
		}
		uncheckDefaults(document)
		lenient, err := json.Marshal(document)
		if err == nil {
			s.schema, err = cache.Parse(string(lenient), avro.WithLaxNames(nil))
		}
		if err != nil {
			return nil, err
		}
		s.root = s.schema.Root()
		s.index(s.root, "")
	}
	return s, nil
}

func uncheckDefaults(document any) {
	switch node := document.(type) {
	case []any:
		for _, member := range node {
			uncheckDefaults(member)
		}
	case map[string]any:
		if _, has := node["default"]; has && node["symbols"] == nil {
			node[uncheckedDefault] = true
			delete(node, "default")
		}
		uncheckDefaults([]any{node["type"], node["fields"], node["items"], node["values"]})
	}
}

// index notes the named types and the fields, and spells references out in full.
func (s *avroSchema) index(node *avro.SchemaNode, namespace string) {
	switch {
	case node == nil:
		return
	case isNamed(node):
		name := fullName(node)
		s.types[name], namespace = node, strings.TrimSuffix(name, unqualified(name))
	case s.types[namespace+node.Type] != nil:
		node.Type = namespace + node.Type
	}
	for i := range node.Fields {
		s.fields[node.Fields[i].Name] = true
		s.index(&node.Fields[i].Type, namespace)
	}
	for i := range node.Branches {
		s.index(&node.Branches[i], namespace)
	}
	s.index(node.Items, namespace)
	s.index(node.Values, namespace)
}

func (s *avroSchema) TypeName([]byte) string { return s.root.Name }

// isRawBytes is true for the schema whose bodies Confluent's serializer writes without a length.
func (s *avroSchema) isRawBytes() bool { return s.root.Type == "bytes" }

func (s *avroSchema) Decode(body []byte) payload.Node {
	if s.isRawBytes() {
		return payload.Node{Kind: payload.Binary}
	}
	var decoded any
	rest, err := s.schema.Decode(body, &decoded)
	_, short := errors.AsType[*avro.ShortBufferError](err)
	switch {
	case short:
		return payload.Broken("does not fit its own Avro schema: it ends too soon")
	case err != nil:
		return payload.Broken("does not fit its own Avro schema")
	}
	nodesLeft := payload.MaxNodes
	node := s.node(decoded, 0, &nodesLeft)
	if len(rest) > 0 { // Confluent's clients do not look at them
		node.Fault = "has bytes left over after all that its Avro schema describes"
	}
	return node
}

func (s *avroSchema) node(decoded any, depth int, nodesLeft *int) (node payload.Node) {
	*nodesLeft--
	add := func(name string, value any) {
		if node.Partial = node.Partial || depth == payload.MaxDepth || *nodesLeft <= 0 || len(node.Children) == payload.MaxElements; !node.Partial {
			child := s.node(value, depth+1, nodesLeft)
			child.Name = name
			node.Children = append(node.Children, child)
		}
	}
	switch value := decoded.(type) {
	case nil:
		node.Kind = payload.Null
	case bool:
		if node.Kind = payload.Bool; value {
			node.Number = 1
		}
	case int32, int64, float32, float64:
		node.Kind, node.Number = payload.Number, reflect.ValueOf(value).Convert(reflect.TypeFor[float64]()).Float()
	case time.Time:
		node.Kind, node.Number = payload.Number, float64(value.UnixMilli())
	case string:
		node.Kind, node.Data = payload.String, []byte(value)
	case []any:
		node.Kind = payload.Array
		for _, element := range value {
			add("", element)
		}
	case map[string]any:
		node.Kind = payload.Object
		for name, field := range value {
			node.IsMap = node.IsMap || !s.fields[name]
			add(name, field)
		}
	default:
		node.Kind = payload.Binary
	}
	return node
}
