package registry

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
	"github.com/poisonwatch/poisonwatch/internal/record/payload"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func schemasAt(t testing.TB, address string) payload.Schemas {
	parsed, _ := url.Parse(address)
	client, err := New(config.Endpoint{URL: parsed})
	if err != nil {
		t.Fatal(err)
	}
	return client.ForSearch(t.Context())
}

func frame(id int, body string) snapshot.Record {
	return snapshot.Record{Value: append(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)), body...)}
}

// judge searches 300 earlier records, 20 more like them, and then the others. It words the best evidence.
func judge(schemas payload.Schemas, usual snapshot.Record, others ...snapshot.Record) string {
	search := culprit.NewSearch("orders", 0, schemas)
	for i := range 320 + len(others) {
		record := usual
		if i >= 320 {
			record = others[i-320]
		}
		if record.Offset = int64(i); i < 300 {
			search.Learn(snapshot.Scanned{Record: record})
		} else {
			search.Examine(snapshot.Scanned{Record: record})
		}
	}
	for _, e := range search.Culprits() {
		return fmt.Sprintf("%d %s %s: %s", e.Offset, e.Confidence, e.Reason, e.Detail)
	}
	return "none"
}

func avroOrder(fields string) sr.Schema {
	return sr.Schema{Schema: `{"type": "record", "name": "Order", "fields": [` + fields + `]}`}
}

