package main

import (
	"fmt"
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/units"

	"github.com/poisonwatch/poisonwatch/alerts"
)

const kafkaUID = "poisonwatch-kafka"

var (
	kafkaSources = sources.where(`system="kafka"`)
	topics       = subject{labels: "topic"}
	exceptions   = topics.with("exception")
	logs         = topics.with("partition")
	groups       = subject{labels: "consumergroup"}
	groupTopics  = groups.with("topic")
	partitions   = groupTopics.with("partition")

	// The group variable has no All, so that no query reads the history of every partition.
	chosenGroups     = groups.where(`consumergroup=~"$consumergroup"`)
	chosenPartitions = chosenGroups.with("topic, partition").where(`topic=~"$topic"`)
	chosenTopics     = chosenGroups.with("topic").where(`topic=~"$topic"`)

	toGroup = linkTo("Show this group's lag", kafkaUID, "consumergroup", "topic")
)

var kafka = board{
	uid:         kafkaUID,
	title:       "poisonwatch / Kafka",
	description: "Stalled partitions, lag and dead letters.",
	system:      "kafka",
	variables: []*dashboard.QueryVariableBuilder{
		variable("consumergroup", "Group", groups.series("kafka_group_info")),
		orAll(variable("topic", "Topic", chosenGroups.series("kafka_topic_lag_records"))),
	},
	rows: []row{
		{"What is wrong now", []panel{stalledPartitions.panel, failedConnectors.panel, allFailing.panel, changedPayloads.panel, stoppedConsumers.panel, retentionLosses.panel, openTransactions.panel}},
		{"Time left", []panel{deadlines.panel, owedDeadLetters.panel}},
		{"The chosen group: $consumergroup", []panel{
			graph("Lag by partition", "Records between the commit and the log end. A line that never falls is a stall. The 10 partitions that lagged most; with --kafka.detail=topic, only those that wait.", units.Short, half,
				line{chosenPartitions.highest(chosenPartitions.value("kafka_lag_records"), "kafka_lag_records"), partitions.legend()}),
			graph("Progress by partition", "How fast the commit moves in those partitions. It is 0 in a stall, whatever the lag.", units.CountsPerMinute, half,
				line{chosenPartitions.highest(chosenPartitions.once("60 * deriv("+chosenPartitions.series("kafka_committed_offset")+"[$__rate_interval])"), "kafka_lag_records"), partitions.legend()}),
			graph("Lag by topic", "Records between the commit and the log end. The 10 highest.", units.Short, third, topicLag(chosenTopics, "kafka_topic_lag_records")),
			graph("Lag in seconds", "How long the oldest unread record has waited. The 10 highest.", units.Seconds, third, topicLag(chosenTopics, "kafka_topic_lag_seconds")),
			graph("Members", "A count that keeps falling and rising is a crash loop.", units.Short, third,
				line{chosenGroups.value("kafka_group_members"), groups.legend()}),
		}},
		{"Dead letters", []panel{
			graph("Dead letters", "Arrivals in the 10 busiest dead-letter topics.", units.CountsPerMinute, third, line{topicArrivals, topics.legend()}),
			graph("Dead letters by exception class", "Sampled dead letters, by the class that their headers name. The 10 commonest.", units.CountsPerMinute, third,
				line{exceptions.busiest(exceptions.perMinute("kafka_dead_letter_exceptions_total"), "kafka_dead_letter_exceptions_total"), exceptions.legend()}),
			graph("Dead letters as a share of traffic", "Arrivals in a dead-letter topic over arrivals in the topics that feed it, for the 10 busiest.", units.PercentUnit, third,
				line{topics.busiest(topics.perMinute("kafka_dead_letters_total")+" / ("+sourceTraffic+" > 0)", "kafka_dead_letters_total"), topics.legend()}),
		}},
		{"All groups", []panel{
			graph("Highest lag", "The 10 groups and topics that lagged most. Lag alone is no finding: a group may be far behind and advancing.", units.Short, half,
				topicLag(groupTopics, "kafka_topic_lag_records")),
			graph("Longest wait", "How long the oldest unread record has waited, in the 10 groups and topics where that was longest.", units.Seconds, half,
				topicLag(groupTopics, "kafka_topic_lag_seconds")),
			idleGroups.panel,
		}},
		health(kafkaSources),
	},
}

// Stopped and slow consumers have their own table: an estate has many, which would bury the stall that pages.
var (
	stuck   = partitions.where(withCauses(alerts.KafkaPartitionStalled))
	stopped = partitions.where(withCauses(alerts.KafkaConsumerStopped))

	stalledPartitions = stalls("Stalled partitions", stuck,
		"Records wait at an unchanged offset, for a cause that pages. The culprit is shown on its own partition.")
	stoppedConsumers = stalls("Stopped and slow consumers", partitions.where(strings.Replace(withCauses(alerts.KafkaPartitionStalled), "=~", "!~", 1)),
		"no_consumer: records wait for a group that was stopped, runs on a schedule, or died. slow: a live consumer is still within its patience.")
)

// stalledFor is how long each partition with one of some causes has been stalled, labelled with its cause.
func stalledFor(causes subject) string {
	return partitions.withLabelsOf(partitions.age("kafka_stall_since_timestamp_seconds"), causes.series("kafka_stall_info"), "cause")
}

