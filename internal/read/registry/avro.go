package registry

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"time"

	"github.com/twmb/avro"

	"github.com/poisonwatch/poisonwatch/internal/record/payload"
)

type avroSchema struct {
	registration
	schema *avro.Schema
	name   string
}

func compileAvro(at registration, text string, imports []imported) (payload.Schema, error) {
	var types avro.SchemaCache
	for _, named := range imports {
		if _, err := types.Parse(named.text); err != nil {
			return nil, err
		}
	}
	schema, err := types.Parse(text)
	if err != nil {
		return nil, err
	}
	return &avroSchema{at, schema, schema.Root().Name}, nil
}

func (s *avroSchema) TypeName([]byte) string { return s.name }

func (s *avroSchema) Decode(body []byte) payload.Node {
	if s.schema.String() == `"bytes"` {
		return payload.Node{Kind: payload.Binary} // Confluent's serializer writes these without a length
	}
	var decoded any
	rest, err := s.schema.Decode(body, &decoded)
	_, short := errors.AsType[*avro.ShortBufferError](err)
	switch {
	case short:
		return payload.Broken("does not fit its own Avro schema: it ends too soon")
	case err != nil:
		return payload.Broken("does not fit its own Avro schema")
	case len(rest) > 0:
		return payload.Broken(fmt.Sprintf("does not fit its own Avro schema: %d bytes are left over", len(rest)))
	}
	nodesLeft := payload.MaxNodes
	return avroNode(decoded, 0, &nodesLeft)
}

func avroNode(decoded any, depth int, nodesLeft *int) (node payload.Node) {
	*nodesLeft--
	add := func(name string, value any) {
		if node.Partial = node.Partial || depth == payload.MaxDepth || *nodesLeft <= 0 || len(node.Children) == payload.MaxElements; !node.Partial {
			child := avroNode(value, depth+1, nodesLeft)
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
			add(name, field)
		}
	default:
		node.Kind = payload.Binary
	}
	return node
}

// avroBuiltIn matches how the library describes Avro's own types. Anything else is a name, and a record's may be that of a type of event.
var avroBuiltIn = regexp.MustCompile(`^(union\[\d+]:)?(null|boolean|int|long|float|double|bytes|string|record|enum|array|map|union|fixed|decimal)(\([\d,]+\))?$`)

func (s *avroSchema) Reads(writer payload.Schema, _ []byte) error {
	other, ok := writer.(*avroSchema)
	if !ok {
		return errOtherLanguage
	}
	err := avro.CheckCompatibility(other.schema, s.schema)
	if err == nil {
		return nil
	}
	// The library's own sentence may quote an enum's symbol, which is a value.
	conflict, ok := errors.AsType[*avro.CompatibilityError](err)
	switch {
	case !ok || conflict.Path == "(root)":
		return errors.New("it is of another type")
	case conflict.WriterType == conflict.ReaderType || !avroBuiltIn.MatchString(conflict.WriterType) || !avroBuiltIn.MatchString(conflict.ReaderType):
		return fmt.Errorf("field %.200q is gone, or has changed", conflict.Path)
	default:
		return fmt.Errorf("field %.200q changed type from %s to %s", conflict.Path, conflict.ReaderType, conflict.WriterType)
	}
}
