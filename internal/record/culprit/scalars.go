package culprit

import (
	"bytes"
	"hash/maphash"
	"math"
	"regexp"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/poisonwatch/poisonwatch/internal/record/payload"
)

const (
	// A slot with more different values than maxEnumValues, or longer ones than maxEnumBytes, holds no enum.
	maxEnumValues, maxEnumBytes = 64, 200
	// A slot whose strings have more patterns than maxNotations holds free text.
	maxNotations = 4
	// A number is far from the others if it is 2^farNumber times larger or smaller than each, as seconds are among milliseconds.
	farNumber = 8
	// A string is far longer than the others if it has 2^farLength times their length.
	farLength = 3
)

// A quirk is a property of a value that trips some consumers.
type quirk int

const (
	hasNUL quirk = iota
	hasControl
	hasBadUnicode
	hasEmoji
	hasNonASCII
	isBlank
	isImpossibleDate
	isNotFinite
	isNegative
	isZero
	isFraction
	isOver64Bits
	isOver32Bits
	isEmptyArray
	quirkCount
)

var quirkPhrases = [quirkCount]string{
	hasNUL: "holds a NUL character", hasControl: "holds a control character", hasBadUnicode: "holds a broken Unicode character",
	hasEmoji: "holds a 4-byte character, such as an emoji", hasNonASCII: "holds a character outside ASCII", isBlank: "is blank",
	isImpossibleDate: "is a date that does not exist", isNotFinite: "is not a finite number", isNegative: "is negative", isZero: "is zero",
	isFraction: "has a fraction", isOver64Bits: "is too large for 64 bits", isOver32Bits: "is too large for 32 bits", isEmptyArray: "is an empty array",
}

// scalars is what the learned records say about the strings and numbers in one slot. Values are kept only as hashes.
type scalars struct {
	quirks     [quirkCount]*trait
	magnitudes map[int]*trait    // by the base-2 logarithm of a number
	lengths    map[int]*trait    // by the base-2 logarithm of a string's length
	notations  map[uint64]*trait // nil for free text
	values     map[uint64]*trait // nil unless the slot holds an enum

	manyNotations, manyValues, hasSpaces bool
	// loneValues counts the enum's values that only one record has. They foretell how often a new one comes.
	loneValues int
	// settled is true for an enum that gained no value in the later half of the records.
	settled bool
	// decidesFields is true for an enum whose value goes with the fields that a record has: an event's type.
	decidesFields bool
}

func isString(node *payload.Node) bool {
	return node.Kind == payload.String || node.Kind == payload.Text
}

func isNumber(node *payload.Node) bool {
	return node.Kind == payload.Number || node.Kind == payload.Numeral || node.Kind == payload.Varint
}

func (s *scalars) learn(o occurrence) {
	for q, has := range quirksOf(o.node) {
		if has {
			s.quirks[q] = s.quirks[q].with(o.record)
		}
	}
	switch {
	case isString(o.node):
		s.lengths = tally(s.lengths, magnitude(float64(len(o.node.Data))), o.record)
		s.hasSpaces = s.hasSpaces || bytes.IndexByte(o.node.Data, ' ') >= 0
		if !s.manyNotations {
			s.notations = tally(s.notations, notationOf(o.node.Data), o.record)
			s.manyNotations = len(s.notations) > maxNotations
		}
	case isNumber(o.node):
		s.magnitudes = tally(s.magnitudes, magnitude(o.node.Number), o.record)
	case o.node.Kind != payload.Bool:
		return
	}
	if !s.manyValues {
		value, possible := enumValue(o.node)
		s.values = tally(s.values, value, o.record)
		s.manyValues = !possible || len(s.values) > maxEnumValues
	}
}

// isProse tells titles and comments from IDs, dates and enums.
func (s *scalars) isProse() bool { return s.hasSpaces && s.manyNotations && s.values == nil }

func tally[K comparable](traits map[K]*trait, key K, record int) map[K]*trait {
	if traits == nil {
		traits = map[K]*trait{}
	}
	traits[key] = traits[key].with(record)
	return traits
}

