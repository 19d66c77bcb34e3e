package findings

import (
	"fmt"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/queuewatch"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func classicQueue(vhost, name string, depth snapshot.Depth, counters snapshot.Counters) snapshot.Queue {
	return snapshot.Queue{
		QueueID: snapshot.QueueID{VHost: vhost, Name: name}, Type: snapshot.Classic, Policy: &snapshot.QueueSettings{}, Depth: &depth, Counters: &counters,
	}
}

// watchQueues polls every 15 s for a time, and returns the last poll's findings as "severity title vhost/queue".
func watchQueues(settings Settings, length time.Duration, at func(second int64) []snapshot.Queue) (lines []string) {
	tracker, source := queuewatch.NewTracker(config.DefaultRabbitMQ(&url.URL{}).Verdicts()), Source{}
	for second := int64(0); second <= int64(length.Seconds()); second += 15 {
		previous := source
		source = Source{Settings: settings, Health: snapshot.Health{At: time.Unix(1_800_000_000+second, 0), Up: true}}
		source.AddRabbitMQ(nil, tracker.Judge(snapshot.RabbitMQ{Health: source.Health, Queues: at(second)}))
		source.Conclude(&previous)
	}
	for _, f := range source.Findings {
		lines = append(lines, fmt.Sprintf("%s %s %s/%s", f.Severity, f.Title, f.VHost, f.Queue))
	}
	return lines
}

func TestManyMildFindingsAreOneLine(t *testing.T) {
	got := watchQueues(Settings{}, 0, func(int64) (queues []snapshot.Queue) {
		for i := range int64(1501) {
			queues = append(queues, classicQueue("v", fmt.Sprint(i, ".dlq"), snapshot.Depth{Messages: i / 1500 * 100}, snapshot.Counters{}))
		}
		return queues
	})
	if want := []string{"info Unbounded error queue (1,500 queues) v/0.dlq", "warning Unbounded error queue v/1500.dlq"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAnErrorQueueThatReplayHasEmptiedIsNoRisk(t *testing.T) {
	for left, want := range map[int64]string{0: "info", 5: "warning"} {
		got := watchQueues(Settings{}, 5*time.Minute, func(s int64) []snapshot.Queue {
			q := classicQueue("v", "pay.dlq", snapshot.Depth{Messages: 20}, snapshot.Counters{})
			if q.Type, q.Arguments.DeliveryLimit = snapshot.Quorum, new(int64(20)); s >= 60 {
				q.Depth.Messages, *q.Counters = left, snapshot.Counters{Delivered: 40, Redelivered: 20, Settled: 20 - left}
			}
			return []snapshot.Queue{q}
		})
		if !slices.Contains(got, want+" Dead letters would vanish v/pay.dlq") {
			t.Errorf("with %d left: %q", left, got)
		}
	}
}

// A consumer over AMQP 1.0 or MQTT works through a backlog, and moves no counter.
func TestUncountedConsumersRaiseNothing(t *testing.T) {
	for name, earlier := range map[string]snapshot.Counters{"after one fetch": {Delivered: 1, Fetched: 1}, "after another consumer": {Delivered: 500, Settled: 500}} {
		got := watchQueues(Settings{}, time.Hour, func(s int64) []snapshot.Queue {
			return []snapshot.Queue{classicQueue("v", "q", snapshot.Depth{Messages: 9000 - s, Unacked: 10, Consumers: 1}, earlier)}
		})
		if len(got) > 0 {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestFindingsOfAQueuesFlow(t *testing.T) {
	hung := func(int64) []snapshot.Queue {
		return []snapshot.Queue{classicQueue("v", "q", snapshot.Depth{Messages: 431, Unacked: 1, Consumers: 1}, snapshot.Counters{Delivered: 1})}
	}
	// Each second has 10 messages, all acknowledged. Some are first returned, or republished to the error queue.
	steady := func(returned, republished int64) func(int64) []snapshot.Queue {
		return func(s int64) []snapshot.Queue {
			return []snapshot.Queue{
				classicQueue("v", "q", snapshot.Depth{Consumers: 1}, snapshot.Counters{Published: 10 * s, Delivered: (10 + returned) * s, Redelivered: returned * s, Settled: 10 * s}),
				classicQueue("v", "q.dlq", snapshot.Depth{}, snapshot.Counters{Published: republished * s}),
			}
		}
	}
	lowFlood := func(vhost string) Settings {
		return Settings{Alerting: config.Alerting{Overrides: []config.AlertOverride{{
			Label: "queue", Pattern: pattern.Must("*")[0], VHost: pattern.Must(vhost)[0], AlertSettings: config.AlertSettings{FloodPerMinute: new(int64(50))},
		}}}}
	}
	for name, c := range map[string]struct {
		settings Settings
		length   time.Duration
		at       func(int64) []snapshot.Queue
		want     string
	}{
		"hung, in a short watch":     {Settings{Suspects: true}, 30 * time.Second, hung, "suspect Queue stood still v/q"},
		"hung, within its patience":  {Settings{}, 39 * time.Minute, hung, "info Slow consumer v/q"},
		"hung, past its patience":    {Settings{}, 41 * time.Minute, hung, "warning Consumer stuck v/q"},
		"one turn among ten":         {Settings{}, 6 * time.Minute, steady(1, 0), "warning Messages keep coming back v/q"},
		"all are republished":        {Settings{}, 3 * time.Minute, steady(0, 10), "critical Every message fails v/q"},
		"one in ten is republished":  {Settings{}, 6 * time.Minute, steady(0, 1), "warning Many messages fail v/q"},
		"an override for its vhost":  {lowFlood("v"), 2 * time.Minute, steady(0, 1), "critical Dead-letter flood v/q.dlq"},
		"an override for some other": {lowFlood("w"), 2 * time.Minute, steady(0, 1), "info Dead letters arriving v/q.dlq"},
	} {
		if got := watchQueues(c.settings, c.length, c.at); !slices.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
