package alerts

import "time"

var kafkaStallGroups = []Group{
	{Name: "poisonwatch-kafka-stalls", System: "kafka", Interval: 30 * time.Second, Alerts: []*Alert{
		KafkaPartitionStalled,
		KafkaConsumerStopped,
	}},
	{Name: "poisonwatch-kafka-logs", System: "kafka", Interval: time.Minute, Alerts: []*Alert{
		KafkaRecordsLostToRetention,
		KafkaTransactionHanging,
	}},
}

// The thresholds of the alerts about Kafka consumers that do not move.
var (
	StallFor       = &Threshold{"stall-for", Duration, "1m", "How long a stall must last, on top of the exporter's stall-after, to page."}
	StoppedFor     = &Threshold{"stopped-for", Duration, "2h", "How long records must wait for a stopped consumer group."}
	TransactionAge = &Threshold{"transaction-age", Duration, "20m", "How long a transaction must stay open to count as hanging."}
)

// The alerts about Kafka consumers that do not move.
var (
	KafkaPartitionStalled = &Alert{
		Name: "KafkaPartitionStalled", Severity: Critical, Rank: 100, Subject: aboutGroupPartition,
		Causes:     []string{"blocked", "crash_loop", "down", "out_of_range"},
		Thresholds: []*Threshold{StallFor},
		Summary:    "A Kafka consumer group is stuck, and will not go on by itself.",
		When:       "A partition is stalled as {causes} for {stall-for}",
		Why:        "The exporter first waits for `stall-after`, and on ordinary records for the group's patience. A poison record pages within 5m, and a brisk consumer that hangs within 10m",
	}

	KafkaConsumerStopped = &Alert{
		Name: "KafkaConsumerStopped", Severity: Warning, Rank: 120, Subject: aboutGroupPartition,
		Causes:     []string{"no_consumer"},
		Thresholds: []*Threshold{StoppedFor},
		Summary:    "A Kafka consumer group has stopped, and records wait for it.",
		When:       "A partition is stalled as {causes} for {stopped-for}",
		Why:        "An hourly job and a planned stop look the same as a consumer that was forgotten",
	}

	KafkaRecordsLostToRetention = &Alert{
		Name: "KafkaRecordsLostToRetention", Severity: Warning, Rank: 210, Subject: aboutGroupTopic,
		Summary: "Kafka removed records before a consumer group read them.",
		When:    "Kafka removed records in the last hour that a working group had not read",
		Why:     "The loss is already done, so nobody is woken. A group that has abandoned the topic does not count",
	}

	KafkaTransactionHanging = &Alert{
		Name: "KafkaTransactionHanging", Severity: Warning, Rank: 140, Subject: aboutPartition,
		Thresholds: []*Threshold{TransactionAge},
		Summary:    "An open Kafka transaction holds records back from consumers.",
		When:       "One transaction is open for {transaction-age}",
		Why:        "By default a broker aborts any transaction after 15m",
	}
)
