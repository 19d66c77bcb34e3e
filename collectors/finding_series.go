package collectors

import (
	"cmp"
	"strings"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/findings"
)

const anySubject = "consumergroup topic partition vhost queue"

var (
	findingOpen = metric("finding_open", "finding finding_address reason connector "+anySubject,
		"1 while the finding that an alert is named after is open, also while its subject cannot be read. 0 for 12 minutes after. Alerts with a threshold have a gauge of their own instead.")
	findingInfo = metric("finding_info", "finding finding_address what figure advice program arguments connector "+anySubject,
		"The text and the command of an open finding. A group's partitions share one. The value is the count that the sentence in figure takes.")
	neverSeenToMove = metric("never_seen_to_move", anySubject,
		"1 for a partition or queue in which messages have waited since this exporter first met it. Otherwise absent.")
)

// gaugeMetrics has a metric for each gauge of the catalogue.
var gaugeMetrics = func() map[*alerts.Gauge]*Metric {
	metrics := map[*alerts.Gauge]*Metric{}
	for _, alert := range alerts.All() {
		for _, gauge := range alert.Gauges {
			metrics[gauge] = metric(gauge.Name, "finding_address "+strings.Join(alert.Subject, " "), gauge.Help+" "+alert.Name+" reads it.")
		}
	}
	return metrics
}()

// collectFindings adds what the rules read. Only what has never moved respects the cap: that may be every partition, and none a finding.
func collectFindings(out *series, report *findings.Source) {
	var labels []string
	for i := range report.Readings {
		r := &report.Readings[i]
		if r.Gauge == nil {
			out.add(findingOpen, r.Value, r.Alert.Name, r.Address, r.Reason, r.Connector, r.Group, r.Topic, partitionOf(r.Subject), r.VHost, r.Queue)
			continue
		}
		if out.passesOver(1, gaugeMetrics[r.Gauge]) {
			continue
		}
		labels = append(labels[:0], r.Address)
		for _, name := range r.Alert.Subject {
			labels = append(labels, r.Label(name))
		}
		out.add(gaugeMetrics[r.Gauge], r.Value, labels...)
	}
	for i := range report.Notices {
		n := &report.Notices[i]
		out.add(findingInfo, n.Figure.Value, n.Alert, n.Address, n.What, n.Figure.Format, n.Advice, programOf(report), n.Arguments,
			n.Connector, n.Group, n.Topic, partitionOf(n.Subject), n.VHost, n.Queue)
	}
	for _, s := range report.Unmoved {
		if out.fits(1) {
			out.add(neverSeenToMove, 1, s.Group, s.Topic, partitionOf(s), s.VHost, s.Queue)
		}
	}
}

func partitionOf(s findings.Subject) string { return s.Label("partition") }

func programOf(report *findings.Source) string {
	return cmp.Or(report.Settings.Links.CommandPrefix, "poisonwatch")
}