// settle decides whether the slot holds an enum, once all records are learned.
func (s *scalars) settle(of *slot) {
	if s.manyNotations {
		s.notations = nil
	}
	if s.manyValues || of.filled.seen() < 3*len(s.values) || of.part == keyPart && of.role != frameID {
		s.values = nil
	}
	s.settled = true
	for _, value := range s.values {
		if value.count == 1 {
			s.loneValues++
		}
		first, last := of.filled.holders.first(), value.holders.first()
		s.settled = s.settled && (last-first)*2 <= of.reached.count
	}
}

var hashSeed = maphash.MakeSeed()

// enumValue returns a value's hash, and whether an enum could have such a value.
func enumValue(node *payload.Node) (hash uint64, possible bool) {
	if isString(node) {
		return maphash.Bytes(hashSeed, node.Data), len(node.Data) <= maxEnumBytes && !datePrefix.Match(node.Data)
	}
	return math.Float64bits(node.Number), node.Number == math.Trunc(node.Number) && math.Abs(node.Number) < 1000
}

func magnitude(number float64) int { return math.Ilogb(min(max(math.Abs(number), 1), math.MaxFloat64)) }

var (
	datePrefix  = regexp.MustCompile(`^\d{4}[-/]\d\d[-/]\d\d`)
	uuidPattern = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)
)

// notationOf hashes a string's pattern: "2024-05-01" and "1999-12-31" are both "9-9-9", and "01/05/2024" is not.
func notationOf(text []byte) uint64 {
	if len(text) > maxEnumBytes || len(text) == 36 && uuidPattern.Match(text) {
		return uint64(min(len(text), maxEnumBytes))
	}
	pattern := make([]byte, 0, maxEnumBytes)
	for _, b := range text {
		switch {
		case b >= '0' && b <= '9':
			b = '9'
		case b >= utf8.RuneSelf || unicode.IsLetter(rune(b)):
			b = 'a'
		}
		if len(pattern) == 0 || pattern[len(pattern)-1] != b {
			pattern = append(pattern, b)
		}
	}
	return maphash.Bytes(hashSeed, pattern)
}

func quirksOf(node *payload.Node) (has [quirkCount]bool) {
	switch number := node.Number; {
	case node.Kind == payload.Array:
		has[isEmptyArray] = len(node.Children) == 0 && !node.Partial
	case isNumber(node):
		has[isNotFinite] = math.IsNaN(number) || math.IsInf(number, 0)
		has[isNegative], has[isZero], has[isFraction] = number < 0, number == 0, number != math.Trunc(number)
		has[isOver64Bits], has[isOver32Bits] = math.Abs(number) > math.MaxInt64, math.Abs(number) > math.MaxInt32
	case isString(node):
		has[isBlank] = len(bytes.TrimSpace(node.Data)) == 0
		if len(node.Data) >= len(time.DateOnly) && node.Data[4] == '-' && datePrefix.Match(node.Data) {
			_, err := time.Parse(time.DateOnly, string(node.Data[:len(time.DateOnly)]))
			has[isImpossibleDate] = err != nil
		}
		for rest := node.Data; len(rest) > 0; { // ranging over a string would copy the bytes
			r, size := utf8.DecodeRune(rest)
			if r == '\\' && node.Escaped {
				r, size = payload.DecodeEscape(rest)
			}
			if rest = rest[size:]; r < ' ' || r > '~' {
				has[characterQuirk(r)] = has[characterQuirk(r)] || !unicode.IsSpace(r)
			}
		}
	}
	return has
}

func characterQuirk(r rune) quirk {
	switch {
	case r == 0:
		return hasNUL
	case r == utf8.RuneError:
		return hasBadUnicode
	case payload.IsControl(r):
		return hasControl
	case utf8.RuneLen(r) == 4:
		return hasEmoji
	default:
		return hasNonASCII
	}
}

// seenBetween counts the learned records whose logarithm lies in a range.
func seenBetween(byLogarithm map[int]*trait, low, high int) (count int) {
	for logarithm, t := range byLogarithm {
		if logarithm >= low && logarithm <= high {
			count += t.count
		}
	}
	return count
}
