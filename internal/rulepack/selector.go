package rulepack

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/poisonwatch/poisonwatch/alerts"
)

var (
	// A value may come bare or in single quotes, as a shell leaves it.
	nextMatcher = regexp.MustCompile(`^\s*([a-zA-Z_]\w*)\s*(=~|!~|!=|=)\s*(?:("(?:[^"\\]|\\.)*")|'([^']*)'|([^\s,"'={}]+))\s*(?:,|$)`)
	// seriesName finds the metric names in PromQL. Comments and strings are matched only so that they are stepped over.
	seriesName = regexp.MustCompile(`#.*|"(?:[^"\\]|\\.)*"|\b(poisonwatch[_:][\w:]+|up\b)\{?`)
)

type matcher struct{ label, operator, value string }

// selector is the user's label matchers, which every series in the rules must meet.
type selector []matcher

func newSelector(text string, replicaLabels []string) (selector, error) {
	matchers, err := parseSelector(text)
	for _, m := range matchers {
		switch {
		case slices.Contains(replicaLabels, m.label):
			return nil, fmt.Errorf("the rules drop the label %s, so select by another, such as job", m.label)
		case m.label == model.MetricNameLabel:
			return nil, errors.New("the rules name their own metrics, so select by a target label, such as job")
		case alerts.IsSubjectLabel(m.label) && m.demands():
			return nil, fmt.Errorf("most series have no label %s, so asking for one would silence other alerts: exclude with !~, or use the exporter's filters", m.label)
		}
	}
	return matchers, err
}

// demands reports whether the matcher asks for a value, and does not only exclude one.
func (m matcher) demands() bool { return strings.HasPrefix(m.operator, "=") }

func (s selector) choosesJob() bool {
	return slices.ContainsFunc(s, func(m matcher) bool { return m.label == "job" && m.demands() })
}

// addTo adds the matchers to each series of a PromQL expression.
func (s selector) addTo(expr string) string {
	if len(s) == 0 {
		return expr
	}
	var parts []string
	for _, m := range s {
		parts = append(parts, m.label+m.operator+strconv.Quote(m.value))
	}
	matchers := strings.Join(parts, ", ")
	return seriesName.ReplaceAllStringFunc(expr, func(token string) string {
		switch {
		case token[0] == '#' || token[0] == '"':
			return token
		case strings.HasSuffix(token, "{"):
			return token + matchers + ", "
		}
		return token + "{" + matchers + "}"
	})
}

func parseSelector(selector string) ([]matcher, error) {
	var matchers []matcher
	for rest := strings.Trim(selector, "{} \t\r\n"); rest != ""; {
		found := nextMatcher.FindStringSubmatch(rest)
		if found == nil {
			return nil, fmt.Errorf(`%q is not a list of label matchers such as job="poisonwatch",namespace=~"prod-.*"`, selector)
		}
		m := matcher{label: found[1], operator: found[2], value: found[4] + found[5]}
		var err error
		if found[3] != "" {
			m.value, err = strconv.Unquote(found[3])
		}
		if err == nil && strings.HasSuffix(m.operator, "~") {
			_, err = regexp.Compile(m.value)
		}
		if err != nil {
			return nil, fmt.Errorf("the value for %s: %w", m.label, err)
		}
		matchers, rest = append(matchers, m), rest[len(found[0]):]
	}
	return matchers, nil
}