func stalls(title string, causes subject, description string) listing {
	return listing{
		title: title, width: full, of: partitions, sharedBy: groups.key(),
		links:       links(linkToFinding(alerts.KafkaPartitionStalled.Name, partitions), toGroup),
		description: description + emptyNote,
		columns: []column{
			{"Stuck for", units.Seconds, withCulprit(stalledFor(causes))},
			{"Offset", units.NoUnit, partitions.value("kafka_stall_offset")},
			{"Lag", units.Short, partitions.value("kafka_lag_records")},
		},
	}
}

// withCulprit adds the labels culprit (an offset), confidence and reason to each partition that has one.
func withCulprit(rows string) string {
	culprits := fmt.Sprintf(`count_values by (%s, confidence, reason) ("culprit", %s * ignoring (confidence, reason) group_left () %s)`,
		partitions.key(), partitions.series("kafka_stall_culprit_info"), partitions.series("kafka_stall_culprit_offset"))
	return fmt.Sprintf("%s or on (%s) (%s)", partitions.withLabelsOf(rows, culprits, "culprit, confidence, reason"), partitions.key(), rows)
}

var connectors = subject{labels: "connector, consumergroup"}

var failedConnectors = listing{
	title: "Failed connectors", width: full, of: connectors.with("what"), links: links(linkToFinding(alerts.KafkaConnectorFailed.Name, connectors)),
	description: "Connect has marked the connector or some of its tasks as failed." + emptyNote,
	columns:     []column{{"Failed tasks", units.Short, connectors.with("what").where(`finding="KafkaConnectorFailed"`).value("finding_info")}},
}

var failingSources = topics.with("source_topic, consumergroup")

var allFailing = listing{
	title: "All records failing", width: full, of: failingSources, links: links(linkToFinding(alerts.KafkaAllRecordsFailing.Name, topics)),
	description: "A consumer sends nearly all that it reads from the source topic to this dead-letter topic." + emptyNote,
	columns:     []column{{"Failing for", units.Seconds, failingSources.age("kafka_all_records_failing_since_timestamp_seconds")}},
}

var changedPayloads = listing{
	title: "Changed payloads", width: full, of: topics, links: links(linkToFinding(alerts.KafkaPayloadChanged.Name, topics)),
	description: "New records that have broken with the topic's old ones, unless a page tells of them. The link names the field." + emptyNote,
	columns:     []column{{"Share of new records", units.Percent, topics.where(`finding="` + alerts.KafkaPayloadChanged.Name + `"`).value("finding_info")}},
}

var retentionLosses = listing{
	title: "Lost to retention", width: half, of: partitions, sharedBy: groups.key(), links: links(toGroup),
	description: "Records that were removed before the group read them." + emptyNote,
	columns:     []column{{"Records", units.Short, partitions.value("kafka_retention_lost_records")}},
}

var deadlines = listing{
	title: "Unread records", width: half, of: groupTopics, links: links(toGroup),
	description: "Groups whose oldest unread record has waited for a minute or more, and how long until retention may delete it. Groups are missing here if the exporter cannot tell their topic's retention.",
	columns: []column{
		{"Waited", units.Seconds, groupTopics.only(groupTopics.value("kafka_topic_lag_seconds")+" >= 60", groupTopics.series("kafka_retention_deadline_timestamp_seconds"))},
		{"Time left", units.Seconds, "-" + groupTopics.age("kafka_retention_deadline_timestamp_seconds")},
	},
}

var owedDeadLetters = listing{
	title: "Unhandled dead letters", width: half, of: topics, links: links(linkToFinding(alerts.KafkaDeadLettersUnhandled.Name, topics)),
	description: "Dead letters that nobody has replayed, dismissed or read, and how long until retention may delete the first." + emptyNote,
	columns: []column{
		{"Owed", units.Short, topics.value("kafka_dead_letters_unhandled") + " > 0"},
		{"Oldest", units.Seconds, topics.age("kafka_dead_letters_oldest_timestamp_seconds")},
		{"Time left", units.Seconds, "-" + topics.age("kafka_dead_letters_deadline_timestamp_seconds")},
	},
}

var openTransactions = listing{
	title: "Open transactions", width: half, of: logs,
	description: "A transaction that stays open holds back read-committed consumers. The producer is at fault." + emptyNote,
	columns: []column{
		{"Open for", units.Seconds, logs.age("kafka_open_transaction_since_timestamp_seconds")},
		{"Records held", units.Short, logs.value("kafka_open_transaction_held_records")},
	},
}

var idleGroups = listing{
	title: "Idle groups", width: full, of: groupTopics, links: links(toGroup),
	description: "Groups with no member that have long left their records unread. They never count as stalled: mark as always_on any that should be running.",
	columns:     []column{{"Lag", units.Short, groups.only(groupTopics.value("kafka_topic_lag_records"), groups.series("kafka_group_idle"))}},
}

// sourceTraffic is, for each dead-letter topic, the records a minute in the topics that feed it.
var sourceTraffic = fmt.Sprintf(
	`sum by (%s) (%s * on (broker_cluster, source_topic) group_left () label_replace(%s, "source_topic", "$1", "topic", "(.*)"))`,
	topics.key(), topics.with("source_topic").value("kafka_dead_letter_source_info"), topics.perMinute("kafka_source_records_total"))

func topicLag(s subject, metric string) line {
	return line{s.highest(s.value(metric), metric), s.legend()}
}

var topicArrivals = topics.busiest(topics.perMinute("kafka_dead_letters_total"), "kafka_dead_letters_total")
