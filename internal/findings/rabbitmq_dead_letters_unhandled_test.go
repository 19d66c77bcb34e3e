package findings

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/queuewatch"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// 48 dead letters come in the first hour's second minute, and 2 more after 20 hours. After 25 hours something happens to them.
// The tracker is replaced every hour, and goes on from its memory.
func TestTheTicketForAnErrorQueueEndsWithTheTruth(t *testing.T) {
	for name, c := range map[string]struct {
		change func(since time.Duration, q *snapshot.Queue)
		ending string
	}{
		"replayed": {func(_ time.Duration, q *snapshot.Queue) {
			q.Depth.Messages, *q.Counters = 0, snapshot.Counters{Delivered: 50, Fetched: 5, Settled: 50}
		}, "replayed, dismissed or consumed. None is owed"},
		"the old ones are consumed, and that is counted late": {func(since time.Duration, q *snapshot.Queue) {
			if q.Depth.Messages = 2; since > 0 {
				*q.Counters = snapshot.Counters{Delivered: 48, Settled: 48}
			}
		}, "consumed. That leaves 2 dead letters"},
		"purged": {func(_ time.Duration, q *snapshot.Queue) { q.Depth.Messages = 0 }, "50 dead letters left the queue unhandled"},
		"one false reading": {func(since time.Duration, q *snapshot.Queue) {
			if since == 0 {
				q.Depth.Messages = 0
			}
		}, ""},
		"surveyed": {func(_ time.Duration, q *snapshot.Queue) {
			*q.Counters = snapshot.Counters{Published: 50, Delivered: 50, Fetched: 9, Settled: 50}
		}, ""},
	} {
		source, opened := playErrorQueue(t, c.change)
		var ending string
		for _, f := range source.Ended {
			ending += f.Ending
		}
		if late := opened - 24*time.Hour - time.Minute; late < 0 || late > 30*time.Second || !strings.Contains(ending, c.ending) || (c.ending == "") != (len(source.Ended) == 0) {
			t.Errorf("%s: it opened after %s, and ended %d times: %q", name, opened, len(source.Ended), ending)
		}
	}
}

// playErrorQueue returns the last poll, and when the ticket opened.
func playErrorQueue(t *testing.T, change func(since time.Duration, q *snapshot.Queue)) (Source, time.Duration) {
	const then = 25 * time.Hour
	settings := config.DefaultRabbitMQ(&url.URL{}).Verdicts()
	tracker, source := queuewatch.NewTracker(settings), Source{}
	var opened time.Duration
	for at := time.Duration(0); at < then+10*time.Minute; at += 15 * time.Second {
		if at%time.Hour == 30*time.Minute {
			tracker = recalledTracker(t, settings, tracker.Memory())
		}
		q := classicQueue("v", "q.dlq", snapshot.Depth{Messages: 48*min(1, int64(at/time.Minute)) + 2*int64(at/(20*time.Hour))}, snapshot.Counters{})
		if q.Type = snapshot.Quorum; at >= then {
			change(at-then, &q)
		}
		previous := source
		source = Source{Health: snapshot.Health{At: time.Unix(1_800_000_000, 0).Add(at), Up: true}}
		source.AddRabbitMQ(nil, tracker.Judge(snapshot.RabbitMQ{Health: source.Health, Queues: []snapshot.Queue{q}}))
		source.Conclude(&previous)
		if opened == 0 && slices.ContainsFunc(source.Findings, func(f Finding) bool { return f.Alert == alerts.RabbitMQDeadLettersUnhandled.Name }) {
			opened = at
		}
	}
	return source, opened
}

func recalledTracker(t *testing.T, settings queuewatch.Settings, earlier queuewatch.Memory) *queuewatch.Tracker {
	var memory queuewatch.Memory
	saved, _ := json.Marshal(earlier)
	if err := json.Unmarshal(saved, &memory); err != nil {
		t.Fatal(err)
	}
	tracker := queuewatch.NewTracker(settings)
	tracker.Recall(memory)
	return tracker
}
