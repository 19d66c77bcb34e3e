package watch_test

import (
	"context"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// eachProtocol runs a test with a classic group and with a KIP-848 one.
func eachProtocol(t *testing.T, test func(w *kafkaWatch, kind string, protocol kgo.Opt)) {
	t.Parallel()
	for kind, protocol := range map[string]kgo.Opt{"classic": kgo.Balancers(kgo.RangeBalancer()), "consumer": kgo.ServerSideBalancer()} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(watchKafka(t), kind, protocol)
		})
	}
}

func TestKafkaPoisonRecord(t *testing.T) {
	eachProtocol(t, func(w *kafkaWatch, kind string, protocol kgo.Opt) {
		stuck := w.consumer(w.StagePoison("billing", "orders", protocol))
		w.consumer(w.StageHealthy("shipping", "parcels", protocol))
		w.settle()
		w.wantStall("billing", 5, "blocked", "true")
		w.want(6, "kafka_lag_records", "consumergroup", "billing")
		w.want(1, "kafka_stall_owner_info", "client_id", "billing-1")
		w.want(1, "kafka_group_info", "consumergroup", "billing", "type", kind)
		w.want(0, "kafka_topic_lag_records", "consumergroup", "shipping")
		w.wantAbsent("kafka_waiting_offset", "consumergroup", "shipping")

		stuck.Skip()
		w.must(w.AwaitCommit("billing", "orders", 0, 11))
		w.poll()
		w.wantHealthy()
		w.wantAbsent("kafka_waiting_offset")
	})
}

func TestKafkaEvictedConsumerStaysBlocked(t *testing.T) {
	eachProtocol(t, func(w *kafkaWatch, _ string, protocol kgo.Opt) {
		stuck := w.consumer(w.StagePoison("billing", "orders", protocol))
		w.settle()
		stuck.Stop()
		w.settle()
		w.wantStall("billing", 5, "blocked", "true")
		w.want(0, "kafka_group_members")
		w.wantAbsent("kafka_stall_owner_info")
	})
}

func TestKafkaFirstRecordWithNoCommit(t *testing.T) {
	eachProtocol(t, func(w *kafkaWatch, _ string, protocol kgo.Opt) {
		w.topic("orders", 1, lab.BadRecord)
		w.consumer(w.Consume("billing", "orders", protocol))
		w.must(w.AwaitOwner("billing"))
		w.settle()
		w.wantHealthy()
		w.want(0, "kafka_waiting_offset")
		w.wantAbsent("kafka_lag_records")

		w.must(w.Produce("orders", 0, lab.Integers(1)...))
		w.settle()
		w.wantStall("billing", 0, "blocked", "true")
		w.wantAbsent("kafka_committed_offset")
	})
}

func TestKafkaCrashLoop(t *testing.T) {
	eachProtocol(t, func(w *kafkaWatch, kind string, protocol kgo.Opt) {
		w.consumer(w.StagePoison("billing", "orders", protocol)).Stop()
		w.poll()
		for range 3 {
			crashing := w.consumer(w.Consume("billing", "orders", protocol))
			w.must(w.AwaitOwner("billing"))
			if kind == "classic" { // the other kind shows in the epoch, though no poll sees a member
				w.poll()
			}
			crashing.Stop()
			w.poll()
		}
		w.settle()
		w.wantStall("billing", 5, "crash_loop", "true")
	})
}

func TestKafkaUnsubscribedTopic(t *testing.T) {
	eachProtocol(t, func(w *kafkaWatch, _ string, protocol kgo.Opt) {
		w.consumer(w.StagePoison("billing", "orders", protocol)).Stop()
		w.consumer(w.StageHealthy("billing", "invoices", protocol))
		w.settle()
		w.wantHealthy()
		w.want(1, "kafka_topic_abandoned", "topic", "orders")
	})
}

func TestKafkaOneStuckPartitionAmongOthers(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.cfg.Detail = config.DetailTopic
	w.topic("orders", 3, lab.Integers(2)...)
	w.must(w.Produce("orders", 1, lab.BadRecord))
	w.consumer(w.Consume("billing", "orders"))
	for partition := range int32(3) {
		w.must(w.AwaitCommit("billing", "orders", partition, 2))
	}
	w.settle()
	w.wantStall("billing", 2, "blocked", "true")
	w.want(1, "kafka_lag_records") // at this detail, only the stalled partition has one
	w.want(1, "kafka_topic_lag_records")
	w.want(2, "kafka_committed_offset", "partition", "1")
}

func TestKafkaTransactions(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.topic("orders", 1)
	w.transact("orders", true, lab.Integers(3)...)
	for range 3 {
		w.transact("orders", false, slices.Repeat([][]byte{make([]byte, 20_000)}, 3)...) // more than one fetch holds
	}
	w.consumer(w.Consume("billing", "orders"))
	w.must(w.AwaitCommit("billing", "orders", 0, 3))
	w.settle()
	w.wantHealthy()
	w.want(13, "kafka_lag_records")
	w.wantAbsent("kafka_waiting_offset")

	end, err := w.Transact("orders", 0, lab.BadRecord)
	w.must(err)
	w.settle()
	w.wantHealthy()
	w.want(1, "kafka_open_transaction_held_records", "topic", "orders")

	w.must(end(true))
	w.settle()
	w.wantStall("billing", 3, "blocked", "true")
	w.wantAbsent("kafka_open_transaction_held_records")
}

