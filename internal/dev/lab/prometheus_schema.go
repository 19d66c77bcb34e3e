package lab

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Schema maps the name of each metric that exists to its own labels.
type Schema map[string][]string

// commonLabels are on every series: the exporter adds the first, and Prometheus the others.
var commonLabels = []string{"broker_cluster", "job", "instance", "pod"}

var (
	promReplacedLabel = regexp.MustCompile(`,\s*"(\w+)",\s*"[^"]*",\s*"\w*",\s*"[^"]*"\s*\)|count_values[^"]*"(\w+)"`)
	promLiteral       = regexp.MustCompile("\"(?:[^\"\\\\]|\\\\.)*\"|'[^']*'|`[^`]*`|#.*|\\[[^]]*]|\\$\\{?\\w+}?")
	promGrouping      = regexp.MustCompile(`\b(?:by|without|on|ignoring|group_left|group_right)\s*\(([^)]*)\)`)
	promSelector      = regexp.MustCompile(`\b([a-zA-Z_][\w:]*)\s*(\(|\{[^}]*})?`)
	promLabel         = regexp.MustCompile(`\w+`)
	promKeywords      = strings.Fields("and or unless offset bool group_left group_right")
)

// Check reports each metric in a PromQL query that does not exist, and each label that the query's
// metrics lack. resultLabels are those that its user reads from the result, as in a legend or an annotation.
// It does not check syntax: Prometheus does.
func (s Schema) Check(query string, resultLabels ...string) error {
	available := slices.Clone(commonLabels)
	for _, m := range promReplacedLabel.FindAllStringSubmatch(query, -1) {
		available = append(available, m[1]+m[2])
	}
	used := slices.Clone(resultLabels)
	bare := promGrouping.ReplaceAllStringFunc(promLiteral.ReplaceAllString(query, " "), func(clause string) string {
		used = append(used, promLabel.FindAllString(clause, -1)[1:]...)
		return ""
	})

	var errs []error
	for _, m := range promSelector.FindAllStringSubmatch(bare, -1) {
		name, suffix := m[1], m[2]
		if suffix == "(" || slices.Contains(promKeywords, name) {
			continue
		}
		labels, exists := s[name]
		if !exists {
			errs = append(errs, fmt.Errorf("no metric is named %s", name))
		}
		available = append(available, labels...)
		errs = append(errs, missingLabels(name, promLabel.FindAllString(suffix, -1), slices.Concat(labels, commonLabels)))
	}
	return errors.Join(append(errs, missingLabels("the query", used, available))...)
}

func missingLabels(owner string, used, available []string) error {
	missing := slices.DeleteFunc(used, func(label string) bool { return slices.Contains(available, label) })
	if len(missing) > 0 {
		return fmt.Errorf("%s has no label %s", owner, strings.Join(missing, " or "))
	}
	return nil
}
