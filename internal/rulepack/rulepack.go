// Package rulepack makes the alert rules from the catalogue, with a user's settings.
package rulepack

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/config"
)

// defaultExternalURL is where links lead if the user names no address for the status page.
const defaultExternalURL = "http://localhost:10073"

// Options are a user's changes to the rules. The zero value gives the committed rule files.
type Options struct {
	Thresholds alerts.Thresholds
	// Clusters are those of the configuration, for their overrides and the flags that reach them.
	Clusters []config.Alerting
	// Labels are added to every alert.
	Labels map[string]string
	// Selector is label matchers to add to every series that the rules read.
	Selector string
	// ReplicaLabels differ between copies of one exporter, as instance and pod do.
	ReplicaLabels []string
	Links         config.Links
	// RunbookURL is followed by a slash and the alert's name. By default the runbooks are on the status page.
	RunbookURL string
}

// Pack is a Prometheus rule file.
type Pack struct {
	Groups []Group `yaml:"groups"`
}

// Group is a Prometheus rule group.
type Group struct {
	Name     string `yaml:"name"`
	Interval string `yaml:"interval"`
	Rules    []Rule `yaml:"rules"`
}

// Rule is a recording rule or an alerting rule.
type Rule struct {
	Record        string            `yaml:"record,omitempty"`
	Alert         string            `yaml:"alert,omitempty"`
	Expr          string            `yaml:"expr"`
	For           string            `yaml:"for,omitempty"`
	KeepFiringFor string            `yaml:"keep_firing_for,omitempty"`
	Labels        map[string]string `yaml:"labels,omitempty,flow"`
	Annotations   Annotations       `yaml:"annotations,omitempty"`

	comment string
	shared  sharedText
}

// sharedText names annotations that several rules have in common.
type sharedText struct {
	anchor      string
	annotations []string
}

// Annotations are the text of an alert. A rule's template gives the description, and may give the command.
type Annotations struct {
	Summary     string `yaml:"summary"`
	Description string `yaml:"description"`
	Command     string `yaml:"command"`
	FindingURL  string `yaml:"finding_url,omitempty"`
	RunbookURL  string `yaml:"runbook_url"`
}

// settings are Options that have been checked, with their defaults filled in.
type settings struct {
	Options
	replicaLabels []string
	selector      selector
	pageURL       string
	runbooksURL   string
}

func (o Options) check() (*settings, error) {
	s := &settings{Options: o, replicaLabels: append([]string{"instance", "pod"}, o.ReplicaLabels...)}
	for _, name := range o.ReplicaLabels {
		if err := alerts.CheckLabelName(name); err != nil {
			return nil, fmt.Errorf("--replica-label: %w", err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(o.Labels)) {
		if err := alerts.CheckLabelName(name); err != nil {
			return nil, fmt.Errorf("--label: %w", err)
		}
	}
	var err error
	if s.selector, err = newSelector(o.Selector, s.replicaLabels); err != nil {
		return nil, fmt.Errorf("--selector: %w", err)
	}
	s.pageURL = cmp.Or(string(o.Links.ExternalURL), defaultExternalURL)
	s.runbooksURL = cmp.Or(o.RunbookURL, s.pageURL+"/runbooks")
	if u, err := url.Parse(s.runbooksURL); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, fmt.Errorf("--runbook-url: %q is not a URL such as https://poisonwatch.example.com/runbooks", o.RunbookURL)
	}
	return s, nil
}

// Render returns the rules of some groups of the catalogue.
func Render(groups []alerts.Group, o Options) (Pack, error) {
	s, err := o.check()
	if err != nil {
		return Pack{}, err
	}
	var pack Pack
	for _, group := range groups {
		rendered := Group{Name: group.Name, Interval: model.Duration(group.Interval).String()}
		for _, alert := range group.Alerts {
			rules, err := renderer{s, group.System, alert}.rules()
			if err != nil {
				return Pack{}, fmt.Errorf("the rule of %s: %w", alert.Name, err)
			}
			rendered.Rules = append(rendered.Rules, rules...)
		}
		pack.Groups = append(pack.Groups, rendered)
	}
	return pack, nil
}

// literal keeps Prometheus from reading a user's text as a template.
func literal(text string) string { return strings.ReplaceAll(text, "{{", `{{ "{{" }}`) }
