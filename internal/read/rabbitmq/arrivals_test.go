package rabbitmq_test

import (
	"slices"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/findings"
)

// settling outlasts every delay in the count of arrivals.
const settling = 22 * time.Second

// awaitArrivals waits for a count, and fails if the counter falls or overshoots on the way.
func (w *watcher) awaitArrivals(queue string, want float64) {
	w.t.Helper()
	last := w.get("dead_letters_total", queue)
	w.await("the arrivals", func() bool {
		now := w.get("dead_letters_total", queue)
		if now < last || now > want {
			w.fail("the count went from %v to %v, on the way to %v", last, now, want)
		}
		last = now
		return now == want
	})
}

func (w *watcher) arrivalsStay(queue string, want float64) {
	w.t.Helper()
	w.during(settling, "the count stays", func() bool { return w.get("dead_letters_total", queue) == want })
}

func (w *watcher) hasFinding(alert, queue string, severity findings.Severity) bool {
	return slices.ContainsFunc(w.source.Report().Findings, func(f findings.Finding) bool {
		return f.Alert == alert && f.Queue == queue && f.Severity == severity
	})
}

func TestArrivalsThroughPurgeAndRedeclare(t *testing.T) {
	s := newStage(t)
	s.ErrorQueue("work", "dead", nil)
	s.Flood("work", 40)
	s.awaitValue(40, "error_queue_messages", "dead")
	s.source = nil // an exporter that starts now
	s.poll()
	s.expect(0, "dead_letters_total", "dead")

	s.Flood("work", 1000)
	s.awaitArrivals("dead", 1000)
	if !s.hasFinding("RabbitMQDeadLetterFlood", "dead", findings.Critical) || !s.hasFinding("RabbitMQErrorQueueUnbounded", "dead", findings.Warning) {
		s.fail("findings: %+v", s.source.Report().Findings)
	}
	s.Publish("dead", 50, lab.Poison, lab.StackTrace())
	s.awaitValue(1090, "error_queue_messages", "dead")
	s.awaitArrivals("dead", 1050)

	s.Purge("dead")
	s.awaitValue(0, "error_queue_messages", "dead")
	s.Flood("work", 30)
	s.awaitArrivals("dead", 1080)

	s.Delete("dead")
	s.poll()
	s.ErrorQueue("work", "dead", nil)
	s.Flood("work", 5)
	s.awaitArrivals("dead", 1085)
	s.expect(0, "dead_letters_lower_bound", "dead")
}

func TestArrivalsInAConsumedQueue(t *testing.T) {
	s := newStage(t)
	s.ErrorQueue("work", "dead", nil)
	s.Flood("work", 500)
	s.awaitValue(500, "error_queue_messages", "dead")
	s.source = nil
	s.poll()
	s.Consume("dead", 10, always(lab.Ack)) // replaying the backlog is no arrival
	s.Flood("work", 100)
	s.Publish("dead", 20, lab.Poison, nil)
	s.awaitArrivals("dead", 120)
	s.arrivalsStay("dead", 120)
}

func TestArrivalsInAFullQueue(t *testing.T) {
	s := newStage(t)
	s.awaitRead()
	s.ErrorQueue("work", "dead", args("max-length", 500))
	s.Flood("work", 600) // before the exporter has seen either queue
	s.awaitArrivals("dead", 600)
	s.expect(1, "error_queue_full", "dead")
	s.expect(1, "dead_letters_lower_bound", "dead")

	s.Flood("work", 1000)
	s.awaitArrivals("dead", 1600)

	// Messages that a consumer holds, and then gives back, were not rejected.
	s.Publish("work", 250, lab.Healthy, nil)
	stop := s.Consume("work", 250, always(lab.Hold))
	time.AfterFunc(settling/4, stop)
	s.arrivalsStay("dead", 1600)
}

func TestArrivalsThatExpire(t *testing.T) {
	s := newStage(t)
	s.ErrorQueue("work", "dead", args("message-ttl", 1))
	s.awaitRead()
	s.Flood("work", 70)
	s.Publish("dead", 30, lab.Poison, nil)
	s.awaitArrivals("dead", 100)
	s.expect(1, "dead_letters_lower_bound", "dead")
}
