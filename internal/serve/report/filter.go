package report

import (
	"slices"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

// filter is what a reader has typed into the filter box, in lower case. A finding must have every term.
type filter []string

// parseFilter splits at spaces, but keeps "partition 3" and "offset 5" together.
func parseFilter(text string) filter {
	var terms filter
	for _, word := range strings.Fields(strings.ToLower(text)) {
		if last := len(terms) - 1; last >= 0 && isNumber(word) && (terms[last] == "partition" || terms[last] == "offset") {
			terms[last] += " " + word
		} else {
			terms = append(terms, word)
		}
	}
	return terms
}

func isNumber(word string) bool { return strings.Trim(word, "0123456789") == "" }

// matches reports whether each term is in one of the texts. "partition 3" does not match "partition 30".
func (terms filter) matches(texts ...string) bool {
	text := strings.ToLower(phrase.Printable(strings.Join(texts, " "))) + " "
	return !slices.ContainsFunc(terms, func(term string) bool {
		if !strings.Contains(term, " ") {
			return !strings.Contains(text, term)
		}
		return !slices.ContainsFunc(strings.Split(text, term)[1:], func(rest string) bool { return rest != "" && !isNumber(rest[:1]) })
	})
}

func (terms filter) matchesFinding(f sourced) bool {
	return len(terms) == 0 ||
		terms.matches(string(f.Severity), f.Alert, f.Title, f.Where(), f.Source.System, f.Source.Name, f.Cause, f.Evidence, f.Blamed())
}
