package culprit

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/record/payload"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	maxDifferences = 200 // of one record
	farTime        = 365 * 24 * time.Hour
	// A value is far larger than the others if it has farSize times their size, and more than minLargeSize.
	farSize, minLargeSize = 10, 4 << 10
)

// A grade says where a difference can be strong evidence.
type grade int

const (
	// A mild difference takes a crash loop to be strong, such as a compatible schema.
	mild grade = iota
	// An oddity is something new in a well-formed record, such as a first null. It is strong only at the commit, or after a crash.
	oddity
	// A lapse is as well-formed as an oddity, but breaks a rule that all records kept: it lacks a field, or a value.
	// Chance brings far fewer of them, so it is weighed like a breakage.
	lapse
	// A breakage is strong anywhere, unless such things happen in this partition: a field that changes type.
	breakage
)

// A difference is one way in which a record departs from the norm.
type difference struct {
	reason Reason
	grade  grade
	slot   *slot // nil for a fact of the whole record
	// newName is a field that the norm lacks. slot is then the object that has it, or the field that it replaces.
	newName      string
	found, usual payload.Kind
	// phrase describes what the kinds do not, such as "is negative".
	phrase string
	value  uint64 // the hash of an enum's new value
	// support counts the learned records that could have had the trait, and seen those that do.
	support, seen int
	// withinKind is true if other kinds of record have the trait, and only this record's kind does not.
	withinKind bool
}

// comparison holds one record against a norm.
type comparison struct {
	*norm
	// lenient takes a rare trait for a new one. The record may be among those that were learned.
	lenient     bool
	differences []difference
	markers     map[*trait]bool
	// unusual holds the record's types that some kinds of record never have. Its markers decide at the end.
	unusual []difference
	// knownEvent is true if the record names its type of event, and the norm knows that type.
	knownEvent bool
}

func (n *norm) compare(record snapshot.Scanned, lenient bool) *comparison {
	c := &comparison{norm: n, lenient: lenient || n.ownRecords, markers: map[*trait]bool{}}
	if n.records == 0 {
		return c
	}
	value, key, headers := n.split(record.Record)
	c.visit(n.value, &value)
	c.visit(n.key, &key)
	c.visit(n.headers, &headers)
	c.compareWithKind()
	c.compareEnvelope(record)
	return c
}

func (c *comparison) isNew(seen, total int) bool {
	return seen == 0 || c.lenient && isRare(seen, total)
}

// isFew is isRare for a type or a format. Among earlier records, it allows for as many as one skip passes.
func (c *comparison) isFew(seen, total int) bool {
	return isRare(seen, total) || !c.ownRecords && seen <= min(MaxFew, total/3)
}

func (c *comparison) add(d difference) {
	if len(c.differences) < maxDifferences {
		c.differences = append(c.differences, d)
	}
}

func (c *comparison) visit(s *slot, node *payload.Node) {
	if s.reached == nil {
		return
	}
	if node.Kind == payload.Bytes {
		node = new(s.reading.Decode(node.Data))
	}
	known := s.kinds[node.Kind]
	if c.isNewKind(s, node) {
		usual := s.usualKind(&s.reached.holders, node.Kind)
		d := difference{slot: s, found: node.Kind, usual: usual, phrase: node.Fault, support: s.reached.count, seen: known.seen()}
		if usual == payload.Numeral && node.Kind == payload.Text && meansNoValue.Match(node.Data) || usual == payload.Number && node.Kind == payload.String && len(node.Data) == 0 {
			d.found, d.phrase = payload.Null, "has a mark for no value in place of a number"
		}
		if isJSON(usual) && node.Kind == payload.Text && encodedTwice.Match(node.Data) {
			d.phrase = "is JSON that was encoded twice"
		}
		c.add(c.classify(d))
		return
	}
	if len(known.exclusions) > 0 {
		c.unusual = append(c.unusual, difference{slot: s, found: node.Kind, phrase: node.Fault, withinKind: true})
	}
	if isContent(node.Kind) && s.filled.count < s.reached.count {
		c.markers[s.filled] = true
	}
	switch {
	case node.Kind == payload.Framed:
		c.visitFrame(s, node)
	case node.Kind.HasFields():
		c.visitFields(s, node)
	default:
		c.compareScalar(s, node)
		for i := 0; i < len(node.Children) && s.elements != nil; i++ {
			c.visit(s.elements, &node.Children[i])
		}
	}
}

func (c *comparison) isNewKind(s *slot, node *payload.Node) bool {
	seen, total := s.kinds[node.Kind].seen(), s.reached.count
	switch {
	case seen == 0:
		return true
	case !c.lenient:
		return false
	case c.ownRecords && s.isValue() && node.Kind == payload.Malformed:
		return true // nobody has got past these, however many there are
	case seen*2 == total && seen == 1:
		// One record against one other: only the plainer is suspect.
		usual := s.usualKind(&s.reached.holders, node.Kind)
		return s.isPayload() && plainness(node.Kind) > plainness(usual)
	default:
		return c.isFew(seen, total)
	}
}

// plainness ranks formats by how much they look like junk.
func plainness(kind payload.Kind) int {
	switch kind {
	case payload.Absent, payload.Null, payload.Empty, payload.Malformed:
		return 2
	case payload.Text, payload.Binary:
		return 1
	default:
		return 0
	}
}