func protobuf(messages string) sr.Schema {
	return sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; ` + messages}
}

func jsonOrder(idType string) sr.Schema {
	return sr.Schema{Type: sr.TypeJSON, Schema: `{"required": ["id"], "properties": {"id": {"type": "` + idType + `"}}}`}
}

func TestRecordsAreHeldAgainstTheirSchemas(t *testing.T) {
	const (
		id, name   = `{"name": "id", "type": "int"}`, `{"name": "name", "type": "string"}`
		compatible = "320 weak new_schema: the value has schema ID 2 (subject \"orders-value\", version 2) in place of schema ID 1, and a reader of the earlier schema can read it"
		breaks     = "320 strong incompatible_schema"
		malformed  = "320 strong malformed"
	)
	state := func(symbols string) sr.Schema {
		return avroOrder(`{"name": "state", "type": {"type": "enum", "name": "State", "symbols": [` + symbols + `]}}`)
	}
	event := func(typeName string) sr.Schema {
		return avroOrder(`{"name": "event", "type": {"type": "record", "name": "` + typeName + `", "fields": [` + id + `]}}`)
	}
	priced := func(version int) sr.Schema {
		s := avroOrder(`{"name": "price", "type": "Money"}`)
		s.References = []sr.SchemaReference{{Name: "Money", Subject: "money", Version: version}}
		return s
	}
	nullable := avroOrder(`{"name": "id", "type": ["null", "int"]}`)
	lax := avroOrder(`{"name": "first-name", "type": "string", "default": null}`)
	stock := avroOrder(`{"name": "stock", "type": {"type": "map", "values": "int"}}`)
	linked := func(items string) sr.Schema {
		return sr.Schema{Schema: `{"type": "record", "name": "Order", "namespace": "shop", "fields": [{"name": "next", "type": ["null", "Order"]},
			{"name": "times", "type": {"type": "array", "items": "` + items + `"}}]}`}
	}
	spelled := protobuf(`import "google/type/money.proto"; import "google/type/dayofweek.proto"; import "confluent/meta.proto";
		message Order {
			string id = 1 [(confluent.field_meta) = {doc: "x"}]; .google.type.Money price = 2; google.type.DayOfWeek day = 3; repeated TagsEntry tags = 4;
			map<string, google.type.Money> fees = 5; optional Size size = 6;
			message TagsEntry { option map_entry = true; string key = 1; string value = 2; }
			enum Size { option allow_alias = true; SMALL = 0; TINY = 0; }
		}`)
	nested := protobuf("message Order { map<string, string> tags = 1; message Photo { bytes data = 1; } }")
	order := protobuf("message Order { int32 id = 1; string name = 2; }")
	for title, c := range map[string]struct {
		old, next sr.Schema
		usual     string
		others    []snapshot.Record
		want      []string
	}{
		"Avro, a field added":                 {avroOrder(id), avroOrder(id + "," + name), "\x02", []snapshot.Record{frame(2, "\x02\x02a")}, []string{compatible}},
		"Avro, a default dropped":             {avroOrder(id + `, {"name": "n", "type": "int", "default": 0}`), avroOrder(id), "\x02\x02", []snapshot.Record{frame(2, "\x02")}, []string{compatible}},
		"Avro, a field removed":               {avroOrder(id + "," + name), avroOrder(id), "\x02\x02a", []snapshot.Record{frame(2, "\x02")}, []string{breaks, `name" is gone`}},
		"Avro, retyped":                       {avroOrder(id), avroOrder(`{"name": "id", "type": "string"}`), "\x02", []snapshot.Record{frame(2, "\x02a")}, []string{breaks, "from int to string"}},
		"Avro, a new symbol":                  {state(`"NEW"`), state(`"NEW", "SECRET"`), "\x00", []snapshot.Record{frame(2, "\x02")}, []string{breaks}},
		"Avro, a nested type renamed":         {event("SECRET1"), event("SECRET2"), "\x02", []snapshot.Record{frame(2, "\x02")}, []string{breaks, `event" is gone, or has changed`}},
		"Avro, by reference":                  {priced(1), priced(2), "\x02", []snapshot.Record{frame(2, "\x02a")}, []string{breaks, "cents"}},
		"Avro, cut off":                       {avroOrder(name), avroOrder(id), "\x06abc", []snapshot.Record{frame(1, "\x06ab")}, []string{malformed, "ends too soon"}},
		"Avro, JSON after a new one":          {avroOrder(id), avroOrder(id + "," + name), "\x02", []snapshot.Record{frame(2, "\x02\x02a"), {Value: []byte(`{"id": 1}`)}}, []string{"321 strong format_changed"}},
		"Avro, cut off in a new one":          {avroOrder(id), avroOrder(id + "," + name), "\x02", []snapshot.Record{frame(2, "\x02\x02a"), frame(2, "\x02\x08a")}, []string{"321 strong malformed"}},
		"an unknown ID":                       {avroOrder(id), avroOrder(name), "\x02", []snapshot.Record{frame(77, "\x02")}, []string{"320 strong unknown_schema", "schema ID 77"}},
		"Protobuf, renamed and added":         {order, protobuf("message Order { int64 key = 1; bool gift = 3; }"), "\x00\x08\x01\x12\x01a", []snapshot.Record{frame(2, "\x00\x08\x01\x18\x01")}, []string{compatible}},
		"Protobuf, retyped":                   {order, protobuf("message Order { string id = 1; }"), "\x00\x08\x01\x12\x01a", []snapshot.Record{frame(2, "\x00\x0a\x01a")}, []string{breaks, `"id" changed type from int32 to string`}},
		"Protobuf, not UTF-8":                 {order, avroOrder(id), "\x00\x08\x01\x12\x01a", []snapshot.Record{frame(1, "\x00\x08\x01\x12\x01\xff")}, []string{malformed}},
		"Protobuf, no such message":           {order, avroOrder(id), "\x00\x08\x01\x12\x01a", []snapshot.Record{frame(1, "\x02\x0a\x08\x01")}, []string{malformed, "names no message"}},
		"JSON, widened":                       {jsonOrder("integer"), jsonOrder("number"), `{"id": 1}`, []snapshot.Record{frame(2, `{"id": 2}`)}, []string{compatible}},
		"JSON, retyped":                       {jsonOrder("integer"), jsonOrder("string"), `{"id": 1}`, []snapshot.Record{frame(2, `{"id": "SECRET"}`)}, []string{"320 strong type_changed"}},
		"JSON, against its own":               {jsonOrder("integer"), jsonOrder("string"), `{"id": 1}`, []snapshot.Record{frame(1, `{"id": 1.5}`)}, []string{"320 weak odd_value", "/properties/id/type"}},
		"JSON, never enforced":                {jsonOrder("string"), jsonOrder("null"), `{"id": 1}`, []snapshot.Record{frame(1, `{"id": 1}`)}, []string{"none"}},
		"Avro, an old symbol":                 {state(`"NEW"`), state(`"NEW", "SECRET"`), "\x00", []snapshot.Record{frame(2, "\x00")}, []string{compatible}},
		"Avro, a new symbol later":            {state(`"NEW"`), state(`"NEW", "SECRET"`), "\x00", []snapshot.Record{frame(2, "\x00"), frame(2, "\x02")}, []string{"321 strong incompatible_schema", "new to its enum"}},
		"Avro, nullable and set":              {avroOrder(id), nullable, "\x02", []snapshot.Record{frame(2, "\x02\x02")}, []string{compatible}},
		"Avro, nullable and null":             {avroOrder(id), nullable, "\x02", []snapshot.Record{frame(2, "\x02\x02"), frame(2, "\x00")}, []string{"321 strong incompatible_schema", `"id" is null`}},
		"Avro, promoted":                      {avroOrder(`{"name": "id", "type": "long"}`), avroOrder(id), "\x02", []snapshot.Record{frame(2, "\x02")}, []string{compatible}},
		"Avro, deep in a union":               {linked("int"), linked("long"), "\x00\x00", []snapshot.Record{frame(2, "\x00\x00"), frame(2, "\x02\x00\x02\x02\x00\x00")}, []string{"321 strong incompatible_schema", `"next.times[]" changed type from int to long`}},
		"Avro, lax names and defaults":        {lax, avroOrder(id), "\x06abc", []snapshot.Record{frame(1, "\x06ab")}, []string{malformed, "ends too soon"}},
		"Avro, a map's key":                   {stock, avroOrder(id), "\x02\x0cSECRET\x02\x00", []snapshot.Record{frame(1, "\x02\x0cSECRET\x01\x00")}, []string{`"stock.*" is negative`}},
		"Protobuf, as the registry spells it": {spelled, order, "\x00\x0a\x01a\x12\x02\x08\x01\x18\x01", []snapshot.Record{frame(1, "\x00\x0a\x01\xff\x12\x02\x08\x01\x18\x01")}, []string{malformed, "its own Protobuf schema"}},
		"Protobuf, Java's index":              {nested, order, "\x04\x00\x00\x0a\x01\xff", []snapshot.Record{frame(1, "\x04\x00\x00\x0a\x02\xff")}, []string{malformed}},
		"Protobuf, Go's index":                {nested, order, "\x04\x00\x02\x0a\x01\xff", []snapshot.Record{frame(1, "\x04\x00\x02\x0a\x02\xff")}, []string{malformed}},
	} {
		t.Run(title, func(t *testing.T) {
			server := srfake.New()
			defer server.Close()
			for i, cents := range []string{"int", "string"} {
				server.SeedSchema("money", i+1, i+10, sr.Schema{Schema: `{"type": "record", "name": "Money", "fields": [{"name": "cents", "type": "` + cents + `"}]}`})
			}
			server.SeedSchema("orders-value", 1, 1, c.old)
			server.SeedSchema("orders-value", 2, 2, c.next)
			got := judge(schemasAt(t, server.URL()), frame(1, c.usual), c.others...)
			for _, want := range c.want {
				if !strings.Contains(got, want) || strings.Contains(got, "SECRET") {
					t.Errorf("got  %s\nwant %s", got, want)
				}
			}
		})
	}
}

