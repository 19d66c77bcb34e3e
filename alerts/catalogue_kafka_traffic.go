package alerts

import "time"

var kafkaTrafficGroups = []Group{
	{Name: "poisonwatch-kafka-dead-letters", System: "kafka", Interval: 15 * time.Second, Alerts: []*Alert{
		KafkaDeadLetterFlood,
		KafkaAllRecordsFailing,
		KafkaDeadLettersArriving,
		KafkaPayloadChanged,
	}},
	{Name: "poisonwatch-kafka-trends", System: "kafka", Interval: time.Minute, Alerts: []*Alert{
		KafkaDeadLettersUnhandled,
		KafkaDeadLetterShareHigh,
		KafkaConsumerFallingBehind,
		KafkaConsumerDelayed,
	}},
}

// The thresholds of the alerts about Kafka's dead letters and lag.
var (
	DeadLetterShare = newThreshold("dead-letter-share", Share, "0.05", "Share of a topic's traffic that may become dead letters, from 0 to 1.")
	ConsumerDelay   = newThreshold("consumer-delay", Duration, "30m", "How long a group's oldest unread record may wait before that is a ticket.")
	LagGrowth       = newThreshold("lag-growth", Number, "1000", "Growth of a group's lag on a topic in 15 minutes that counts as falling behind.")
)

// The gauges of the alerts about Kafka's dead letters and lag.
var (
	KafkaArrivals  = &Gauge{Name: "kafka_dead_letters_last_minute", Threshold: FloodPerMinute, Help: "Dead letters that arrived in a minute. A peak is held for 5 minutes."}
	UnexcusedDelay = &Gauge{Name: "kafka_consumer_delay_seconds", Threshold: ConsumerDelay, Help: "How long a group's oldest unread record has waited, from a minute on, unless something excuses it."}
)

// The alerts about Kafka's dead letters and lag.
var (
	KafkaDeadLetterFlood = &Alert{
		Name: "KafkaDeadLetterFlood", Severity: Critical, Rank: 200, Subject: aboutTopic,
		Gauges: []*Gauge{KafkaArrivals}, Outlasts: pageOutlasts,
		Summary: "Records are flooding into a Kafka dead-letter topic.",
		When:    "A dead-letter topic receives {flood-per-minute} records in a minute",
		Why:     "One dead letter is routine. A thousand mean a bad release or a failed dependency",
	}

	KafkaAllRecordsFailing = &Alert{
		Name: "KafkaAllRecordsFailing", Severity: Critical, Rank: 205, Subject: aboutTopic,
		Outlasts: pageOutlasts,
		Summary:  "A Kafka consumer dead-letters all that it reads.",
		When:     "A consumer has dead-lettered 9 in 10 of the records that it read, and at least 5, starting `stall-after` ago or more",
		Why:      "A quiet topic can fail entirely without a flood, and with no lag",
	}

	KafkaDeadLettersArriving = &Alert{
		Name: "KafkaDeadLettersArriving", Severity: Info, Rank: 240, Subject: aboutTopic,
		Summary: "Records have arrived in a Kafka dead-letter topic.",
		When:    "A dead-letter topic received any record in the last 15m",
		Why:     "It is for teams to whom every record matters",
	}

	KafkaPayloadChanged = &Alert{
		Name: "KafkaPayloadChanged", Severity: Warning, Rank: 215, Subject: aboutTopic,
		Summary: "A Kafka topic's new records have broken with its old ones.",
		When:    "Over 10 of a consumed topic's 200 newest records are broken in the same way, or have lost a field, and no page says so",
		Why:     "Many consumers drop what they cannot read, and never stall",
	}

	KafkaDeadLettersUnhandled = &Alert{
		Name: "KafkaDeadLettersUnhandled", Severity: Warning, Rank: 230, Subject: aboutTopic,
		Summary: "Kafka dead letters wait to be replayed or dismissed.",
		When:    "A dead letter that nobody has replayed, dismissed or read is a day old, or has used three quarters of its retention",
		Why:     "A flood's page ends while its work is still undone",
	}

	KafkaDeadLetterShareHigh = &Alert{
		Name: "KafkaDeadLetterShareHigh", Severity: Warning, Rank: 220, Subject: aboutTopic,
		HasTemplate: true, TemplateThreshold: DeadLetterShare, For: fixed("15m"),
		Summary: "A large share of a Kafka topic's records become dead letters.",
		When:    "For 15m, dead letters are {dead-letter-share} of their source topics' traffic, and at least one a minute",
		Why:     "One kind of record can fail every time without a flood",
	}

	KafkaConsumerDelayed = &Alert{
		Name: "KafkaConsumerDelayed", Severity: Warning, Rank: 155, Subject: aboutGroupTopic,
		Gauges: []*Gauge{UnexcusedDelay}, For: fixed("3m"), Outlasts: ticketOutlasts,
		Summary: "Records wait long for a Kafka consumer group.",
		When:    "For 3m, a group's oldest unread record has waited for {consumer-delay} or more. Idle groups, mirrors, retries that are not due and stalled groups do not count",
		Why:     "A consumer that crawls never stalls, and its lag in records may be small",
	}

	KafkaConsumerFallingBehind = &Alert{
		Name: "KafkaConsumerFallingBehind", Severity: Warning, Rank: 150, Subject: aboutGroupTopic,
		HasTemplate: true, TemplateThreshold: LagGrowth, For: fixed("30m"),
		Summary: "A Kafka consumer group falls further and further behind.",
		When:    "For 30m, a moving group's lowest lag rises by {lag-growth} in each 15m. Idle, stopped and stalled groups, abandoned topics and hanging transactions do not count. Nor does a group that waits within `tolerated_lag`, except with `--kafka.detail=topic`",
		Why:     "The size of a lag says little, but a lowest lag that keeps rising means missing capacity",
	}
)
