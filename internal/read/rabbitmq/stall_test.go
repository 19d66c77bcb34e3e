package rabbitmq_test

import (
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

func TestStalls(t *testing.T) {
	s := newStage(t)
	s.cfg.Overrides = []config.QueueOverride{{Queue: pattern.Must("vital")[0], AlwaysOn: new(true)}, {StallAfter: new(12 * time.Second)}}
	s.queues("hung", "stopped", "vital", "audit", "not-due", "healthy", "unlimited", "shared")
	s.Queue("quorum", args("queue-type", "quorum"))
	s.Queue("stream", args("queue-type", "stream"))
	s.Queue("read", args("queue-type", "stream"))
	for queue, prefetch := range map[string]int{"hung": 1, "quorum": 10, "stream": 1, "not-due": 10_000, "unlimited": 0, "shared": 0} {
		s.Consume(queue, prefetch, always(lab.Hold))
	}
	s.Consume("healthy", 10, always(lab.Ack))
	s.Consume("shared", 0, always(lab.Ack))
	s.Consume("read", 10, always(lab.Ack))
	stop := s.Consume("stopped", 1, always(lab.Hold))
	for _, queue := range []string{"hung", "stopped", "vital", "audit", "not-due", "healthy", "quorum", "stream", "read", "unlimited", "shared"} {
		s.Traffic(queue, 4)
	}
	s.await("the consumer to be seen", func() bool { return s.has("queue_stalled", "stopped") })
	stop()

	for queue, cause := range map[string]string{"hung": "blocked", "quorum": "blocked", "stream": "blocked", "stopped": "no_consumer", "vital": "down", "unlimited": "blocked", "shared": "blocked"} {
		s.awaitValue(1, "stall_info", queue, "cause", cause)
		s.expect(1, "queue_stalled", queue)
	}
	for _, queue := range []string{"not-due", "healthy", "read"} {
		s.expect(0, "queue_stalled", queue)
	}
	if s.has("queue_stalled", "audit") || !s.hasFinding("RabbitMQQueueStalled", "hung", "critical") || !s.hasFinding("RabbitMQConsumerStopped", "stopped", "warning") {
		s.fail("findings: %+v", s.source.Report().Findings)
	}
	for _, f := range s.source.Report().Findings {
		if (f.Queue == "unlimited" || f.Queue == "shared") && f.Cause == "blocked" && !strings.Contains(f.Gist, `on host "127.0.0.1"`) {
			t.Errorf("the page for %s names no consumer: %s", f.Queue, f.Gist)
		}
	}
	age := func(queue string) float64 {
		return float64(s.source.Report().Health.At.Unix()) - s.get("queue_oldest_message_timestamp_seconds", queue)
	}
	if !(age("unlimited") >= 10 && age("quorum") >= 10 && age("healthy") < age("unlimited")) {
		s.fail("the oldest messages have the wrong ages")
	}
	s.Consume("vital", 10, always(lab.Ack))
	s.await("the stall to end", func() bool { return s.get("queue_stalled", "vital") == 0 && !s.has("queue_waiting_messages", "vital") })
}

func TestLoss(t *testing.T) {
	s := newStage(t)
	s.queues("rejecting", "backlog", "purged")
	s.Queue("unrouted", args(dlx, "missing"))
	s.Queue("limited", args("queue-type", "quorum", "delivery-limit", 5))
	s.Publish("backlog", 200, lab.Poison, nil)
	s.Publish("purged", 1000, lab.Healthy, nil)
	s.awaitRead()

	s.rejectAll("rejecting", 300)
	s.rejectAll("unrouted", 40)
	s.Consume("backlog", 1, always(lab.Reject))
	s.RequeueLoop("limited")
	stop := s.Consume("purged", 250, always(lab.Hold))
	// What is delivered, given back and purged before the statistics show any of it looks just like rejects.
	s.await("the consumer to be seen", func() bool { return s.Ready("purged") == 750 && s.has("queue_stalled", "purged") })
	stop()
	s.await("the prefetch to be back", func() bool { return s.Ready("purged") == 1000 })
	s.Purge("purged")

	for queue, lost := range map[string]float64{"rejecting": 300, "backlog": 200, "unrouted": 40, "limited": 1} {
		s.awaitValue(lost, "discarded_total", queue)
	}
	s.during(settling/2, "a purge is no loss", func() bool { return s.get("discarded_total", "purged") == 0 })
	if !s.hasFinding("RabbitMQMessagesLost", "limited", "warning") || s.get("failed_total", "rejecting") != 300 {
		s.fail("the loss lacks its finding, or the failures their count")
	}
}
