package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/units"

	"github.com/poisonwatch/poisonwatch/alerts"
)

const rabbitUID = "poisonwatch-rabbitmq"

var (
	rabbitSources = sources.where(`system="rabbitmq"`)
	nodes         = subject{labels: "broker_node"}
	queues        = subject{labels: "vhost, queue"}
	chosenVHosts  = queues.where(`vhost=~"$vhost"`)
	chosenQueues  = chosenVHosts.where(`queue=~"$queue"`)

	stuckQueues   = queues.where(withCauses(alerts.RabbitMQQueueStalled))
	stoppedQueues = queues.where(withCauses(alerts.RabbitMQConsumerStopped))
	loopingQueues = queues.value("rabbitmq_redelivery_loop") + " == 1"
)

var rabbitMQ = board{
	uid:         rabbitUID,
	title:       "poisonwatch / RabbitMQ",
	description: "Stalled queues, loops, error queues and dead letters that would vanish.",
	system:      "rabbitmq",
	variables: []*dashboard.QueryVariableBuilder{
		orAll(variable("vhost", "Virtual host", queues.series("rabbitmq_error_queue_info"))).AllValue(".*"),
		orAll(variable("queue", "Error queue", chosenVHosts.series("rabbitmq_error_queue_info"))).AllValue(".*"),
	},
	rows: []row{
		{"What is wrong now", []panel{
			counter("Stalled queues", "Queues in which messages wait and none is settled, for a cause that pages."+unknownNote, "red",
				countIn(rabbitSources, stuckQueues.value("rabbitmq_stall_info"))),
			counter("Looping queues", "Queues whose messages circle without being settled."+unknownNote, "red", countIn(rabbitSources, loopingQueues)),
			counter("Filling up", "RabbitMQ error queues that hold 100 messages and have no effective limit, or are full and dropping."+unknownNote, "orange",
				countIn(rabbitSources, "("+queues.only(queues.value("rabbitmq_error_queue_unbounded")+" == 1", queues.series("rabbitmq_error_queue_messages")+" >= 100")+
					") or "+queues.value("rabbitmq_error_queue_full"))),
			counter("Losing dead letters", "RabbitMQ queues whose dead letters would vanish. A delivery limit with no exchange counts only after redeliveries."+unknownNote, "orange",
				countIn(rabbitSources, queues.where(`reason!="delivery_limit_without_exchange"`).value("rabbitmq_dead_letter_loss_risk")+" or "+
					queues.only(queues.value("rabbitmq_dead_letter_loss_risk"), queues.series("rabbitmq_redeliveries_total")+" > 0"))),
			stalledQueues.panel, redeliveryLoops.panel, lossRisks.panel, errorQueues(chosenQueues).panel, unhandledMessages.panel,
		}},
		{"Failing messages", []panel{
			graph("Share of messages that fail", "Messages that consumers rejected or dead-lettered, over all that they handled. The 10 queues with the most failures.", units.PercentUnit, third,
				line{queues.busiest(queues.perMinute("rabbitmq_failed_total")+" / ("+queues.perMinute("rabbitmq_handled_total")+" > 0)", "rabbitmq_failed_total"), queues.legend()}),
			graph("Messages lost", "Messages that the broker discarded because no dead-letter queue took them. The 10 queues that lost most.", units.CountsPerMinute, third,
				line{queues.busiest(queues.perMinute("rabbitmq_discarded_total"), "rabbitmq_discarded_total"), queues.legend()}),
			graph("Dead letters held", "At-least-once dead letters that a quorum queue cannot forward, and so keeps. The 10 highest.", units.Short, third,
				line{queues.highest(queues.value("rabbitmq_dead_letters_held"), "rabbitmq_dead_letters_held"), queues.legend()}),
		}},
		{"Error queues", []panel{
			graph("Depth against limit", "The 10 deepest error queues. One with no limit line has no max-length.", units.Short, third,
				deepest("rabbitmq_error_queue_messages", ""), deepest("rabbitmq_error_queue_limit_messages", "limit ")),
			graph("Body against header bytes", "Mean bytes of a message in the 10 deepest error queues. Headers need --rabbitmq.sample-headers; all is for brokers that count both together.", units.BytesIEC, third,
				line{chosenQueues.highest(chosenQueues.with("part").value("rabbitmq_error_queue_bytes_per_message"), "rabbitmq_error_queue_messages"), "{{part}} " + queues.legend()}),
			graph("Dead letters", "Arrivals in the 10 busiest error queues.", units.CountsPerMinute, third, line{queueArrivals(chosenQueues), queues.legend()}),
			sampled("Dead letters by exception class", "exception", "rabbitmq_error_queue_sampled_exceptions").panel,
			sampled("Dead letters by x-death reason", "reason", "rabbitmq_error_queue_sampled_deaths").panel,
		}},
		{"Redelivery and disk", []panel{
			graph("Redelivered against settled", "The 10 queues with the most redeliveries. In a loop, messages are redelivered and few are settled.", units.CountsPerMinute, third,
				line{queues.busiest(queues.perMinute("rabbitmq_redeliveries_total"), "rabbitmq_redeliveries_total"), "redelivered " + queues.legend()},
				line{queues.busiest(queues.perMinute("rabbitmq_settled_total"), "rabbitmq_redeliveries_total"), "settled " + queues.legend()}),
			graph("Estimated true size", "Bodies, headers and the broker's overhead, for the 10 largest error queues. Needs --rabbitmq.sample-headers.", units.BytesIEC, third,
				line{chosenQueues.highest(chosenQueues.value("rabbitmq_error_queue_estimated_bytes"), "rabbitmq_error_queue_estimated_bytes"), queues.legend()}),
			graph("Free disk against its limit", "At the limit, the node blocks every publisher. Needs a user with the monitoring tag.", units.BytesIEC, third,
				line{nodes.value("rabbitmq_node_disk_free_bytes"), "free " + nodes.legend()},
				line{nodes.value("rabbitmq_node_disk_free_limit_bytes"), "limit " + nodes.legend()}),
		}},
		health(rabbitSources),
	},
}

