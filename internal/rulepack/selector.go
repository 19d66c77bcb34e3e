package rulepack

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"
)

// jobGuess is how the committed rules recognise an exporter that has never answered.
const jobGuess = `up{job=~"(?i).*poisonwatch.*"}`

var (
	// A value may come bare or in single quotes, as a shell leaves it.
	nextMatcher = regexp.MustCompile(`^\s*([a-zA-Z_]\w*)\s*(=~|!~|!=|=)\s*(?:("(?:[^"\\]|\\.)*")|'([^']*)'|([^\s,"'={}]+))\s*(?:,|$)`)
	exprBlock   = regexp.MustCompile(`(?m)^ {8}expr: \|\n( {10}.*\n)+`)
	// Comments and strings are matched only so that they are stepped over.
	seriesName = regexp.MustCompile(`#.*|"[^"]*"|\b(poisonwatch[_:][\w:]+|up\b)\{?`)
)

type matcher struct{ label, operator, value string }

func (o Options) addSelector(text string) (string, error) {
	matchers, err := parseSelector(o.Selector)
	if err != nil {
		return "", fmt.Errorf("--selector: %w", err)
	}
	if len(matchers) == 0 {
		return text, nil
	}
	var parts []string
	for _, m := range matchers {
		if m.label == "instance" || m.label == "pod" || slices.Contains(o.ReplicaLabels, m.label) {
			return "", fmt.Errorf("--selector: the rules drop the label %s, so select by another, such as job", m.label)
		}
		if m.label == model.MetricNameLabel {
			return "", errors.New("--selector: the rules name their own metrics, so select by a target label, such as job")
		}
		if slices.Contains(subjectLabels, m.label) && strings.HasPrefix(m.operator, "=") {
			return "", fmt.Errorf("--selector: most series have no label %s, so asking for one would silence other alerts: exclude with !~, or use the exporter's filters", m.label)
		}
		if m.label == "job" && strings.HasPrefix(m.operator, "=") {
			text = strings.ReplaceAll(text, jobGuess, "up")
		}
		parts = append(parts, m.label+m.operator+strconv.Quote(m.value))
	}
	selector := strings.Join(parts, ", ")
	return exprBlock.ReplaceAllStringFunc(text, func(expr string) string {
		return seriesName.ReplaceAllStringFunc(expr, func(token string) string {
			switch {
			case token[0] == '#' || token[0] == '"':
				return token
			case strings.HasSuffix(token, "{"):
				return token + selector + ", "
			}
			return token + "{" + selector + "}"
		})
	}), nil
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
