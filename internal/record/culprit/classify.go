package culprit

import (
	"regexp"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/record/payload"
)

// shapeSupport is the fewest records that vouch for a field being an object, or an array. Feeds vary that by the kind of event.
const shapeSupport = 90

// classify gives a reason and a grade to a slot that holds a kind that it should not.
func (n *norm) classify(d difference) difference {
	s := d.slot
	switch {
	case s.isPayload() && (d.found != payload.Null || d.phrase == ""):
		d.reason, d.grade = n.classifyFormat(d)
	case d.found == payload.Absent:
		d.reason, d.grade = FieldMissing, lapse
		if s.parent.kinds[payload.Protobuf] != nil && d.usual != payload.Protobuf && d.usual != payload.Text && d.usual != payload.Binary {
			d.grade = oddity // Protobuf leaves out a number that is zero
		}
	case d.found == payload.Null:
		d.reason, d.grade = NullField, oddity
	case d.found == payload.Empty:
		d.reason, d.grade = OddValue, oddity
	case d.usual == payload.Absent:
		d.reason, d.grade = NewField, oddity
	default:
		d.reason, d.grade = TypeChanged, breakage
		if d.found == payload.Malformed {
			d.reason = Malformed
		}
		if !d.withinKind {
			d.support = s.filled.count
		}
		// The consumer may already take several types here. And a producer that guesses types writes the film title 1776 as a number.
		if !d.withinKind && s.otherKinds(d).size() > 0 || d.found == payload.Number && s.scalars.isProse() {
			d.grade = oddity
		}
		if isJSON(d.found) && isJSON(d.usual) && d.support < shapeSupport {
			d.grade = min(d.grade, lapse)
		}
		// The places in an array of mixed types are no fields: such an array is a tuple, whose shape varies with its kind.
		if s.role == element && s.parent.within((*slot).isMixed) {
			d.grade = oddity
		}
	}
	// A map's entry, or a field that comes and goes at will, follows no rule, however well the kind of record has foretold it so far.
	if d.withinKind && s.role == field && (s.parent.entries != nil || s.isLoose(d.found)) || s.part == headerPart || s.decodedBySchema() || s.isInMixedMap() {
		d.grade = min(d.grade, oddity)
	}
	return d
}

// isMixed reports whether a slot has held content of several kinds.
func (s *slot) isMixed() bool {
	return !s.isPayload() && s.otherKinds(difference{usual: s.commonestKind()}).size() > 0
}

// isInMixedMap is true below a map whose entries are of several types. Those are the fields of many rare kinds of event, and share no rule.
func (s *slot) isInMixedMap() bool {
	return s.within(func(s *slot) bool { return s.role == mapEntry && s.isMixed() })
}

// isLoose is false for a field that many records lack: one kind may need it, though it is optional in another.
func (s *slot) isLoose(kind payload.Kind) bool {
	return s.kinds[kind].erratic && (kind != payload.Absent || s.kinds[kind].count*10 < s.reached.count)
}

func (n *norm) classifyFormat(d difference) (Reason, grade) {
	reason := FormatChanged
	if d.found == payload.Malformed {
		reason = Malformed
	} else if !isContent(d.found) {
		reason = Tombstone
	}
	switch {
	case d.withinKind && d.found != payload.Malformed, d.slot.part == keyPart && (reason == Tombstone || d.usual == payload.Absent):
		return reason, oddity
	case d.found != payload.Null && !d.withinKind && isSteady(d.slot.otherKinds(d), n.records):
		return reason, mild // the consumer evidently gets past what it cannot read
	case d.found == payload.Empty && d.slot.part == valuePart && !isPlain(d.usual):
		return reason, breakage // unlike a tombstone, it reaches the parser
	case reason == Tombstone, isJSON(d.found) && isJSON(d.usual):
		return reason, lapse
	default:
		return reason, breakage
	}
}

func isJSON(kind payload.Kind) bool { return kind == payload.Object || kind == payload.Array }

// otherKinds returns the learned records whose content is of neither the usual kind nor the one that was found.
// For a whole payload it takes only junk: a topic of JSON and Avro says nothing about a consumer's taste for text.
func (s *slot) otherKinds(d difference) *recordSet {
	var others recordSet
	for kind, t := range s.kinds {
		kind := payload.Kind(kind)
		if t != nil && kind != d.usual && kind != d.found && isContent(kind) && (!s.isPayload() || isPlain(kind)) {
			others.addAll(&t.holders)
		}
	}
	return &others
}

