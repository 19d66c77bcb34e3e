package explain

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"regexp"
	"unicode"
	"unicode/utf8"
)

// format is what a key or a value appears to be.
type format int

const (
	absent format = iota // a tombstone, or no key
	empty
	number16
	number32
	number64
	numeral // a number written out in digits
	text
	brokenJSON
	validJSON
	framed // Schema Registry framing: a zero byte, a 4-byte schema ID, the encoded data
	otherBinary
	formats
)

var formatNames = [formats]struct{ label, one, many string }{
	absent:      {"tombstone", "a tombstone", "tombstones"},
	empty:       {"empty", "empty", "empty"},
	number16:    {"2-byte number", "a 2-byte number", "2-byte numbers"},
	number32:    {"4-byte number", "a 4-byte number", "4-byte numbers"},
	number64:    {"8-byte number", "an 8-byte number", "8-byte numbers"},
	numeral:     {"numeric text", "numeric text", "numeric text"},
	text:        {"text", "text", "text"},
	brokenJSON:  {"text, not valid JSON", "text that is not valid JSON", "text that is not valid JSON"},
	validJSON:   {"JSON", "JSON", "JSON"},
	framed:      {"Schema Registry framing", "in Schema Registry framing", "in Schema Registry framing"},
	otherBinary: {"binary", "binary", "binary"},
}

var numberOfWidth = map[int]format{2: number16, 4: number32, 8: number64}

var numeralPattern = regexp.MustCompile(`^[-+]?\d+(\.\d+)?([eE][-+]?\d+)?$`)

// sniff judges bytes on their own. A reading settles the cases that only the neighbours can.
func sniff(data []byte) format {
	number, fixedWidth := numberOfWidth[len(data)]
	switch {
	case data == nil:
		return absent
	case len(data) == 0:
		return empty
	case opensLikeJSON(data) && utf8.Valid(data) && json.Valid(data):
		return validJSON
	case utf8.Valid(data) && !bytes.ContainsFunc(data, isControl):
		return sniffText(data)
	case fixedWidth:
		return number
	case schemaID(data) > 0:
		return framed
	default:
		return otherBinary
	}
}

func isControl(r rune) bool { return unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r' }

func opensLikeJSON(data []byte) bool {
	trimmed := bytes.TrimSpace(data)
	return bytes.HasPrefix(trimmed, []byte("{")) || bytes.HasPrefix(trimmed, []byte("["))
}

func sniffText(data []byte) format {
	switch {
	case numeralPattern.Match(bytes.TrimSpace(data)):
		return numeral
	case opensLikeJSON(data):
		return brokenJSON
	default:
		return text
	}
}

// schemaID returns the ID in Schema Registry framing, or 0. Real IDs leave their top byte zero too,
// and asking for that keeps one random value in 256 from passing as framed.
func schemaID(data []byte) int {
	if len(data) < 5 || data[0] != 0 || data[1] != 0 {
		return 0
	}
	return int(binary.BigEndian.Uint32(data[1:]))
}

// reading says how to take the bytes of one partition's keys or values where they could be two things.
type reading struct {
	// shortFrames takes 8 bytes for framing around 3 bytes of data, and not for a number.
	shortFrames bool
	// wideNumbers is the width of numbers that use their first byte, and so spell text by chance.
	wideNumbers int
}

// The top bytes of a time in milliseconds read as a schema ID above this.
const smallSchemaID = 1 << 16

func newReading(usual, rest [][]byte) reading {
	var r reading
	ids := map[int]bool{}
	for _, data := range usual {
		f := sniff(data)
		ids[schemaID(data)] = true
		r.shortFrames = r.shortFrames || f == framed
		if f == numberOfWidth[len(data)] && f != absent && data[0] != 0 && data[0] != 0xff {
			r.wideNumbers = len(data)
		}
	}
	if len(ids) != 1 || ids[0] {
		return r
	}
	// The usual records all begin alike. They are frames if a longer one begins so too, or a later one with another small ID.
	usualID := schemaID(usual[0])
	for _, data := range rest {
		id, isFramed := schemaID(data), sniff(data) == framed
		r.shortFrames = r.shortFrames || isFramed && id == usualID || id > 0 && id != usualID && max(id, usualID) < smallSchemaID
	}
	return r
}

func (r reading) format(data []byte) format {
	switch f := sniff(data); {
	case f == number64 && r.shortFrames && schemaID(data) > 0:
		return framed
	case r.wideNumbers > 0 && len(data) == r.wideNumbers && f != framed:
		return numberOfWidth[len(data)]
	default:
		return f
	}
}

// label names the format in a table.
func (r reading) label(data []byte) string {
	f := r.format(data)
	if f == framed {
		return fmt.Sprintf("%s, schema ID %d", formatNames[f].label, schemaID(data))
	}
	return formatNames[f].label
}
