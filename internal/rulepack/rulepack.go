// Package rulepack prints the committed rule files with a user's settings.
// It edits their text, so that the comments and layout survive.
package rulepack

import (
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/poisonwatch/poisonwatch/alerts"
)

// Options are the changes to the committed rules. The zero value changes nothing.
type Options struct {
	// Thresholds are values as the user typed them, by Threshold.Flag.
	Thresholds map[string]string
	// Labels are added to every alert.
	Labels map[string]string
	// Selector is label matchers to add to every series that the rules read.
	Selector string
	// ReplicaLabels differ between copies of one exporter, as instance and pod do.
	ReplicaLabels []string
	// RunbookURL is followed by a slash and the alert's name.
	RunbookURL string
}

var (
	// subjectLabels are on only some of a cluster's series.
	subjectLabels = strings.Fields("system consumergroup topic partition vhost queue reason cause part broker_node")
	// ownLabels say what an alert is about, so no option may overwrite or drop them.
	ownLabels = append(strings.Fields("alertname severity job broker_cluster"), subjectLabels...)
)

var (
	severityLine = regexp.MustCompile(`(?m)^ +severity: .*\n`)
	runbookLine  = regexp.MustCompile(`(?m)^ +runbook_url: .*`)
)

// RuleFile returns the whole pack as one Prometheus rule file.
func RuleFile(o Options) (string, error) {
	text := committed()
	for _, edit := range []func(string) (string, error){o.setThresholds, o.addSelector, o.addReplicaLabels, o.addLabels, o.setRunbookURL} {
		var err error
		if text, err = edit(text); err != nil {
			return "", err
		}
	}
	return text, nil
}

// PrometheusRule wraps a rule file in the Prometheus Operator's resource.
func PrometheusRule(ruleFile, name string, labels map[string]string) string {
	head := "apiVersion: monitoring.coreos.com/v1\nkind: PrometheusRule\nmetadata:\n  name: " + strconv.Quote(name) + "\n"
	if len(labels) > 0 {
		head += "  labels:\n"
	}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		head += fmt.Sprintf("    %q: %q\n", key, labels[key])
	}
	return head + "spec:\n" + regexp.MustCompile(`(?m)^.`).ReplaceAllString(ruleFile, "  $0")
}

// committed joins the rule files under one "groups" key.
func committed() string {
	const head = "groups:\n"
	var groups []string
	names, _ := fs.Glob(alerts.Rules(), "*") // embedded files cannot fail
	for _, name := range names {
		text, _ := fs.ReadFile(alerts.Rules(), name)
		groups = append(groups, strings.TrimPrefix(string(text), head))
	}
	return head + strings.Join(groups, "\n")
}

func (o Options) addReplicaLabels(text string) (string, error) {
	const replica = "instance, pod"
	all := replica
	for _, name := range o.ReplicaLabels {
		if err := checkLabelName(name); err != nil {
			return "", fmt.Errorf("--replica-label: %w", err)
		}
		all += ", " + name
	}
	return strings.ReplaceAll(text, replica, all), nil
}

func (o Options) addLabels(text string) (string, error) {
	var lines strings.Builder
	for _, name := range slices.Sorted(maps.Keys(o.Labels)) {
		if err := checkLabelName(name); err != nil {
			return "", fmt.Errorf("--label: %w", err)
		}
		fmt.Fprintf(&lines, "          %q: %s\n", name, literal(o.Labels[name]))
	}
	return severityLine.ReplaceAllStringFunc(text, func(line string) string { return line + lines.String() }), nil
}

func (o Options) setRunbookURL(text string) (string, error) {
	if o.RunbookURL == "" {
		return text, nil
	}
	base, err := url.Parse(o.RunbookURL)
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return "", fmt.Errorf("--runbook-url: %q is not a URL such as https://poisonwatch.example.com/runbooks", o.RunbookURL)
	}
	return runbookLine.ReplaceAllStringFunc(text, func(line string) string {
		key, _, _ := strings.Cut(line, ": ")
		alert := line[strings.LastIndex(line, "/")+1:]
		return key + ": " + literal(base.JoinPath(alert).String())
	}), nil
}

func checkLabelName(name string) error {
	if !model.LegacyValidation.IsValidLabelName(name) || strings.HasPrefix(name, model.ReservedLabelPrefix) {
		return fmt.Errorf("%q is not a label name: use letters, digits and underscores, and start with a letter", name)
	}
	if slices.Contains(ownLabels, name) {
		return fmt.Errorf("the rules and the routing rely on the label %s: choose another", name)
	}
	return nil
}

// literal quotes a label or annotation value, so that neither YAML nor Prometheus's templates change it.
func literal(value string) string {
	return strconv.Quote(strings.ReplaceAll(value, "{{", `{{ "{{" }}`))
}
