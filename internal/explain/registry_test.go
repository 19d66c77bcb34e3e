package explain

import (
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

func avroOrder(fields string) sr.Schema {
	return sr.Schema{Schema: `{"type": "record", "name": "Order", "namespace": "shop", "fields": [` + fields + `]}`}
}

func TestRegistryComparesSchemas(t *testing.T) {
	const (
		id       = `{"name": "id", "type": "int"}`
		customer = `{"name": "customerId", "type": "string"}`
		breaks   = "this breaks a reader of the old schema"
		survives = "a reader of the old schema can still read it"
	)
	address := func(zip string) string {
		return `{"name": "to", "type": ["null", {"type": "record", "name": "Address", "fields": [{"name": "zip", "type": "` + zip + `"}]}]}`
	}
	state := func(symbols string) string {
		return `{"name": "state", "type": {"type": "enum", "name": "State", "symbols": [` + symbols + `]}}`
	}
	priced := func(version int) sr.Schema {
		s := avroOrder(`{"name": "price", "type": "shop.Money"}`)
		s.References = []sr.SchemaReference{{Name: "shop.Money", Subject: "money", Version: version}}
		return s
	}
	protobuf := func(body string) sr.Schema {
		return sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; ` + body}
	}

	for name, c := range map[string]struct {
		old, next sr.Schema
		want      []string
	}{
		"retyped":     {avroOrder(id), avroOrder(`{"name": "id", "type": "long"}`), []string{`field "id" changed type from int to long`, breaks}},
		"renamed":     {avroOrder(customer), avroOrder(`{"name": "customer_id", "type": "string"}`), []string{`field "customerId" was renamed to "customer_id"`, breaks}},
		"removed":     {avroOrder(id + "," + customer), avroOrder(id), []string{`field "customerId" is missing`, breaks}},
		"added":       {avroOrder(id), avroOrder(id + "," + customer), []string{`field "customerId" is new`, survives}},
		"had default": {avroOrder(id + `, {"name": "n", "type": "int", "default": 0}`), avroOrder(id), []string{`field "n" is missing`, survives}},
		"nullable":    {avroOrder(id), avroOrder(`{"name": "id", "type": ["null", "int"]}`), []string{"from int to null or int", breaks}},
		"nested":      {avroOrder(address("int")), avroOrder(address("string")), []string{`field "to.zip" changed type from int to string`, breaks}},
		"new symbol":  {avroOrder(state(`"NEW"`)), avroOrder(state(`"NEW", "LOST"`)), []string{"to enum NEW|LOST", breaks}},
		"referenced":  {priced(1), priced(2), []string{`field "price.cents" changed type from int to string`, breaks}},
		"not Avro":    {protobuf("message A {}"), protobuf("message B {}"), []string{"(PROTOBUF)"}},
	} {
		t.Run(name, func(t *testing.T) {
			server := srfake.New()
			defer server.Close()
			for i, cents := range []string{"int", "string"} {
				server.SeedSchema("money", i+1, i+1, sr.Schema{Schema: `{"type": "record", "name": "shop.Money", "fields": [{"name": "cents", "type": "` + cents + `"}]}`})
			}
			server.SeedSchema("orders-value", 1, 7, c.old)
			server.SeedSchema("orders-value", 2, 9, c.next)

			got, harmless := compareAt(t, server.URL())
			for _, want := range append(c.want, "subject orders-value, version 1", "subject orders-value, version 2") {
				if !strings.Contains(got, want) {
					t.Errorf("%q is not in:\n%s", want, got)
				}
			}
			if harmless != strings.Contains(got, survives) {
				t.Errorf("harmless is %t for:\n%s", harmless, got)
			}
		})
	}
}

func TestRegistryNamesItsFailures(t *testing.T) {
	open, locked, gone := srfake.New(), srfake.New(srfake.WithAuth("Bearer right")), srfake.New()
	defer open.Close()
	defer locked.Close()
	gone.Close()
	for url, want := range map[string]string{open.URL(): "does not know it", locked.URL(): "HTTP 40", gone.URL(): "refused"} {
		if got, harmless := compareAt(t, url); harmless || !strings.Contains(got, want) {
			t.Errorf("harmless is %t, and want %q in:\n%s", harmless, want, got)
		}
	}
}

func compareAt(t *testing.T, url string) (string, bool) {
	t.Helper()
	registry, err := NewRegistry(url, http.DefaultClient)
	if err != nil {
		t.Fatal(err)
	}
	sentences, harmless := registry.compare(t.Context(), 7, 9)
	return strings.Join(sentences, "\n"), harmless
}
