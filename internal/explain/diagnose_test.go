package explain

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	tombstone = "<tombstone>"
	one       = "\x00\x00\x00\x01"
	order     = `{"id": 1, "customerId": "c", "items": [{"sku": "a", "n": 1}], "note": null}`
)

func frame(id uint32, data string) string {
	return string(binary.BigEndian.AppendUint32([]byte{0}, id)) + data
}

func long(n uint64) string { return string(binary.BigEndian.AppendUint64(nil, n)) }

func times(n int, values ...string) []string { return slices.Repeat(values, n) }

func valued(values []string) []snapshot.Record {
	records := make([]snapshot.Record, len(values))
	for i, value := range values {
		if value != tombstone {
			records[i].Value = []byte(value)
		}
	}
	return records
}

// firstOdd reads as "2: one difference; another", or is empty.
func firstOdd(before, waiting []snapshot.Record) string {
	_, odd := findOdd(before, waiting)
	if len(odd) == 0 {
		return ""
	}
	return fmt.Sprintf("%d: %s", odd[0].index, strings.Join(sentencesOf(odd[0].differences), "; "))
}

func sentencesOf(differences []difference) (sentences []string) {
	for _, d := range differences {
		sentences = append(sentences, d.sentence)
	}
	return sentences
}

func TestFirstRecordThatDiffers(t *testing.T) {
	edited := func(old, now string) []string { return []string{strings.Replace(order, old, now, 1)} }
	for name, c := range map[string]struct {
		before, waiting []string
		want            string
	}{
		"text among numbers":       {times(5, one), []string{"five", one}, "0: the records before it are 4-byte numbers, and this one is text"},
		"a wider number":           {times(5, one), []string{long(1)}, "0: the records before it are 4-byte numbers, and this one is an 8-byte number"},
		"later in the batch":       {times(5, one), []string{one, one, ""}, "2: the records before it are 4-byte numbers, and this one is empty"},
		"after a skipped poison":   {append(times(9, one), "bad"), []string{"bad"}, "0: most of the records before it are 4-byte numbers, and this one is text"},
		"a word among numerals":    {[]string{"1", "22", "333"}, []string{"4444", "five"}, "1: the records before it are numeric text, and this one is text"},
		"the first tombstone":      {times(5, order), []string{tombstone}, "0: the records before it are JSON, and this one is a tombstone"},
		"cut-off JSON":             {times(5, order), []string{order[:20]}, "0: the records before it are JSON, and this one is text that is not valid JSON"},
		"renamed":                  {times(5, order), edited("customerId", "customer_id"), `0: field "customerId" was renamed to "customer_id"`},
		"missing and new":          {times(5, order), edited("customerId", "coupon"), `0: field "customerId" is missing; field "coupon" is new`},
		"another type":             {times(5, order), edited(`"id": 1`, `"id": "1"`), `0: field "id" changed type from number to string`},
		"null for the first time":  {times(5, order), edited(`"c"`, `null`), `0: field "customerId" changed type from string to null`},
		"inside an array":          {times(5, order), edited(`{"sku": "a", "n": 1}`, `{"sku": 1, "n": 1}, {"sku": 2, "n": 1}`), `0: field "items[].sku" changed type from string to number`},
		"an array for an object":   {times(5, order), []string{"[" + order + "]"}, "0: the top level changed type from object to array"},
		"a new schema":             {times(5, frame(7, "abcd")), []string{frame(9, "abcd")}, "0: the records before it have schema ID 7, and this one has schema ID 9"},
		"frames of 8 bytes":        {times(5, frame(7, "abc")), []string{frame(7, "abc"), frame(9, "abc")}, "1: the records before it have schema ID 7, and this one has schema ID 9"},
		"framing forgotten":        {times(5, frame(7, "abcd")), []string{order}, "0: the records before it are in Schema Registry framing (schema ID 7), and this one is JSON"},
		"outsize":                  {times(5, "short"), []string{strings.Repeat("x", 200_000)}, "0: it has 200000 bytes, and those before it have at most 5"},
		"first in the log":         {nil, append([]string{"bad"}, times(5, one)...), "0: the records after it are 4-byte numbers, and this one is text"},
		"first in the log, JSON":   {nil, append(edited("customerId", "customer_id"), times(5, order)...), `0: field "customerId" was renamed to "customer_id"`},
		"no commit, second":        {nil, []string{one, "bad", one, one}, "1: the records before it are 4-byte numbers, and this one is text"},
		"no commit, far on":        {nil, append(times(40, one), "bad"), "40: the records before it are 4-byte numbers, and this one is text"},
		"no commit, a new release": {nil, append(times(3, order), times(20, edited(`"id": 1`, `"id": "1"`)...)...), `3: field "id" changed type from number to string`},
		"no commit, two bad ones":  {nil, append(times(2, "bad"), times(9, one)...), "0: most of the records after it are 4-byte numbers, and this one is text"},
		"a second wrong type":      {append(times(5, order), edited(`"id": 1`, `"id": "1"`)...), edited(`"id": 1`, `"id": "2"`), `0: field "id" changed type from number to string`},
		"a second rename":          {append(times(5, order), edited("customerId", "customer_id")...), edited("customerId", "customer_id"), `0: field "customerId" was renamed to "customer_id"`},
		"an optional one renamed":  {times(3, `{"a": 1}`, `{"a": 1, "zipCode": 2}`), []string{`{"a": 1, "zip_code": 2}`}, `0: field "zipCode" was renamed to "zip_code"`},
		"a frame among times":      {times(5, long(1_800_000_000_000)), []string{frame(3, "abcd")}, "0: the records before it are 8-byte numbers, and this one is in Schema Registry framing (schema ID 3)"},

		"a rare but usual format":  {append(times(200, order), times(6, "hello")...), []string{"hello"}, ""},
		"two usual types":          {times(5, `{"a": 1}`, `{"a": "1"}`), []string{`{"a": "2"}`}, ""},
		"short frames of a big ID": {times(5, frame(100_001, "abc")), []string{frame(100_001, "abcd")}, ""},
		"all alike":                {times(5, one), times(5, one), ""},
		"all alike, no commit":     {nil, times(15, order), ""},
		"a lone record":            {nil, []string{one}, ""},
		"numbers that spell words": {times(5, "\x9a\x01\x02\x03"), []string{"abcd"}, ""},
		"times in milliseconds":    {times(5, long(1_800_000_000_000)), []string{long(1_800_050_000_000)}, ""},
		"binary of any length":     {times(5, "\x08\x01\x10"), []string{"\x08\x01", "\x08\x01\x10\x02"}, ""},
		"log lines":                {times(5, "[INFO] up"), []string{"  at Main.run"}, ""},
		"digits among words":       {times(5, "a1b2c"), []string{"12345"}, ""},
		"usual tombstones":         {append(times(9, order), tombstone), []string{tombstone}, ""},
		"two usual formats":        {times(5, order, "hello"), []string{"hi!", order}, ""},
		"two usual schemas":        {append(times(9, frame(7, "abcd")), frame(9, "abcd")), []string{frame(7, "abcd"), frame(9, "abcd")}, ""},
		"an optional field":        {times(3, `{"a": 1}`, `{"a": 1, "b": 2}`), []string{`{"a": 1.5}`, `{"b": 1, "a": 1}`}, ""},
		"a null filled in":         {times(5, order), edited("null", `"ring twice"`), ""},
		"an empty array":           {times(5, order), edited(`{"sku": "a", "n": 1}`, ""), ""},
		"names that are data":      {[]string{`{"u1": 1}`, `{"u2": 1}`, `{"u3": 1}`}, []string{`{"u4": 1}`}, ""},
	} {
		if got := firstOdd(valued(c.before), valued(c.waiting)); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestKeysAndHeadersCountToo(t *testing.T) {
	usual := snapshot.Record{Key: []byte(one), Value: []byte(order), Headers: []snapshot.Header{{Name: "__TypeId__"}}}
	before := slices.Repeat([]snapshot.Record{usual}, 5)
	for want, edit := range map[string]func(*snapshot.Record){
		"0: in the key, the keys before it are 4-byte numbers, and this one is text": func(r *snapshot.Record) { r.Key = []byte("seven") },
		`0: header "__TypeId__" is missing`:                                          func(r *snapshot.Record) { r.Headers = nil },
		"":                                                                           func(r *snapshot.Record) { r.Key = nil },
	} {
		waiting := usual
		edit(&waiting)
		if got := firstOdd(before, []snapshot.Record{waiting}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestNearestNames(t *testing.T) {
	known := []string{"audit", "billing", "billing", "eu.prod.shipping-service", "Billing-v2", "search"}
	for name, want := range map[string]string{"biling": "billing", "BILLING": "billing", "shipping": "eu.prod.shipping-service"} {
		if got := nearest(name, known); len(got) != suggestions || got[0] != want || got[1] == want {
			t.Errorf("nearest to %q are %q, want %q first and once", name, got, want)
		}
	}
}
