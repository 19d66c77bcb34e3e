package rabbitmq_test

import (
	"strings"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// rejectAll publishes n messages to a work queue, and has them rejected by a consumer that stays.
func (s *stage) rejectAll(work string, n int) {
	s.Consume(work, 1, always(lab.Reject))
	s.Publish(work, n, lab.Poison, nil)
}

func TestBoundOfAQuorumQueueThatRefuses(t *testing.T) {
	s := newStage(t)
	refusing := args("queue-type", "quorum", "max-length", 5, "overflow", "reject-publish")
	for _, name := range []string{"patient", "shared"} {
		s.Queue(name+".dlq", refusing)
		s.Queue(name, args("queue-type", "quorum", dlx, "", dlk, name+".dlq", "dead-letter-strategy", "at-least-once", "overflow", "reject-publish"))
		s.rejectAll(name, 100)
	}
	s.Queue("hasty", args(dlx, "", dlk, "shared.dlq"))
	s.rejectAll("hasty", 20)
	all := func(name string) float64 {
		return s.get("error_queue_messages", name+".dlq") + s.get("dead_letters_held", name)
	}
	s.await("every dead letter to be kept or held", func() bool { return all("patient") == 100 && all("shared") == 120 })

	// Fed at least once, the queue is bounded and full, and its feeder holds the rest. Drop-head would delete those.
	s.expect(0, "error_queue_unbounded", "patient.dlq")
	s.expect(1, "error_queue_full", "patient.dlq")
	if out := s.explain("patient.dlq"); strings.Contains(out, "set_policy") || !s.hasFinding("RabbitMQDeadLettersHeld", "patient", "warning") {
		s.fail("want no policy, and a finding of the held messages")
	}

	// At-most-once dead letters pass the limit. The policy that stops them says first what it costs.
	s.expect(1, "error_queue_unbounded", "shared.dlq")
	out := s.explain("shared.dlq")
	if warning := strings.Index(out, "deletes 115 messages"); warning < 0 || warning > strings.Index(out, "set_policy") {
		t.Error("no warning with the count comes before the command")
	}
}
