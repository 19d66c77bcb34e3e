package collectors

import (
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/backlog"
)

var (
	kafkaLagSeconds = metric("kafka_topic_lag_seconds", "consumergroup topic",
		"How long the group's oldest unread record in the topic has waited, within 25% or one poll. 0 when caught up. Absent without a commit, or while the age is not known.")
	kafkaLagExcused = metric("kafka_topic_lag_excused_info", "consumergroup topic reason",
		"Always 1. Why a lag in seconds raises no ticket: idle, abandoned, retry, stalled or tolerated. Absent if there is no such reason, or the lag is 0.")
)

func collectDelays(out *series, delays []backlog.Delay) {
	for _, d := range delays {
		// The two go together, or the cap would make an excused lag look like a delay.
		if !out.fits(1 + int(truth(d.Excuse != ""))) {
			continue
		}
		out.add(kafkaLagSeconds, d.Waited.Seconds(), d.Group, d.Topic)
		if d.Excuse != "" {
			out.add(kafkaLagExcused, 1, d.Group, d.Topic, string(d.Excuse))
		}
	}
}
