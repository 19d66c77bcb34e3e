package framework

import (
	"slices"
	"strings"
	"unicode"
)

// word is a lower-cased part of a name, and where in the name it stands.
type word struct {
	text       string
	start, end int
}

// words splits a name at punctuation, at digits and at camel-case humps, so that "dlq" is
// found in paymentsDLQ but not in handlq.
func words(name string) []word {
	var out []word
	start := -1
	var last rune
	flush := func(end int) {
		if start >= 0 {
			out = append(out, word{strings.ToLower(name[start:end]), start, end})
		}
		start = -1
	}
	for i, r := range name {
		inWord := unicode.IsLetter(r) || unicode.IsDigit(r)
		hump := unicode.IsUpper(r) && (unicode.IsLower(last) || unicode.IsUpper(last) && startsWord(name[i:]))
		if !inWord || hump || unicode.IsDigit(r) != unicode.IsDigit(last) {
			flush(i)
		}
		if inWord && start < 0 {
			start = i
		}
		last = r
	}
	flush(len(name))
	return out
}

// startsWord tells the T of DLQTopic from the Q of DLQs and DLq.
func startsWord(rest string) bool {
	return len(rest) > 2 && unicode.IsLower(rune(rest[1])) && unicode.IsLower(rune(rest[2]))
}

var strongWords = []string{
	"dlq", "dlqs", "dlt", "dlx", "deadletter", "deadletters", "deadlettered", "deadletterqueue", "deadlettertopic",
}

// cutMarker finds the last dead-letter marker in a name, and returns the text on each side of it.
func cutMarker(name string) (before, marker, after string, found bool) {
	all := words(name)
	for first := len(all) - 1; first >= 0; first-- {
		last := first
		if !slices.Contains(strongWords, all[first].text) {
			last++
			if last == len(all) || all[first].text != "dead" || !slices.Contains(strongWords, "dead"+all[last].text) {
				continue
			}
		}
		if last+1 < len(all) && (all[last+1].text == "queue" || all[last+1].text == "topic") {
			last++
		}
		start, end := all[first].start, all[last].end
		return name[:start], name[start:end], name[end:], true
	}
	return "", "", "", false
}
