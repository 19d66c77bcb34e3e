package topology

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func TestTopicPatternsAgreeWithARegexp(t *testing.T) {
	words := func(from ...string) *rapid.Generator[[]string] { return rapid.SliceOfN(rapid.SampledFrom(from), 1, 5) }
	toRegexp := strings.NewReplacer("#.", `(\w\.)*`, "*.", `\w\.`, ".", `\.`)
	rapid.Check(t, func(t *rapid.T) {
		pattern := strings.Join(words("a", "b", "*", "#").Draw(t, "pattern"), ".")
		literal := strings.Join(words("a", "b").Draw(t, "key"), ".")
		want := regexp.MustCompile("^" + toRegexp.Replace(pattern+".") + "$").MatchString(literal + ".")
		if p, k := parseKey(pattern), parseKey(literal); p.overlaps(k) != want || k.overlaps(p) != want {
			t.Fatalf("want %v", want)
		}
	})
}

func TestIndexMissesNoBinding(t *testing.T) {
	keys := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "", "*", "#"}), 1, 4), func(words []string) string { return strings.Join(words, ".") })
	rapid.Check(t, func(t *rapid.T) {
		x, k := &snapshot.Exchange{Type: "topic"}, parseKey(keys.Draw(t, "key"))
		var want, got []string
		for _, pattern := range rapid.SliceOfN(keys, 20, 20).Draw(t, "patterns") {
			x.Bindings = append(x.Bindings, snapshot.Binding{Key: pattern})
			if k.overlaps(parseKey(pattern)) {
				want = append(want, pattern)
			}
		}
		matched, _ := Connect(nil, nil).match(x, k)
		for _, b := range matched {
			got = append(got, b.Key)
		}
		if slices.Sort(want); !slices.Equal(slices.Sorted(slices.Values(got)), want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
