package flood

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func headers(pairs ...string) (all []snapshot.Header) {
	for i := 0; i < len(pairs); i += 2 {
		all = append(all, snapshot.Header{Name: pairs[i], Value: []byte(pairs[i+1])})
	}
	return all
}

// Each dead letter is of offset 7 in partition 2 of orders, and has one header of the application's.
func TestEachKafkaFrameworkGivesItsOriginAndLosesItsHeaders(t *testing.T) {
	two, seven := string(binary.BigEndian.AppendUint32(nil, 2)), string(binary.BigEndian.AppendUint64(nil, 7))
	for name, failure := range map[string][]snapshot.Header{
		"Spring Kafka": headers("kafka_dlt-original-topic", "orders", "kafka_dlt-original-partition", two, "kafka_dlt-original-offset", seven,
			"kafka_dlt-exception-stacktrace", "", "kafka_dlt-key-exception-fqcn", "", "kafka_deliveryAttempt", two),
		"Spring's retry topics": headers("kafka_original-topic", "orders", "kafka_original-partition", two, "kafka_original-offset", seven,
			"kafka_original-topic", "orders-retry", "kafka_original-partition", "\x00\x00\x00\x00", "kafka_exception-message", "",
			"retry_topic-attempts", two, "retry_topic-backoff-timestamp", seven, "kafka_dlt-original-consumer-group", "billing"),
		"Spring Cloud Stream": headers("x-original-topic", "orders", "x-original-partition", two, "x-original-offset", seven,
			"x-original-timestamp", seven, "x-original-timestamp-type", "", "x-exception-fqcn", "", "x-exception-message", ""),
		"Connect":            headers("__connect.errors.topic", "orders", "__connect.errors.partition", "2", "__connect.errors.offset", "7", "__connect.errors.stage", ""),
		"Streams":            headers("__streams.errors.topic", "orders", "__streams.errors.partition", "2", "__streams.errors.offset", "7", "__streams.errors.message", ""),
		"share groups":       headers("__dlq.errors.topic", "orders", "__dlq.errors.partition", "2", "__dlq.errors.offset", "7", "__dlq.errors.group", "billing"),
		"Quarkus":            headers("dead-letter-topic", "orders", "dead-letter-partition", "2", "dead-letter-offset", "7", "dead-letter-reason", "", "delayed-retry-count", "2"),
		"Karafka":            headers("source_topic", "orders", "source_partition", "2", "source_offset", "7", "source_attempts", "3", "source_consumer_group", "billing"),
		"Karafka before 2.5": headers("original_topic", "orders", "original_partition", "2", "original_offset", "7", "original_attempts", "3"),
		"Wolverine": headers("original-destination", "kafka://topic/orders", "original-partition", "2", "original-offset", "7",
			"exception-type", "System.Exception", "exception-stack", "", "attempts", "3"),
	} {
		own := headers("x-original-sender", "shop")
		record := snapshot.Record{Headers: append(failure, own...)}
		letter := OfRecord(0, record)
		if letter.Source != "orders" || !reflect.DeepEqual(letter.Example.Origin, &Position{2, 7}) {
			t.Errorf("%s: source %q, origin %v", name, letter.Source, letter.Example.Origin)
		}
		if got := framework.WithoutFailure(record.Headers); !reflect.DeepEqual(got, own) {
			t.Errorf("%s keeps %q", name, got)
		}
	}
}

func TestAnApplicationKeepsHeadersThatAnotherFrameworkWouldUse(t *testing.T) {
	own := headers("source_topic", "upstream", "attempts", "1", "exception-type", "none", "retry_count", "0")
	if got := framework.WithoutFailure(append(headers("__connect.errors.topic", "orders"), own...)); !reflect.DeepEqual(got, own) {
		t.Errorf("keeps %q", got)
	}
}

func TestAnApplicationsOwnSourceTopicIsNoOrigin(t *testing.T) {
	for _, own := range [][]snapshot.Header{
		headers("source_topic", "upstream"),
		headers("original_topic", "upstream"),
		headers("source_topic", "upstream", "source_partition", "2", "source_offset", "7"), // piped on by Karafka, without a failure
	} {
		if source := OfRecord(0, snapshot.Record{Headers: own}).Source; source != "" {
			t.Errorf("%q: source %q", own, source)
		}
		if got := framework.WithoutFailure(own); !reflect.DeepEqual(got, own) {
			t.Errorf("%q keeps %q", own, got)
		}
	}
}

