package corpus

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"net/url"
	"slices"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/read/registry"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// The IDs in the registry. Each first schema is followed by a compatible one, and then by one that breaks its readers.
const avroID, protobufID, jsonID, unknownID = 1, 4, 7, 99

const (
	avroFields     = `{"type": "record", "name": "Order", "fields": [{"name": "id", "type": "string"}, {"name": "note", "type": ["null", "string"]}, %s]}`
	protobufFields = `syntax = "proto3"; message Order { string id = 1; int64 quantity = 2; Customer customer = 4; %s } message Customer { string name = 1; int32 tier = 2; }`
	jsonFields     = `{"type": "object", "required": ["id", "amount"], "properties": {"id": {"type": "string"}, %s}}`
)

var schemas = []sr.Schema{
	{Schema: fmt.Sprintf(avroFields, `{"name": "amount", "type": "double"}`)},
	{Schema: fmt.Sprintf(avroFields, `{"name": "amount", "type": "double"}, {"name": "gift", "type": "boolean", "default": false}`)},
	{Schema: fmt.Sprintf(avroFields, `{"name": "amount", "type": "string"}`)},
	{Type: sr.TypeProtobuf, Schema: fmt.Sprintf(protobufFields, "double amount = 3;")},
	{Type: sr.TypeProtobuf, Schema: fmt.Sprintf(protobufFields, "double amount = 3; bool gift = 5;")},
	{Type: sr.TypeProtobuf, Schema: fmt.Sprintf(protobufFields, "string amount = 3;")},
	{Type: sr.TypeJSON, Schema: fmt.Sprintf(jsonFields, `"amount": {"type": "number"}`)},
	{Type: sr.TypeJSON, Schema: fmt.Sprintf(jsonFields, `"amount": {"type": "number"}, "gift": {"type": "boolean"}`)},
	{Type: sr.TypeJSON, Schema: fmt.Sprintf(jsonFields, `"amount": {"type": "string"}`)},
}

// A writer encodes an order in version 0, 1 or 2 of its schema.
type writer func(r *rand.Rand, version int) []byte

func versioned(r *rand.Rand, version int) object {
	document := object{"id": uuid(r), "note": pick[any](r, nil, "ring twice"), "amount": price(r)}
	switch version {
	case 1:
		document["gift"] = true
	case 2:
		document["amount"] = "12.50"
	}
	return document
}

func avroWriter() writer {
	parsed := []*avro.Schema{avro.MustParse(schemas[0].Schema), avro.MustParse(schemas[1].Schema), avro.MustParse(schemas[2].Schema)}
	return func(r *rand.Rand, version int) []byte {
		body, err := parsed[version].Encode(versioned(r, version))
		if err != nil {
			panic(err)
		}
		return body
	}
}

func jsonWriter(r *rand.Rand, version int) []byte { return encode(versioned(r, version)) }

func lengthField(number protowire.Number, data []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), data)
}

// varintField is empty for zero, as in proto3.
func varintField(number protowire.Number, value int) []byte {
	if value == 0 {
		return nil
	}
	return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), uint64(value))
}

func protobufWriter(r *rand.Rand, version int) []byte {
	amount := protowire.AppendFixed64(protowire.AppendTag(nil, 3, protowire.Fixed64Type), math.Float64bits(price(r)))
	if version == 2 {
		amount = lengthField(3, []byte("12.50"))
	}
	customer := append(lengthField(1, []byte(pick(r, "Ann", "Hank Hill", "Zoë", "(unknown)"))), varintField(2, r.IntN(3))...)
	return slices.Concat(lengthField(1, []byte(uuid(r))), varintField(2, r.IntN(700)), amount, lengthField(4, customer), varintField(5, version%2))
}

func indexed(write writer) writer {
	return func(r *rand.Rand, version int) []byte { return append([]byte{0}, write(r, version)...) }
}

func confluentFrame(id int) []byte { return binary.BigEndian.AppendUint32([]byte{0}, uint32(id)) }

func prefixed(firstID int, write writer) writer {
	return func(r *rand.Rand, version int) []byte {
		return append(confluentFrame(firstID+version), write(r, version)...)
	}
}

