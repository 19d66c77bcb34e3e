package rulepack

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"go.yaml.in/yaml/v3"

	"github.com/poisonwatch/poisonwatch/alerts"
)

// renderer renders the template of one alert.
type renderer struct {
	*settings
	system string
	alert  *alerts.Alert
}

// functions are what a rule template can call, between << and >>. Braces are left for Prometheus's own templates.
func (r renderer) functions() template.FuncMap {
	return template.FuncMap{
		"name":    func() string { return r.alert.Name },
		"system":  func() string { return r.system },
		"subject": func() string { return strings.Join(r.alert.Subject, ", ") },
		"replica": func() string { return strings.Join(r.replicaLabels, ", ") },
		"causes":  func() string { return strings.Join(r.alert.Causes, "|") },
		"same":    r.same,

		"threshold": func(name string) (string, error) {
			return r.threshold(name, r.Thresholds.Text)
		},
		"seconds": func(name string) (string, error) {
			return r.threshold(name, func(t *alerts.Threshold) string { return strconv.FormatFloat(r.Thresholds.Number(t), 'f', -1, 64) })
		},
		"floodThreshold":    r.floodThreshold,
		"whileUnreachable":  r.whileUnreachable,
		"unlessFloodIsOver": r.unlessFloodIsOver,
		"exporterTargets":   r.exporterTargets,

		"series":       r.series,
		"program":      r.program,
		"clusterFlags": r.clusterFlags,
	}
}

// rules returns the template's recording rules and its alert, completed from the catalogue and the user's settings.
func (r renderer) rules() ([]Rule, error) {
	file := r.alert.Name + ".yml"
	parsed, err := template.New(file).Delims("<<", ">>").Funcs(r.functions()).ParseFS(alerts.Templates(), file, "*.tmpl")
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	if err := parsed.Execute(&text, r.alert); err != nil {
		return nil, err
	}
	var rules []Rule
	decoder := yaml.NewDecoder(&text)
	decoder.KnownFields(true)
	if err := decoder.Decode(&rules); err != nil {
		return nil, err
	}
	for i := range rules {
		rule := &rules[i]
		rule.Expr = r.selector.addTo(rule.Expr)
		switch rule.Alert {
		case "":
		case r.alert.Name:
			r.complete(rule)
		default:
			return nil, fmt.Errorf("it holds another alert, %s", rule.Alert)
		}
	}
	return rules, nil
}

func (r renderer) threshold(name string, format func(*alerts.Threshold) string) (string, error) {
	i := slices.IndexFunc(r.alert.Thresholds, func(t *alerts.Threshold) bool { return t.Name == name })
	if i < 0 {
		return "", fmt.Errorf("the alert's catalogue entry lists no threshold %q", name)
	}
	return format(r.alert.Thresholds[i]), nil
}

// same lists the labels by which a recorded series is matched with one of the exporter's.
// "ignoring" would match nothing under a ruler that adds a label to what it records, as Thanos Ruler and vmalert do.
func (r renderer) same() string {
	return strings.Join(append([]string{"job", "broker_cluster"}, r.alert.Subject...), ", ")
}

// floodThreshold is a number, or with overrides a vector that has the threshold for each series of a metric.
func (r renderer) floodThreshold(metric string) string {
	general := r.Thresholds.Text(alerts.FloodPerMinute)
	var choices []string
	for cluster, o := range r.overrides {
		if o.FloodPerMinute != nil {
			matchers := fmt.Sprintf("broker_cluster=%q, %s=~%q", cluster, o.Label, o.Pattern.Regexp())
			if o.VHost.String() != "" {
				matchers += fmt.Sprintf(", vhost=~%q", o.VHost.Regexp())
			}
			choices = append(choices, fmt.Sprintf("0 * %s{%s} + %d", metric, matchers, *o.FloodPerMinute))
		}
	}
	if len(choices) == 0 {
		return general
	}
	return fmt.Sprintf("(%s or 0 * %s + %s)", strings.Join(choices, " or "), metric, general)
}

// whileUnreachable keeps a recorded series while no exporter reaches its cluster, if one has tried in the last two hours.
func (r renderer) whileUnreachable(record string) string {
	up := fmt.Sprintf("poisonwatch_source_up{system=%q}", r.system)
	return fmt.Sprintf("(%s unless on (job, broker_cluster) %s == 1 and on (job, broker_cluster) last_over_time(%[2]s[2h]))", record, up)
}

// unlessFloodIsOver keeps a ticket that looks back over a window from firing for a flood that has paged and ended.
func (r renderer) unlessFloodIsOver(window string) string {
	flood := "poisonwatch:" + r.system + "_dead_letter_flood:held"
	return fmt.Sprintf("unless on (%s) (last_over_time(%s[%s] offset 1m) unless %[2]s)", r.same(), flood, window)
}

// exporterTargets selects the up series of exporters that have never answered, and so can be known only by their job.
func (r renderer) exporterTargets() string {
	if r.selector.choosesJob() {
		return "up"
	}
	return `up{job=~"(?i).*poisonwatch.*"}`
}

// series is for a description: a Prometheus template pipeline that finds a metric's samples about the firing alert.
// They must share the given labels with the alert, or by default its whole subject.
func (r renderer) series(metric string, labels ...string) string {
	if len(labels) == 0 {
		labels = r.alert.Subject
	}
	matchers, values := "broker_cluster=%q", "$labels.broker_cluster"
	for _, label := range labels {
		matchers += "," + label + "=%q"
		values += " $labels." + label
	}
	return fmt.Sprintf(`printf "%s{%s}" %s | query`, metric, matchers, values)
}
