package topology

import (
	"slices"
	"strings"
)

// key is a routing key, or a topic pattern that stands for all the keys it matches.
type key struct {
	text  string
	words []string
	wild  bool
}

var anyKey = parseKey("#")

func parseKey(text string) key {
	words := strings.Split(text, ".")
	return key{text: text, words: words, wild: slices.ContainsFunc(words, isWildcard)}
}

func isWildcard(word string) bool { return word == "*" || word == "#" }

// overlaps reports whether some routing key matches both patterns.
func (k key) overlaps(other key) bool {
	a, b := k.words, other.words
	// Nearly every pair is settled by its ends.
	for len(a) > 0 && len(b) > 0 && a[0] != "#" && b[0] != "#" {
		if !wordsMeet(a[0], b[0]) {
			return false
		}
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] != "#" && b[len(b)-1] != "#" {
		if !wordsMeet(a[len(a)-1], b[len(b)-1]) {
			return false
		}
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return wordsOverlap(a, b)
}

func wordsMeet(a, b string) bool { return a == b || a == "*" || b == "*" }

// wordsOverlap fills in, row by row, whether a[i:] overlaps b[j:].
func wordsOverlap(a, b []string) bool {
	row, below := make([]bool, len(b)+2), make([]bool, len(b)+2)
	for i := len(a); i >= 0; i-- {
		row, below = below, row
		for j := len(b); j >= 0; j-- {
			switch {
			case i < len(a) && a[i] == "#" || j < len(b) && b[j] == "#":
				row[j] = below[j] || row[j+1] // the # ends here, or takes the other's word
			case i < len(a) && j < len(b):
				row[j] = wordsMeet(a[i], b[j]) && below[j+1]
			default:
				row[j] = i == len(a) && j == len(b)
			}
		}
	}
	return row[0]
}