var stalledQueues = listing{
	title: "Stalled queues by cause", width: full, of: queues, links: links(linkToFinding(alerts.RabbitMQQueueStalled.Name, queues)),
	description: "Messages wait, and none is settled. slow is still within the consumer's patience, and no_consumer is a ticket." + emptyNote,
	columns: []column{
		{"Stuck for", units.Seconds, queueStalledFor(queues)},
		{"Waiting", units.Short, queues.value("rabbitmq_queue_waiting_messages")},
	},
}

var redeliveryLoops = listing{
	title: "Redelivery loops", width: half, of: queues, links: links(linkToFinding(alerts.RabbitMQRedeliveryLoop.Name, queues)),
	description: "Messages circle without being settled: a likely loop, or many messages failing." + emptyNote,
	columns: []column{
		{"Looping for", units.Seconds, queues.only(queues.age("rabbitmq_redelivery_loop_since_timestamp_seconds"), loopingQueues)},
		{"Deliveries", units.CountsPerMinute, queues.perMinute("rabbitmq_deliveries_total")},
	},
}

var lossRisks = listing{
	title: "Dead letters that would vanish", width: half, of: queues.with("reason"), sharedBy: "reason",
	links:       links(linkToFinding(alerts.RabbitMQDeadLetterLossRisk.Name, queues)),
	description: "Queues whose dead-letter exchange is missing or routes nowhere, or that have a delivery limit and no exchange. Next: poisonwatch explain --queue." + emptyNote,
	columns:     []column{{"At risk", units.BoolYesNo, queues.with("reason").value("rabbitmq_dead_letter_loss_risk")}},
}

var unhandledMessages = listing{
	title: "Unhandled dead letters", width: full, of: queues, links: links(linkToFinding(alerts.RabbitMQDeadLettersUnhandled.Name, queues)),
	description: "Dead letters that nobody has replayed, dismissed or consumed, and how long until the queue's TTL takes the first." + emptyNote,
	columns: []column{
		{"Owed", units.Short, queues.value("rabbitmq_dead_letters_unhandled") + " > 0"},
		{"Oldest", units.Seconds, queues.age("rabbitmq_queue_oldest_message_timestamp_seconds")},
		{"Time left", units.Seconds, "-" + queues.age("rabbitmq_dead_letters_deadline_timestamp_seconds")},
	},
}

func errorQueues(s subject) listing {
	return listing{
		title: "Error queues", width: full, of: s, links: links(linkTo("Show this queue", rabbitUID, "vhost", "queue")),
		description: "The deepest error queues. An unbounded one can fill the disk, and a full one drops messages. Next: poisonwatch explain --queue." + emptyNote,
		columns: []column{
			{"Messages", units.Short, s.value("rabbitmq_error_queue_messages")},
			{"Limit", units.Short, s.value("rabbitmq_error_queue_limit_messages")},
			{"Unbounded", units.BoolYesNo, s.value("rabbitmq_error_queue_unbounded")},
			{"Full", units.BoolYesNo, s.value("rabbitmq_error_queue_full")},
			{"Estimated size", units.BytesIEC, s.value("rabbitmq_error_queue_estimated_bytes")},
		},
	}
}

func sampled(title, label, metric string) listing {
	s := chosenQueues.with(label)
	return listing{
		title: title, width: half, of: s,
		description: "From the last sample of each queue's oldest messages. Needs --rabbitmq.sample-headers.",
		columns:     []column{{"Sampled messages", units.Short, s.value(metric)}},
	}
}

func deepest(metric, prefix string) line {
	return line{chosenQueues.highest(chosenQueues.value(metric), "rabbitmq_error_queue_messages"), prefix + queues.legend()}
}

func queueArrivals(s subject) string {
	return s.busiest(s.perMinute("rabbitmq_dead_letters_total"), "rabbitmq_dead_letters_total")
}