func TestTheQueueThatAMessageDiedIn(t *testing.T) {
	route := Router{
		Reach: func(exchange, _ string) []string {
			return map[string][]string{"one": {"orders"}, "many": {"audit", "orders", "orders.billing"}, "others": {"audit", "mail"}}[exchange]
		},
		DeadLetters: func(queue, _ string) []string {
			return map[string][]string{"work": {"orders.billing.dlq"}, "key": {"orders.billing.dlq"}, "wait": {"work"}}[queue]
		},
	}
	spring := func(exchange string) []snapshot.Header {
		return headers("x-original-exchange", exchange, "x-original-routingKey", "key")
	}
	expired, rejected := snapshot.Death{Queue: "wait", Reason: "expired"}, snapshot.Death{Queue: "work", Reason: "rejected"}
	for name, c := range map[string]struct {
		message snapshot.Peeked
		want    string
	}{
		"no headers":                  {snapshot.Peeked{}, ""},
		"expired":                     {snapshot.Peeked{Deaths: []snapshot.Death{expired}}, "wait"},
		"delayed, then rejected":      {snapshot.Peeked{Deaths: []snapshot.Death{rejected, expired}}, "work"},
		"parked after a retry cycle":  {snapshot.Peeked{Deaths: []snapshot.Death{expired, rejected}}, "work"},
		"rejected in the error queue": {snapshot.Peeked{Deaths: []snapshot.Death{{Queue: "orders.billing.dlq", Reason: "rejected"}, rejected}}, "work"},
		"Spring, after a delay":       {snapshot.Peeked{Headers: spring("one"), Deaths: []snapshot.Death{expired}}, "orders"},
		"a header against x-death":    {snapshot.Peeked{Headers: headers("NServiceBus.FailedQ", "payouts"), Deaths: []snapshot.Death{rejected}}, "work"},
		"two frameworks disagree":     {snapshot.Peeked{Headers: append(spring("one"), headers("NServiceBus.FailedQ", "payouts")...)}, ""},
		"two feeders are named":       {snapshot.Peeked{Headers: spring(""), Deaths: []snapshot.Death{rejected}}, ""},
		"Spring's against x-death":    {snapshot.Peeked{Headers: spring("one"), Deaths: []snapshot.Death{rejected}}, "work"},
		"a publisher's own x-death":   {snapshot.Peeked{Deaths: []snapshot.Death{{Queue: "work", Reason: "expired"}, {Queue: "payouts", Reason: "rejected"}}}, "work"},
		"Spring, replayed by a run":   {snapshot.Peeked{Headers: spring("poisonwatch-replay.abcd2345.mail.out")}, "mail.out"},
		"Spring, default exchange":    {snapshot.Peeked{Headers: spring("")}, "key"},
		"Spring, a namesake of many":  {snapshot.Peeked{Headers: spring("many")}, "orders.billing"},
		"Spring, ambiguous":           {snapshot.Peeked{Headers: spring("others")}, ""},
		"Spring, replayed before":     {snapshot.Peeked{Headers: spring(ReplayExchange("mail.out"))}, "mail.out"},
		"Spring, too long a name":     {snapshot.Peeked{Headers: spring(ReplayExchange(strings.Repeat("q", 250)))}, ""},
		"NServiceBus":                 {snapshot.Peeked{Headers: headers("NServiceBus.FailedQ", "Sales")}, "Sales"},
		"Rebus":                       {snapshot.Peeked{Headers: headers("rbs2-source-queue", "sales")}, "sales"},
		"MassTransit":                 {snapshot.Peeked{Headers: headers("MT-Fault-InputAddress", "rabbitmq://host/shop/submit-order?bind=true")}, "submit-order"},
		"Wolverine":                   {snapshot.Peeked{Headers: headers("original-destination", "rabbitmq://queue/incoming")}, "incoming"},
	} {
		if got := OfMessage(c.message, "orders.billing.dlq", route).Source; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestSorterKeepsEachGroupsSpanAndEarliestExample(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0).UTC() }
	var s Sorter
	for _, second := range []int64{20, 10, 30} {
		s.Add(Letter{Class: "A", Source: "orders", Time: at(second), Example: Example{MessageID: fmt.Sprint(second)}})
	}
	s.Add(Letter{Class: "A", Source: "orders"})
	s.Add(Letter{Class: "A", Source: "mail"})
	want := []Group{
		{Exception: "A", Source: "orders", Count: 4, First: at(10), Last: at(30), Example: Example{MessageID: "10"}},
		{Exception: "A", Source: "mail", Count: 1},
	}
	if got := s.Groups(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	for i := range 3 * maxGroups {
		s.Add(Letter{Class: fmt.Sprint("C", i)})
	}
	if got := s.Groups(); len(got) != maxGroups+1 || got[0].Exception != Others || got[0].Count != 2*maxGroups+2 {
		t.Errorf("%d groups, the first is %+v", len(got), got[0])
	}
}

func TestSuspectsAreTheFewBrokenRecordsOfWholeBatches(t *testing.T) {
	s := Suspects{Topic: "sink-dlq"}
	add := func(class, source string, offset int64, value string) {
		letter := Letter{Class: class, Source: source, Example: Example{At: &Position{0, 9}, Origin: &Position{1, offset}}}
		s.Add(letter, snapshot.Record{Value: []byte(value)})
	}
	for offset := range int64(750) {
		order, user := fmt.Sprintf(`{"amount":%d}`, offset), fmt.Sprintf(`{"name":"n%d"}`, offset)
		switch offset {
		case 100:
			order = `{"amount":"twelve"}`
		case 600:
			order, user = `{"amou`, `{"name":7}`
		}
		add("java.sql.BatchUpdateException", "orders", offset, order)
		add("java.sql.BatchUpdateException", "users", offset, user)
		add("java.net.SocketTimeoutException", "orders", offset+1000, order)
		add("com.acme.ParseException", "mail", offset, `{"all of them are cut sh`)
	}
	named, total := s.Found()
	var got []string
	for _, suspect := range named {
		got = append(got, fmt.Sprint(suspect.Topic, " ", suspect.Offset))
	}
	if want := []string{"orders 100", "orders 600", "users 600"}; total != 3 || !reflect.DeepEqual(got, want) {
		t.Errorf("got %d: %q", total, got)
	}
}
