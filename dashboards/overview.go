package main

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/units"
)

var overview = board{
	uid:         "poisonwatch-overview",
	title:       "poisonwatch / Overview",
	description: "Is anything stuck, dying or filling up, in Kafka or RabbitMQ?",
	system:      "kafka|rabbitmq",
	rows: []row{
		// Every panel here covers both brokers, so that a user of one sees no empty panel for the other.
		{"What is wrong now", []panel{
			counter("Stuck partitions and queues", "Kafka partitions and RabbitMQ queues that are stalled for a cause that pages, or that loop."+unknownNote, "red",
				countIn(sources, stuck.value("kafka_stall_info")+" or "+stuckQueues.value("rabbitmq_stall_info")+" or "+loopingQueues)),
			counter("Behind a stopped consumer", "Partitions and queues in which messages wait for a consumer that has stopped."+unknownNote, "orange",
				countIn(sources, stopped.value("kafka_stall_info")+" or "+stoppedQueues.value("rabbitmq_stall_info"))),
			counter("Taking dead letters", "Dead-letter topics and error queues with an arrival in the last 5 minutes."+unknownNote, "orange",
				countIn(sources, recently(topics, "kafka_dead_letters_total")+" or "+recently(queues, "rabbitmq_dead_letters_total"))),
			counter("Clusters not fully seen", "Clusters that are down, were read only in part, or have lost their exporter within the last hour.", "red",
				"sum(1 - ("+sourceState(sources, "source_complete")+"))"),
			needsAPersonNow.panel,
			needsALook.panel,
		}},
		{"Dead letters", []panel{
			graph("Dead letters", "Arrivals in the 10 busiest dead-letter topics and the 10 busiest error queues.", units.CountsPerMinute, full,
				line{topicArrivals + " or " + queueArrivals(queues), "{{broker_cluster}} {{topic}}{{vhost}} {{queue}}"}),
		}},
		health(sources),
	},
}

const (
	unknownNote = " Unknown if none was found but a cluster was not read in full."
	emptyNote   = " Empty means none only while the exporter's health, below, shows every cluster as complete."
)

// recently keeps the subjects whose counter grew. increase() misses what a new series held at its first scrape.
func recently(s subject, counter string) string {
	return s.once(fmt.Sprintf("increase(%[1]s[5m]) > 0 or (%[1]s > 0 unless last_over_time(%[1]s[1h] offset 5m))", s.series(counter)))
}

func health(s subject) row {
	kinds := s.with("kind")
	return row{"The exporter's health", []panel{
		listing{
			title: "Clusters", width: full, of: s,
			description: "Whether an exporter reached each cluster, and read all of it. Its status page says what it could not read. A cluster whose exporter has gone stays for an hour.",
			columns: []column{
				{"Reached", units.BoolYesNo, sourceState(s, "source_up")},
				{"Complete", units.BoolYesNo, sourceState(s, "source_complete")},
				{"Last reached", units.DateTimeFromNow, "1000 * " + s.value("source_last_success_timestamp_seconds")},
				{"Series dropped", units.Short, s.value("source_series_dropped")},
			},
		}.panel,
		graph("Poll duration", "How long the slowest exporter's poll took. A poll that outlasts the interval delays the next one.", units.Seconds, half,
			line{s.value("source_poll_duration_seconds"), s.legend()}),
		graph("Read errors", "Things that polls could not read, by kind. The 10 commonest.", units.CountsPerMinute, half,
			line{kinds.busiest(kinds.perMinute("source_errors_total"), "source_errors_total"), kinds.legend()}),
	}}
}
