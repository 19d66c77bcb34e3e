package collectors

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/lab"
)

// These tests are about what a poll asks for, and about fetches that a broker does not serve at once.

func TestKafkaFetchThatMustWaitOrBeRepeated(t *testing.T) {
	t.Parallel()
	var throttled atomic.Int32
	for name, refuses := range map[string]func(*kmsg.FetchRequest) *kmsg.FetchResponse{
		"tiered storage": func(req *kmsg.FetchRequest) *kmsg.FetchResponse {
			if req.MaxWaitMillis >= 500 && req.MinBytes > 0 {
				return nil
			}
			return &kmsg.FetchResponse{Topics: []kmsg.FetchResponseTopic{{Topic: req.Topics[0].Topic, Partitions: make([]kmsg.FetchResponseTopicPartition, 1)}}}
		},
		"a quota": func(*kmsg.FetchRequest) *kmsg.FetchResponse {
			if throttled.Add(1)%4 == 0 {
				return nil
			}
			return &kmsg.FetchResponse{ThrottleMillis: 20}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := watchKafka(t)
			w.cfg.Overrides = allAlwaysOn
			w.topic("orders", 1, lab.Integers(6)...)
			w.must(w.Commit("billing", "orders", 0, 5))
			answer(w, func(req *kmsg.FetchRequest) kmsg.Response {
				if resp := refuses(req); resp != nil {
					return resp
				}
				return nil
			})
			w.settle()
			w.wantStall("billing", 5, "down", "true")
		})
	}
}

func TestKafkaLastRecordThatCannotBeFetchedIsNotHealthy(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.cfg.Overrides = allAlwaysOn
	w.topic("orders", 1, lab.Integers(6)...)
	w.must(w.Commit("billing", "orders", 0, 5))
	answer(w, func(*kmsg.FetchRequest) kmsg.Response { return &kmsg.FetchResponse{} })
	for range 3 {
		w.settle()
		w.want(0, "source_complete")
		w.wantAbsent("kafka_topic_lag_seconds")
	}
}

func TestKafkaRequestsDoNotGrowWithGroups(t *testing.T) {
	t.Parallel()
	w := watchKafka(t, lab.ThreeBrokers)
	w.topic("orders", 3)
	var records []*kgo.Record
	for i := range 1500 {
		records = append(records, &kgo.Record{Topic: "orders", Partition: int32(i % 3), Timestamp: time.Now().Add(time.Duration(i/3-500) * time.Minute)})
	}
	w.must(w.ProduceRecords(records...))
	for group := range int64(300) {
		w.commitEverywhere(fmt.Sprint("group-", group), "orders", 3, group)
	}
	requests := w.CountRequests()
	for poll := range 4 {
		requests.All.Store(0)
		requests.Fetch.Store(0)
		if w.poll(); requests.All.Load()-requests.Fetch.Load() > 50 || requests.Fetch.Load() > maxFetches {
			t.Errorf("poll %d made %d requests, %d of them fetches", poll, requests.All.Load(), requests.Fetch.Load())
		}
	}
	lab.Await(t, "every lag", func() bool { w.poll(); return len(w.series("kafka_topic_lag_seconds")) == 300 })
	for _, group := range []int{0, 150, 299} {
		w.wantAbout(float64(500-group)*60, "kafka_topic_lag_seconds", "consumergroup", fmt.Sprint("group-", group))
	}
}

// transactEverywhere writes one record to each partition of the topics, in one transaction.
func (w *kafkaWatch) transactEverywhere(commit bool, partitions int32, topics ...string) {
	w.Helper()
	client, err := kgo.NewClient(slices.Concat(w.ClientOptions, []kgo.Opt{kgo.TransactionalID(topics[0]), kgo.RecordPartitioner(kgo.ManualPartitioner())})...)
	w.must(err)
	defer client.Close()
	var records []*kgo.Record
	for _, topic := range topics {
		for partition := range partitions {
			records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: lab.BadRecord})
		}
	}
	w.must(client.BeginTransaction())
	w.must(client.ProduceSync(w.Context(), records...).FirstErr())
	w.must(client.EndTransaction(w.Context(), kgo.TransactionEndTry(commit)))
}

func TestKafkaTwoThousandAbortedTailsAreProbedAtOnce(t *testing.T) {
	t.Parallel()
	const partitions = 2000
	w := watchKafka(t)
	w.cfg.Overrides = allAlwaysOn
	w.must(w.CreateTopic("orders", partitions, nil))
	w.transactEverywhere(false, partitions, "orders")
	w.commitEverywhere("billing", "orders", partitions, 0)
	requests := w.CountRequests()
	w.settle()
	w.wantHealthy()
	w.wantAbsent("kafka_waiting_offset")
	if fetches := requests.Fetch.Load(); fetches > 20 {
		t.Errorf("%d fetches", fetches)
	}
}

func TestKafkaManyDeadLetterTopicsAreCountedExactly(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	var topics []string
	for i := range 500 {
		topics = append(topics, fmt.Sprintf("t%d.DLT", i))
		w.must(w.CreateTopic(topics[i], 1, nil))
	}
	w.poll()
	for range 3 {
		w.transactEverywhere(true, 1, topics...)
		w.poll()
	}
	for name, want := range map[string]float64{"dead_letters_total": 1500, "dead_letter_exceptions_total": 1500, "dead_letters_approximate": 0} {
		if got := w.last.Sum("poisonwatch_kafka_" + name); got != want {
			t.Errorf("%s is %v in all, want %v", name, got, want)
		}
	}
}
