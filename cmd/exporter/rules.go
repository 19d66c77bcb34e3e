package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/alecthomas/kingpin/v2"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/rulepack"
)

func rulesCommand(cli *kingpin.Application) command {
	clause := cli.Command("rules", "Print the Prometheus alert rules, with your own thresholds and labels.")
	opts := rulepack.Options{Labels: map[string]string{}}
	format := clause.Flag("format", "rules for a rule file, or prometheusrule for the Prometheus Operator.").Default("rules").String()
	name := clause.Flag("resource-name", "The PrometheusRule's name.").Default("poisonwatch").String()
	resourceLabels := clause.Flag("resource-label", "A label of the PrometheusRule, for the operator's ruleSelector. Repeatable.").
		PlaceHolder("NAME=VALUE").StringMap()
	clause.Flag("label", "A label to add to every alert. Repeatable.").PlaceHolder("NAME=VALUE").StringMapVar(&opts.Labels)
	clause.Flag("selector", "Target labels that every series must have.").PlaceHolder(`'job="poisonwatch"'`).StringVar(&opts.Selector)
	clause.Flag("replica-label", "A target label, besides instance and pod, that differs between copies of one exporter. Repeatable.").
		PlaceHolder("NAME").StringsVar(&opts.ReplicaLabels)
	clause.Flag("runbook-url", "Where the runbooks are served. The alert's name is appended.").PlaceHolder("URL").StringVar(&opts.RunbookURL)
	// These flags have no default, which would hide the value in the file.
	thresholds := map[*alerts.Threshold]*string{}
	for _, t := range alerts.AllThresholds() {
		thresholds[t] = clause.Flag(t.Name, t.Help).PlaceHolder(t.Default).String()
	}

	run := func(_ context.Context, env environment) (int, error) {
		cfg, err := env.offlineConfig()
		if err != nil {
			return 0, err
		}
		opts.Thresholds, opts.Clusters, opts.Links = cfg.Thresholds, cfg.Alerting(), cfg.Links
		for t, typed := range thresholds {
			if *typed == "" {
				continue
			}
			if err := opts.Thresholds.Set(t, *typed); err != nil {
				return 0, fmt.Errorf("--%s: %w", t.Name, err)
			}
		}
		pack, err := rulepack.Render(alerts.Groups(), opts)
		if err != nil {
			return 0, err
		}
		text := pack.RuleFile()
		switch strings.ToLower(*format) {
		case "rules":
			if len(*resourceLabels) > 0 {
				return 0, errors.New("--resource-label needs --format=prometheusrule; to label the alerts, use --label")
			}
		case "prometheusrule":
			text = pack.PrometheusRule(*name, *resourceLabels)
		default:
			return 0, fmt.Errorf("--format: %q is neither rules nor prometheusrule", *format)
		}
		_, err = io.WriteString(env.stdout, text)
		return 0, err
	}
	return command{
		clause: clause, run: run, example: "rules --label=team=payments > poisonwatch.rules.yml",
		hides: []string{"kafka.", "rabbitmq.", "poll.", "storage.", "config.check", "log.", "web.listen", "web.config", "web.systemd", "schema-registry.", "cluster"},
	}
}
