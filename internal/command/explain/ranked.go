package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// ranked reads as "a (3), b (1)", the most frequent first.
func ranked(counts map[string]int) string {
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) })
	names = names[:min(len(names), namesShown)]
	for i, name := range names {
		names[i] = fmt.Sprintf("%s (%d)", name, counts[name])
	}
	return strings.Join(names, ", ")
}
