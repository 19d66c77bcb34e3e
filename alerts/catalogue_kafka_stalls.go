package alerts

import "time"

var kafkaStallGroups = []Group{
	{Name: "poisonwatch-kafka-stalls", System: "kafka", Interval: 30 * time.Second, Alerts: []*Alert{
		KafkaPartitionStalled,
		KafkaConnectorFailed,
		KafkaConsumerStuck,
		KafkaConsumerStopped,
	}},
	{Name: "poisonwatch-kafka-logs", System: "kafka", Interval: time.Minute, Alerts: []*Alert{
		KafkaRecordsExpiring,
		KafkaRecordsLostToRetention,
		KafkaTransactionHanging,
	}},
}

// The thresholds of the alerts about Kafka consumers that do not move.
var (
	StallFor       = newThreshold("stall-for", Duration, "1m", "How long a stall must last, on top of the exporter's stall-after, to page.")
	StoppedFor     = newThreshold("stopped-for", Duration, "2h", "How long records must wait for a stopped consumer group.")
	TransactionAge = newThreshold("transaction-age", Duration, "20m", "How long a transaction must stay open to count as hanging.")
)

// OpenTransactionAge is the gauge of KafkaTransactionHanging.
var OpenTransactionAge = &Gauge{Name: "kafka_open_transaction_age_seconds", Threshold: TransactionAge, Help: "How long a transaction has held records back."}

// The alerts about Kafka consumers that do not move.
var (
	KafkaPartitionStalled = &Alert{
		Name: "KafkaPartitionStalled", Severity: Critical, Rank: 100, Subject: aboutGroupPartition,
		Causes:  []string{"blocked", "crash_loop", "down", "out_of_range"},
		For:     StallFor,
		Summary: "A Kafka consumer group is stuck, and will not go on by itself.",
		When:    "A partition is stalled as {causes} for {stall-for}",
		Why:     "It takes a witness: a broken record, crashes, or a habit that the consumer has broken. A poison record pages within 5m, and a brisk consumer that hangs within 10m",
	}

	KafkaConnectorFailed = &Alert{
		Name: "KafkaConnectorFailed", Severity: Critical, Rank: 105, Subject: []string{"connector", "consumergroup"},
		For: StallFor, Outlasts: time.Minute, IsState: true,
		Summary: "A Kafka Connect connector has failed.",
		When:    "Connect has marked a connector or one of its tasks as failed for {stall-for}",
		Why:     "Connect restarts nothing by itself. It replaces the stall page of a sink's group",
	}

	KafkaConsumerStuck = &Alert{
		Name: "KafkaConsumerStuck", Severity: Warning, Rank: 110, Subject: aboutGroupPartition,
		Causes:  []string{"stuck"},
		For:     StallFor,
		Summary: "A Kafka consumer has not moved for long, and may only be slow.",
		When:    "A partition is stalled as {causes} for {stall-for}",
		Why:     "The records look ordinary and the consumer's habit is not known yet, so a hang and a sink that commits seldom look the same",
	}

	KafkaConsumerStopped = &Alert{
		Name: "KafkaConsumerStopped", Severity: Warning, Rank: 120, Subject: aboutGroupPartition,
		Causes:  []string{"no_consumer"},
		For:     StoppedFor,
		Summary: "A Kafka consumer group has stopped, and records wait for it.",
		When:    "A partition is stalled as {causes} for {stopped-for}",
		Why:     "An hourly job and a planned stop look the same as a consumer that was forgotten",
	}

	KafkaRecordsExpiring = &Alert{
		Name: "KafkaRecordsExpiring", Severity: Warning, Rank: 130, Subject: aboutGroupTopic,
		Summary: "Kafka will soon delete records that a consumer group has not read.",
		When:    "A working group's oldest unread record has used three quarters of its retention, by time or by size",
		Why:     "The last quarter is the time to extend it",
	}

	KafkaRecordsLostToRetention = &Alert{
		Name: "KafkaRecordsLostToRetention", Severity: Warning, Rank: 210, Subject: aboutGroupTopic,
		Summary: "Kafka removed records before a consumer group read them.",
		When:    "Kafka removed records in the last hour that a working group had not read",
		Why:     "The loss is already done, so nobody is woken. A group that has abandoned the topic does not count",
	}

	KafkaTransactionHanging = &Alert{
		Name: "KafkaTransactionHanging", Severity: Warning, Rank: 140, Subject: aboutPartition,
		Gauges:  []*Gauge{OpenTransactionAge},
		Summary: "An open Kafka transaction holds records back from consumers.",
		When:    "One transaction is open for {transaction-age}",
		Why:     "By default a broker aborts any transaction after 15m",
	}
)
