// Package pattern matches names of groups, topics and queues against the user's patterns.
package pattern

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Pattern matches whole names. It is a glob with * and ?, or a regular expression between slashes.
type Pattern struct {
	text string
	re   *regexp.Regexp
}

// A glob with these parts was almost surely meant as a regular expression, and would match nothing.
var looksLikeRegexp = regexp.MustCompile(`[\^$()|\[\]{}+\\]|(^|[-_])\.\*`)

// Parse compiles a pattern.
func Parse(text string) (Pattern, error) {
	var expr string
	switch {
	case text == "":
		return Pattern{}, errors.New("the pattern is empty")
	case strings.IndexAny(text, "“”‘’") == 0:
		return Pattern{}, fmt.Errorf("bad pattern %q: replace the curly quotes with straight ones", text)
	case strings.IndexAny(text, `"'`) == 0: // no shell removes them in a container's arguments or environment
		return Pattern{}, fmt.Errorf("bad pattern %s: the quotes would be part of the name, so remove them", text)
	case len(text) > 2 && text[0] == '/' && text[len(text)-1] == '/':
		expr = text[1 : len(text)-1]
		if _, err := regexp.Compile(expr); err != nil {
			return Pattern{}, fmt.Errorf("bad pattern %q: %w", text, err)
		}
	case looksLikeRegexp.MatchString(text):
		return Pattern{}, fmt.Errorf("bad pattern %q: a glob knows only * and ?; put a regular expression between slashes, as in /orders-(eu|us)/", text)
	default:
		expr = strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(text))
	}
	re, err := regexp.Compile(`^(?s:` + expr + `)$`)
	if err != nil {
		return Pattern{}, fmt.Errorf("bad pattern %q: %w", text, err)
	}
	return Pattern{text: text, re: re}, nil
}

// Must compiles patterns that are written in the source, and panics on a bad one.
func Must(texts ...string) List {
	list := make(List, len(texts))
	for i, text := range texts {
		p, err := Parse(text)
		if err != nil {
			panic(err)
		}
		list[i] = p
	}
	return list
}

// Exactly returns the text of a pattern that matches only one name.
func Exactly(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return "/" + regexp.QuoteMeta(name) + "/"
}

var plainName = regexp.MustCompile(`^(/|[\w.:-]+)$`)

// UnmarshalText is Parse for a setting.
func (p *Pattern) UnmarshalText(text []byte) (err error) {
	*p, err = Parse(string(text))
	return err
}

// Match reports whether the whole name matches. The zero Pattern matches nothing.
func (p Pattern) Match(name string) bool { return p.re != nil && p.re.MatchString(name) }

// Literal returns the one name that the pattern matches, if it is a plain name with no wildcard.
func (p Pattern) Literal() (name string, isName bool) {
	return p.text, !strings.ContainsAny(p.text, "*?") && !strings.HasPrefix(p.text, "/") && p.Match(p.text)
}

func (p Pattern) String() string { return p.text }

// MarshalText gives the pattern as the user wrote it.
func (p Pattern) MarshalText() ([]byte, error) { return []byte(p.text), nil }

// Regexp returns a regular expression that matches the same whole names, for use in an alert rule.
func (p Pattern) Regexp() string { return p.re.String() }

// List is a set of alternatives.
type List []Pattern

// Match reports whether any pattern matches.
func (l List) Match(name string) bool {
	return slices.ContainsFunc(l, func(p Pattern) bool { return p.Match(name) })
}

// Filter narrows what is watched.
type Filter struct {
	Include List `yaml:"include"` // empty means everything
	Exclude List `yaml:"exclude"` // wins over Include
	// Noise is left out too, unless an Include pattern narrower than * asks for it.
	Noise List
}

// Allows reports whether the name passes the filter.
func (f Filter) Allows(name string) bool {
	switch {
	case f.Exclude.Match(name):
		return false
	case f.Noise.Match(name):
		return slices.ContainsFunc(f.Include, func(p Pattern) bool { return p.Match(name) && !p.Match("") })
	}
	return len(f.Include) == 0 || f.Include.Match(name)
}

// Amendment corrects what discovery found.
type Amendment struct {
	Include List `yaml:"include"` // added to what was discovered
	Exclude List `yaml:"exclude"` // wins over Include and over discovery
}