// evolving is a source whose producer may move to a compatible version of its schema, or to one that breaks.
func evolving(name string, write writer, faults ...change) source {
	version := func(name string, version int) change {
		return change{name, func(s *stream, at int) bool {
			for i, onwards := at, s.commit > 0 && s.IntN(2) == 0; i == at || onwards && i < len(s.records); i++ {
				s.records[i].Value = write(s.Rand, version)
			}
			return true
		}}
	}
	src := plain(name, func(r *rand.Rand) []byte { return write(r, 0) }, append(faults, rawJSON, version("schema breaks", 2))...)
	src.harmless = append(src.harmless, version("compatible schema", 1), version("compatible schema", 1))
	return src
}

func plain(name string, value func(*rand.Rand) []byte, faults ...change) source {
	draw := each(func(r *rand.Rand, _ float64) snapshot.Record {
		return snapshot.Record{Key: binary.BigEndian.AppendUint64(nil, r.Uint64()), Value: value(r)}
	})
	return source{name: name, draw: draw, faults: faults, oddities: append([]change{tombstone}, envelopeChanges...), harmless: slices.Clone(envelopeChanges)}
}

// withRegistry returns a function that gives a source the registry of the schemas above.
func withRegistry(t *testing.T) func(source) source {
	server := srfake.New()
	t.Cleanup(server.Close)
	for i, schema := range schemas {
		server.SeedSchema(fmt.Sprint("orders", i/3, "-value"), i%3+1, i+1, schema)
	}
	address, _ := url.Parse(server.URL())
	client, err := registry.New(config.Endpoint{URL: address})
	if err != nil {
		t.Fatal(err)
	}
	return func(src source) source {
		src.schemas = client.ForSearch(t.Context())
		return src
	}
}

var (
	unknown   = replaceValue("unknown ID", func(_ *stream, old []byte) []byte { return append(confluentFrame(unknownID), old[5:]...) })
	cut       = replaceValue("last bytes cut", func(_ *stream, old []byte) []byte { return old[:len(old)-2] })
	glueFrame = append([]byte{3, 0}, bytes.Repeat([]byte{0xa7}, 16)...)
)

func encodedSources(t *testing.T) []source {
	registered, writeAvro := withRegistry(t), avroWriter()
	return []source{
		registered(evolving("Avro", prefixed(avroID, writeAvro), truncated, unknown)),
		registered(evolving("Protobuf, registered", prefixed(protobufID, indexed(protobufWriter)), cut, unknown)),
		registered(evolving("JSON Schema", prefixed(jsonID, jsonWriter), truncated, unknown)),
		evolving("Protobuf", protobufWriter, cut, errorPage),
		evolving("JSON in AWS Glue", func(r *rand.Rand, version int) []byte { return slices.Concat(glueFrame, jsonWriter(r, version)) }, cut),
		plain("Avro, no registry", func(r *rand.Rand) []byte { return prefixed(avroID, writeAvro)(r, r.IntN(2)) }, rawJSON, errorPage),
		plain("printable Protobuf", func(r *rand.Rand) []byte {
			return slices.Concat(lengthField(1, []byte(uuid(r))), varintField(4, 1+r.IntN(125)))
		}, rawJSON, javaBytes),
		plain("4-byte numbers", func(r *rand.Rand) []byte { return binary.BigEndian.AppendUint32(nil, r.Uint32()) }, rawJSON, errorPage),
		plain("8-byte times", func(r *rand.Rand) []byte { return binary.BigEndian.AppendUint64(nil, 1_700_000_000_000+r.Uint64N(1e8)) }, rawJSON, errorPage, cut),
		plain("numbers in digits", func(r *rand.Rand) []byte { return fmt.Appendf(nil, "%.2f", price(r)) }, rawJSON, errorPage, javaBytes),
		plain("log lines", func(r *rand.Rand) []byte {
			return fmt.Appendf(nil, "[%s] %s %s", pick(r, "INFO", "INFO", "WARN"), instant(r), pick(r, "started", "took 12 ms, 3 rows", "user Zoë left; bye"))
		}, javaBytes),
		plain("XML", func(r *rand.Rand) []byte {
			return fmt.Appendf(nil, `<order id="%s"><amount>%.2f</amount>%s</order>`, uuid(r), price(r), pick(r, "", "<note>ring twice</note>"))
		}, truncated, rawJSON, errorPage),
		plain("encrypted", func(r *rand.Rand) (data []byte) {
			for range 4 + r.IntN(8) {
				data = binary.BigEndian.AppendUint64(data, r.Uint64())
			}
			return data
		}, rawJSON, errorPage),
	}
}