func TestASubjectDoesNotGiveAwayAnEventTypesName(t *testing.T) {
	server := srfake.New()
	defer server.Close()
	for i, name := range []string{"Paid", "SECRET"} {
		server.SeedSchema("orders-com.acme."+name, 1, i+1, sr.Schema{Schema: `{"type": "record", "name": "` + name + `", "fields": [{"name": "id", "type": "int"}]}`})
	}
	got := judge(schemasAt(t, server.URL()), frame(1, "\x02"), frame(2, "\x02"))
	if !strings.HasPrefix(got, "320 weak new_value: the value has schema ID 2 in place of schema ID 1") || strings.Contains(got, "SECRET") {
		t.Errorf("got %s", got)
	}
}

func TestAnIDIsLookedUpInItsSubjectsContext(t *testing.T) {
	answers := map[string]any{
		"/schemas/ids/1":                       avroOrder(`{"name": "id", "type": "int"}`),
		"/schemas/ids/1?orders-value":          sr.Schema{Schema: `"Name"`, References: []sr.SchemaReference{{Name: "Name", Subject: "name", Version: 1}}},
		"/schemas/ids/1/versions?orders-value": []sr.SubjectVersion{{Subject: ":.eu:orders-value", Version: 1}},
		"/subjects/:.eu:name/versions/1":       sr.Schema{Schema: `{"type": "record", "name": "Name", "fields": [{"name": "text", "type": "string"}]}`},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewEncoder(w).Encode(answers[strings.TrimSuffix(r.URL.Path+"?"+r.URL.Query().Get("subject"), "?")])
	}))
	defer server.Close()
	if got := judge(schemasAt(t, server.URL), frame(1, "\x06abc"), frame(1, "\x06ab")); !strings.Contains(got, "320 strong malformed") {
		t.Errorf("got %s", got)
	}
}

