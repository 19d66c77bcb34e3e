package payload

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

const jsonSpace = " \t\r\n"

// Unescaping copies a string. Past maxUnescapedBytes in one document, only short strings, such as names, are unescaped.
// The others stand as they are written, and are marked Escaped.
const maxUnescapedBytes, shortStringBytes = 1 << 20, 256

func opensLikeJSON(data []byte) bool {
	data = bytes.TrimLeft(data, jsonSpace)
	return len(data) > 0 && (data[0] == '{' || data[0] == '[')
}

// ParseJSON reads one JSON document. If it is not valid, the node is Malformed.
func ParseJSON(data []byte) Node {
	if !utf8.Valid(data) {
		return Broken("is not valid JSON: it holds bytes that are not UTF-8")
	}
	// Most parsers accept a repeated name and half a surrogate pair.
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	parser := jsonParser{decoder: decoder, data: data}
	node, err := parser.value()
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return Broken(fmt.Sprintf("is not valid JSON: it breaks off after %d bytes", len(data)))
	case isSyntax:
		return Broken(fmt.Sprintf("is not valid JSON at byte %d of %d", syntax.ByteOffset, len(data)))
	case err != nil:
		return Broken("is not valid JSON")
	case len(bytes.TrimLeft(data[decoder.InputOffset():], jsonSpace)) > 0:
		return Broken(fmt.Sprintf("is not valid JSON: more follows its end at byte %d", decoder.InputOffset()))
	}
	return node
}

type jsonParser struct {
	decoder   *jsontext.Decoder
	data      []byte
	nodes     int
	unescaped int // bytes
}

func (p *jsonParser) value() (Node, error) {
	p.nodes++
	switch p.decoder.PeekKind() {
	case '{':
		return p.container(Object, '}')
	case '[':
		return p.container(Array, ']')
	default:
		return p.scalar()
	}
}

func (p *jsonParser) scalar() (Node, error) {
	raw, err := p.decoder.ReadValue()
	if err != nil {
		return Node{}, err
	}
	switch raw.Kind() {
	case 'n':
		return Node{Kind: Null}, nil
	case 't':
		return Node{Kind: Bool, Number: 1}, nil
	case 'f':
		return Node{Kind: Bool}, nil
	case '0':
		number, _ := strconv.ParseFloat(string(raw), 64) // one that is out of range becomes infinite
		return Node{Kind: Number, Number: number}, nil
	}
	end := int(p.decoder.InputOffset())
	text := p.data[end-len(raw)+1 : end-1]
	escaped := bytes.IndexByte(text, '\\') >= 0
	if escaped && (len(text) <= shortStringBytes || p.unescaped+len(text) <= maxUnescapedBytes) {
		p.unescaped, escaped = p.unescaped+len(text), false
		text, _ = jsontext.AppendUnquote(nil, raw) // half a surrogate pair becomes U+FFFD
	}
	return Node{Kind: String, Data: text, Escaped: escaped}, nil
}

// DecodeEscape returns the character that an escape stands for, and the escape's length.
// text is the Data of an Escaped node, from the escape's backslash on.
func DecodeEscape(text []byte) (r rune, size int) {
	const letters, characters = `"\/bfnrt`, "\"\\/\b\f\n\r\t"
	if i := strings.IndexByte(letters, text[1]); i >= 0 {
		return rune(characters[i]), 2
	}
	const unitBytes = len(`\u0000`)
	unit := func(escape []byte) rune {
		var code [2]byte
		_, _ = hex.Decode(code[:], escape[2:unitBytes]) // the parser has checked the digits
		return rune(code[0])<<8 | rune(code[1])
	}
	if r = unit(text); !utf16.IsSurrogate(r) {
		return r, unitBytes
	}
	if next := text[unitBytes:]; bytes.HasPrefix(next, []byte(`\u`)) {
		if pair := utf16.DecodeRune(r, unit(next)); pair != utf8.RuneError {
			return pair, 2 * unitBytes
		}
	}
	return utf8.RuneError, unitBytes
}

func (p *jsonParser) container(kind Kind, closer jsontext.Kind) (Node, error) {
	node := Node{Kind: kind}
	_, err := p.decoder.ReadToken()
	for err == nil && p.decoder.PeekKind() != closer {
		if p.nodes >= MaxNodes || p.decoder.StackDepth() > MaxDepth || kind == Array && len(node.Children) == MaxElements {
			node.Partial, err = true, p.decoder.SkipValue()
			continue
		}
		var name, child Node
		if kind == Object {
			name, err = p.scalar()
		}
		if err == nil {
			child, err = p.value()
			child.Name = string(name.Data)
			node.Children = append(node.Children, child)
		}
	}
	if err == nil {
		_, err = p.decoder.ReadToken()
	}
	return node, err
}
