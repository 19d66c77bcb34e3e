package payload

import (
	"bytes"
	"compress/zlib"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func repeated(payloads ...string) (all [][]byte) {
	for range 10 {
		for _, data := range payloads {
			all = append(all, []byte(data))
		}
	}
	return all
}

func TestNeighboursDecideWhatBytesAre(t *testing.T) {
	const printable = "\n 0123456789abcdef0123456789abcdef A"
	for name, c := range map[string]struct {
		usual [][]byte
		data  string
		want  Kind
	}{
		"a word among small numbers":     {repeated("\x00\x00\x00\x01"), "oops", Text},
		"a word among random numbers":    {repeated("\x9f\x00\xc3\x01"), "oops", Fixed4},
		"a long among ints":              {repeated("\x00\x00\x00\x01"), "\x00\x00\x00\x00\x00\x00\x00\x01", Fixed8},
		"a time in milliseconds":         {repeated("\x00\x00\x01\x8b\xcf\xe5\x68\x00"), "\x00\x00\x01\x8b\xcf\xe5\x68\x07", Fixed8},
		"a frame of 8 bytes":             {repeated("\x00\x00\x00\x00\x07abc"), "\x00\x00\x00\x00\x07abd", Framed},
		"a frame with a large ID":        {repeated("\x00\x00\x01\x86\xa1abcde"), "\x00\x00\x01\x86\xa1abc", Framed},
		"printable Protobuf":             {repeated("\n\x02hi \x01", "\n\x03hey \x02"), printable, Protobuf},
		"empty Protobuf":                 {repeated("\n\x02hi \x01"), "", Protobuf},
		"Protobuf that is cut off":       {repeated("\n\x02hi \x01"), "\n\x09hi", Malformed},
		"JSON among Protobuf":            {repeated("\n\x02hi \x01"), `{"a": 1}`, Object},
		"text that parses as Protobuf":   {repeated("id-000001", "id-000002"), "id-0000010", Text},
		"digits among hexadecimal IDs":   {repeated("9f3a1", "c0ffe"), "12345", Text},
		"a word among digits":            {repeated("12.5", "7"), "N/A", Text},
		"a log line in brackets":         {repeated("[INFO] up"), "[WARN] down", Text},
		"brackets among JSON":            {repeated("[1]"), "[1, ", Malformed},
		"more after JSON":                {repeated("{}"), "{} {}", Malformed},
		"Latin-1 in JSON":                {repeated("{}"), "{\"a\": \"\xe9\"}", Malformed},
		"a quoted comma":                 {repeated("a,b,1", "c,d,2"), `"a,a",b,3`, Row},
		"a column too few":               {repeated("a,b,1", "c,d,2"), "a,b", Malformed},
		"XML":                            {repeated("<a>1</a>"), "<a><b/></a>", XML},
		"XML that is cut off":            {repeated("<a>1</a>"), "<a><b/>", Malformed},
		"a brace among binary data":      {repeated("\xff\xfe\x01", "\x80\x81\x82\x83\x84"), "{\"\x80", Binary},
		"a short word among binary data": {repeated("\xff\xfe\x01", "\x80\x81\x82\x83\x84"), "abc", Binary},
	} {
		if got := ChooseReading(c.usual, nil).Decode([]byte(c.data)).Kind; got != c.want {
			t.Errorf("%s is %s, want %s", name, got, c.want)
		}
	}
}

func TestFramesNameTheirSchema(t *testing.T) {
	const guid = "61616161-6161-6161-6161-616161616161"
	uuid := strings.Repeat("a", 16)
	var zipped bytes.Buffer
	writer := zlib.NewWriter(&zipped)
	fmt.Fprint(writer, "body")
	writer.Close()
	inHeader, _ := HeaderFrame([]byte("\x01"+uuid), []byte("body"), nil)
	for want, node := range map[string]Node{
		"schema ID 258":                 Reading{}.Decode([]byte("\x00\x00\x00\x01\x02body")),
		"schema " + guid:                inHeader,
		"AWS Glue schema " + guid:       Reading{}.Decode([]byte("\x03\x00" + uuid + "body")),
		"AWS Glue schema " + guid + " ": Reading{}.Decode([]byte("\x03\x05" + uuid + zipped.String())),
	} {
		if node.Kind != Framed || node.Frame.ID.String() != strings.TrimSpace(want) || string(node.Frame.Body) != "body" {
			t.Errorf("want %s, got %+v", want, node)
		}
	}
}

func depth(node Node) (deepest int) {
	for _, child := range node.Children {
		deepest = max(deepest, 1+depth(child))
	}
	return deepest
}

func checkLimits(t *testing.T, node Node) {
	t.Helper()
	if node.Count() > MaxNodes+MaxDepth || depth(node) > MaxDepth+1 || node.Kind == Malformed && node.Fault == "" {
		t.Errorf("%s has %d nodes, %d deep, and the fault %q", node.Kind, node.Count(), depth(node), node.Fault)
	}
}

func TestHugePayloadsStayWithinTheLimits(t *testing.T) {
	for want, nodes := range map[Kind][]Node{
		Array:     {ParseJSON([]byte("[" + strings.Repeat("1,", 100_000) + "1]")), ParseJSON([]byte(strings.Repeat("[", 9000) + strings.Repeat("]", 9000)))},
		Object:    {ParseJSON([]byte("{" + strings.Repeat(`"a":[1],`, 100_000) + `"a":1}`))},
		Protobuf:  {parseProtobuf(bytes.Repeat([]byte{8, 1}, 100_000))},
		XML:       {parseXML([]byte(strings.Repeat("<a>", 9000) + strings.Repeat("</a>", 9000)))},
		Malformed: {ParseJSON([]byte("[" + strings.Repeat("1,", 100_000) + "]"))},
	} {
		for _, node := range nodes {
			if checkLimits(t, node); node.Kind != want {
				t.Errorf("got %s, want %s", node.Kind, want)
			}
		}
	}
}

func TestOnlyAMebibyteOfLongStringsIsUnescaped(t *testing.T) {
	const lines = 200_000
	trace := strings.Repeat(`at\n`, lines)
	fields := ParseJSON([]byte(`{"first": "` + trace + `", "second": "` + trace + `", "caf\u00e9": "\u0000"}`)).Children
	if first, second := len(fields[0].Data), len(fields[1].Data); first != 3*lines || second != 4*lines {
		t.Errorf("the strings have %d and %d bytes, want %d and %d", first, second, 3*lines, 4*lines)
	}
	if last := fields[2]; last.Name != "café" || string(last.Data) != "\x00" {
		t.Errorf("the short field is %q: %q, want it unescaped", last.Name, last.Data)
	}
}

func TestEscapesLeftInALongStringReadAsInAShortOne(t *testing.T) {
	for _, end := range []string{`\"\\\/\b\f\n\r\t`, `\\u0000`, `\u0000\u00E9`, `\ud83d\ude00`, `\ud83d`, `\ud83d\n`, `\ud83d\u0041`, `\ude00\ud83d\ude00`} {
		long := ParseJSON([]byte(`"` + strings.Repeat("a", maxUnescapedBytes) + end + `"`))
		var got []rune
		for rest := long.Data[maxUnescapedBytes:]; len(rest) > 0; {
			r, size := utf8.DecodeRune(rest)
			if r == '\\' && long.Escaped {
				r, size = DecodeEscape(rest)
			}
			got, rest = append(got, r), rest[size:]
		}
		if short := ParseJSON([]byte(`"` + end + `"`)); short.Escaped || string(got) != string(short.Data) {
			t.Errorf("%s: got %q, want %q", end, string(got), short.Data)
		}
	}
}

func FuzzJSON(f *testing.F) {
	f.Add([]byte(`{"a": [1, -2e3, "x\u0000\ud800", null, true], "a": {}} `))
	f.Fuzz(func(t *testing.T, data []byte) {
		node := ParseJSON(data)
		if checkLimits(t, node); (node.Kind != Malformed) != (json.Valid(data) && utf8.Valid(data)) {
			t.Errorf("%q is %s, and encoding/json disagrees", data, node.Kind)
		}
	})
}

// FuzzReading reaches every other parser: Protobuf, columns, XML, and each kind of frame.
func FuzzReading(f *testing.F) {
	seeds := []string{"\n\x02hi\x10\x01", "a,b,1", "<a b='1'>2</a>", "\x00\x00\x00\x00\x01\x00\x08\x01", "\x03\x05aaaaaaaaaaaaaaaax\x9c", "\x01aaaaaaaaaaaaaaaa\x02\x02", "\x00\x08\x01"}
	var readings []Reading
	for _, seed := range seeds {
		f.Add([]byte(seed))
		readings = append(readings, ChooseReading(repeated(seed), nil), ChooseBodyReading(repeated(seed)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		own := slices.Repeat([][]byte{data}, 10)
		for _, reading := range append(slices.Clip(readings), ChooseReading(own, nil), ChooseBodyReading(own)) {
			checkLimits(t, reading.Decode(data))
		}
		inHeader, _ := HeaderFrame(data, data, nil)
		checkLimits(t, inHeader)
	})
}
