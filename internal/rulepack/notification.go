package rulepack

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

// This file writes the labels and annotations that every alert has. Most are templates for Prometheus to fill in.

// aboutExporter is the system of the alerts that are about a whole cluster or the exporter.
const aboutExporter = "poisonwatch"

func (r renderer) complete(rule *Rule) {
	rule.Labels = r.labels()
	runbook, _ := url.JoinPath(r.runbooksURL, r.alert.Name) // check has parsed the URL
	text := &rule.Annotations
	text.Summary, text.FindingURL, text.RunbookURL = r.alert.Summary, r.findingURL(), literal(runbook)
	text.Command = cmp.Or(text.Command, r.command())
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
	address := literal(r.pageURL) + "/findings/" + r.alert.Name + "?broker_cluster={{ urlquery $labels.broker_cluster }}"
	for _, label := range r.alert.Subject {
		address += "&" + label + "={{ urlquery $labels." + label + " }}"
	}
	return address
}

func (r renderer) program() string { return literal(cmp.Or(r.Links.CommandPrefix, "poisonwatch")) }

// command is the next command to run, quoted for a POSIX shell.
func (r renderer) command() string {
	if r.system == aboutExporter {
		return r.program() + " check " + r.clusterFlags()
	}
	command := r.program() + " explain " + r.clusterFlags()
	for _, label := range r.alert.Subject {
		value := "'{{ reReplaceAll `'` `'\\''` $labels." + label + " }}'"
		if label == "partition" {
			value = "{{ $labels.partition }}"
		}
		command += " --" + strings.TrimPrefix(label, "consumer") + "=" + value
	}
	return command
}

// A cluster that the user has not named is labelled with its address, which is then all that a command needs.
const (
	labelIsAddress = "{{ if match `^[\\w.-]+:\\d+$` $labels.broker_cluster }}"
	kafkaFlags     = "--kafka.broker=" + labelIsAddress + "{{ $labels.broker_cluster }}{{ else }}ADDRESS{{ end }}"
	rabbitMQFlags  = "--rabbitmq.url=" + labelIsAddress +
		"http{{ if match `:(443|15671)$` $labels.broker_cluster }}s{{ end }}://{{ $labels.broker_cluster }}{{ else }}URL{{ end }}"
)

// clusterFlags are the flags that reach the alert's cluster.
func (r renderer) clusterFlags() string {
	if r.system != aboutExporter {
		return r.flagsOf(r.system)
	}
	return `{{ if eq $labels.system "kafka" }}` + r.flagsOf("kafka") + "{{ else }}" + r.flagsOf("rabbitmq") + "{{ end }}"
}

func (r renderer) flagsOf(system string) string {
	flags := kafkaFlags
	if system == "rabbitmq" {
		flags = rabbitMQFlags
	}
	for _, cluster := range r.Clusters {
		if cluster.System == system {
			flags = fmt.Sprintf("{{ if eq $labels.broker_cluster %q }}{{ %q }}{{ else }}%s{{ end }}", cluster.Cluster, phrase.ShellCommand(cluster.Flags), flags)
		}
	}
	return flags
}
