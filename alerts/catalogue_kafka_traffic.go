package alerts

import "time"

var kafkaTrafficGroups = []Group{
	{Name: "poisonwatch-kafka-dead-letters", System: "kafka", Interval: 15 * time.Second, Alerts: []*Alert{
		KafkaDeadLetterFlood,
		KafkaAllRecordsFailing,
		KafkaDeadLettersArriving,
	}},
	{Name: "poisonwatch-kafka-trends", System: "kafka", Interval: time.Minute, Alerts: []*Alert{
		KafkaDeadLetterShareHigh,
		KafkaConsumerFallingBehind,
		KafkaConsumerDelayed,
	}},
}

// The thresholds of the alerts about Kafka's dead letters and lag.
var (
	DeadLetterShare = &Threshold{"dead-letter-share", Share, "0.05", "Share of a topic's traffic that may become dead letters, from 0 to 1."}
	ConsumerDelay   = &Threshold{"consumer-delay", Duration, "30m", "How long a group's oldest unread record may wait before that is a ticket."}
	LagGrowth       = &Threshold{"lag-growth", Number, "1000", "Growth of a group's lag on a topic in 15 minutes that counts as falling behind."}
)

// The alerts about Kafka's dead letters and lag.
var (
	KafkaDeadLetterFlood = &Alert{
		Name: "KafkaDeadLetterFlood", Severity: Critical, Rank: 200, Subject: aboutTopic,
		Thresholds: []*Threshold{FloodPerMinute},
		Summary:    "Records are flooding into a Kafka dead-letter topic.",
		When:       "A dead-letter topic receives {flood-per-minute} records in a minute",
		Why:        "One dead letter is routine. A thousand mean a bad release or a failed dependency",
	}

	KafkaAllRecordsFailing = &Alert{
		Name: "KafkaAllRecordsFailing", Severity: Critical, Rank: 205, Subject: aboutTopic,
		Summary: "A Kafka consumer dead-letters all that it reads.",
		When:    "A consumer has dead-lettered 9 in 10 of the records that it read, and at least 5, starting `stall-after` ago or more",
		Why:     "A quiet topic can fail entirely without a flood, and with no lag",
	}

	KafkaDeadLettersArriving = &Alert{
		Name: "KafkaDeadLettersArriving", Severity: Info, Rank: 240, Subject: aboutTopic,
		Summary: "Records have arrived in a Kafka dead-letter topic.",
		When:    "A dead-letter topic received any record in the last 15m",
		Why:     "It is for teams to whom every record matters",
	}

	KafkaDeadLetterShareHigh = &Alert{
		Name: "KafkaDeadLetterShareHigh", Severity: Warning, Rank: 220, Subject: aboutTopic,
		Thresholds: []*Threshold{DeadLetterShare}, NeedsHistory: true,
		Summary: "A large share of a Kafka topic's records become dead letters.",
		When:    "For 15m, dead letters are {dead-letter-share} of their source topics' traffic, and at least one a minute",
		Why:     "One kind of record can fail every time without a flood",
	}

	KafkaConsumerDelayed = &Alert{
		Name: "KafkaConsumerDelayed", Severity: Warning, Rank: 155, Subject: aboutGroupTopic,
		Thresholds: []*Threshold{ConsumerDelay},
		Summary:    "Records wait long for a Kafka consumer group.",
		When:       "For 3m, a group's oldest unread record has waited for {consumer-delay} or more",
		Why:        "A consumer that crawls never stalls, and its lag in records may be small. Idle groups, mirrors, retries that are not due and stalled groups do not count",
	}

	KafkaConsumerFallingBehind = &Alert{
		Name: "KafkaConsumerFallingBehind", Severity: Warning, Rank: 150, Subject: aboutGroupTopic,
		Thresholds: []*Threshold{LagGrowth}, NeedsHistory: true,
		Summary: "A Kafka consumer group falls further and further behind.",
		When:    "For 30m, a moving group's lowest lag rises by {lag-growth} in each 15m",
		Why:     "The size of a lag says little, but a lowest lag that keeps rising means missing capacity. Idle, stopped and stalled groups, abandoned topics and hanging transactions do not count. Nor does a group that waits within `tolerated_lag`, except with `--kafka.detail=topic`",
	}
)
