package payload

import (
	"bytes"
	"encoding/csv"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxMarkupBytes is the longest XML or line of columns that is parsed. Their parsers hold all open tags or columns.
const maxMarkupBytes = 1 << 20

var numeralPattern = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

// isText reports whether data is UTF-8 with no control character other than a tab or a line's end.
func isText(data []byte) bool {
	return utf8.Valid(data) && !bytes.ContainsFunc(data, IsControl)
}

// IsControl reports whether r is a control character that ordinary text does not hold.
func IsControl(r rune) bool { return unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r' }

func parseText(data []byte) Node {
	if trimmed := bytes.TrimSpace(data); len(trimmed) < 100 && numeralPattern.Match(trimmed) {
		number, _ := strconv.ParseFloat(string(trimmed), 64) // one that is out of range becomes infinite
		return Node{Kind: Numeral, Number: number}
	}
	return Node{Kind: Text, Data: data}
}

// rowLayout is the delimiter of a line of columns, and how many columns there are.
type rowLayout struct {
	delimiter rune
	columns   int
	// endsInProse is true if the last column is free text, as in a log, which may hold the delimiter.
	endsInProse bool
}

// splitRow returns nil for anything but one well-quoted line.
func splitRow(data []byte, delimiter rune) []string {
	if len(data) > maxMarkupBytes || !bytes.ContainsRune(data, delimiter) {
		return nil
	}
	reader := csv.NewReader(bytes.NewReader(data))
	reader.Comma, reader.LazyQuotes = delimiter, true
	cells, err := reader.Read()
	if err != nil || reader.InputOffset() < int64(len(data)) {
		return nil
	}
	return cells
}

// logTime matches a time as Log4j and Python write it, with a comma before the milliseconds.
var logTime = regexp.MustCompile(`:\d\d,\d{3}[ \]]`)

// isLogLine reports whether a line's commas are punctuation: one lies in its time, or between brackets.
// A burst of like lines in a log has the same number of them, and is no table for that.
func isLogLine(line []byte, cells []string) bool {
	opens := func(cell string) bool {
		return strings.Count(cell, "(")+strings.Count(cell, "[") > strings.Count(cell, ")")+strings.Count(cell, "]")
	}
	return logTime.Match(line) || slices.ContainsFunc(cells[:len(cells)-1], opens)
}

func (l rowLayout) parse(data []byte) Node {
	if len(data) > maxMarkupBytes {
		return Node{Kind: Row, Partial: true}
	}
	cells := splitRow(data, l.delimiter)
	if len(cells) < l.columns || len(cells) > l.columns && !l.endsInProse {
		return Broken(fmt.Sprintf("is not one line of %d columns", l.columns))
	}
	node := Node{Kind: Row}
	for i, cell := range cells {
		node.Children = append(node.Children, Node{Name: "#" + strconv.Itoa(i+1), Kind: Bytes, Data: []byte(cell)})
	}
	return node
}

func opensLikeXML(data []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(data), []byte("<")) }

// parseXML makes each element an Object. Its attributes, its elements and its "text" are the fields.
func parseXML(data []byte) Node {
	if len(data) > maxMarkupBytes {
		return Node{Kind: XML, Partial: true}
	}
	decoder := xml.NewDecoder(bytes.NewReader(data))
	decoder.CharsetReader = func(_ string, in io.Reader) (io.Reader, error) { return in, nil }
	parser := xmlParser{decoder: decoder}
	document := Node{Kind: XML}
	if err := parser.fill(&document, 0); !errors.Is(err, io.EOF) || len(document.Children) == 0 {
		return Broken(fmt.Sprintf("is not well-formed XML at byte %d of %d", decoder.InputOffset(), len(data)))
	}
	return document
}

type xmlParser struct {
	decoder *xml.Decoder
	nodes   int
}

// fill reads up to the element's end tag. At the end of a well-formed document it returns io.EOF.
func (p *xmlParser) fill(element *Node, depth int) error {
	var text []byte
	for {
		token, err := p.decoder.Token()
		switch token := token.(type) {
		case xml.CharData:
			text = append(text, token...)
		case xml.StartElement:
			err = p.addElement(element, token, depth+1)
		case xml.EndElement:
			if text = bytes.TrimSpace(text); len(text) > 0 || len(element.Children) == 0 {
				element.Children = append(element.Children, Node{Name: "text", Kind: Bytes, Data: append([]byte{}, text...)})
			}
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (p *xmlParser) addElement(parent *Node, start xml.StartElement, depth int) error {
	if p.nodes += 2 + len(start.Attr); p.nodes >= MaxNodes || depth >= MaxDepth {
		parent.Partial = true
		return p.decoder.Skip()
	}
	child := Node{Name: start.Name.Local, Kind: Object}
	for _, attribute := range start.Attr {
		child.Children = append(child.Children, Node{Name: attribute.Name.Local, Kind: Bytes, Data: []byte(attribute.Value)})
	}
	err := p.fill(&child, depth)
	parent.Children = append(parent.Children, child)
	return err
}