func TestKafkaGroupsWithoutMembers(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.cfg.Overrides = slices.Insert(w.cfg.Overrides, 0,
		config.Override{Group: pattern.Must("short-*")[0], ToleratedLag: new(int64(1))},
		config.Override{Group: pattern.Must("*-job")[0], AlwaysOn: new(true)},
	)
	w.topic("orders", 1, lab.Integers(9)...)
	for _, group := range []string{"stopped", "assigning", "flink-job", "console-consumer-1"} {
		w.must(w.Commit(group, "orders", 0, 2))
	}
	w.must(w.Commit("short-job", "orders", 0, 8))
	w.poll()
	w.must(w.Commit("assigning", "orders", 0, 1))
	w.settle()
	w.wantStall("assigning", 1, "no_consumer", "true")
	w.want(1, "kafka_rewinds_total", "consumergroup", "assigning")
	w.wantStall("flink-job", 2, "down", "true")
	w.wantStall("stopped", 2, "no_consumer", "true")
	w.wantAbsent("kafka_group_idle")
	w.wantAbsent("kafka_lag_records", "consumergroup", "console-consumer-1")
	if stalled := w.series("kafka_partition_stalled"); len(stalled) != 3 {
		t.Errorf("stalled: %v", stalled)
	}
}

func TestKafkaLogChanges(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.cfg.Overrides = allAlwaysOn
	w.topic("orders", 1, lab.Integers(9)...)
	w.must(w.Commit("billing", "orders", 0, 2))
	w.must(w.Commit("ahead", "orders", 0, 1000))
	w.poll()
	w.must(w.DeleteRecords("orders", 0, 9))
	w.settle()
	w.wantHealthy()
	w.want(0, "kafka_lag_records", "consumergroup", "billing")
	w.want(0, "kafka_lag_records", "consumergroup", "ahead")
	w.want(7, "kafka_retention_lost_records")

	w.must(w.Admin(func(ctx context.Context, admin *kadm.Client) error {
		_, err := admin.DeleteGroup(ctx, "ahead")
		return err
	}))
	w.poll()
	w.wantAbsent("kafka_group_info", "consumergroup", "ahead")
	w.want(1, "kafka_groups_complete")
}

func TestKafkaDeletedTopicVanishesThoughStillAssigned(t *testing.T) {
	eachProtocol(t, func(w *kafkaWatch, _ string, protocol kgo.Opt) {
		w.consumer(w.StagePoison("billing", "orders", protocol))
		w.topic("other", 1)
		w.settle()
		w.must(w.DeleteTopic("orders"))
		w.poll()
		w.want(0, "kafka_groups_complete") // one reading proves nothing
		w.settle()
		w.wantHealthy()
		w.want(1, "kafka_groups_complete")
		w.wantAbsent("kafka_lag_records")
	})
}

func TestKafkaWithoutProbes(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.cfg.Probe = false
	w.cfg.Overrides = allAlwaysOn
	w.topic("orders", 1, lab.Integers(9)...)
	w.must(w.Commit("two-behind", "orders", 0, 7))
	w.must(w.Commit("one-behind", "orders", 0, 8))
	fetches := &w.CountRequests().Fetch
	w.settle()
	w.wantStall("two-behind", 7, "down", "false")
	w.wantAbsent("kafka_partition_stalled", "consumergroup", "one-behind")
	if fetches.Load() != 0 {
		t.Errorf("%d fetches", fetches.Load())
	}
}

func TestKafkaEvictedConsumerStaysBlockedBesideOtherListeners(t *testing.T) {
	eachProtocol(t, func(w *kafkaWatch, _ string, protocol kgo.Opt) {
		other := w.consumer(w.StageHealthy("shop", "parcels", protocol))
		stuck := w.consumer(w.StagePoison("shop", "orders", protocol))
		w.settle()
		stuck.Stop()
		w.pollUntil("kafka_topic_abandoned")
		w.settle()
		w.wantStall("shop", 5, "blocked", "true")

		other.Stop()
		w.consumer(w.Consume("shop", "parcels", protocol))
		w.must(w.AwaitOwner("shop"))
		w.poll()
		w.wantHealthy()
	})
}

// A consumer learns of a new partition when it next refreshes its metadata: by default, within five minutes.
func TestKafkaNewPartitionThatNobodyOwnsYet(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.must(w.StageEstate(&lab.Estate{Groups: 1, Topics: 2, Live: true}))
	w.must(w.AddPartition("topic-0"))
	w.poll()
	w.must(w.Produce("topic-0", 10, lab.Integers(3)...))
	w.settle()
	w.wantHealthy()
	w.want(0, "kafka_waiting_offset", "partition", "10")
}
