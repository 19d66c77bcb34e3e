package culprit

import (
	"maps"
	"regexp"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/record/payload"
)

var (
	identifier = regexp.MustCompile(`^[@$#]?[\pL_][\pL\d_-]*$`)
	// collection matches what programmers call a map: balances, byUser, price_per_shop, stockMap.
	collection = regexp.MustCompile(`[^sui]s$|(^|[_-])(by|per)([A-Z_-])|(By|Per)[A-Z]|([_-]m|M)ap$`)
)

// isFieldName reports whether a slot's name is a programmer's, and so may be shown. A map's key is data,
// even if every record has it.
func (n *norm) isFieldName(s *slot) bool {
	object := s.parent
	switch {
	case object.kinds[payload.Object] == nil && (object.kinds[payload.Protobuf] != nil || object.kinds[payload.Row] != nil):
		return true // it is a number
	case object.declaredMap || !n.mostHave(s):
		return false
	case object.isPayload():
		// Logs and headers have names such as http.status. Unlike a map's keys, those hold all sorts of things.
		return identifier.MatchString(s.name) || s.part == headerPart || !object.isUniform()
	default:
		return identifier.MatchString(s.name) && !object.seemsMap()
	}
}

func (n *norm) mostHave(s *slot) bool {
	var have recordSet
	for kind, t := range s.kinds {
		if t != nil && payload.Kind(kind) != payload.Absent {
			have.addAll(&t.holders)
		}
	}
	return have.size() > max(1, n.records/2)
}

// seemsMap is true for an object whose fields all hold the same sort of thing, if anything else about it suggests a map.
func (s *slot) seemsMap() bool {
	hasOddName := slices.ContainsFunc(s.ordered, func(f *slot) bool { return !identifier.MatchString(f.name) })
	holdsRecords := len(s.ordered) > 1 && len(s.ordered[0].fields) > 0
	return s.isUniform() && (s.entries != nil || hasOddName || holdsRecords || collection.MatchString(s.name))
}

// isUniform reports whether all of an object's fields have one type and, if they are objects, the same fields.
func (s *slot) isUniform() bool {
	first := s.ordered[0]
	return !slices.ContainsFunc(s.ordered, func(f *slot) bool {
		return f.commonestKind() != first.commonestKind() || !maps.EqualFunc(f.fields, first.fields, func(_, _ *slot) bool { return true })
	})
}