func (c *comparison) visitFields(s *slot, object *payload.Node) {
	var respelled []*slot
	for i := range object.Children {
		child := &object.Children[i]
		switch known := s.fields[child.Name]; {
		case known != nil:
			c.visit(known, child)
		case s.entries != nil && (s.isMap || looksLikeData(child.Name)) && s.stems[stem(child.Name)] == nil:
			c.visit(s.entries, child)
		case !s.cutShort && len(c.differences) < maxDifferences:
			respelled = append(respelled, s.stems[stem(child.Name)])
			c.add(difference{reason: NewField, grade: oddity, slot: s, newName: child.Name, found: child.Kind, support: s.filled.seen()})
		}
	}
	for lacking := range c.lacking(s, object) {
		if slices.Contains(respelled, lacking) { // even an optional field is lost if it comes under another spelling
			c.add(difference{reason: FieldMissing, grade: respellingGrade(lacking), slot: lacking, support: lacking.filled.seen()})
		} else {
			c.visit(lacking, &payload.Node{})
		}
	}
}

// respellingGrade is lower for a header, and for a map, whose keys may differ in letter case alone.
func respellingGrade(s *slot) grade {
	if s.part == headerPart || s.parent.isMap && s.kinds[payload.Absent] != nil || s.isInMixedMap() {
		return oddity
	}
	return lapse
}

func (c *comparison) compareScalar(s *slot, node *payload.Node) {
	total := s.kinds[node.Kind].count
	odd := func(seen int, g grade, phrase string) bool {
		isNew := c.isNew(seen, total)
		if isNew {
			c.add(difference{reason: OddValue, grade: g, slot: s, phrase: phrase, support: total, seen: seen})
		}
		return isNew
	}
	for q, has := range quirksOf(node) {
		g := oddity
		if quirk(q) == hasNUL && s.part != headerPart {
			g = lapse
		}
		isRoutine := quirk(q) == isZero && s.scalars.quirks[isNegative] != nil // a number that has had both signs
		if has && !isRoutine && odd(s.scalars.quirks[q].seen(), g, quirkPhrases[q]) {
			return
		}
	}
	switch {
	case isNumber(node):
		size := magnitude(node.Number)
		if node.Number != 0 && odd(seenBetween(s.scalars.magnitudes, size-farNumber, size+farNumber), oddity, "is of another order of magnitude") {
			return
		}
	case isString(node):
		if len(node.Data) > 64 && odd(seenBetween(s.scalars.lengths, magnitude(float64(len(node.Data)))-farLength+1, math.MaxInt), oddity, "is far longer") {
			return
		}
		if s.scalars.values == nil && s.scalars.notations != nil {
			odd(s.scalars.notations[notationOf(node.Data)].seen(), oddity, "is written in another notation")
		}
	case node.Kind != payload.Bool:
		return
	}
	c.compareEnum(s, node)
}

func (c *comparison) compareEnum(s *slot, node *payload.Node) {
	if s.scalars.values == nil {
		return
	}
	value, _ := enumValue(node)
	if known := s.scalars.values[value]; !c.isNew(known.seen(), s.filled.count) {
		c.markers[known] = true
		c.knownEvent = c.knownEvent || s.scalars.decidesFields && isString(node)
	} else if s.role != frameID {
		found := node.Kind
		if isString(node) && looksLikeVersion.Match(node.Data) {
			found = payload.Number
		}
		c.add(difference{reason: NewValue, grade: oddity, slot: s, found: found, value: value, support: s.filled.count, seen: known.seen()})
	}
}

// compareWithKind finds the types that the record has, though no learned record of its kind does.
func (c *comparison) compareWithKind() {
	for _, d := range c.unusual {
		for _, e := range d.slot.kinds[d.found].exclusions {
			if c.markers[e.marker] && e.support > d.support {
				d.support, d.seen, d.usual = e.support, e.seen, e.usual
			}
		}
		if d.support > 0 {
			c.add(c.classify(d))
		}
	}
}

func (c *comparison) compareEnvelope(record snapshot.Scanned) {
	add := func(reason Reason, g grade, seen int, phrase string) {
		c.add(difference{reason: reason, grade: g, phrase: phrase, support: c.records, seen: seen})
	}
	if seen := c.codecs[record.Codec].seen(); record.Codec != "" && seen == 0 {
		add(NewCodec, oddity, seen, "its batch is compressed with "+record.Codec)
	}
	switch {
	case record.Time.UnixMilli() < 0:
		if c.isNew(c.untimed, c.records) {
			add(OddTimestamp, lapse, c.untimed, "it has no timestamp")
		}
	case c.untimed < c.records && (record.Time.Before(c.earliest.Add(-farTime)) || record.Time.After(c.latest.Add(farTime))):
		add(OddTimestamp, oddity, 0, "its timestamp is over a year from the usual ones")
	}
	if size := len(record.Value); size > max(farSize*c.largest, minLargeSize) {
		g := mild
		// A new field that makes a record that large is an attachment, and the size says more than the name.
		if slices.ContainsFunc(c.differences, difference.isGain) && !slices.ContainsFunc(c.differences, difference.isLoss) {
			g, c.differences = oddity, slices.DeleteFunc(c.differences, difference.isGain)
		}
		add(Size, g, 0, fmt.Sprintf("its value is over %d times the usual size", farSize))
	}
}
