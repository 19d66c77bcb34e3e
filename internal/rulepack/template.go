package rulepack

import (
	"bytes"
	"strings"
	"text/template"

	"go.yaml.in/yaml/v3"

	"github.com/poisonwatch/poisonwatch/alerts"
)

// fromTemplate reads the rule of an alert that Prometheus judges. A template calls these functions between << and >>,
// which leaves braces for Prometheus's own templates.
func (r renderer) fromTemplate(into *Rule) error {
	file := r.alert.Name + ".yml"
	parsed, err := template.New(file).Delims("<<", ">>").Funcs(template.FuncMap{
		"replica":         func() string { return strings.Join(r.replicaLabels, ", ") },
		"threshold":       func() string { return r.Thresholds.Text(r.alert.TemplateThreshold) },
		"rulesVersion":    alerts.RulesVersion,
		"exporterTargets": r.exporterTargets,
		"program":         r.program,
	}).ParseFS(alerts.Templates(), file)
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if err := parsed.Execute(&text, nil); err != nil {
		return err
	}
	decoder := yaml.NewDecoder(&text)
	decoder.KnownFields(true)
	return decoder.Decode(into)
}

// exporterTargets selects the up series of exporters that have never answered, and so can be known only by their job.
func (r renderer) exporterTargets() string {
	if r.selector.choosesJob() {
		return "up"
	}
	return `up{job=~"(?i).*poisonwatch.*"}`
}
