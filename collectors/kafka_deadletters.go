package collectors

import (
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/deadletter"
)

var (
	kafkaDeadLetters = metric("kafka_dead_letters_total", "topic",
		"Records that arrived since the exporter started. Present from 0 for each dead-letter topic.")
	kafkaDeadLettersApproximate = metric("kafka_dead_letters_approximate", "topic",
		"1 if part of the count was estimated from offsets, which include transaction markers and aborted records. Otherwise 0.")
	kafkaDeadLetterSource = metric("kafka_dead_letter_source_info", "topic source_topic",
		"Always 1. A topic that the dead letters come from, when that can be told.")
	kafkaDeadLetterExceptions = metric("kafka_dead_letter_exceptions_total", "topic exception",
		"Sampled dead letters by exception class: at most 20 classes a topic, then other. unknown if no header names one.")
	kafkaAllFailingSince = metric("kafka_all_records_failing_since_timestamp_seconds", "topic source_topic consumergroup",
		"Since when a consumer has sent nearly all that it reads from source_topic to the dead-letter topic. consumergroup is empty if it cannot be told. Otherwise absent.")
	kafkaSourceRecords = metric("kafka_source_records_total", "topic",
		"Offsets added since the exporter started to a topic that feeds a dead-letter topic.")
)

func collectDeadLetters(out *series, counts deadletter.Counts) {
	for _, topic := range counts.Topics {
		out.add(kafkaDeadLetters, float64(topic.Total), topic.Name)
		out.add(kafkaDeadLettersApproximate, truth(topic.Approximate), topic.Name)
		for _, source := range topic.Sources {
			out.add(kafkaDeadLetterSource, 1, topic.Name, source)
		}
		for _, e := range topic.Exceptions {
			out.add(kafkaDeadLetterExceptions, float64(e.Count), topic.Name, e.Class)
		}
		for _, f := range topic.Failing {
			out.add(kafkaAllFailingSince, timestamp(f.Since), topic.Name, f.Source, f.Group)
		}
	}
	for _, in := range counts.Inflows {
		out.add(kafkaSourceRecords, float64(in.Total), in.Topic)
	}
}