var looksLikeVersion = regexp.MustCompile(`^[vV]?\d+(\.\d+)*$`)

var encodedTwice = regexp.MustCompile(`^"[{\[]`)

// meansNoValue matches what tables write where a number is not known: NA, null, a dash, or one letter.
var meansNoValue = regexp.MustCompile(`(?i)^\s*(#?n/?a|nan|null|nil|none|unknown|missing|\\n|-+|\D?)\s*$`)

// isFault is true for a broken record, and for one that lacks what all others have.
func (d difference) isFault() bool { return d.grade >= lapse }

func (d difference) isTombstone() bool {
	return d.reason == Tombstone && d.found == payload.Null && d.slot.isValue()
}

func (d difference) isLoss() bool { return d.reason == FieldMissing && d.slot.part != headerPart }
func (d difference) isGain() bool { return d.reason == NewField && d.slot.part != headerPart }

// hintsAtKind is true for what another kind of event brings, and a slip of the producer does not: a field or a name of its own.
func (d difference) hintsAtKind() bool {
	return d.isGain() || d.reason == NewValue && d.found == payload.String
}

// isRespelling is true for a rename such as customerId to customer_id, which chance does not produce.
func (d difference) isRespelling() bool {
	return d.reason == FieldRenamed && stem(d.newName) == stem(d.slot.name)
}

// isOfFields is true for the differences that another type of event would have.
func (d difference) isOfFields() bool {
	return d.reason == FieldMissing || d.reason == FieldRenamed || d.reason == NewField || d.reason == TypeChanged || d.reason == NullField
}

// namesNewEvent is true for a new value in a slot that may name the type of event, and for a schema of another type.
func (d difference) namesNewEvent() bool {
	if d.reason != NewValue || d.slot.repeats() {
		return false
	}
	isName := d.found == payload.String || d.found == payload.Text
	return d.found == payload.Framed || d.slot.scalars.decidesFields || isName && d.slot.scalars.settled
}

// interpret looks at a record's differences together. A field that is lost while another is gained is a rename.
// A record that names a new type of event, or that trades many fields for others, is a new kind and not a broken one.
func interpret(differences []difference, knownEvent bool) []difference {
	differences = pairRenames(differences, func(lost, gained difference) bool { return stem(lost.slot.name) == stem(gained.gainedName()) })
	lost, gained := count(differences, difference.isLoss), count(differences, difference.isGain)
	switch named := slices.IndexFunc(differences, difference.namesNewEvent); {
	case named >= 0 && slices.ContainsFunc(differences, difference.isOfFields):
		return asNewKind(differences, differences[named])
	case lost == 0 || gained == 0:
		return differences
	case lost == 1 && gained == 1:
		differences = pairRenames(differences, func(lost, gained difference) bool {
			return lost.usual == gained.found && !gained.withinKind && lost.slot.parent.kinds[payload.Protobuf] == nil
		})
	}
	if first := slices.IndexFunc(differences, difference.isGain); first >= 0 && !knownEvent {
		return asNewKind(differences, differences[first])
	}
	return differences
}

// asNewKind replaces the differences of fields with the one that shows the new kind.
func asNewKind(differences []difference, sign difference) []difference {
	differences = slices.DeleteFunc(differences, func(d difference) bool { return d == sign || d.isOfFields() && d.reason != FieldRenamed })
	if sign.found != payload.Framed {
		sign.phrase = "; its other fields differ too, so it seems to be a new kind of event"
	}
	return slices.Insert(differences, 0, sign)
}

func (d difference) gainedName() string {
	if d.newName != "" {
		return d.newName
	}
	return d.slot.name
}

func (d difference) gainedIn() *slot {
	if d.newName != "" {
		return d.slot
	}
	return d.slot.parent
}

func pairRenames(differences []difference, isRename func(lost, gained difference) bool) []difference {
	for i := 0; i < len(differences); i++ {
		lost := differences[i]
		if !lost.isLoss() {
			continue
		}
		heir := slices.IndexFunc(differences, func(d difference) bool { return d.isGain() && d.gainedIn() == lost.slot.parent && isRename(lost, d) })
		if heir < 0 {
			continue
		}
		differences[i].reason, differences[i].newName = FieldRenamed, differences[heir].gainedName()
		if lost.grade == lapse {
			differences[i].grade = breakage
		}
		if differences = slices.Delete(differences, heir, heir+1); heir < i {
			i--
		}
	}
	return differences
}

func count(differences []difference, is func(difference) bool) (n int) {
	for _, d := range differences {
		if is(d) {
			n++
		}
	}
	return n
}
