package watch_test

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// These tests make kfake answer as a real broker does where the two differ.

// answer replies to every request of one type for which reply returns a response.
func answer[R kmsg.Request](w *kafkaWatch, reply func(R) kmsg.Response) {
	var none R
	w.ControlKey(none.Key(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		typed, _ := req.(R)
		resp := reply(typed)
		if resp == nil {
			return nil, nil, false
		}
		w.KeepControl()
		resp.SetVersion(req.GetVersion())
		return resp, nil, true
	})
}

func (w *kafkaWatch) listGroups(groups ...kmsg.ListGroupsResponseGroup) {
	answer(w, func(*kmsg.ListGroupsRequest) kmsg.Response { return &kmsg.ListGroupsResponse{Groups: groups} })
}

// metadata is what the cluster says of itself now, for a test to change and to answer with.
func (w *kafkaWatch) metadata() *kmsg.MetadataResponse {
	w.Helper()
	client, err := kgo.NewClient(w.ClientOptions...)
	w.must(err)
	defer client.Close()
	resp, err := kmsg.NewPtrMetadataRequest().RequestWith(w.Context(), client)
	w.must(err)
	return resp
}

func (w *kafkaWatch) deny(key kmsg.Key, topic string) *kfake.FaultHandle {
	return w.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Topic: topic, Err: kerr.TopicAuthorizationFailed, Count: -1})
}

func (w *kafkaWatch) wantLogged(text string, times int) {
	w.Helper()
	if got := strings.Count(w.logged.String(), text); got != times {
		w.Errorf("%q was logged %d times, want %d:\n%s", text, got, times, &w.logged)
	}
}

func TestKafkaStreamsGroupAndOtherKinds(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.topic("orders", 1, lab.Integers(9)...)
	w.must(w.Commit("totals", "orders", 0, 5))
	// kfake knows no Streams groups, so it has to claim that it does.
	answer(w, func(*kmsg.ApiVersionsRequest) kmsg.Response {
		resp := &kmsg.ApiVersionsResponse{}
		kversion.V4_1_0().EachMaxKeyVersion(func(key, version int16) {
			resp.ApiKeys = append(resp.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: key, MaxVersion: version})
		})
		resp.ApiKeys = append(resp.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: kmsg.StreamsGroupDescribe.Int16()})
		return resp
	})
	w.listGroups(
		kmsg.ListGroupsResponseGroup{Group: "totals", GroupType: "streams", ProtocolType: "streams", GroupState: "Stable"},
		kmsg.ListGroupsResponseGroup{Group: "workers", GroupType: "classic", ProtocolType: "connect", GroupState: "Stable"},
	)
	answer(w, func(*kmsg.StreamsGroupDescribeRequest) kmsg.Response {
		return &kmsg.StreamsGroupDescribeResponse{Groups: []kmsg.StreamsGroupDescribeResponseGroup{{
			Group: "totals", State: "Stable", Epoch: 1,
			Topology: &kmsg.StreamsGroupDescribeResponseGroupTopology{
				Subtopologies: []kmsg.StreamsGroupDescribeResponseGroupTopologySubtopology{{SubtopologyID: "0", SourceTopics: []string{"orders"}}},
			},
			Members: []kmsg.StreamsGroupDescribeResponseGroupMember{{
				MemberID: "m", ClientID: "thread-1",
				Assignment: kmsg.StreamsAssignment{ActiveTasks: []kmsg.TaskIDs{{SubtopologyID: "0", Partitions: []int32{0}}}},
			}},
		}}}
	})
	w.settle()
	w.wantStall("totals", 5, "blocked", "true")
	w.want(1, "kafka_stall_owner_info", "client_id", "thread-1")
	w.want(1, "kafka_group_info") // the only one
	w.want(1, "source_complete")
}

func TestKafkaBeforeBatchedRequests(t *testing.T) {
	t.Parallel()
	w := watchKafka(t, kfake.MaxVersions(kversion.V2_4_0()))
	w.consumer(w.StagePoison("billing", "orders"))
	w.consumer(w.StageHealthy("shipping", "parcels"))
	w.settle()
	w.wantStall("billing", 5, "blocked", "true")
	w.want(0, "kafka_lag_records", "consumergroup", "shipping")
	w.want(1, "source_complete")
}

func TestKafkaWithoutRead(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.consumer(w.StagePoison("billing", "orders"))
	w.topic("orders.DLT", 1)
	w.deny(kmsg.Fetch, "")
	w.poll()
	w.transact("orders.DLT", true, lab.BadRecord)
	w.settle()
	w.wantStall("billing", 5, "blocked", "false")
	w.want(2, "kafka_dead_letters_total")
	w.want(1, "kafka_dead_letters_approximate")
	w.want(1, "source_complete")
	w.wantLogged("grant Read", 2) // once for each topic
}

func TestKafkaUnauthorisedTopicCostsOnlyItself(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.consumer(w.StagePoison("billing", "orders", kgo.ServerSideBalancer()))
	w.consumer(w.StageHealthy("audit", "secret"))
	w.deny(kmsg.ListOffsets, "secret")
	// A real broker refuses to describe a KIP-848 group if any of its topics is hidden.
	w.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ConsumerGroupDescribe}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	w.settle()
	w.wantStall("billing", 5, "blocked", "true")
	w.wantAbsent("kafka_group_members", "consumergroup", "billing")
	w.wantAbsent("kafka_lag_records", "topic", "secret")
	w.want(0, "source_complete")
	w.want(1, "kafka_groups_complete")
	w.wantLogged("grant Describe on the topic", 1)
}

