package culprit

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/poisonwatch/poisonwatch/internal/record/payload"
)

// hiddenName stands in a path for a name that may be data.
const hiddenName = "*"

// maxPathBytes leaves room in a sentence for what is wrong with the field.
const maxPathBytes = 150

// wording writes the sentence for a difference.
type wording struct {
	*norm
	// reveal names every field. Without it a name is shown only if most learned records have it, since a map's keys can be data.
	reveal bool
}

// publicReason files every difference of a key or a header under that part.
func (d difference) publicReason() Reason {
	switch {
	case d.slot == nil || d.slot.part == valuePart || d.found == payload.Framed && d.reason != FormatChanged || d.reason == NewValue || d.reason == NewField:
		return d.reason
	case d.slot.part == keyPart:
		return OddKey
	default:
		return OddHeader
	}
}

func (w wording) describe(d difference) string {
	switch {
	case d.slot == nil:
		return d.phrase + ", " + w.unlike(d)
	case d.found == payload.Framed && d.phrase != "":
		return w.subject(d.slot) + " " + d.phrase
	case d.reason == NewField && d.newName != "":
		return fmt.Sprintf("%s has a new %s%s, %s%s", w.subject(d.slot), noun(d.slot), w.revealed(" %q", d.newName), w.unlike(d), d.phrase)
	case d.reason == NewField:
		return fmt.Sprintf("%s is set, %s%s", w.subject(d.slot), w.unlike(d), d.phrase)
	case d.reason == NewValue:
		return fmt.Sprintf("%s has a new value, %s%s", w.subject(d.slot), w.unlike(d), d.phrase)
	case d.reason == FieldRenamed:
		return fmt.Sprintf("%s was renamed%s, %s", w.subject(d.slot), w.heir(d), w.unlike(d))
	case d.phrase != "":
		return fmt.Sprintf("%s %s, %s", w.subject(d.slot), d.phrase, w.unlike(d))
	case d.found == payload.Null && d.slot.isValue():
		return "the value is null (a tombstone), " + w.unlike(d)
	case !isContent(d.found) || d.usual == payload.Absent:
		return fmt.Sprintf("%s is %s, %s", w.subject(d.slot), d.found, w.unlike(d))
	case d.slot.isPayload():
		return fmt.Sprintf("%s is %s and not %s, %s", w.subject(d.slot), d.found.Format(), d.usual.Format(), w.unlike(d))
	default:
		return fmt.Sprintf("%s is %s and not %s, %s", w.subject(d.slot), d.found, d.usual, w.unlike(d))
	}
}

// unlike says how many records the difference rests on, as in "unlike all 1,000 earlier records".
func (w wording) unlike(d difference) string {
	others, kind := d.support-d.seen, ""
	if d.withinKind {
		kind = " of its kind"
	}
	switch {
	case others <= 0:
		return "and there is no good record to compare it with"
	case w.ownRecords:
		return "unlike the other records" + kind // their number grows as more arrive
	case others == 1:
		return "unlike the one earlier record" + kind
	case d.seen == 0:
		return fmt.Sprintf("unlike all %s earlier records%s", humanize.Comma(int64(others)), kind)
	default:
		return fmt.Sprintf("unlike %s earlier records%s", humanize.Comma(int64(others)), kind)
	}
}

func (w wording) heir(d difference) string {
	if !w.reveal && d.isRespelling() {
		return " to another spelling"
	}
	return w.revealed(" to %q", d.newName)
}

func (w wording) revealed(format, name string) string {
	if !w.reveal {
		return ""
	}
	return fmt.Sprintf(format, name[:min(len(name), maxNameBytes)])
}

func noun(s *slot) string {
	if s.part == headerPart && s.role == whole {
		return "header"
	}
	return "field"
}

// subject names a slot, as in `field "items[].price"`, `header "type"` or `the key`.
func (w wording) subject(s *slot) string {
	path := w.field(difference{slot: s})
	if path == "" {
		return [...]string{valuePart: "the value", keyPart: "the key", headerPart: "the record"}[s.part]
	}
	what := [...]string{valuePart: "field", keyPart: "key field", headerPart: "header"}[s.part]
	if strings.Trim(path, hiddenName+".[]") == "" {
		return "a " + what
	}
	return what + " " + strconv.Quote(path)
}

func (w wording) path(s *slot) string {
	switch {
	case s.isPayload():
		return ""
	case s.role == element:
		return w.path(s.parent) + "[]"
	case s.role == field && (w.reveal || w.isFieldName(s)):
		return w.path(s.parent) + "." + s.name
	default:
		return w.path(s.parent) + "." + hiddenName
	}
}

// shortened cuts a text at a character, and marks the cut.
func shortened(text string, maxBytes int) string {
	const mark = "..."
	if len(text) > maxBytes {
		text = text[:maxBytes-len(mark)] + mark
	}
	return strings.ToValidUTF8(text, "")
}

// field returns the path of the field that differs, or "" if the difference is not in a field.
func (w wording) field(d difference) string {
	if d.slot == nil {
		return ""
	}
	return shortened(strings.TrimPrefix(w.path(d.slot), "."), maxPathBytes)
}
