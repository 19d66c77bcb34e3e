package topology

import (
	"slices"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

type parsedBinding struct {
	snapshot.Binding
	key key
}

// bindingIndex finds the few bindings of a direct or topic exchange that a key could match, so that
// 20,000 keys are not each compared with 20,000 patterns.
type bindingIndex struct {
	// byStem holds each binding under its stem: its words before the first wildcard. "orders.eu.*" has the stem "orders.eu.".
	byStem map[string][]parsedBinding
	// byShorterStem holds each binding under every shorter start of its stem: "" and "orders.".
	byShorterStem map[string][]parsedBinding
}

func (g *Graph) index(x *snapshot.Exchange) *bindingIndex {
	if g.indexes[x] != nil {
		return g.indexes[x]
	}
	index := &bindingIndex{byStem: map[string][]parsedBinding{}, byShorterStem: map[string][]parsedBinding{}}
	for _, b := range x.Bindings {
		parsed := parsedBinding{b, parseKey(b.Key)}
		shorter, stem := stems(parsed.key)
		index.byStem[stem] = append(index.byStem[stem], parsed)
		for _, start := range shorter {
			index.byShorterStem[start] = append(index.byShorterStem[start], parsed)
		}
	}
	g.indexes[x] = index
	return index
}

// candidates returns the bindings whose stem agrees with the key's, as far as the shorter of the two goes.
func (index *bindingIndex) candidates(k key) []parsedBinding {
	shorter, stem := stems(k)
	found := slices.Clone(index.byStem[stem])
	for _, start := range shorter {
		found = append(found, index.byStem[start]...)
	}
	if k.wild {
		found = append(found, index.byShorterStem[stem]...)
	}
	return found
}

// stems returns a key's stem, and each shorter start of it.
func stems(k key) (shorter []string, stem string) {
	var text strings.Builder
	for _, word := range k.words {
		if isWildcard(word) {
			break
		}
		shorter = append(shorter, text.String())
		text.WriteString(word + ".")
	}
	return shorter, text.String()
}

// match returns the bindings that a message may take, and whether it is sure to take them all.
func (g *Graph) match(x *snapshot.Exchange, k key) (matched []snapshot.Binding, exact bool) {
	if !routesByKey(x.Type) {
		return x.Bindings, x.Type == "fanout"
	}
	catchAll := x.Type == "topic"
	for _, b := range g.index(x).candidates(k) {
		// In a direct exchange's bindings, * and # are plain characters.
		if b.Key == k.text || (k.wild || x.Type == "topic") && k.overlaps(b.key) {
			matched = append(matched, b.Binding)
			catchAll = catchAll && b.Key == anyKey.text
		}
	}
	return matched, !k.wild || catchAll && len(matched) > 0
}