func TestASchemaMayBeNamedInAHeader(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/schemas/guids/61616161-6161-6161-6161-616161616161" {
			http.NotFound(w, r)
			return
		}
		_ = json.NewEncoder(w).Encode(avroOrder(`{"name": "name", "type": "string"}`))
	}))
	defer server.Close()
	record := func(guid, body string) snapshot.Record {
		return snapshot.Record{Value: []byte(body), Headers: []snapshot.Header{{Name: "__value_schema_id", Value: []byte("\x01" + strings.Repeat(guid, 16))}}}
	}
	for want, odd := range map[string]snapshot.Record{"none": record("a", "\x06abc"), "320 strong malformed": record("a", "\x06a"), "320 strong unknown_schema": record("b", "\x06abc")} {
		if got := judge(schemasAt(t, server.URL), record("a", "\x06abc"), odd); !strings.HasPrefix(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestARegistryThatFailsAccusesNobody(t *testing.T) {
	wrong, locked, gone := srfake.New(), srfake.New(srfake.WithAuth("Bearer right")), srfake.New()
	defer wrong.Close()
	defer locked.Close()
	gone.Close()
	endless := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(bytes.Repeat([]byte(" "), 2*maxAnswerBytes))
	}))
	defer endless.Close()
	for address, want := range map[string]string{wrong.URL(): "does not know it", locked.URL(): "HTTP 40", gone.URL(): "cannot be reached", endless.URL: "over 4 MiB"} {
		if got := judge(schemasAt(t, address), frame(1, "\x02"), frame(2, "\x02")); !strings.HasPrefix(got, "320 weak new_schema") || !strings.Contains(got, want) {
			t.Errorf("got %s, want a weak new_schema with %q", got, want)
		}
	}
}

func TestCorruptIDsDoNotFloodTheRegistry(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.NotFound(w, r)
	}))
	defer server.Close()
	schemas := schemasAt(t, server.URL)
	for i := range 3 * maxLookups {
		_, _ = schemas.Lookup(payload.SchemaID{Number: 1 + i/2})
	}
	if requests.Load() != maxLookups {
		t.Errorf("made %d requests, want %d", requests.Load(), maxLookups)
	}
}

func FuzzDecode(f *testing.F) {
	var schemas []payload.Schema
	for _, source := range []sr.Schema{
		avroOrder(`{"name": "next", "type": ["null", "Order"]}, {"name": "tags", "type": {"type": "map", "values": {"type": "array", "items": "long"}}}`),
		protobuf("message Order { Order next = 1; repeated int32 tags = 2; message Line { string sku = 1; } }"),
		jsonOrder("integer"),
	} {
		schema, err := compile(sr.SubjectSchema{Schema: source}, nil)
		if err != nil {
			f.Fatal(err)
		}
		schemas = append(schemas, schema)
	}
	for _, seed := range []string{"\x00\x02\x02a\x02\x02\x00\x00", "\x00\x0a\x02\x10\x01", `{"id": 1}`, `{}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, schema := range schemas {
			node := schema.Decode(body)
			if node.Count() > payload.MaxNodes+1 || node.Kind != payload.Malformed && node.Fault == "" && schema.Reads(schema, body) != nil {
				t.Errorf("%s: %d nodes, and reading its own body gives %v", schema, node.Count(), schema.Reads(schema, body))
			}
		}
	})
}
