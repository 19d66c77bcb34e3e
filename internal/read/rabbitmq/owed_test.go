package rabbitmq_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/findings"
)

// One queue has held a dead letter for two days, which only a sample can tell. It is then consumed. Those of another expire.
func TestDeadLettersAreOwedUntilTheyLeave(t *testing.T) {
	const alert = "RabbitMQDeadLettersUnhandled"
	s := newStage(t)
	s.cfg.SampleHeaders = true
	s.Allow(s.user, ".*")
	s.Queue("old.dlq", nil)
	// RabbitMQ 3.13 drops an entry of x-death that lacks one of these fields.
	death := lab.Table{"queue": "old", "reason": "rejected", "count": int64(1), "exchange": "", "routing-keys": []any{"old"}, "time": time.Now().Add(-48 * time.Hour)}
	s.Publish("old.dlq", 1, lab.Poison, lab.Table{"x-death": []any{death}})
	s.awaitValue(1, "dead_letters_unhandled", "old.dlq")
	s.source = nil // an exporter that starts now
	s.await("the old one's ticket", func() bool { return s.hasFinding(alert, "old.dlq", findings.Warning) })

	s.Queue("left.dlq", args("message-ttl", 40_000))
	s.awaitValue(0, "dead_letters_unhandled", "left.dlq")
	sent := float64(time.Now().Unix())
	s.Publish("left.dlq", 48, lab.Poison, nil)
	s.awaitValue(48, "dead_letters_unhandled", "left.dlq")
	if oldest := s.get("queue_oldest_message_timestamp_seconds", "left.dlq"); !(oldest >= sent) || s.get("dead_letters_deadline_timestamp_seconds", "left.dlq") != oldest+40 {
		s.fail("a wrong age or deadline")
	}
	s.Consume("old.dlq", 1, always(lab.Ack))
	tells := func(list func(findings.Source) []findings.Finding, queue, words string) {
		s.await(words, func() bool {
			return slices.ContainsFunc(list(s.source.Report()), func(f findings.Finding) bool {
				return f.Alert == alert && f.Queue == queue && strings.Contains(f.Evidence+f.Ending, words)
			})
		})
	}
	tells(func(s findings.Source) []findings.Finding { return s.Findings }, "left.dlq", "48 dead letters left the queue unhandled")
	tells(func(s findings.Source) []findings.Finding { return s.Ended }, "old.dlq", "replayed, dismissed or consumed. None is owed")
}
