package collectors

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/lab"
	"github.com/poisonwatch/poisonwatch/internal/pattern"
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
			w.topic("quarantine", 1)
			w.must(w.MoveTopicPartition("quarantine", 0, 0))
			w.must(w.DeadLetters("quarantine", "orders", "a.BadDate", 1))
			for _, broker := range slow {
				w.Slow(broker, 2600*time.Millisecond)
			}
			w.poll()
			w.want(1, "source_complete")
			w.want(0, "kafka_dead_letters_total") // only a fetch finds that topic
			if got := len(w.series("kafka_lag_records")); got != 9 {
				t.Errorf("%d lags, want 9", got)
			}
		})
	}
}

func TestKafkaServerWhoseEveryNodeAnswersForEveryGroup(t *testing.T) {
	t.Parallel()
	w := watchKafka(t, lab.ThreeBrokers)
	w.topic("orders", 1, lab.Integers(9)...)
	w.listGroups(kmsg.ListGroupsResponseGroup{Group: "billing", GroupState: "Empty"})
	answer(w, func(*kmsg.OffsetFetchRequest) kmsg.Response {
		commits := []kmsg.OffsetFetchResponseGroupTopicPartition{{Offset: []int64{4, 6, 5}[w.CurrentNode()]}}
		return &kmsg.OffsetFetchResponse{Groups: []kmsg.OffsetFetchResponseGroup{{
			Group: "billing", Topics: []kmsg.OffsetFetchResponseGroupTopic{{Topic: "orders", Partitions: commits}},
		}}}
	})
	answer(w, func(*kmsg.FindCoordinatorRequest) kmsg.Response {
		return &kmsg.FindCoordinatorResponse{Coordinators: []kmsg.FindCoordinatorResponseCoordinator{{Key: "billing", NodeID: w.CurrentNode()}}}
	})
	w.poll()
	w.want(6, "kafka_committed_offset")
	w.want(1, "source_complete")
}

func TestKafkaCommitsNeedEnoughReplicasInSync(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		minInSync  string
		inSync     []int32
		wantStalls int
	}{
		"two of three":                    {"2", []int32{0, 1}, 9},
		"one of three":                    {"2", []int32{0}, 6},
		"one of three, and that's enough": {"1", []int32{0}, 9},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, _ := threeBrokers(t)
			w.must(w.CreateTopic("__consumer_offsets", 1, map[string]string{"min.insync.replicas": c.minInSync}))
			shrunk := w.metadata()
			for _, topic := range shrunk.Topics {
				if *topic.Topic == "__consumer_offsets" {
					topic.Partitions[0] = kmsg.MetadataResponseTopicPartition{Replicas: []int32{0, 1, 2}, ISR: c.inSync}
				}
			}
			answer(w, func(*kmsg.MetadataRequest) kmsg.Response { return new(*shrunk) })
			w.settle()
			if stalls, lags := len(w.series("kafka_partition_stalled")), len(w.series("kafka_lag_records")); stalls != c.wantStalls || lags != 9 {
				t.Errorf("%d stalls and %d lags, want %d and 9", stalls, lags, c.wantStalls)
			}
			w.want(truth(c.wantStalls == 9), "source_complete")
		})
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
