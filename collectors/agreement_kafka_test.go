package collectors

import (
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/backlog"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/deadletter"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// kafkaVerdicts is a timeline of verdicts, which fill writes into each poll's result.
func kafkaVerdicts(fill func(r *kafkaResult, elapsed time.Duration)) timeline {
	return func(elapsed time.Duration) result {
		r := &kafkaResult{polled: snapshot.Health{At: promtoolStart.Add(elapsed), Up: true}, stalls: stall.Verdicts{Complete: true}}
		fill(r, elapsed)
		return r
	}
}

func oneGroup(topic stall.Topic) []stall.Group {
	topic.Name, topic.HasLag, topic.Lag, topic.Watched = "orders", true, 6, 1
	return []stall.Group{{Name: "billing", Idle: topic.Idle, Topics: []stall.Topic{topic}}}
}

func kafkaTimelines(thresholds alerts.Thresholds) map[string]timeline {
	timelines := map[string]timeline{
		"idle": kafkaVerdicts(func(r *kafkaResult, _ time.Duration) { r.stalls.Groups = oneGroup(stall.Topic{Idle: true}) }),
		"lost to retention": kafkaVerdicts(func(r *kafkaResult, _ time.Duration) {
			r.stalls.Groups = oneGroup(stall.Topic{LossAt: promtoolStart})
		}),
		"all failing": kafkaVerdicts(func(r *kafkaResult, elapsed time.Duration) {
			topic := deadLettersAt(60, elapsed)
			topic.Failing = []deadletter.Failing{{Source: "orders", Since: promtoolStart, Letters: topic.Total}}
			r.letters.Topics = []deadletter.Topic{topic}
		}),
	}
	for _, cause := range []stall.Cause{stall.Slow, stall.NoConsumer, stall.Blocked, stall.CrashLoop, stall.Down, stall.OutOfRange} {
		timelines[string(cause)] = kafkaVerdicts(func(r *kafkaResult, elapsed time.Duration) {
			r.stalls.Groups = oneGroup(stall.Topic{Stalled: cause != stall.Slow, Notable: true, Partitions: []stall.Partition{{
				Committed: true, LogRead: true, Waiting: true, Commit: 5, Offset: 5, End: 11,
				Stall: &stall.Stall{Cause: cause, Verified: true, Since: promtoolStart, Waited: elapsed},
			}}})
		})
	}
	eitherSide(timelines, "flood", thresholds.Number(alerts.FloodPerMinute), func(perMinute float64) timeline {
		return kafkaVerdicts(func(r *kafkaResult, elapsed time.Duration) {
			r.letters.Topics = []deadletter.Topic{deadLettersAt(perMinute, elapsed)}
		})
	})
	eitherSide(timelines, "transaction", thresholds.Number(alerts.TransactionAge), func(secondsAtTheEnd float64) timeline {
		since := promtoolStart.Add(agreementLength - time.Duration(secondsAtTheEnd)*time.Second)
		return kafkaVerdicts(func(r *kafkaResult, _ time.Duration) {
			if r.polled.At.After(since) {
				r.stalls.Transactions = []stall.Transaction{{Topic: "orders", Held: 3, Since: since, Open: r.polled.At.Sub(since)}}
			}
		})
	})
	eitherSide(timelines, "delay", thresholds.Number(alerts.ConsumerDelay), func(seconds float64) timeline {
		return kafkaVerdicts(func(r *kafkaResult, _ time.Duration) {
			r.delays = []backlog.Delay{{Group: "billing", Topic: "orders", Waited: time.Duration(seconds) * time.Second}}
		})
	})
	return timelines
}

func deadLettersAt(perMinute float64, elapsed time.Duration) deadletter.Topic {
	count := func(window time.Duration) int64 { return int64(perMinute * min(window, elapsed).Minutes()) }
	return deadletter.Topic{Name: "orders.DLT", Total: count(elapsed), Recent: count(deadletter.RecentWindow), LastMinute: count(time.Minute)}
}
