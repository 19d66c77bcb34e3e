package watch_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

var allAlwaysOn = []config.Override{{Group: pattern.Must("*")[0], AlwaysOn: new(true)}}

// threeBrokers stages nine stalls: on each broker one group, stuck in three partitions, one on each broker.
func threeBrokers(t *testing.T) (w *kafkaWatch, groupOn [3]string) {
	w = watchKafka(t, lab.ThreeBrokers)
	w.cfg.Overrides = allAlwaysOn
	w.topic("orders", 3, lab.Integers(9)...)
	for i := 0; groupOn[0] == "" || groupOn[1] == "" || groupOn[2] == ""; i++ {
		name := fmt.Sprint("group-", i)
		groupOn[w.CoordinatorFor(name)] = name
	}
	for partition := range int32(3) {
		w.must(w.MoveTopicPartition("orders", partition, partition))
		for _, group := range groupOn {
			w.must(w.Commit(group, "orders", partition, 5))
		}
	}
	return w, groupOn
}

func (w *kafkaWatch) wantStalls(n int) {
	w.Helper()
	for _, name := range []string{"kafka_partition_stalled", "kafka_lag_records"} {
		if got := w.series(name); len(got) != n {
			w.Errorf("%d series of %s, want %d: %v\n%s", len(got), name, n, got, &w.logged)
		}
	}
}

func TestKafkaOneSickBroker(t *testing.T) {
	t.Parallel()
	for name, sicken := range map[string]func(w *kafkaWatch, broker int32) (heal func()){
		"hung": func(w *kafkaWatch, b int32) func() { w.Hang(b); return func() { w.Heal(b) } },
		"down": func(w *kafkaWatch, b int32) func() { w.Down(b); return func() { w.Heal(b) } },
		"answering with errors": func(w *kafkaWatch, b int32) func() {
			// In its metadata, this broker leaves out every topic.
			return w.Fault(kfake.Fault{Nodes: []int32{b}, Err: kerr.KafkaStorageError, Count: -1}).Remove
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, groupOn := threeBrokers(t)
			w.cfg.Brokers = w.cfg.Brokers[:1] // the one that gets sick
			w.settle()
			w.wantStalls(9)

			heal := sicken(w, 0)
			w.poll()
			w.want(1, "source_up")
			w.want(0, "source_complete")
			w.want(0, "kafka_groups_complete")
			w.wantStalls(4)
			w.wantAbsent("kafka_committed_offset", "consumergroup", groupOn[0])
			w.wantAbsent("kafka_lag_records", "partition", "0")
			w.wantAbsent("kafka_topic_lag_records")

			heal()
			w.poll()
			w.want(1, "source_complete")
			w.wantStalls(9)
		})
	}
}

func TestKafkaAllBrokersDown(t *testing.T) {
	t.Parallel()
	w, _ := threeBrokers(t)
	outage := func() {
		for broker := range int32(3) {
			w.Down(broker)
		}
		w.settle()
		w.want(0, "source_up")
		w.want(0, "source_complete")
		w.wantStalls(0)
		for broker := range int32(3) {
			w.Heal(broker)
		}
	}
	outage()
	w.wantLogged("level=", 1)
	w.wantAbsent("source_last_success_timestamp_seconds")
	w.settle()
	w.wantStalls(9)

	outage()
	w.wantLogged("Source is down", 2)
	w.wantLogged("turn TLS on", 1) // only before the settings had ever worked
	w.poll()
	w.wantStalls(9)
}

func TestKafkaRollingRestartAndMoves(t *testing.T) {
	t.Parallel()
	w, _ := threeBrokers(t)
	w.settle()
	for broker := range int32(3) {
		w.Down(broker)
		w.Heal(broker)
		w.ShufflePartitionLeaders()
		w.RehashCoordinators()
		w.poll()
		w.wantStalls(9)
		w.want(1, "kafka_groups_complete")
	}
}

func TestKafkaMovesDuringAPoll(t *testing.T) {
	t.Parallel()
	w, _ := threeBrokers(t)
	w.settle()
	w.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetFetch}, Err: kerr.NotCoordinator})
	w.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Err: kerr.NotLeaderForPartition})
	w.poll()
	w.wantStalls(9)
	w.want(1, "source_complete")
}

func TestKafkaPartitionWithoutLeaderIsNoStall(t *testing.T) {
	t.Parallel()
	w, _ := threeBrokers(t)
	fault := w.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Partitions: []int32{1}, Err: kerr.LeaderNotAvailable, Count: -1})
	w.settle()
	w.wantStalls(6)
	w.want(0, "source_complete")
	w.want(4, "source_errors_total", "kind", "unavailable")

	fault.Remove()
	w.poll()
	w.wantAbsent("kafka_partition_stalled", "partition", "1")
}

func TestKafkaGroupListedByEveryBroker(t *testing.T) {
	t.Parallel()
	w, groupOn := threeBrokers(t)
	w.listGroups(kmsg.ListGroupsResponseGroup{Group: groupOn[1], GroupState: "Empty"})
	w.settle()
	w.wantStalls(3)
	w.want(1, "source_complete")
}

func TestKafkaBrokerWithWrongMetadataIsNotBelieved(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*kmsg.MetadataResponse){
		"just started": func(resp *kmsg.MetadataResponse) { resp.Brokers, resp.Topics = nil, nil },
		"a topic fails": func(resp *kmsg.MetadataResponse) {
			resp.Topics = []kmsg.MetadataResponseTopic{{Topic: new("orders"), ErrorCode: kerr.LeaderNotAvailable.Code}}
		},
		"old leaders": func(resp *kmsg.MetadataResponse) {
			for i := range resp.Topics[0].Partitions {
				resp.Topics[0].Partitions[i].Leader = 0
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, _ := threeBrokers(t)
			w.cfg.Brokers = w.cfg.Brokers[:1]
			w.settle()
			wrong := w.metadata()
			spoil(wrong)
			answer(w, func(*kmsg.MetadataRequest) kmsg.Response {
				if w.CurrentNode() != 0 {
					return nil
				}
				return new(*wrong)
			})
			w.poll()
			w.wantStalls(9)
			w.want(1, "source_complete")
		})
	}
}

func TestKafkaTopicsThatNoBrokerCanListAreNotDeleted(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.topic("orders.DLT", 1, lab.Integers(9)...)
	w.must(w.Commit("billing", "orders.DLT", 0, 9))
	fault := w.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Metadata}, Err: kerr.UnknownServerError, Count: -1})
	w.poll()
	w.want(0, "source_complete")
	fault.Remove()
	w.poll()
	w.want(0, "kafka_dead_letters_total")
	w.want(9, "kafka_committed_offset")
}

func TestKafkaTopicThatIsNotListedKeepsItsStall(t *testing.T) {
	t.Parallel()
	w, _ := threeBrokers(t)
	w.topic("other", 1)
	w.settle()
	fault := w.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Metadata}, Topic: "orders", Err: kerr.LeaderNotAvailable, Count: -1})
	w.poll()
	w.wantStalls(0)
	w.want(0, "kafka_groups_complete")
	fault.Remove()
	w.poll()
	w.wantStalls(9)
}
