package payload

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/sr"
)

// MaxBodyBytes is the largest body that is decompressed, or checked against its schema.
const MaxBodyBytes = 1 << 20

// The names of a Framed node's two children.
const (
	SchemaField = "schema"
	BodyField   = "body"
)

// AWS Glue's frame is a version byte, a compression byte and the UUID of the schema's version.
const (
	glueVersion     = 3
	glueZlib        = 5
	glueFrameLength = 18
)

var confluent = new(sr.ConfluentHeader)

// SchemaID names a schema, by a Number or by a GUID.
type SchemaID struct {
	Number int
	GUID   string
	Glue   bool // the GUID is one of AWS Glue, whose registry is never asked
}

func (id SchemaID) String() string {
	switch {
	case id.Glue:
		return "AWS Glue schema " + id.GUID
	case id.GUID != "":
		return "schema " + id.GUID
	default:
		return "schema ID " + strconv.Itoa(id.Number)
	}
}

// Schemas finds schemas by their ID. Package registry implements it.
type Schemas interface {
	Lookup(SchemaID) (Schema, error)
	// Under returns the schemas as the reader of a subject, such as "orders-value", finds them.
	Under(subject string) Schemas
}

// The failures of a look-up that callers tell apart.
var (
	ErrUnknownSchema = errors.New("the Schema Registry does not know it")
	ErrNoRegistry    = errors.New("give --schema-registry.url to compare the schemas")
	// ErrIfEnforced marks a body that only a reader that validates would refuse.
	ErrIfEnforced = errors.New("a reader that enforces the earlier schema cannot read it")
	errGlue       = errors.New("schemas in AWS Glue are not looked up")
)

// Schema is an Avro, Protobuf or JSON schema.
type Schema interface {
	// Decode returns a Malformed node if the body does not fit the schema. Otherwise it returns the
	// body's fields, or Bytes if the format can be read without a schema. Those have a Fault
	// if they break a rule that few readers enforce.
	Decode(body []byte) Node
	// TypeName names the type of event that the body holds, such as "shop.Order". It is never shown.
	TypeName(body []byte) string
	// SharesTopic reports whether the schema's subject is named after its type, as when a topic carries several types.
	SharesTopic(typeName string) bool
	// Reads returns nil if a reader of this schema can read a body that was written with another.
	// The error quotes nothing of the body.
	Reads(writer Schema, body []byte) error
	// String says where the schema is registered, such as `subject "orders-value", version 2`.
	String() string
}

// Frame is what a payload says about its schema.
type Frame struct {
	ID     SchemaID
	Body   []byte
	Schema Schema
	Err    error // why Schema is nil
	// Breach is the Fault of a body that can be read, though it breaks a rule of its schema.
	Breach string
}

// HeaderFrame reads a payload whose schema is named in a header, such as Confluent's __value_schema_id.
func HeaderFrame(header, data []byte, schemas Schemas) (_ Node, ok bool) {
	number, guid, messageIndex, err := confluent.DecodeIDOrGUID(header)
	if err != nil || data == nil {
		return Node{}, false
	}
	return framed(SchemaID{Number: number, GUID: guid}, slices.Concat(messageIndex, data), schemas), true
}

// hasConfluentPrefix asks for the ID's top byte to be zero too, as it is in real IDs.
// That keeps one random value in 256 from passing as framed.
func hasConfluentPrefix(data []byte) bool {
	id, _, err := confluent.DecodeID(data)
	return err == nil && id > 0 && id < 1<<24
}

func hasGluePrefix(data []byte) bool {
	return len(data) >= glueFrameLength && data[0] == glueVersion && (data[1] == 0 || data[1] == glueZlib)
}

func hasPrefix(data []byte) bool { return hasConfluentPrefix(data) || hasGluePrefix(data) }

func parsePrefixed(data []byte, schemas Schemas) Node {
	if number, body, err := confluent.DecodeID(data); err == nil {
		return framed(SchemaID{Number: number}, body, schemas)
	}
	uuid, body := data[2:glueFrameLength], data[glueFrameLength:]
	id := SchemaID{Glue: true, GUID: fmt.Sprintf("%x-%x-%x-%x-%x", uuid[:4], uuid[4:6], uuid[6:8], uuid[8:10], uuid[10:])}
	if data[1] == glueZlib {
		reader, err := zlib.NewReader(bytes.NewReader(body))
		if err == nil {
			body, err = io.ReadAll(io.LimitReader(reader, MaxBodyBytes+1))
		}
		if err != nil {
			return Broken("has AWS Glue's frame, but cannot be decompressed")
		}
		if len(body) > MaxBodyBytes {
			return Node{Kind: Framed, Partial: true, Frame: &Frame{ID: id, Err: errGlue}}
		}
	}
	return framed(id, body, schemas)
}

func framed(id SchemaID, body []byte, schemas Schemas) Node {
	frame := &Frame{ID: id, Body: body, Err: ErrNoRegistry}
	if id.Glue {
		frame.Err = errGlue
	} else if schemas != nil {
		frame.Schema, frame.Err = schemas.Lookup(id)
	}
	node := Node{Kind: Framed, Frame: frame, Children: []Node{{Name: SchemaField, Kind: String, Data: []byte(id.String())}}}
	content := Node{Kind: Bytes, Data: append([]byte{}, body...)}
	if frame.Schema != nil {
		if node.Partial = len(body) > MaxBodyBytes; node.Partial {
			return node
		}
		if content = frame.Schema.Decode(content.Data); content.Kind != Malformed {
			frame.Breach = content.Fault
		}
	}
	content.Name = BodyField
	node.Children = append(node.Children, content)
	return node
}
