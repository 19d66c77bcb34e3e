package main

import (
	"fmt"
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/units"

	"github.com/poisonwatch/poisonwatch/alerts"
)

// The overview's two tables have a row for each pending or firing alert of the catalogue, so a new alert needs no panel.
// Stalls and loops come from the exporter's own series, which have the cause and the culprit, and need no rules.
var (
	needsAPersonNow = problems("Needs a person now", alerts.Critical,
		"What pages, or is about to. A group has one row: the partition with the culprit, if there is one.",
		as(alerts.KafkaPartitionStalled, onePerGroup(stuck)),
		as(alerts.RabbitMQQueueStalled, queueStalledFor(stuckQueues)),
		as(alerts.RabbitMQRedeliveryLoop, queues.only(queues.age("rabbitmq_redelivery_loop_since_timestamp_seconds"), loopingQueues)))
	needsALook = problems("Needs a look", alerts.Warning, "What opens a ticket, or is about to.",
		as(alerts.KafkaConsumerStopped, onePerGroup(stopped)),
		as(alerts.RabbitMQConsumerStopped, queueStalledFor(stoppedQueues)))
)

var anything = subject{labels: "connector, consumergroup, topic, partition, vhost, queue"}

func problems(title string, severity alerts.Severity, description string, stalls ...string) listing {
	var names []string
	for _, alert := range alerts.All() {
		if alert.Severity == severity && len(alert.Subject) > 0 {
			names = append(names, alert.Name)
		}
	}
	ruled := fmt.Sprintf(`time() - ALERTS_FOR_STATE{job=~"$job", broker_cluster=~"$broker_cluster", alertname=~"%s"}`, strings.Join(names, "|"))
	rows := fmt.Sprintf("%s or on (alertname, broker_cluster, consumergroup, vhost, queue) %s",
		strings.Join(stalls, " or "), anything.with("alertname").once(ruled))
	return listing{
		title: title, width: full, of: subject{labels: "alertname, " + anything.labels + ", cause, culprit, reason, confidence"}, sharedBy: "alertname",
		description: description + " Other alerts than stalls and loops appear only if Prometheus has the rules." + emptyNote,
		links:       links(linkToFinding("${__data.fields.alertname:percentencode}", anything)),
		columns:     []column{{"For", units.Seconds, rows}},
	}
}

func as(alert *alerts.Alert, rows string) string {
	return fmt.Sprintf(`label_replace(%s, "alertname", %q, "", "")`, rows, alert.Name)
}

// onePerGroup picks the partition of each stalled group that has a culprit, or else the one that has waited longest.
func onePerGroup(causes subject) string {
	rows := stalledFor(causes)
	return withCulprit(fmt.Sprintf("topk by (%[1]s) (1, %[2]s) or on (%[1]s) topk by (%[1]s) (1, %[3]s)",
		groups.key(), partitions.only(rows, partitions.series("kafka_stall_culprit_info")), rows))
}

func queueStalledFor(causes subject) string {
	return queues.withLabelsOf(queues.age("rabbitmq_stall_since_timestamp_seconds"), causes.series("rabbitmq_stall_info"), "cause")
}
