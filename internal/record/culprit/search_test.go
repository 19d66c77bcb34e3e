package culprit

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// log is a partition. A record's offset is its index.
type log []snapshot.Scanned

func logOf(records int, value func(offset int) string) (l log) {
	for i := range records {
		record := snapshot.Record{Offset: int64(i), Time: time.Unix(1_700_000_000+int64(i), 0), Value: []byte(value(i))}
		l = append(l, snapshot.Scanned{Record: record, LastOffset: record.Offset})
	}
	return l
}

func (l log) with(offset int, value string) log {
	return l.edit(offset, offset, func(r *snapshot.Scanned) { r.Value = []byte(value) })
}

func (l log) every(nth int, value string) log {
	for i := 0; i < len(l); i += nth {
		l.with(i, value)
	}
	return l
}

func (l log) edit(first, last int, change func(*snapshot.Scanned)) log {
	for i := first; i <= last; i++ {
		change(&l[i])
	}
	return l
}

func (l log) search(commit int) *Search {
	s := NewSearch("orders", 3, nil)
	for _, record := range l[:commit] {
		s.Learn(record)
	}
	for _, record := range l[commit:] {
		s.Examine(record)
	}
	return s
}

func order(i int) string {
	return fmt.Sprintf(`{"id": %d, "customerId": "c%d", "amount": %d.5, "status": %q}`, 1000+i, i*7%997, 1+i%90, []string{"NEW", "PAID"}[i%2])
}

func orders(records int) log { return logOf(records, order) }

func events(records int) log {
	return logOf(records, func(i int) string {
		return fmt.Sprintf([]string{`{"type": "created", "id": %d, "sku": "a"}`, `{"type": "paid", "id": %d, "amount": 5}`, `{"type": "shipped", "id": %d, "carrier": "x"}`}[i%3], 1000+i)
	})
}

func integers(records int) log {
	return logOf(records, func(i int) string { return string(binary.BigEndian.AppendUint32(nil, uint32(i))) })
}

func readings(records int) log {
	return logOf(records, func(i int) string { return fmt.Sprintf("JFK,%d,%d.5,calm", 1+i%24, 1+i%30) })
}

func gzipped(l log) log {
	writer := gzip.NewWriter(nil)
	return l.edit(0, len(l)-1, func(r *snapshot.Scanned) {
		var packed bytes.Buffer
		writer.Reset(&packed)
		_, _ = writer.Write(r.Value)
		_ = writer.Close()
		r.Value = packed.Bytes()
	})
}

func keyed(l log) log {
	return l.edit(0, len(l)-1, func(r *snapshot.Scanned) { r.Key = fmt.Append(nil, "order-", r.Offset) })
}

func tombstoneOf(offset int) func(*snapshot.Scanned) {
	return func(r *snapshot.Scanned) { r.Key, r.Value = fmt.Append(nil, "order-", offset), nil }
}

func typed(l log, name string) log {
	return l.edit(0, len(l)-1, func(r *snapshot.Scanned) { r.Headers = []snapshot.Header{{Name: "__TypeId__", Value: []byte(name)}} })
}

const (
	mistyped = `{"id": 1, "customerId": "c1", "amount": "12.5", "status": "NEW"}`
	renamed  = `{"id": 1, "customer_id": "c1", "amount": 12.5, "status": "NEW"}`
	noAmount = `{"id": 1000, "customerId": "c1", "status": "NEW"}`
	noted    = `{"id": 1000, "customerId": "c1", "amount": 2.5, "status": "NEW", "note": "x"}`
	nulled   = `{"id": 1000, "customerId": null, "amount": 2.5, "status": "NEW"}`
)

// call is an audit log's entry. Its arguments have many rare names, and all sorts of types.
func call(i int) string {
	return fmt.Sprintf(`{"id": %d, "args": {"%c%c": %s}}`, i, 'g'+i%20, 'g'+i/20%3, []string{`"text"`, `[{"key": "a"}]`}[i%2])
}

