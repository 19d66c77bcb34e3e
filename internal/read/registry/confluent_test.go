package registry

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/record/payload"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// The schemas and records are those that confluent-kafka 2.16 for Python registered and wrote, and the answers are Apicurio
// Registry 2.3's. Some of the records were then damaged. Readable is the answer of that client's deserializer,
// built with the usual record's schema.
func TestARecordIsBrokenIfConfluentsClientCannotReadIt(t *testing.T) {
	var recorded struct {
		Answers map[string]json.RawMessage
		Cases   []struct {
			Name         string
			Usual, Other []byte
			Readable     bool
		}
	}
	file, err := os.ReadFile("testdata/confluent-kafka.json")
	if err == nil {
		err = json.Unmarshal(file, &recorded)
	}
	if err != nil || len(recorded.Cases) == 0 {
		t.Fatal("no cases: ", err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if answer := recorded.Answers[r.URL.Path]; answer != nil {
			_, _ = w.Write(answer)
		} else {
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	for _, c := range recorded.Cases {
		schemas := schemasAt(t, server.URL)
		if _, err := schemas.Lookup(payload.SchemaID{Number: int(c.Usual[4])}); err != nil {
			t.Errorf("%s: %v", c.Name, err)
		}
		got := judge(schemas, snapshot.Record{Value: c.Usual}, snapshot.Record{Value: c.Other})
		if strings.HasPrefix(got, "320 strong") == c.Readable {
			t.Errorf("%s: readable is %v, but got %s", c.Name, c.Readable, got)
		}
	}
}
