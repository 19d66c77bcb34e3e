package collectors

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/backlog"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

var (
	kafkaLagSeconds = metric("kafka_topic_lag_seconds", "consumergroup topic",
		"How long the group's oldest unread record in the topic has waited, within 25% or one poll. 0 when caught up. Absent without a commit, or while the age is not known.")
	kafkaLagExcused = metric("kafka_topic_lag_excused_info", "consumergroup topic reason",
		"Always 1. Why a lag in seconds raises no ticket: idle, abandoned, retry, stalled or tolerated. Absent if there is no such reason, or the lag is 0.")
)

// delays returns the lag in seconds of every group and topic for which it is known.
func (k *kafkaPoller) delays(snap *snapshot.Kafka, judged *kafkaResult) []backlog.Delay {
	failing := map[[2]string]bool{}
	for _, topic := range judged.letters.Topics {
		for _, f := range topic.Failing {
			failing[[2]string{f.Group, f.Source}] = true
		}
	}
	topics := 0
	for _, g := range judged.stalls.Groups {
		topics += len(g.Topics)
	}
	delays := make([]backlog.Delay, 0, topics)
	for _, g := range judged.stalls.Groups {
		for i := range g.Topics {
			t := &g.Topics[i]
			read := snap.GroupTopic(g.Name, t.Name)
			if read == nil {
				continue
			}
			if waited, known := k.backlogs.Waited(read, t.Drained); known {
				delays = append(delays, backlog.Delay{Group: g.Name, Topic: t.Name, Waited: waited, Excuse: k.excuse(t, waited, failing[[2]string{g.Name, t.Name}])})
			}
		}
	}
	return delays
}

func (k *kafkaPoller) excuse(t *stall.Topic, waited time.Duration, failing bool) backlog.Excuse {
	// A retry topic's records are meant to wait. Half as long again allows for the error in their age.
	retryDelay, isRetry := k.tally.RetryDelay(t.Name)
	switch {
	case waited == 0:
		return ""
	case t.Idle:
		return backlog.Idle
	case t.Abandoned:
		return backlog.Abandoned
	case t.RetryNotDue || isRetry && (retryDelay == 0 || waited < retryDelay*3/2):
		return backlog.Retry
	case t.Stalled || failing:
		return backlog.Stalled
	case t.Lag <= t.Rule.ToleratedLag || t.Rule.Exact && waited < t.Rule.StallAfter:
		return backlog.Tolerated
	default:
		return ""
	}
}

func collectDelays(out *series, delays []backlog.Delay) {
	for _, d := range delays {
		// The two go together, or the cap would turn an excused lag into a ticket.
		if !out.fits(1 + int(truth(d.Excuse != ""))) {
			continue
		}
		out.add(kafkaLagSeconds, d.Waited.Seconds(), d.Group, d.Topic)
		if d.Excuse != "" {
			out.add(kafkaLagExcused, 1, d.Group, d.Topic, string(d.Excuse))
		}
	}
}
