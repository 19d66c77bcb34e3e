package phrase

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

const suggestions = 3

// NotFound is the error for an unknown name of some kind, such as "group". It offers the nearest known names.
func NotFound(kind, name string, known []string) error {
	if len(known) == 0 {
		return fmt.Errorf("%s %q not found: this user can see no %s at all", kind, name, kind)
	}
	var quoted []string
	for _, near := range nearest(name, known) {
		quoted = append(quoted, strconv.Quote(near))
	}
	return fmt.Errorf("%s %q not found; nearest names: %s", kind, name, strings.Join(quoted, ", "))
}

// nearest ranks by edit distance, whatever the letter case. A name that contains the given one counts as one edit away.
func nearest(name string, known []string) []string {
	const longestCompared = 255 // the time grows with the length, for each known name
	name = strings.ToLower(name[:min(len(name), longestCompared)])
	distance := make(map[string]int, len(known))
	for _, candidate := range known {
		lower := strings.ToLower(candidate)
		distance[candidate] = levenshtein.ComputeDistance(name, lower)
		if strings.Contains(lower, name) {
			distance[candidate] = min(distance[candidate], 1)
		}
	}
	ranked := slices.SortedFunc(maps.Keys(distance), func(a, b string) int {
		return cmp.Or(distance[a]-distance[b], len(a)-len(b), strings.Compare(a, b))
	})
	return ranked[:min(len(ranked), suggestions)]
}
