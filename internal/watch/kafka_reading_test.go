package watch_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// These tests are about single readings that must not be believed too soon.

// hideGroups makes every broker list no group, and give no error, until the result is set to false.
func (w *kafkaWatch) hideGroups() *atomic.Bool {
	var hidden atomic.Bool
	hidden.Store(true)
	answer(w, func(*kmsg.ListGroupsRequest) kmsg.Response {
		if !hidden.Load() {
			return nil
		}
		return &kmsg.ListGroupsResponse{}
	})
	return &hidden
}

func TestKafkaVanishedGroupIsNotGoneUntilConfirmed(t *testing.T) {
	t.Parallel()
	w, groupOn := threeBrokers(t)
	w.settle()
	since := w.last.Sum("poisonwatch_kafka_stall_since_timestamp_seconds")

	hidden := w.hideGroups()
	unloaded := w.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetFetch, kmsg.DescribeGroups}, Err: kerr.NotCoordinator, Count: -1})
	w.settle()
	w.want(0, "source_complete")
	w.want(0, "kafka_groups_complete")
	w.wantLogged("no coordinator has confirmed", 1)

	hidden.Store(false)
	unloaded.Remove()
	w.poll()
	w.wantStalls(9)
	if got := w.last.Sum("poisonwatch_kafka_stall_since_timestamp_seconds"); fmt.Sprintf("%.2f", got) != fmt.Sprintf("%.2f", since) {
		t.Errorf("the stalls' clocks moved by %v s in all", got-since)
	}

	w.deleteGroup(groupOn[0])
	w.poll()
	w.wantStalls(6)
	w.want(1, "source_complete")
}

func TestKafkaGroupsThatAreNeverListedAreAskedForByName(t *testing.T) {
	t.Parallel()
	w, groupOn := threeBrokers(t)
	w.settle()
	w.hideGroups()
	w.settle()
	w.wantStalls(9)
	w.want(1, "kafka_groups_complete")

	restarted := w.another()
	for _, group := range pattern.Must(groupOn[1], "Billing", "ship-*") {
		restarted.cfg.Overrides = append(restarted.cfg.Overrides, config.Override{Group: group, AlwaysOn: new(true)})
	}
	restarted.settle()
	restarted.wantStalls(3)
	restarted.want(1, "source_complete")
	restarted.wantLogged("always_on groups matching", 2)
}

func TestKafkaOnlyTheCurrentCoordinatorCounts(t *testing.T) {
	t.Parallel()
	w, groupOn := threeBrokers(t)
	group := groupOn[2]
	w.poll()
	// Broker 0 has thawed, and still takes itself for the coordinator.
	answer(w, func(*kmsg.ListGroupsRequest) kmsg.Response {
		if w.CurrentNode() != 0 {
			return nil
		}
		return &kmsg.ListGroupsResponse{Groups: []kmsg.ListGroupsResponseGroup{{Group: group, GroupState: "Empty"}}}
	})
	answer(w, func(req *kmsg.OffsetFetchRequest) kmsg.Response {
		if w.CurrentNode() != 0 || req.Groups[0].Group != group {
			return nil
		}
		old := kmsg.OffsetFetchResponseGroupTopic{Topic: "orders", Partitions: []kmsg.OffsetFetchResponseGroupTopicPartition{{Offset: 1}}}
		return &kmsg.OffsetFetchResponse{Groups: []kmsg.OffsetFetchResponseGroup{{Group: group, Topics: []kmsg.OffsetFetchResponseGroupTopic{old}}}}
	})
	answer(w, func(*kmsg.FindCoordinatorRequest) kmsg.Response {
		if w.CurrentNode() != 0 {
			return nil
		}
		return &kmsg.FindCoordinatorResponse{Coordinators: []kmsg.FindCoordinatorResponseCoordinator{{Key: group, NodeID: 0}}}
	})
	w.poll()
	w.want(5, "kafka_committed_offset", "consumergroup", group, "partition", "0")
	w.wantAbsent("kafka_rewinds_total")

	w.Down(2) // now the false claim is the only one
	w.poll()
	w.wantAbsent("kafka_committed_offset", "consumergroup", group)
	w.want(0, "source_complete")
}

func TestKafkaSlowBrokersAreRead(t *testing.T) {
	t.Parallel()
	var cases sync.WaitGroup
	defer cases.Wait()
	for name, slow := range map[string][]int32{"one": {0}, "all": {0, 1, 2}} {
		runBeside(t, &cases, name, func(t *testing.T) {
			w, _ := threeBrokers(t)
			w.cfg.Brokers = w.cfg.Brokers[:1]
			for _, broker := range slow {
				w.Slow(broker, 2600*time.Millisecond)
			}
			w.poll()
			w.want(1, "source_complete")
			if got := len(w.series("kafka_lag_records")); got != 9 {
				t.Errorf("%d lags, want 9", got)
			}
		})
	}
}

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

func TestKafkaReplayProgressIsNoGroup(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.cfg.Overrides = allAlwaysOn
	w.topic("orders.DLT", 1, lab.Integers(9)...)
	w.must(w.Commit("poisonwatch-replay.orders.DLT", "orders.DLT", 0, 1))
	w.settle()
	w.wantHealthy()
	w.wantAbsent("kafka_group_info")
}

func (w *kafkaWatch) commitEverywhere(group, topic string, partitions int32, offset int64) {
	w.Helper()
	var offsets kadm.Offsets
	for partition := range partitions {
		offsets.AddOffset(topic, partition, offset, -1)
	}
	w.must(w.Admin(func(ctx context.Context, admin *kadm.Client) error {
		return admin.CommitAllOffsets(ctx, group, offsets)
	}))
}

func (w *kafkaWatch) deleteGroup(group string) {
	w.Helper()
	w.must(w.Admin(func(ctx context.Context, admin *kadm.Client) error {
		_, err := admin.DeleteGroup(ctx, group)
		return err
	}))
}
