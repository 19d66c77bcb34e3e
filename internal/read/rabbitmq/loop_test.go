package rabbitmq_test

import (
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/findings"
)

func TestLoops(t *testing.T) {
	s := newStage(t)
	s.cfg.LoopAfter = 9 * time.Second
	s.queues("alone", "busy", "crashing", "restarted", "flaky")
	s.Queue("quorum", args("queue-type", "quorum", "delivery-limit", 1_000_000))
	s.Queue("cycled", args(dlx, "", dlk, "lobby"))
	s.Queue("lobby", args("message-ttl", 300, dlx, "", dlk, "cycled"))
	s.ErrorQueue("rejecting", "dead", nil)
	s.awaitRead()

	stop := s.RequeueLoop("alone")
	s.RequeueLoop("quorum")
	s.RequeueLoop("busy")
	s.Traffic("busy", 2)
	s.Publish("crashing", 1, lab.Poison, nil)
	s.CrashLoop("crashing")
	s.Publish("cycled", 1, lab.Poison, nil)
	s.Consume("cycled", 1, always(lab.Reject))

	s.Publish("restarted", 250, lab.Healthy, nil)
	restart := s.Consume("restarted", 250, always(lab.Hold))
	s.await("the prefetch", func() bool { return s.Ready("restarted") == 0 })
	restart()
	s.Consume("restarted", 250, func(lab.Delivery) lab.Outcome {
		time.Sleep(50 * time.Millisecond)
		return lab.Ack
	})
	deliveries := 0
	s.Consume("flaky", 10, func(d lab.Delivery) lab.Outcome {
		if deliveries++; deliveries%3 == 0 && !d.Redelivered {
			return lab.Requeue
		}
		return lab.Ack
	})
	s.Traffic("flaky", 50)
	s.Consume("rejecting", 10, always(lab.Reject))
	s.Traffic("rejecting", 20)

	healthyAreQuiet := func() bool {
		for _, queue := range []string{"restarted", "flaky", "rejecting", "dead", "lobby"} {
			if s.get("redelivery_loop", queue) == 1 {
				s.fail("%s is no loop", queue)
			}
		}
		return true
	}
	for _, queue := range []string{"alone", "quorum", "busy", "crashing", "cycled"} {
		s.await("a loop in "+queue, func() bool { return healthyAreQuiet() && s.get("redelivery_loop", queue) == 1 })
	}
	if !s.hasFinding("RabbitMQRedeliveryLoop", "alone", findings.Critical) || !(s.get("redeliveries_total", "alone") > 10) || s.get("settled_total", "alone") != 0 {
		s.fail("the loop lacks its finding or its counters")
	}
	stop()
	s.await("the loop to end", func() bool { return healthyAreQuiet() && s.get("redelivery_loop", "alone") == 0 })
}

func TestAuditSuspectsAShortLoop(t *testing.T) {
	s := newStage(t)
	s.audit, s.cfg.LoopAfter = true, time.Hour
	s.queues("work")
	s.RequeueLoop("work")
	s.awaitRead()
	s.source = nil
	s.await("a suspect", func() bool { return s.hasFinding("RabbitMQRedeliveryLoop", "work", findings.Suspect) })
	s.expect(0, "redelivery_loop", "work")
}
