package deadletter

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func springLetter(source, group string, offset int64) []snapshot.Header {
	return headers(
		"kafka_dlt-original-topic", source, "kafka_dlt-original-partition", "\x00\x00\x00\x00",
		"kafka_dlt-original-offset", string(binary.BigEndian.AppendUint64(nil, uint64(offset))),
		"kafka_dlt-original-consumer-group", group, "kafka_dlt-exception-fqcn", "a.BadDate",
	)
}

func springRetry(due time.Time) []snapshot.Header {
	millis := binary.BigEndian.AppendUint64(nil, uint64(due.UnixMilli()))[2:]
	return headers("kafka_original-topic", "orders", "kafka_exception-fqcn", "a.BadDate", "retry_topic-backoff-timestamp", string(millis))
}

func TestTopicsAreFoundByTheirNewestRecord(t *testing.T) {
	start := newCluster(Settings{}).now
	for name, c := range map[string]struct {
		newest []snapshot.Header
		want   bool
	}{
		"failed-messages-01":       {springLetter("orders", "billing", 7), true},
		"quarantine.events":        {headers("__connect.errors.topic", "orders", "__connect.errors.stage", "VALUE_CONVERTER"), true},
		"stream-officers-invalid":  {headers("__streams.errors.exception", "a.Bad: no"), true},
		"parking-lot-orders":       {headers("__dlq.errors.topic", "orders", "__dlq.errors.group", "queue"), true},
		"karafka-graveyard":        {headers("source_topic", "orders", "source_attempts", "3"), true},
		"orders-gave-up":           {springRetry(start), true},
		"orders-later":             {springRetry(start.Add(time.Hour)), false},
		"orders-retry-0":           {springLetter("orders", "billing", 7), false},
		"replayed":                 {springLetter("replayed", "billing", 7), false},
		"eu.mirrored":              {springLetter("mirrored", "billing", 7), false},
		"order-rejected":           {headers("event-type", "OrderRejected"), false},
		"stock.reservation.failed": {nil, false},
		"karafka-piped":            {headers("source_topic", "orders", "source_offset", "3"), false},
		"error-log":                {headers("exception-type", "System.FormatException"), false},
	} {
		cluster := newCluster(Settings{}, name, "orders")
		cluster.write(name, c.newest)
		cluster.topics[name].logs[0] += strings.Repeat("a", 40) + "m" // behind an aborted transaction
		cluster.poll()
		got := cluster.poll().Topics
		if found := len(got) == 1 && got[0].Total == 0; found != c.want {
			t.Errorf("%s: got %+v, want found %v", name, got, c.want)
		}
		if before := cluster.sampled; !c.want {
			cluster.write(name, nil)
			if cluster.poll(); cluster.sampled != before {
				t.Errorf("%s was looked at again", name)
			}
		}
	}
}

func TestAnEmptyTopicIsLookedAtWithItsFirstRecord(t *testing.T) {
	c := newCluster(Settings{}, "orders", "quarantine")
	c.poll()
	for offset := range int64(3) {
		c.write("quarantine", springLetter("orders", "billing", offset))
	}
	c.poll()
	got := c.poll().Topics
	if len(got) != 1 || got[0].Total != 3 || !slices.Equal(got[0].Sources, []string{"orders"}) {
		t.Fatalf("got %+v, want 3 from orders", got)
	}

	// So it was an ordinary topic, into which an application had copied the headers of replayed records.
	for range 2000 {
		c.write("quarantine", nil)
	}
	if got := c.poll().Topics; len(got) != 0 {
		t.Errorf("ordinary records count as %d dead letters", got[0].Total)
	}
}

func TestRetryDelay(t *testing.T) {
	c := newCluster(Settings{}, "orders", "orders-later", "orders-retry-1")
	c.write("orders", nil)
	c.write("orders-later", springRetry(c.now.Add(15*time.Second+time.Hour)))
	c.poll()
	for topic, want := range map[string]time.Duration{"orders": -1, "orders-later": time.Hour, "orders-retry-1": 0} {
		if got, isRetry := c.tally.RetryDelay(topic); isRetry != (want >= 0) || isRetry && got != want {
			t.Errorf("%s: got %v and %v, want %v", topic, got, isRetry, want)
		}
	}
}

func TestDeadLetteredIsKnownAfterARestart(t *testing.T) {
	c := newCluster(Settings{}, "orders", "parcels", "shared-dlq")
	c.topics["orders"].commits = map[string]int64{"billing": 5, "audit": 5}
	c.topics["parcels"].commits = map[string]int64{"shipping": 5}
	c.write("shared-dlq", springLetter("orders", "billing", 5))
	for _, source := range []string{"orders", "parcels"} { // Streams names no group
		c.write("shared-dlq", headers("__streams.errors.topic", source, "__streams.errors.partition", "0", "__streams.errors.offset", "6"))
	}
	c.poll()
	for _, q := range []struct {
		group, topic string
		offset       int64
		want         bool
	}{
		{"billing", "orders", 5, true}, {"audit", "orders", 5, false}, {"billing", "orders", 6, false}, {"shipping", "parcels", 6, true},
	} {
		if got := c.tally.DeadLettered(q.group, q.topic, 0, q.offset); got != q.want {
			t.Errorf("%+v: got %v", q, got)
		}
	}
	c.topics["orders"].id++
	if c.poll(); c.tally.DeadLettered("billing", "orders", 0, 5) {
		t.Error("a dead letter speaks for a topic that was made again")
	}
}
