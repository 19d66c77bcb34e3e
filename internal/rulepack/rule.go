package rulepack

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/poisonwatch/poisonwatch/alerts"
)

// renderer makes the rules of one alert.
type renderer struct {
	*settings
	system string
	alert  *alerts.Alert
}

// rules returns the alert's rule, after the recording rule that it reads, if any.
func (r renderer) rules() ([]Rule, error) {
	var rules []Rule
	var rule Rule
	switch {
	case r.alert.HasTemplate:
		if err := r.fromTemplate(&rule); err != nil {
			return nil, err
		}
	case r.alert.IsStallPage():
		rules = append(rules, r.standingPages())
		// The second half lets it page under a ruler that records nothing.
		rule.Expr = fmt.Sprintf("%s\nor on (%s) %s == 1\n", rules[0].Record, r.identity(), r.anyReplica(r.verdict()))
	case len(r.alert.Gauges) == 0:
		rule.Expr = r.lastWord("max", r.verdict()) + " == 1"
	default:
		var comparisons []string
		for _, gauge := range r.alert.Gauges {
			comparisons = append(comparisons, r.comparison(gauge))
		}
		rule.Expr = strings.Join(comparisons, "\nor ")
	}
	r.complete(&rule)
	rules = append(rules, rule)
	for i := range rules {
		rules[i].Expr = r.selector.addTo(rules[i].Expr)
	}
	return rules, nil
}

// verdict selects the series that is 1 while the alert's finding is open, and 0 for a while after.
func (r renderer) verdict() string {
	return fmt.Sprintf("poisonwatch_finding_open{finding=%q}", r.alert.Name)
}

// dropped lists the labels that must not tell two alerts apart.
func (r renderer) dropped() string {
	labels := r.replicaLabels
	if len(r.alert.Gauges) == 0 {
		labels = append([]string{"finding"}, labels...)
	}
	return strings.Join(labels, ", ")
}

func (r renderer) anyReplica(series string) string {
	return fmt.Sprintf("max without (%s) (%s)", r.dropped(), series)
}

// lastWord is the worst that any exporter says now. Only while none says anything, as between two pods, is it what one said last.
// Otherwise an old pod's last word would outlive an incident that the new pod has seen end, and fill a `for` that the incident never did.
// A ticket with no `for` can only end late, and has the shorter form.
func (r renderer) lastWord(worst, series string) string {
	word := fmt.Sprintf("last_over_time(%s[%s])", series, model.Duration(alerts.Bridge))
	if r.alert.Severity == alerts.Critical || r.alert.For != nil {
		word = fmt.Sprintf("%s\nor ignoring (%s) %s", series, strings.Join(r.replicaLabels, ", "), word)
	}
	return fmt.Sprintf("%s without (%s) (%s)", worst, r.dropped(), word)
}

func (r renderer) comparison(gauge *alerts.Gauge) string {
	metric := "poisonwatch_" + gauge.Name
	threshold := strconv.FormatFloat(r.Thresholds.Number(gauge.Threshold), 'f', -1, 64)
	switch {
	case gauge.Below:
		return r.lastWord("min", metric) + " < " + threshold
	case gauge.Threshold == alerts.FloodPerMinute:
		threshold = r.floodThreshold(metric, threshold)
	}
	return r.lastWord("max", metric) + " >= " + threshold
}

// floodThreshold is the general one, or with overrides a vector that has the threshold for each series of a metric.
func (r renderer) floodThreshold(metric, general string) string {
	var choices []string
	choose := func(matchers, threshold string) {
		recent := fmt.Sprintf("last_over_time(%s%s[%s])", metric, matchers, model.Duration(alerts.Bridge))
		choices = append(choices, "0 * "+r.anyReplica(recent)+" + "+threshold)
	}
	for cluster, o := range r.overrides {
		if o.FloodPerMinute != nil {
			matchers := fmt.Sprintf("broker_cluster=%q, %s=~%q", cluster, o.Label, o.Pattern.Regexp())
			if o.VHost.String() != "" {
				matchers += fmt.Sprintf(", vhost=~%q", o.VHost.Regexp())
			}
			choose("{"+matchers+"}", strconv.FormatInt(*o.FloodPerMinute, 10))
		}
	}
	if len(choices) == 0 {
		return general
	}
	choose("", general)
	return "(\n  " + strings.Join(choices, "\n  or ") + "\n)"
}

// identity lists the labels by which a recorded series is matched with one of the exporter's.
// "ignoring" would match nothing under a ruler that adds a label to what it records, as Thanos Ruler and vmalert do.
func (r renderer) identity() string {
	return strings.Join(append([]string{"job", "broker_cluster"}, r.alert.Subject...), ", ")
}

// standingPages is the one rule of a broker that reads itself.
func (r renderer) standingPages() Rule {
	record, complete := "poisonwatch:"+r.system+"_stall:paged", `poisonwatch_source_complete{system="rabbitmq"}`
	if r.system == "kafka" {
		complete = "poisonwatch_kafka_groups_complete" // it takes two polls to see that an offset stands
	}
	return Rule{
		Record:  record,
		comment: "An exporter that has lost its state must not end a page: it stands until its subject is seen to move.",
		Expr: fmt.Sprintf(`%[1]s == 1
or on (%[2]s) (
  # It has not moved since an exporter first met it.
  %[3]s and on (%[2]s) poisonwatch_never_seen_to_move
  or
  # No exporter can tell, though one has tried in the last two hours.
  %[3]s and on (job, broker_cluster) last_over_time(poisonwatch_source_up{system=%[4]q}[2h])
  unless on (job, broker_cluster) %[5]s == 1
) unless on (%[2]s) %[6]s == 0
`, r.anyReplica(r.verdict()), r.identity(), record, r.system, complete, r.verdict()),
	}
}
