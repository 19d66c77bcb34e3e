package payload

import (
	"bytes"
	"slices"
	"unicode/utf8"
)

const (
	// readingSample is how many payloads are enough to choose a Reading.
	readingSample = 200
	// sureTextBytes is the length from which binary data does not spell text by chance.
	sureTextBytes = 24
	minColumns    = 2
	maxColumns    = 500
)

var kindOfWidth = map[int]Kind{2: Fixed2, 4: Fixed4, 8: Fixed8, 16: Fixed16}

// Reading says how to take the bytes in one place, such as the values of a partition, where they could be two things.
// A Protobuf message may be all printable, and a random 4-byte number may spell a word: only the neighbours can tell.
type Reading struct {
	schemas Schemas
	// usual is the format of most payloads that are not JSON: Text, Binary, Protobuf, Row, XML or a fixed width. It may be Absent.
	usual Kind
	json  bool // what opens like JSON is meant to be JSON
	// small is true for numbers whose first byte is only their sign. Those never spell text.
	small      bool
	body       bool // the payloads are the bodies of frames
	whole      bool // the payloads are whole keys or values, which may be compressed
	compressed bool // many are, so one that only begins so is broken
	row        rowLayout
}

// ChooseReading looks at payloads from one place. schemas may be nil.
func ChooseReading(payloads [][]byte, schemas Schemas) Reading {
	r := Reading{schemas: schemas}
	others := r.setJSONAside(payloads)
	switch width, isFixed := fixedWidth(others); {
	case len(others) == 0:
	case isFixed && !shareSmallSchemaID(others):
		r.usual = kindOfWidth[width]
		r.small = nearlyAll(others, func(data []byte) bool { return data[0] == 0 || data[0] == 0xff })
	default:
		if share(others, hasPrefix) > 0.2 {
			others = slices.DeleteFunc(others, hasPrefix)
		}
		r.chooseUsual(others)
	}
	return r
}

// ChooseWholeReading is ChooseReading for whole keys or values. Only those are decompressed, so that no payload unpacks without end.
func ChooseWholeReading(payloads [][]byte, schemas Schemas) Reading {
	var r Reading
	if isCompressed := func(data []byte) bool { return codecOf(data) != nil }; share(payloads, isCompressed) > 0.2 {
		r = ChooseReading(slices.DeleteFunc(slices.Clone(payloads), isCompressed), schemas)
		r.compressed = true
	} else {
		r = ChooseReading(payloads, schemas)
	}
	r.whole = true
	return r
}

// ChooseBodyReading is ChooseReading for the bodies of frames. Those are JSON, Protobuf, or else Avro, which is opaque.
func ChooseBodyReading(bodies [][]byte) Reading {
	r := Reading{body: true}
	switch others := r.setJSONAside(bodies); {
	case len(others) == 0:
	case mostly(others, func(body []byte) bool { return len(parseIndexedProtobuf(body).Children) > 1 }):
		r.usual = Protobuf
	default:
		r.usual = Binary
	}
	return r
}

// setJSONAside returns a sample of the payloads that are neither empty nor JSON.
func (r *Reading) setJSONAside(payloads [][]byte) (others [][]byte) {
	valid := 0
	for i := 0; i < len(payloads); i += 1 + len(payloads)/readingSample {
		if data := payloads[i]; opensLikeJSON(data) && ParseJSON(data).Kind != Malformed {
			valid++
		} else if len(data) > 0 {
			others = append(slices.Grow(others, min(len(payloads), readingSample)-len(others)), data)
		}
	}
	r.json = valid > 0 && valid*10 >= len(others)
	if len(others)*10 < valid {
		return nil // a little junk has no usual format
	}
	return others
}

func (r *Reading) chooseUsual(payloads [][]byte) {
	// Text of a fixed layout can parse as Protobuf every time, but the tags and lengths of real messages are not printable.
	hasLowByte := func(data []byte) bool {
		return slices.ContainsFunc(data[:len(data)-1], func(b byte) bool { return b < ' ' || b >= utf8.RuneSelf && !utf8.Valid(data) })
	}
	switch {
	case len(payloads) == 0:
	case mostly(payloads, func(data []byte) bool { return parseProtobuf(data).Kind == Protobuf }) && share(payloads, hasLowByte) > 0.3:
		r.usual = Protobuf
	case share(payloads, isText) < 0.5:
		r.usual = Binary
	case mostly(payloads, func(data []byte) bool { return opensLikeXML(data) && parseXML(data).Kind == XML }):
		r.usual = XML
	case share(payloads, func(data []byte) bool { return parseText(data).Kind == Numeral }) > 0.5:
		r.usual = Numeral
	default:
		r.usual = Text
		r.chooseRowLayout(payloads)
	}
}

