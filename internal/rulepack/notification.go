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

// This file writes the labels and annotations that every alert has. Most are templates for Prometheus to fill in.

// aboutExporter is the system of the alerts that are about a whole cluster or the exporter.
const aboutExporter = "poisonwatch"

// addressLabel holds a finding's address on the status page. A rule finds the finding's text by it, and then drops it.
const addressLabel = "finding_address"

func (r renderer) complete(rule *Rule) {
	rule.Alert, rule.comment, rule.Labels = r.alert.Name, r.alert.Why+".", r.labels()
	if r.alert.For != nil {
		rule.For = r.Thresholds.Text(r.alert.For)
	}
	runbook, _ := url.JoinPath(r.runbooksURL, r.alert.Name) // check has parsed the URL
	text := &rule.Annotations
	text.Summary, text.FindingURL, text.RunbookURL = r.alert.Summary, r.findingURL(), literal(runbook)
	if r.alert.HasTemplate {
		if text.Command == "" && r.system == aboutExporter {
			rule.shared = sharedText{"check_cluster", []string{"command", "finding_url"}}
		}
		text.Command = cmp.Or(text.Command, r.clusterCommand())
		return
	}
	rule.Labels[addressLabel] = ""
	text.Description, text.Command = r.findingText(), r.findingCommand()
	rule.shared = sharedText{r.system + "_finding", []string{"description", "command", "finding_url"}}
}

// findingInfo is a template's pipeline that gives the text of the alert's finding: as an exporter has it now, else as one had it last, else other.
func findingInfo(other string, arguments string) string {
	return fmt.Sprintf(`printf "poisonwatch_finding_info{%s=%%q,job=%%q} or on () %s" $labels.%[1]s $labels.job%[3]s | query`, addressLabel, other, arguments)
}

// withCommas ends a pipeline, and turns 1143 into 1,143. Each step sets one comma. Prometheus's own humanize gives 1.143k.
var withCommas = strings.Repeat(" | reReplaceAll `(\\d)(\\d{3})\\b` `$1,$2`", 3)

// findingText shows the finding. There is none if the rule's threshold is stricter than the exporter's, or the exporter has lost its state.
func (r renderer) findingText() string {
	subject := `Queue {{ printf "%q in vhost %q" $labels.queue $labels.vhost }}`
	if r.system == "kafka" {
		subject = `Topic {{ printf "%q" $labels.topic }}{{ with $labels.partition }}, partition {{ . }}{{ end }}{{ with $labels.consumergroup }}, group {{ printf "%q" . }}{{ end }}`
	}
	last := fmt.Sprintf("last_over_time(poisonwatch_finding_info{%s=%%[1]q,job=%%[2]q}[%s])", addressLabel, model.Duration(alerts.Bridge))
	return `{{ with ` + findingInfo(last, "") + ` }}{{ $f := first . }}{{ $f.Labels.what }} {{ with $f.Labels.figure }}{{ printf . $f.Value` + withCommas + ` }} {{ end }}{{ $f.Labels.advice }}` +
		`{{ else }}` + subject + ` on {{ $labels.broker_cluster }} meets this rule, with a value of {{ printf "%.2f" $value | reReplaceAll "[.]00$" ""` + withCommas + ` }}. The exporter has no finding for it now: run the command.{{ end }}`
}

// findingCommand is the finding's own command, or else explain with the exporter's flags.
func (r renderer) findingCommand() string {
	subject := []string{"vhost", "queue"}
	if r.system == "kafka" {
		subject = []string{"consumergroup", "topic", "partition"}
	}
	var flags string
	for _, label := range subject {
		flags += "{{ with $labels." + label + " }} --" + strings.TrimPrefix(label, "consumer") + "='{{ reReplaceAll `'` `'\\''` . }}'{{ end }}"
	}
	source := fmt.Sprintf("last_over_time(poisonwatch_source_info{job=%%[2]q,broker_cluster=%%q,system='%s'}[2h])", r.system)
	return `{{ with ` + findingInfo(source, " $labels.broker_cluster") + ` }}{{ $f := (first .).Labels }}` + r.exportersProgram() +
		` {{ with $f.arguments }}{{ . }}{{ else }}explain {{ $f.flags }}` + flags + `{{ end }}{{ end }}`
}

// exportersProgram is how commands start: as the rules were told, else as the exporter was. $f holds the labels of one of its info series.
func (r renderer) exportersProgram() string {
	return cmp.Or(literal(r.Links.CommandPrefix), "{{ $f.program }}")
}

// overrides yields, in the file's order, each override that can apply to the alert, with the name of its cluster.
func (r renderer) overrides(yield func(cluster string, o config.AlertOverride) bool) {
	for _, cluster := range r.Clusters {
		for _, o := range cluster.Overrides {
			if cluster.System == r.system && slices.Contains(r.alert.Subject, o.Label) && !yield(cluster.Cluster, o) {
				return
			}
		}
	}
}

// labels gives each label the value of the first override that matches, else of --label, else of the series.
func (r renderer) labels() map[string]string {
	labels := map[string]string{"severity": string(r.alert.Severity)}
	for name, value := range r.Labels {
		labels[name] = literal(value)
	}
	branches := map[string][]string{}
	for cluster, o := range r.overrides {
		condition := fmt.Sprintf("and (eq $labels.broker_cluster %q) (match %q $labels.%s)", cluster, o.Pattern.Regexp(), o.Label)
		if o.VHost.String() != "" {
			condition += fmt.Sprintf(" (match %q $labels.vhost)", o.VHost.Regexp())
		}
		for _, name := range slices.Sorted(maps.Keys(o.Labels)) {
			branches[name] = append(branches[name], fmt.Sprintf("if %s }}{{ %q }}", condition, o.Labels[name]))
		}
	}
	for name, choices := range branches {
		otherwise := cmp.Or(labels[name], "{{ $labels."+name+" }}")
		labels[name] = "{{ " + strings.Join(choices, "{{ else ") + "{{ else }}" + otherwise + "{{ end }}"
	}
	return labels
}

// findingURL is the address that findings.Source.Address gives the same finding.
func (r renderer) findingURL() string {
	if r.system == aboutExporter {
		return literal(r.pageURL) + "/"
	}
	if !r.alert.HasTemplate {
		return literal(r.pageURL) + "/findings/{{ $labels." + addressLabel + " }}"
	}
	address := literal(r.pageURL) + "/findings/" + r.alert.Name + "?broker_cluster={{ urlquery $labels.broker_cluster }}"
	for _, label := range r.alert.Subject {
		address += "&" + label + "={{ urlquery $labels." + label + " }}"
	}
	return address
}

func (r renderer) program() string { return literal(cmp.Or(r.Links.CommandPrefix, "poisonwatch")) }

// clusterCommand is the next command for an alert without a finding. It has the exporter's own flags.
func (r renderer) clusterCommand() string {
	verb, system, subject := " check ", "%q", ""
	arguments := "$labels.job $labels.broker_cluster"
	if r.system == aboutExporter {
		arguments += " $labels.system"
	} else {
		verb, system = " explain ", "'"+r.system+"'"
	}
	for _, label := range r.alert.Subject {
		subject += " --" + strings.TrimPrefix(label, "consumer") + "='{{ reReplaceAll `'` `'\\''` $labels." + label + " }}'"
	}
	return `{{ with printf "last_over_time(poisonwatch_source_info{job=%q,broker_cluster=%q,system=` + system + `}[2h])" ` + arguments + ` | query }}{{ $f := (first .).Labels }}` +
		r.exportersProgram() + verb + `{{ $f.flags }}` + subject + `{{ end }}`
}
