package framework

import (
	"reflect"
	"slices"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func springSet(topic string) []snapshot.Header {
	return headers("kafka_dlt-exception-fqcn", "spring.Failure", "kafka_dlt-original-topic", topic,
		"kafka_dlt-original-partition", "\x00\x00\x00\x02", "kafka_dlt-original-offset", "\x00\x00\x00\x00\x00\x00\x00\x07")
}

func textSet(prefix, topic string) []snapshot.Header {
	return headers(prefix+"topic", topic, prefix+"partition", "2", prefix+"offset", "7")
}

func TestTheNewestChainWins(t *testing.T) {
	const connect, quarkus, delayed = "__connect.errors.", "dead-letter-", "delayed-retry-"
	type sets = [][]snapshot.Header
	for name, c := range map[string]struct {
		sets sets
		want string
	}{
		"Spring upstream, then Connect":    {sets{springSet("orders"), textSet(connect, "invoices")}, "invoices"},
		"Connect upstream, then Spring":    {sets{textSet(connect, "orders"), springSet("invoices")}, "invoices"},
		"Connect twice":                    {sets{textSet(connect, "orders"), textSet(connect, "invoices")}, "invoices"},
		"a publisher's lone header":        {sets{headers("kafka_dlt-original-topic", "payouts"), springSet("orders")}, "orders"},
		"upstream, then two retry topics":  {sets{springSet("payouts"), springSet("orders"), springSet("orders-retry-0"), springSet("orders-retry-1")}, "orders"},
		"failed again as a dead letter":    {sets{springSet("orders"), springSet("orders-dlt")}, "orders"},
		"a sink that archives a DLT":       {sets{springSet("orders"), textSet(connect, "orders-dlt")}, "orders-dlt"},
		"Quarkus, which writes in front":   {sets{textSet(quarkus, "invoices"), textSet(quarkus, "orders")}, "invoices"},
		"SmallRye's delayed retries":       {sets{textSet(delayed, "orders_retry_2000"), textSet(delayed, "orders_retry_1000"), textSet(delayed, "orders")}, "orders"},
		"Quarkus and Connect, which agree": {sets{textSet(quarkus, "orders"), textSet(connect, "orders")}, "orders"},
		"Quarkus and Connect, in no order": {sets{textSet(quarkus, "orders"), textSet(connect, "invoices")}, ""},
	} {
		want := Origin{}
		if c.want != "" {
			want = Origin{Topic: c.want, Partition: 2, Offset: 7, HasOffset: true}
		}
		all := slices.Concat(c.sets...)
		if got, kept := OriginOf(all), OriginOf(Condense(snapshot.Record{Headers: all}).Headers); got != want || kept != want {
			t.Errorf("%s: got %+v, and %+v once condensed, want %+v", name, got, kept, want)
		}
	}
}

func TestTheClassIsThatOfTheNewestFailure(t *testing.T) {
	all := slices.Concat(springSet("orders"), textSet("__connect.errors.", "invoices"), headers("__connect.errors.exception.class.name", "connect.Failure"))
	if got := ExceptionClass(WithoutEarlierFailures(all)); got != "connect.Failure" {
		t.Errorf("got %q", got)
	}
}

func TestRestore(t *testing.T) {
	karafka := func(prefix string, more ...string) []snapshot.Header {
		return slices.Concat(textSet(prefix, "orders"), headers(prefix+"attempts", "3"), headers(more...))
	}
	share, two, own, value := textSet("__dlq.errors.", "orders"), []byte("2"), []byte("customer-9"), []byte("v")
	for name, c := range map[string]struct {
		letter  snapshot.Record
		wantKey []byte
		lacks   Lack
	}{
		"old Karafka":                   {snapshot.Record{Key: two, Headers: karafka("original_", "original_key", "customer-9")}, own, LacksNothing},
		"old Karafka, a null key":       {snapshot.Record{Key: two, Headers: karafka("original_", "original_key", "")}, nil, LacksNothing},
		"old Karafka, no such header":   {snapshot.Record{Key: two, Headers: karafka("original_")}, two, LacksKey},
		"old Karafka, the key put back": {snapshot.Record{Key: own, Headers: karafka("original_")}, own, LacksNothing},
		"Karafka, a key that is 2":      {snapshot.Record{Key: two, Headers: karafka("source_")}, two, LacksNothing},
		"a share group":                 {snapshot.Record{Headers: share}, nil, LacksAll},
		"a share group that copies":     {snapshot.Record{Key: own, Value: value, Headers: share}, own, LacksHeaders},
		"Spring's tombstone":            {snapshot.Record{Headers: springSet("orders")}, nil, LacksNothing},
	} {
		if got, lacks := Restore(c.letter); !reflect.DeepEqual(got.Key, c.wantKey) || lacks != c.lacks || len(got.Headers) > 0 {
			t.Errorf("%s: got %+v, which lacks %d", name, got, lacks)
		}
	}
}