func (r *Reading) chooseRowLayout(lines [][]byte) {
	if len(lines) < 10 {
		return // a few sentences can have the same number of commas
	}
	for _, delimiter := range "\t|;," {
		for _, example := range [][]byte{lines[0], lines[len(lines)/2]} {
			columns := len(splitRow(example, delimiter))
			// Many a sentence has one comma, so two columns must end in a number, as a time and a reading do.
			fits := func(line []byte) bool {
				cells := splitRow(line, delimiter)
				return len(cells) == columns && (columns > 2 || parseText([]byte(cells[1])).Kind == Numeral) && (delimiter != ',' || !isLogLine(line, cells))
			}
			if columns >= minColumns && columns <= maxColumns && nearlyAll(lines, fits) {
				endsInProse := share(lines, func(line []byte) bool {
					return bytes.ContainsRune(bytes.TrimSpace(line[bytes.LastIndexByte(line, byte(delimiter))+1:]), ' ')
				}) > 0.2
				r.usual, r.row = Row, rowLayout{delimiter, columns, endsInProse}
				return
			}
		}
	}
}

// fixedWidth finds binary payloads that all have the width of a number.
func fixedWidth(payloads [][]byte) (width int, ok bool) {
	for width := range kindOfWidth {
		if mostly(payloads, func(data []byte) bool { return len(data) == width }) && share(payloads, isText) < 0.5 {
			// A short Protobuf message can have such a width too.
			return width, width == 2 || !mostly(payloads, func(data []byte) bool { return parseProtobuf(data).Kind == Protobuf })
		}
	}
	return 0, false
}

// shareSmallSchemaID tells frames around a short body from 8-byte numbers. The top bytes of a time in milliseconds
// read as a schema ID too, but as one above 65,535.
func shareSmallSchemaID(payloads [][]byte) bool {
	return nearlyAll(payloads, func(data []byte) bool {
		return hasConfluentPrefix(data) && (data[2] == 0 || len(data) != 8) && bytes.HasPrefix(payloads[0], data[:5])
	})
}

func share(payloads [][]byte, is func([]byte) bool) float64 {
	count := 0
	for _, data := range payloads {
		if is(data) {
			count++
		}
	}
	return float64(count) / float64(len(payloads))
}

// mostly reports whether over 65% of the payloads satisfy is. It stops once too many have failed, since is often parses them.
func mostly(payloads [][]byte, is func([]byte) bool) bool {
	passing := len(payloads)
	isEnough := func() bool { return float64(passing)/float64(len(payloads)) > 0.65 }
	for i := 0; i < len(payloads) && isEnough(); i++ {
		if !is(payloads[i]) {
			passing--
		}
	}
	return isEnough()
}

func nearlyAll(payloads [][]byte, is func([]byte) bool) bool { return share(payloads, is) >= 0.9 }

// Decode reads one payload.
func (r Reading) Decode(data []byte) Node {
	if c := codecOf(data); c != nil && r.whole {
		if node := c.unpack(data); node.Kind != Malformed || r.compressed {
			return node
		}
	}
	switch {
	case data == nil:
		return Node{Kind: Null}
	case r.body:
		return r.decodeBody(data)
	case r.usual == Protobuf:
		return r.decodeAmongProtobuf(data)
	case len(data) == 0:
		return Node{Kind: Empty}
	case r.usual != Absent && r.usual == kindOfWidth[len(data)] && (!r.small || !isText(data)):
		return Node{Kind: r.usual}
	}
	if opensLikeJSON(data) {
		node := ParseJSON(data)
		if node.Kind != Malformed || r.json || r.usual != Binary && bytes.HasPrefix(data, []byte(`{"`)) {
			return node
		}
	}
	switch {
	case r.usual == Binary && (len(data) < sureTextBytes || !isText(data)):
		return Node{Kind: Binary}
	case hasPrefix(data):
		return parsePrefixed(data, r.schemas)
	default:
		return r.decodeText(data)
	}
}

func (r Reading) decodeText(data []byte) Node {
	textIsUsual := r.usual == Text || r.usual == Row || r.usual == XML
	// Among text, a stray control character makes odd text and not another format.
	if !isText(data) && (!textIsUsual || !utf8.Valid(data) || data[0] == 0) {
		if fixed, ok := kindOfWidth[len(data)]; ok {
			return Node{Kind: fixed}
		}
		return Node{Kind: Binary}
	}
	switch {
	case r.usual == XML && opensLikeXML(data):
		return parseXML(data)
	case r.usual == Row:
		return r.row.parse(data)
	case r.usual == Text:
		return Node{Kind: Text, Data: data} // even if it happens to be all digits, as one hexadecimal ID in many is
	default:
		return parseText(data)
	}
}

func (r Reading) decodeAmongProtobuf(data []byte) Node {
	node := parseProtobuf(data)
	if node.Kind == Protobuf {
		return node
	}
	// A message that begins with field 1 begins with a line feed, which text seldom does.
	if other := (Reading{schemas: r.schemas}).Decode(data); other.Kind.HasFields() || other.Kind == Text && data[0] != '\n' {
		return other
	}
	return node
}

func (r Reading) decodeBody(body []byte) Node {
	if opensLikeJSON(body) {
		if node := ParseJSON(body); r.json || node.Kind == Object && len(node.Children) > 0 {
			return node
		}
	}
	if r.usual == Protobuf {
		return parseIndexedProtobuf(body)
	}
	return Node{Kind: Binary}
}
