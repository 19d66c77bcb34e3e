package collectors

import (
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/owed"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/retention"
)

var (
	kafkaRetentionDeadline = metric("kafka_retention_deadline_timestamp_seconds", "consumergroup topic",
		"When retention may delete the group's first unread record, by time or by size. Absent if none is unread, if the topic keeps them, or while that is not known.")
	kafkaUnhandled = metric("kafka_dead_letters_unhandled", "topic",
		"Dead letters that replay has neither sent nor dismissed, and no group has read past. Estimated beyond the first 512 of a partition with transactions. Absent while unknown.")
	kafkaOldestUnhandled = metric("kafka_dead_letters_oldest_timestamp_seconds", "topic",
		"The timestamp of the oldest of those. Absent if there is none, or while it is not known.")
	kafkaUnhandledDeadline = metric("kafka_dead_letters_deadline_timestamp_seconds", "topic",
		"When retention may delete the first of those. Absent if the topic keeps them, or while that is not known.")
)

func collectExpiries(out *series, expiries []retention.Expiry) {
	for i := range expiries {
		if e := &expiries[i]; !e.At.IsZero() && out.fits(1) {
			out.add(kafkaRetentionDeadline, timestamp(e.At), e.Group, e.Topic)
		}
	}
}

func collectDebts(out *series, debts []owed.Debt) {
	for _, d := range debts {
		if !d.Unknown {
			out.add(kafkaUnhandled, float64(d.Count), d.Topic)
		}
		if !d.Oldest.IsZero() {
			out.add(kafkaOldestUnhandled, timestamp(d.Oldest), d.Topic)
		}
		if !d.Deadline.At.IsZero() {
			out.add(kafkaUnhandledDeadline, timestamp(d.Deadline.At), d.Topic)
		}
	}
}
