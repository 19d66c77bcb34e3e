package watch_test

import (
	"context"
	"crypto/rand"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/findings"
)

const (
	deadlineMetric = "kafka_retention_deadline_timestamp_seconds"
	expiring       = "KafkaRecordsExpiring"
	lostRecords    = "KafkaRecordsLostToRetention"
)

// finding returns the open finding of an alert, or nil.
func (w *kafkaWatch) finding(alert string) *findings.Finding {
	all := w.source.Report().Findings
	if i := slices.IndexFunc(all, func(f findings.Finding) bool { return f.Alert == alert }); i >= 0 {
		return &all[i]
	}
	return nil
}

func (w *kafkaWatch) awaitOpen(alert string) *findings.Finding {
	w.Helper()
	lab.Await(w, alert, func() bool { w.poll(); return w.finding(alert) != nil })
	return w.finding(alert)
}

// awaitEnding returns how the open finding of an alert ends.
func (w *kafkaWatch) awaitEnding(alert string) string {
	w.Helper()
	lab.Await(w, "the end of "+alert, func() bool { w.poll(); return w.finding(alert) == nil && len(w.source.Report().LastSeen) == 0 })
	for _, f := range slices.Backward(w.source.Report().Ended) {
		if f.Alert == alert {
			return f.Ending
		}
	}
	w.Fatalf("%s has left no trace", alert)
	return ""
}

// produceAged writes a record of each age to partition 0, and returns the first one's timestamp in seconds.
func (w *kafkaWatch) produceAged(topic string, ages ...time.Duration) float64 {
	w.Helper()
	var records []*kgo.Record
	for i, age := range ages {
		records = append(records, &kgo.Record{Topic: topic, Value: lab.Order(i), Timestamp: time.Now().Add(-age)})
	}
	w.must(w.ProduceRecords(records...))
	return float64(records[0].Timestamp.UnixMilli()) / 1000
}

// A backfill is near its deadline on arrival. The runbook's command saves it, and with a shorter retention the broker does delete it.
func lossByTimeIsAnnounced(apache *lab.ApacheKafka) func(*kafkaWatch) {
	return func(w *kafkaWatch) {
		w.must(w.Stage.CreateTopic("expiry", 1, map[string]string{"retention.ms": "3600000"}))
		w.must(w.Commit("expiry", "expiry", 0, 0))
		w.poll()
		written := w.produceAged("expiry", 50*time.Minute, 49*time.Minute)
		w.awaitOpen(expiring)
		w.pollFor(written+3600, deadlineMetric, "consumergroup", "expiry", "topic", "expiry")

		runbook, err := os.ReadFile("../../alerts/runbooks/" + expiring + ".md")
		w.must(err)
		extend := strings.NewReplacer("ADDRESS", apache.Addr(), "TOPIC", "expiry").Replace(regexp.MustCompile(`(?m)^kafka-configs.*`).FindString(string(runbook)))
		ctx, cancel := context.WithTimeout(w.Context(), 5*time.Minute)
		defer cancel()
		_, err = apache.Shell(ctx, extend)
		w.must(err)
		if ending := w.awaitEnding(expiring); !strings.Contains(ending, "retention was extended") {
			w.Error(ending)
		}
		w.wantAbsent(deadlineMetric)

		w.must(w.Stage.CreateTopic("expiry-soon", 1, map[string]string{"retention.ms": "120000"}))
		w.must(w.Commit("expiry", "expiry-soon", 0, 0))
		w.poll()
		written = w.produceAged("expiry-soon", 100*time.Second, 100*time.Second)
		w.wantLossAnnounced(func() {})
		if ending := w.awaitEnding(expiring); !strings.Contains(ending, "Retention deleted") {
			w.Error(ending)
		}
		if lost := w.finding(lostRecords).Since; float64(lost.Unix()+1) < written+120 {
			w.Errorf("deleted at %v, before the deadline", lost)
		}
	}
}

// wantLossAnnounced takes a step before each poll, until the broker has deleted unread records.
func (w *kafkaWatch) wantLossAnnounced(step func()) (announcement *findings.Finding, stepsBefore int) {
	w.Helper()
	lab.Await(w, "a loss", func() bool {
		step()
		if w.poll(); w.finding(lostRecords) != nil {
			return true
		}
		if announcement == nil {
			announcement, stepsBefore = w.finding(expiring), stepsBefore+1
		}
		return false
	})
	if announcement == nil {
		w.Fatal("the loss was not announced")
	}
	return announcement, stepsBefore
}

func lossBySizeIsAnnounced(w *kafkaWatch) {
	w.must(w.Stage.CreateTopic("full", 1, map[string]string{"retention.bytes": "2000000", "segment.bytes": "1048576"}))
	w.must(w.Commit("full", "full", 0, 0))
	w.poll()
	value := make([]byte, 100_000)
	_, _ = rand.Read(value) // so that it does not compress
	announcement, writtenBefore := w.wantLossAnnounced(func() { w.must(w.Produce("full", 0, value)) })
	// An uneven pace can make the ticket earlier than three quarters of the bytes do, but never later.
	if !strings.Contains(announcement.Evidence, "retention.bytes") || writtenBefore > 15 {
		w.Errorf("after %d of the 20 records that fit: %s", writtenBefore, announcement.Evidence)
	}
}

func expiredDeadLettersAreTold(w *kafkaWatch) {
	w.must(w.Stage.CreateTopic("owed.DLT", 1, map[string]string{"retention.ms": "120000"}))
	w.poll()
	w.produceAged("owed.DLT", 100*time.Second, 100*time.Second, 100*time.Second)
	w.awaitOpen(unhandled)
	w.want(3, "kafka_dead_letters_unhandled")
	w.wantLossTold("deleted 3 dead letters unhandled")
}
