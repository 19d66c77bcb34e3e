package explain

import (
	"bytes"
	"encoding/json"
	"testing"
	"unicode/utf8"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

var sniffCases = map[string]format{
	"":                                 empty,
	"\x00\x07":                         number16,
	"\x00\x00\x00\x07":                 number32,
	"\xff\xff\xff\xfe":                 number32,
	"\x00\x00\x00\x00\x00\x00\x00\x07": number64,
	"\x00\x00\x01\x9b\x57\x10\x20\x30": number64, // a time in milliseconds, not schema ID 105303
	"-12.5\n":                          numeral,
	"oops":                             text,
	"größe\t1":                         text,
	`"quoted"`:                         text,
	` {"a": [1e999]}`:                  validJSON,
	"[\"\u0085\"]":                     validJSON,
	`[]`:                               validJSON,
	`{"a": 1`:                          brokenJSON,
	`{"a": 1} {"a": 2}`:                brokenJSON,
	"\x00\x00\x00\x00\x07":             framed,
	"\x00\x00\x01\x86\xa1\x06abc":      framed,
	"\x00\x00\x00\x00\x00\x06abc":      otherBinary, // no schema has ID 0
	"\x00\x40\x00\x00\x01\x06abc":      otherBinary,
	"\x1b[2Jwiped":                     otherBinary,
	"caf\xe9 au lait":                  otherBinary,
}

func TestSniff(t *testing.T) {
	for data, want := range sniffCases {
		if got := sniff([]byte(data)); got != want {
			t.Errorf("%q is %s, want %s", data, formatNames[got].label, formatNames[want].label)
		}
	}
	if got := sniff(nil); got != absent {
		t.Errorf("nil is %s", formatNames[got].label)
	}
}

func FuzzSniff(f *testing.F) {
	for data := range sniffCases {
		f.Add([]byte(data), []byte(`{"a": [{"b": null}]}`))
	}
	f.Fuzz(func(t *testing.T, data, other []byte) {
		got := sniff(data)
		container := utf8.Valid(data) && json.Valid(data) && bytes.ContainsAny(bytes.TrimSpace(data)[:1], "{[")
		if container != (got == validJSON) {
			t.Errorf("%q is %s", data, formatNames[got].label)
		}
		if got == framed && (data[0] != 0 || schemaID(data) <= 0) {
			t.Errorf("%q is framed", data)
		}
		same := snapshot.Record{Key: other, Value: data}
		_, odd := findOdd([]snapshot.Record{same}, []snapshot.Record{same, {Key: data, Value: other}})
		if len(odd) > 0 && odd[0].index == 0 {
			t.Errorf("%q with key %q differs from itself: %v", data, other, odd[0].differences)
		}
	})
}