// A string of over 1 MiB keeps its escapes. That must neither hide a character nor make one look new.
func TestEscapesCountInStringsOfAnyLength(t *testing.T) {
	document := func(words int, end string) string {
		return `{"text": "` + strings.Repeat("word ", words) + end + `"}`
	}
	huge := func(end string) log { return logOf(9, func(int) string { return document(220_000, end) }) }
	if got := huge(`\n`).with(7, document(220_000, `\u0000`)).search(7).Culprits(); len(got) != 1 || !strings.Contains(got[0].Detail, "NUL") {
		t.Errorf("a new NUL: got %+v", got)
	}
	if got := huge(`\u0000`).with(7, document(200_000, `\u0000`)).search(7).Culprits(); len(got) != 0 {
		t.Errorf("a usual NUL in a shorter string: got %+v", got)
	}
}

func TestTheBestEvidence(t *testing.T) {
	header := func(value []byte) func(*snapshot.Scanned) {
		return func(r *snapshot.Scanned) { r.Headers = []snapshot.Header{{Name: "__TypeId__", Value: value}} }
	}
	for name, c := range map[string]struct {
		log    log
		commit int
		want   string // a prefix of "offset confidence reason: detail"
	}{
		"healthy":                           {orders(1400), 1000, "none"},
		"healthy, of three types":           {events(1400), 1000, "none"},
		"a new field hides nothing":         {orders(1400).with(1003, noted).with(1010, mistyped), 1000, `1010 strong type_changed: field "amount" is a string and not a number, unlike all 1,000 earlier records`},
		"nor does one at the commit":        {orders(1400).with(1003, noted).with(1010, mistyped), 1003, "1010 strong type_changed"},
		"nor does its rollout":              {orders(1400).edit(1003, 1399, func(r *snapshot.Scanned) { r.Value = []byte(noted) }).with(1200, strings.Replace(noted, `2.5`, "[]", 1)), 1000, "1200 strong type_changed"},
		"15,000 past the commit":            {orders(21000).with(16000, mistyped), 1000, "16000 strong type_changed"},
		"a field missing at the commit":     {orders(1400).with(1000, noAmount), 1000, `1000 strong field_missing: field "amount" is missing`},
		"a field missing further on":        {orders(1500).with(1405, noAmount), 1000, "1405 weak field_missing"},
		"missing again after a skip":        {orders(1400).with(900, noAmount).with(1000, noAmount), 1000, "1000 strong field_missing"},
		"broken outranks unusual":           {orders(2400).with(1000, noAmount).with(2000, strconv.Quote(order(1))), 1000, "2000 strong format_changed"},
		"another shape of JSON":             {logOf(1400, func(int) string { return "[1, 2]" }).with(1100, `{"event": "heartbeat"}`), 1000, "1100 weak format_changed"},
		"NA among digits":                   {readings(1400).with(1100, "JFK,7,NA,calm"), 1000, `1100 weak null_field: field "#3" has a mark for no value`},
		"a blank among numbers":             {orders(1400).with(1100, strings.Replace(order(1), "2.5", `""`, 1)), 1000, `1100 weak null_field: field "amount" has a mark for no value`},
		"a word among digits":               {readings(1400).with(1100, "JFK,7,twelve,calm"), 1000, "1100 strong type_changed"},
		"a column too many":                 {readings(1400).with(1100, "JFK,7,12,calm,7"), 1000, "1100 strong malformed"},
		"junk among two columns":            {logOf(400, func(i int) string { return fmt.Sprintf("12:%02d,%d.5", i%60, i) }).with(350, "no route to host"), 300, "350 strong"},
		"another spelling in a rare call":   {logOf(1400, call).with(1200, `{"id": 7, "args": {"other": [{"Key": "a"}]}}`), 1000, "1200 weak"},
		"commas in a log's message":         {logOf(60, func(i int) string { return fmt.Sprintf("20:44:%02d,211 INFO sent to 1,2,3", i) }).with(45, "20:44:45,300 INFO done"), 30, "45 weak"},
		"a zero between two signs":          {logOf(1020, func(i int) string { return fmt.Sprintf(`{"degrees": %d.5}`, i%90-30) }).with(1000, `{"degrees": 0}`), 1000, "none"},
		"a bar in a log's message":          {logOf(400, func(i int) string { return fmt.Sprintf("%d|db|it took long", i) }).with(350, "350|db|either|or"), 300, "350 weak"},
		"gzipped":                           {gzipped(orders(400)), 300, "none"},
		"gzipped, and mistyped":             {gzipped(orders(400).with(350, mistyped)), 300, `350 strong type_changed: field "amount" is a string`},
		"gzipped, and cut short":            {gzipped(orders(400)).edit(350, 350, func(r *snapshot.Scanned) { r.Value = r.Value[:40] }), 300, "350 strong malformed: the value is compressed with gzip, and breaks off"},
		"not gzipped":                       {gzipped(orders(400)).with(350, order(350)), 300, "350 strong format_changed: the value is a JSON object and not compressed"},
		"a tombstone at the commit":         {keyed(orders(1400)).edit(1000, 1000, tombstoneOf(1000)), 1000, "1000 strong tombstone"},
		"a tombstone after a delete":        {keyed(orders(1400)).edit(1000, 1000, tombstoneOf(999)), 1000, "1000 weak tombstone"},
		"every record from a release":       {orders(1400).edit(1100, 1399, func(r *snapshot.Scanned) { r.Value = []byte(mistyped) }), 1000, "1100 strong type_changed"},
		"renamed":                           {orders(5).with(3, `{"id": 1003, "customer_id": "c1", "amount": 1.5, "status": "NEW"}`), 2, `3 strong field_renamed: field "customerId" was renamed to another spelling`},
		"an optional field respelled":       {events(1400).with(1201, `{"type": "other", "id": 2201, "Amount": 5}`), 1000, "1201 strong field_renamed"},
		"truncated":                         {orders(400).with(350, `{"id": 7, "cus`), 100, "350 strong malformed: the value is not valid JSON: it breaks off after 14 bytes"},
		"a NUL":                             {orders(1400).with(1300, strings.Replace(order(1), `"c7`, `"c\u0000`, 1)), 1000, `1300 weak odd_value: field "customerId" holds a NUL`},
		"a first tombstone":                 {orders(1400).edit(1300, 1300, func(r *snapshot.Scanned) { r.Value = nil }), 1000, "1300 weak tombstone"},
		"a type lacks its own field":        {events(1400).with(1201, `{"type": "paid", "id": 2201}`), 1000, "1201 weak field_missing: a field is missing, unlike all 333 earlier records of its kind"},
		"a rare type further on":            {events(1500).with(1400, `{"type": "audit", "id": 2400, "by": "ann"}`), 1000, "1400 weak new_value"},
		"a rare type with no name":          {orders(1500).with(1400, `{"id": 2400, "by": "ann"}`), 1000, "1400 weak new_field"},
		"a null further on":                 {orders(1400).with(1200, nulled), 1000, "1200 weak null_field"},
		"a null at the commit":              {orders(1400).with(1000, nulled), 1000, "1000 strong null_field"},
		"a null among few":                  {orders(20).with(10, nulled), 10, "10 weak null_field"},
		"a new enum value":                  {orders(1400).with(1000, strings.Replace(order(1000), "NEW", "LOST", 1)), 1000, `1000 strong new_value: field "status" has a new value`},
		"a new type in a header":            {typed(orders(1400), "Order").edit(1000, 1000, header([]byte("Refund"))), 1000, `1000 strong new_value: header "__TypeId__"`},
		"a null header":                     {typed(orders(1400), "Order").edit(1000, 1000, header(nil)), 1000, `1000 strong header: header "__TypeId__" is null`},
		"a key of another form":             {orders(400).edit(0, 399, func(r *snapshot.Scanned) { r.Key = []byte{0, 0, 0, 1} }).edit(350, 350, func(r *snapshot.Scanned) { r.Key = []byte("seven") }), 300, "350 strong key"},
		"no timestamp":                      {orders(400).edit(350, 350, func(r *snapshot.Scanned) { r.Time = time.UnixMilli(-1) }), 300, "350 weak timestamp"},
		"a new codec":                       {orders(400).edit(300, 399, func(r *snapshot.Scanned) { r.Codec = "snappy" }), 300, "300 strong new_codec: its batch is compressed with snappy"},
		"a large record":                    {logOf(400, func(int) string { return "a line" }).with(350, strings.Repeat("a", 1<<20)), 300, "350 weak"},
		"a failed checksum":                 {orders(9).edit(8, 8, func(r *snapshot.Scanned) { r.Damage, r.LastOffset = snapshot.FailedChecksum, 12 }), 5, "8 strong checksum: the batch of offsets 8 to 12 fails its checksum"},
		"aborted, at the commit":            {orders(400).with(300, "oops").edit(300, 301, func(r *snapshot.Scanned) { r.Aborted = true }), 300, "300 strong aborted"},
		"aborted, further on":               {orders(400).with(350, "oops").edit(350, 350, func(r *snapshot.Scanned) { r.Aborted = true }), 300, "350 weak aborted"},
		"aborted, and passed before":        {orders(400).with(300, "oops").with(200, "oops").edit(300, 300, func(r *snapshot.Scanned) { r.Aborted = true }).edit(200, 200, func(r *snapshot.Scanned) { r.Aborted = true }), 300, "none"},
		"just before the commit":            {orders(120).with(98, mistyped), 99, "98 strong type_changed"},
		"empty, just before the commit":     {orders(134).with(36, ""), 37, "36 strong tombstone: the value is empty"},
		"empty, further on":                 {orders(400).with(350, ""), 300, "350 strong tombstone"},
		"a lapse just before it":            {orders(134).with(36, noAmount), 37, "36 weak field_missing"},
		"a null just before it":             {orders(1400).with(999, nulled), 1000, "999 weak null_field"},
		"odd in a young, regular topic":     {orders(180).with(39, nulled), 39, "39 strong null_field"},
		"an attachment":                     {orders(200).with(119, strings.Replace(order(1), "{", `{"file": "`+strings.Repeat("a", 800_000)+`", `, 1)), 119, "119 strong size: its value is over 10 times"},
		"encoded twice":                     {orders(200).with(119, strconv.Quote(order(1))), 100, "119 strong format_changed: the value is JSON that was encoded twice"},
		"just before it once more":          {orders(120).with(50, mistyped).with(98, mistyped), 99, "98 strong type_changed"},
		"like one that was skipped":         {orders(400).with(200, mistyped).with(300, mistyped), 300, "300 strong type_changed"},
		"cut off again after a skip":        {orders(400).with(299, `{"id`).with(350, `{"id": 7`), 300, "350 strong malformed"},
		"again after a skip of ten":         {orders(200).edit(80, 89, func(r *snapshot.Scanned) { r.Value = r.Value[:9] }).with(150, `{"id`), 100, "150 strong malformed"},
		"renamed again after a skip":        {orders(400).with(200, renamed).with(201, renamed).with(350, renamed), 300, "350 strong field_renamed"},
		"again in a new topic":              {orders(40).with(10, mistyped).with(12, mistyped).with(14, mistyped).with(35, mistyped), 30, "35 strong type_changed"},
		"a steady share":                    {orders(1400).every(50, mistyped), 1000, "none"},
		"a steady share in a young topic":   {orders(1400).every(40, mistyped), 80, "80 weak"},
		"a release that the consumer reads": {orders(1400).edit(900, 1399, func(r *snapshot.Scanned) { r.Value = []byte(mistyped) }), 1000, "none"},
		"junk that is tolerated":            {orders(400).every(60, "ping").with(350, `{"cut`), 300, "350 weak malformed"},
		"text after one number":             {integers(2).with(1, "seven"), 1, "1 strong format_changed: the value is text and not a 4-byte number, unlike the one earlier record"},
		"four letters among numbers":        {integers(9).with(5, "oops"), 5, "5 strong format_changed"},
		"never committed":                   {integers(2).with(0, "seven"), 0, "0 strong format_changed"},
		"never committed, second bad":       {integers(2).with(1, "seven"), 0, "1 strong format_changed"},
		"never committed, deep":             {orders(3000).with(2500, mistyped), 0, "2500 strong type_changed"},
		"never committed, mostly bad":       {orders(30).edit(5, 29, func(r *snapshot.Scanned) { r.Value = r.Value[:20] }), 0, "5 strong malformed"},
		"alone and cut off":                 {orders(1).with(0, `{"id": `), 0, "0 strong malformed"},
		"alone":                             {orders(1), 0, "none"},
	} {
		t.Run(name, func(t *testing.T) {
			got := "none"
			if found := c.log.search(c.commit).Culprits(); len(found) > 0 {
				got = fmt.Sprintf("%d %s %s: %s", found[0].Offset, found[0].Confidence, found[0].Reason, found[0].Detail)
			}
			if !strings.HasPrefix(got, c.want) {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestAFaultIsWeakWhereSuchThingsHappen(t *testing.T) {
	const fields = `"a": 1, "b": 1, "c": 1, "d": 1, "e": 1, `
	retyped := func(name string) string {
		return "{" + strings.Replace(fields, `"`+name+`": 1, `, `"`+name+`": "1", `, 1) + `"id": 1}`
	}
	steady := func() log { return logOf(1500, func(int) string { return retyped("") }).with(1400, retyped("e")) }
	if found := steady().search(1000).Culprits(); !found[0].IsStrong() {
		t.Errorf("where no field ever changes type: got %+v", found)
	}
	if found := steady().with(300, retyped("a")).every(73, retyped("b")).every(91, retyped("c")).search(1000).Culprits(); found[0].IsStrong() || found[0].Offset != 1400 {
		t.Errorf("where two often do: got %+v", found)
	}
}

func TestNoDataReachesTheEvidence(t *testing.T) {
	record := func(i int, extra string) string {
		return fmt.Sprintf(`{"type": "secret%d", "byUser": {"secret%c%c": {"n": 1}}, "byTenant": {"secret%d": 1}%s}`, i%2, 'a'+i%26, 'a'+i/26%26, i%3, extra)
	}
	l := logOf(700, func(i int) string { return record(i, "") }).
		with(601, record(601, `, "secretField": 1`)).
		with(602, strings.Replace(record(602, ""), `"n": 1`, `"n": "secret"`, 1)).
		with(603, strings.Replace(record(603, ""), `"secret0": 1`, `"secret0": "secret"`, 1)).
		with(604, strings.Replace(record(604, ""), `"type": "secret0"`, `"type": "secretType"`, 1)).
		with(605, `{"secret": secret}`).
		with(606, strings.Replace(record(606, ""), `"byUser"`, `"secretName"`, 1)).
		edit(607, 607, func(r *snapshot.Scanned) {
			r.Headers = []snapshot.Header{{Name: "secretHeader", Value: []byte("secret")}}
		})
	search := l.search(600)
	if found := fmt.Sprint(search.Culprits()); len(search.Culprits()) != 7 || strings.Contains(found, "secret") || !strings.Contains(found, `"byUser.*.n"`) {
		t.Errorf("want 7 culprits that quote no data, got %s", found)
	}
	if revealed := fmt.Sprint(search.RevealedCulprits()); !strings.Contains(revealed, `"secretField"`) || !strings.Contains(revealed, `"byTenant.secret0"`) {
		t.Errorf("want the names when they are asked for, got %s", revealed)
	}
}

func TestANamedRecordIsAlwaysListed(t *testing.T) {
	s := NewSearch("orders", 0, nil)
	s.Name(390)
	for i, record := range orders(400).edit(300, 399, func(r *snapshot.Scanned) { r.Value = []byte(mistyped) }) {
		if i < 300 {
			s.Learn(record)
		} else {
			s.Examine(record)
		}
	}
	if found := s.Culprits(); found[len(found)-1].Offset != 390 || found[0].Records != 100 {
		t.Errorf("want offset 390 last, and 99 records like the first, got %+v", found)
	}
}

func TestBrokenNamesEachBadRecordOfABatch(t *testing.T) {
	var records []snapshot.Record
	for _, record := range orders(1500).with(7, mistyped).with(800, `{"id`).with(900, noted).with(1400, mistyped) {
		records = append(records, record.Record)
	}
	for name, earlier := range map[string][]snapshot.Record{"by itself": nil, "with earlier records": records[10:700]} {
		var got []int
		for _, e := range Broken(earlier, records) {
			got = append(got, e.Behind)
		}
		if fmt.Sprint(got) != "[7 800 1400]" {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestBrokenIsUnsureOfAFieldThatManyLack(t *testing.T) {
	for lacking, want := range map[int]Confidence{3: Strong, 15: Weak} {
		var records []snapshot.Record
		for i, r := range orders(1500) {
			if i%100 == 7 && i/100 < lacking {
				r.Value = []byte(noAmount)
			}
			records = append(records, r.Record)
		}
		if got := Broken(nil, records); len(got) != lacking || got[0].Confidence != want {
			t.Errorf("%d lack a field: got %v, want them all %s", lacking, got, want)
		}
	}
}

func TestMemoryDoesNotGrowWithTheRecords(t *testing.T) {
	heap := func() int {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before, s := heap(), orders(1001).search(1000)
	for i := range 30_000 {
		s.Examine(snapshot.Scanned{Record: snapshot.Record{Offset: int64(2000 + i), Value: fmt.Appendf(nil, `{"field%d": 1, "status": "S%d"}`, i, i)}})
	}
	if grown := heap() - before; grown > 2<<20 || len(s.Culprits()) == 0 {
		t.Errorf("30,000 records that each differ in a new way left %d bytes", grown)
	}
}

func FuzzSearch(f *testing.F) {
	seeds := []string{
		order(1), mistyped, noAmount, nulled, `{"ID": 1, "body": [[], {"schema": null}]}`, `{"id`, "", "7", "a,b,1", "<a b='1'>2</a>",
		"\x00\x00\x00\x00\x01\x00\x08\x01", "\x00\x00\x00\x00\x02{}", "\x0a\x02hi\x12\x02\x08\x01", "\x00\x00\x00\x07",
		string(gzipped(orders(1))[0].Value), "\x1f\x8b\x08", "NA", `{"a": {"b.c": 1}}`,
	}
	r := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		f.Add([]byte(seeds[r.IntN(len(seeds))]), []byte(seeds[r.IntN(len(seeds))]), []byte(seeds[r.IntN(len(seeds))]), r.Uint64())
	}
	f.Fuzz(func(t *testing.T, a, b, c []byte, seed uint64) {
		r := rand.New(rand.NewPCG(seed, 0))
		parts := [][]byte{a, a, a, a, a, a, b, c, nil}
		l := orders(1 + r.IntN(40))
		l.edit(0, len(l)-1, func(record *snapshot.Scanned) {
			record.Key, record.Value, record.Aborted = parts[r.IntN(9)], parts[r.IntN(9)], r.IntN(9) == 0
			record.Headers = []snapshot.Header{{Name: []string{"h", "__value_schema_id"}[r.IntN(2)], Value: parts[r.IntN(9)]}}
		})
		commit := r.IntN(len(l))
		search := l.search(commit)
		for _, e := range append(search.Culprits(), search.RevealedCulprits()...) {
			if e.Offset >= int64(len(l)) || e.Behind >= 0 != (e.Offset >= int64(commit)) || e.Detail == "" || e.Reason == "" {
				t.Errorf("with the commit at %d of %d: %+v", commit, len(l), e)
			}
		}
	})
}

// BenchmarkSearch shows that the time for a byte stays about the same, whatever the records' number, size or depth.
func BenchmarkSearch(b *testing.B) {
	for name, l := range map[string]log{
		"10,000 orders":  orders(11_000),
		"100,000 orders": orders(101_000),
		"9,000 deep":     logOf(300, func(int) string { return strings.Repeat(`{"a":`, 9000) + "1" + strings.Repeat("}", 9000) }),
		"a 60 MB string": logOf(3, func(int) string { return `{"a": "` + strings.Repeat("a", 60_000_000) + `"}` }),
		"a 20 MB array":  orders(300).with(299, "["+strings.Repeat("1,", 10_000_000)+"1]"),
	} {
		b.Run(name, func(b *testing.B) {
			size := 0
			for _, record := range l {
				size += len(record.Value)
			}
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for b.Loop() {
				l.search(min(1000, len(l)/2)).Culprits()
			}
		})
	}
}
