package main

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/units"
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
	chosenLogs       = logs.where(`topic=~"$topic"`)

	toGroup = linkTo("Show this group's offsets", kafkaUID, "consumergroup", "topic")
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
		{"Current findings", []panel{stalledPartitions.panel, stoppedConsumers.panel, retentionLosses.panel, openTransactions.panel}},
		{"The chosen group: $consumergroup", []panel{
			graph("Committed offset against log end", "A flat commit below the log end is a stall. The 10 partitions that lagged most; with --kafka.detail=topic, only those that wait.", units.NoUnit, half,
				line{
					chosenPartitions.highest(chosenPartitions.value("kafka_committed_offset")+" or "+chosenPartitions.value("kafka_waiting_offset"), "kafka_lag_records"),
					"commit " + partitions.legend(),
				},
				line{logs.only(chosenLogs.value("kafka_end_offset"), chosenPartitions.top("max_over_time", "kafka_lag_records")), "end " + logs.legend()}),
			graph("Lag by topic", "Records between the commit and the log end. The 10 highest.", units.Short, third,
				topicLag(chosenGroups.with("topic").where(`topic=~"$topic"`))),
			graph("Members", "A count that keeps falling and rising is a crash loop.", units.Short, sixth,
				line{chosenGroups.value("kafka_group_members"), groups.legend()}),
		}},
		{"Dead letters", []panel{
			kafkaDeadLetters(third),
			graph("Dead letters by exception class", "Sampled dead letters, by the class that their headers name. The 10 commonest.", units.CountsPerMinute, third,
				line{exceptions.busiest(exceptions.perMinute("kafka_dead_letter_exceptions_total"), "kafka_dead_letter_exceptions_total"), exceptions.legend()}),
			graph("Dead letters as a share of traffic", "Arrivals in a dead-letter topic over arrivals in the topics that feed it, for the 10 busiest.", units.PercentUnit, third,
				line{topics.busiest(topics.perMinute("kafka_dead_letters_total")+" / ("+sourceTraffic+" > 0)", "kafka_dead_letters_total"), topics.legend()}),
		}},
		{"All groups", []panel{
			graph("Highest lag", "The 10 groups and topics that lagged most. Lag alone is no finding: a group may be far behind and advancing.", units.Short, half,
				topicLag(groupTopics)),
			idleGroups.panel,
		}},
		health(kafkaSources),
	},
}

// Stopped consumers have their own table: an estate has many old ones, which would bury the stall that pages.
var (
	stuck = partitions.where(`cause!="no_consumer"`)

	stalledPartitions = stalls("Stalled partitions", stuck,
		"Records wait at an unchanged offset. blocked and crash_loop are likely poison; down is an always_on group with no consumer.")
	stoppedConsumers = stalls("Stopped consumers", partitions.where(`cause="no_consumer"`),
		"Records wait for a group that was working and has no consumer now. It was stopped, runs on a schedule, or died.")
)

func stalls(title string, causes subject, description string) listing {
	info := causes.series("kafka_stall_info")
	return listing{
		title: title, width: full, of: partitions, sharedBy: groups.key(), link: toGroup,
		description: description + " Next: poisonwatch explain --group." + emptyNote,
		columns: []column{
			{"Stuck for", units.Seconds, partitions.only(partitions.age("kafka_stall_since_timestamp_seconds"), info)},
			// Two exporters may give different causes for a while, and the row needs one.
			{"Offset", units.NoUnit, fmt.Sprintf("topk by (%s) (1, %s)", partitions.key(), partitions.with("cause").once(
				info+" * ignoring (cause, verified) group_left () "+partitions.series("kafka_stall_offset")))},
			{"Lag", units.Short, partitions.value("kafka_lag_records")},
		},
	}
}

var retentionLosses = listing{
	title: "Lost to retention", width: half, of: partitions, sharedBy: groups.key(), link: toGroup,
	description: "Records that were removed before the group read them." + emptyNote,
	columns:     []column{{"Records", units.Short, partitions.value("kafka_retention_lost_records")}},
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
	title: "Idle groups", width: half, of: groupTopics, link: toGroup,
	description: "Groups with no member and no new commit since the exporter started. They never count as stalled: mark as always_on any that should be running.",
	columns:     []column{{"Lag", units.Short, groups.only(groupTopics.value("kafka_topic_lag_records"), groups.series("kafka_group_idle"))}},
}

// sourceTraffic is, for each dead-letter topic, the records a minute in the topics that feed it.
var sourceTraffic = fmt.Sprintf(
	`sum by (%s) (%s * on (broker_cluster, source_topic) group_left () label_replace(%s, "source_topic", "$1", "topic", "(.*)"))`,
	topics.key(), topics.with("source_topic").value("kafka_dead_letter_source_info"), topics.perMinute("kafka_source_records_total"))

func topicLag(s subject) line {
	return line{s.highest(s.value("kafka_topic_lag_records"), "kafka_topic_lag_records"), s.legend()}
}

func kafkaDeadLetters(width uint32) panel {
	return graph("Kafka dead letters", "Arrivals in the 10 busiest dead-letter topics.", units.CountsPerMinute, width,
		line{topics.busiest(topics.perMinute("kafka_dead_letters_total"), "kafka_dead_letters_total"), topics.legend()})
}