func TestKafkaUnauthorisedGroupCostsOnlyItself(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.consumer(w.StagePoison("billing", "orders"))
	w.must(w.Commit("secret", "orders", 0, 1))
	w.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetFetch}, Group: "secret", Err: kerr.GroupAuthorizationFailed, Count: -1})
	w.settle()
	w.wantStall("billing", 5, "blocked", "true")
	w.wantAbsent("kafka_lag_records", "consumergroup", "secret")
	w.want(0, "source_complete")
	w.want(1, "kafka_groups_complete")
}

func TestKafkaBlindUserIsNotAnEmptyCluster(t *testing.T) {
	t.Parallel()
	empty := watchKafka(t)
	empty.poll()
	empty.want(1, "source_complete")

	blind := watchKafka(t, kfake.EnableACLs(), kfake.SeedTopics(1, "orders"))
	blind.poll()
	blind.want(1, "source_up")
	blind.want(0, "source_complete")
	blind.wantLogged("may see no topics", 1)
	blind.wantLogged("may see no groups", 1)
}

func TestKafkaProbeNeverTakesSilenceForDrained(t *testing.T) {
	t.Parallel()
	for name, partition := range map[string]kmsg.FetchResponseTopicPartition{
		"an empty answer":       {HighWatermark: 11, LastStableOffset: 11},
		"only part of a batch":  {HighWatermark: 11, LastStableOffset: 11, RecordBatches: []byte{0, 0, 0, 0, 0, 0, 0, 5, 0, 0, 1, 0, 0}},
		"an offset is past due": {ErrorCode: kerr.OffsetOutOfRange.Code, HighWatermark: -1, LastStableOffset: -1, LogStartOffset: -1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := watchKafka(t)
			w.consumer(w.StagePoison("billing", "orders"))
			answer(w, func(req *kmsg.FetchRequest) kmsg.Response {
				if req.SessionEpoch != -1 {
					return nil // the consumer's
				}
				return &kmsg.FetchResponse{Topics: []kmsg.FetchResponseTopic{{Topic: "orders", Partitions: []kmsg.FetchResponseTopicPartition{partition}}}}
			})
			w.settle()
			w.wantStall("billing", 5, "blocked", "false")
		})
	}
}

func TestKafkaOnlyObserves(t *testing.T) {
	t.Parallel()
	w := watchKafka(t, kfake.AllowAutoTopicCreation())
	w.topic("orders.DLT", 1)
	w.must(w.Commit("billing", "orders.DLT", 0, 0))
	w.poll()
	w.must(w.Produce("orders.DLT", 0, lab.Integers(3)...))
	w.must(w.Commit("billing", "orders.DLT", 0, 1))
	reads := []kmsg.Key{kmsg.ApiVersions, kmsg.Metadata, kmsg.ListGroups, kmsg.DescribeGroups, kmsg.OffsetFetch, kmsg.ListOffsets, kmsg.Fetch, kmsg.DescribeConfigs, kmsg.DescribeLogDirs}
	staging := []kmsg.Key{kmsg.GetTelemetrySubscriptions, kmsg.PushTelemetry}
	others := w.Fault(kfake.Fault{Observe: true, Count: -1, When: func(req kmsg.Request) bool {
		return !slices.Contains(slices.Concat(reads, staging), kmsg.Key(req.Key()))
	}})
	w.settle()
	w.wantStall("billing", 1, "no_consumer", "true")
	if others.Hits() != 0 {
		t.Errorf("%d requests that are not reads", others.Hits())
	}
}

func TestKafkaUpgradeThatGivesTopicsTheirIDs(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.cfg.Overrides = allAlwaysOn
	w.topic("orders.DLT", 1, lab.Integers(9)...)
	w.must(w.Commit("billing", "orders.DLT", 0, 5))
	old := w.metadata()
	old.Topics[0].TopicID = [16]byte{}
	var upgraded atomic.Bool
	answer(w, func(*kmsg.MetadataRequest) kmsg.Response {
		if upgraded.Load() {
			return nil
		}
		return new(*old)
	})
	w.settle()
	for _, newBroker := range []bool{true, false, true} { // old and new brokers answer in turn
		upgraded.Store(newBroker)
		w.poll()
		w.wantStall("billing", 5, "down", "true")
		w.want(0, "kafka_dead_letters_total")
	}
}

func TestKafkaMemberThatSubscribesToNothing(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.topic("orders", 1, lab.Integers(9)...)
	w.must(w.Commit("billing", "orders", 0, 5))
	w.listGroups(kmsg.ListGroupsResponseGroup{Group: "billing", ProtocolType: "consumer", GroupState: "Stable"})
	answer(w, func(*kmsg.DescribeGroupsRequest) kmsg.Response {
		return &kmsg.DescribeGroupsResponse{Groups: []kmsg.DescribeGroupsResponseGroup{{
			Group: "billing", State: "Stable",
			Members: []kmsg.DescribeGroupsResponseGroupMember{{MemberID: "m", ProtocolMetadata: new(kmsg.ConsumerMemberMetadata).AppendTo(nil)}},
		}}}
	})
	w.settle()
	w.wantHealthy()
	w.want(1, "kafka_topic_abandoned")
}
