package watch_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/read/kafka"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func TestRealKafkaOneNode(t *testing.T) {
	t.Parallel()
	apache := lab.NewApacheKafka(t, lab.ApacheSetup{Properties: []string{"log.retention.check.interval.ms=1000", "log.initial.task.delay.ms=1000"}})
	t.Run("running", func(t *testing.T) {
		var cases sync.WaitGroup
		defer cases.Wait()
		for name, test := range map[string]func(*kafkaWatch){
			"backlog": oldBacklogHasItsAge, "markers": markersAreNoLag, "large": largeBatchesShareAFetch,
			"hanging": hangingTransactionHasItsProducerAndAge, "share": shareGroupHasItsLag,
			"brief": briefMemberIsGlimpsed, "static": staticMemberThatLeftIsNoMember, "letters": deadLettersByRecordsAndAllFailing,
			"expiry": lossByTimeIsAnnounced(apache), "full": lossBySizeIsAnnounced, "owed": expiredDeadLettersAreTold,
		} {
			runBeside(t, &cases, name, func(t *testing.T) { test(watchApache(t, apache, name)) })
		}
	})
	t.Run("quota", func(t *testing.T) { fetchQuotaOnlyDelays(watchApache(t, apache, "quota")) })
	t.Run("restart", func(t *testing.T) {
		w := watchApache(t, apache, "restart")
		w.wantStallsToOutlast([]string{"restart"}, func() error { apache.Stop(0); return apache.Start(0) })
	})
}

func oldBacklogHasItsAge(w *kafkaWatch) {
	w.create(1, "backlog")
	var records []*kgo.Record
	for minutes := 120; minutes > 0; minutes-- {
		records = append(records, &kgo.Record{Topic: "backlog", Timestamp: time.Now().Add(-time.Duration(minutes) * time.Minute)})
	}
	w.must(w.ProduceRecords(records...))
	for _, behind := range []int64{0, 10, 100} {
		w.must(w.Commit(fmt.Sprint("backlog-", behind), "backlog", 0, 120-behind))
	}
	withoutFetches := &kafkaWatch{T: w.T, Kafka: w.Kafka, cfg: w.cfg}
	withoutFetches.cfg.Probe = false
	for _, w := range []*kafkaWatch{w, withoutFetches} {
		lab.Await(w, "three lags", func() bool { w.poll(); return len(w.series("kafka_topic_lag_seconds")) == 3 })
		w.want(0, "kafka_topic_lag_seconds", "consumergroup", "backlog-0")
		w.wantAbout(600, "kafka_topic_lag_seconds", "consumergroup", "backlog-10")
		w.wantAbout(6000, "kafka_topic_lag_seconds", "consumergroup", "backlog-100")
	}
}

func markersAreNoLag(w *kafkaWatch) {
	const partitions = 50
	w.cfg.Overrides = allAlwaysOn
	w.create(partitions, "markers")
	w.transactEverywhere(false, partitions, "markers")
	w.commitEverywhere("markers", "markers", partitions, 0)
	w.pollFor(2*partitions, "kafka_topic_lag_records")
	w.settle()
	w.want(0, "kafka_topic_lag_seconds")
	w.wantHealthy()
}

// A real broker gives a batch that is larger than its share to the first partition of a request only.
func largeBatchesShareAFetch(w *kafkaWatch) {
	const partitions = 12
	w.create(partitions, "large.DLT")
	w.pollFor(0, "kafka_dead_letters_total")
	value := make([]byte, 900_000)
	_, _ = rand.Read(value) // so that it does not compress
	for partition := range int32(partitions) {
		w.must(w.Produce("large.DLT", partition, value))
	}
	w.pollFor(partitions, "kafka_dead_letter_exceptions_total")
	w.want(partitions, "kafka_dead_letters_total")
	w.want(0, "kafka_dead_letters_approximate")
}

func hangingTransactionHasItsProducerAndAge(w *kafkaWatch) {
	w.create(1, "hanging")
	w.must(w.Commit("hanging", "hanging", 0, 0))
	producer, began := w.client(kgo.TransactionalID("hanging"), kgo.TransactionTimeout(10*time.Minute)), time.Now().Add(-25*time.Minute)
	w.must(producer.BeginTransaction())
	for _, at := range []time.Time{began, time.Now()} {
		w.must(producer.ProduceSync(w.Context(), &kgo.Record{Topic: "hanging", Timestamp: at}).FirstErr())
	}
	id, _, err := producer.ProducerID(w.Context())
	w.must(err)

	reader := w.reader()
	var open []snapshot.Transaction
	lab.Await(w, "the producer", func() bool { open = reader.Read(w.Context()).Transactions; return len(open) > 0 })
	if len(open) != 1 || open[0].ProducerID != id || open[0].Began.UnixMilli() != began.UnixMilli() {
		w.Errorf("got %+v, want producer %d since %v", open, id, began)
	}
	w.pollFor(float64(began.UnixMilli())/1000, "kafka_open_transaction_since_timestamp_seconds")
}

func shareGroupHasItsLag(w *kafkaWatch) {
	w.create(1, "share")
	w.must(w.setGroupConfig("share", "share.auto.offset.reset", "earliest"))
	w.must(w.Produce("share", 0, lab.Integers(20)...))
	consumer := w.client(kgo.ShareGroup("share"), kgo.ConsumeTopics("share"), kgo.ClientID("worker-1"))
	for taken := 0; taken < 20; {
		fetches := consumer.PollFetches(w.Context())
		fetches.EachRecord(func(r *kgo.Record) { r.Ack(kgo.AckAccept); taken++ })
	}
	w.must(consumer.FlushAcks(w.Context()))
	w.pollFor(0, "kafka_topic_lag_records")
	w.want(1, "kafka_group_info", "type", "share")
	w.want(1, "kafka_group_members")
	w.want(0, "kafka_topic_lag_seconds")

	// The member now hangs: it takes no more records from its client.
	w.must(w.Produce("share", 0, lab.Integers(91)...))
	w.pollFor(91, "kafka_topic_lag_records")
	w.pollFor(1, "kafka_stall_owner_info", "client_id", "worker-1")
	w.want(1, "source_complete")
}

func (w *kafkaWatch) setGroupConfig(group, name, value string) error {
	req := kmsg.NewPtrIncrementalAlterConfigsRequest()
	req.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Value: &value}},
	}}
	resp, err := req.RequestWith(w.Context(), w.client())
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.Resources[0].ErrorCode)
}

func briefMemberIsGlimpsed(w *kafkaWatch) {
	w.create(1, "brief")
	w.must(w.Produce("brief", 0, lab.BadRecord))
	w.must(w.Commit("brief", "brief", 0, 0))
	reader := w.reader()
	reader.Read(w.Context())

	consumer := w.consumer(w.Consume("brief", "brief"))
	w.must(w.AwaitOwner("brief"))
	reader.Glimpse(w.Context(), []string{"brief"})
	consumer.Stop()
	g := reader.Read(w.Context()).Groups[0]
	if len(g.Members) != 0 || len(g.Glimpses) != 1 || g.Glimpses[0].Members[0].ClientID != "brief-1" || !slices.Equal(g.Glimpses[0].Topics, []string{"brief"}) {
		w.Errorf("got members %+v and glimpses %+v, want only a glimpse of brief-1", g.Members, g.Glimpses)
	}
	if again := reader.Read(w.Context()).Groups[0].Glimpses; len(again) != 0 {
		w.Errorf("a glimpse was reported twice: %+v", again)
	}
}

func staticMemberThatLeftIsNoMember(w *kafkaWatch) {
	consumer := w.consumer(w.StageHealthy("static", "static", kgo.InstanceID("pod-0"), kgo.ServerSideBalancer()))
	reader := w.reader()
	members := reader.Read(w.Context()).Groups[0].Members
	if len(members) != 1 || members[0].InstanceID != "pod-0" {
		w.Fatalf("got %+v, want pod-0", members)
	}
	consumer.Stop()
	// This is what Java's client sends when a static member closes.
	leave := kmsg.NewPtrConsumerGroupHeartbeatRequest()
	leave.Group, leave.MemberID, leave.InstanceID, leave.MemberEpoch = "static", members[0].ID, new("pod-0"), -2
	_, err := leave.RequestWith(w.Context(), w.client())
	w.must(err)
	lab.Await(w, "a group that keeps the place of a member that has left", func() bool {
		g := reader.Read(w.Context()).Groups[0]
		return len(g.Members) == 0 && g.State != snapshot.EmptyState
	})
}

func deadLettersByRecordsAndAllFailing(w *kafkaWatch) {
	w.create(1, "letters", "letters-quarantine", "letters-rejected")
	w.must(w.Commit("letters", "letters", 0, 0))
	w.poll()
	w.must(w.Produce("letters-rejected", 0, lab.BadRecord))
	for read := int64(3); read <= 9; read += 3 {
		w.must(w.Produce("letters", 0, lab.Integers(3)...))
		w.must(w.DeadLetters("letters-quarantine", "letters", "java.net.SocketTimeoutException", 3))
		w.must(w.Commit("letters", "letters", 0, read))
		w.pollFor(float64(read), "kafka_dead_letters_total")
	}
	lab.Await(w, "the verdict", func() bool {
		w.poll()
		return len(w.series("kafka_all_records_failing_since_timestamp_seconds", "consumergroup", "letters", "source_topic", "letters")) == 1
	})
	if got := w.series("finding_info", "finding", "KafkaAllRecordsFailing", "topic", "letters-quarantine"); len(got) != 1 || !strings.Contains(string(got[0].Metric["what"]+got[0].Metric["advice"]), "Something that the consumer calls") {
		w.Errorf("got %v, want a page that blames a dependency", got)
	}
}

// A broker answers a fetch that is over its quota with no partition at all.
func fetchQuotaOnlyDelays(w *kafkaWatch) {
	w.create(1, "quota")
	value := make([]byte, 30_000)
	_, _ = rand.Read(value)
	for range 6 {
		w.must(w.Produce("quota", 0, value))
	}
	w.must(w.Commit("quota", "quota", 0, 0))
	setQuota := func(op kadm.AlterClientQuotaOp) {
		w.must(w.Admin(func(ctx context.Context, admin *kadm.Client) error {
			_, err := admin.AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{{
				Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: new("poisonwatch")}}, Ops: []kadm.AlterClientQuotaOp{op},
			}})
			return err
		}))
	}
	setQuota(kadm.AlterClientQuotaOp{Key: "consumer_byte_rate", Value: 100_000})
	defer setQuota(kadm.AlterClientQuotaOp{Key: "consumer_byte_rate", Remove: true})
	reader := w.reader()
	reader.Read(w.Context())
	lab.Await(w, "a read that the quota has delayed", func() bool {
		started := time.Now()
		read := reader.Fetch(w.Context(), []snapshot.Fetch{{Topic: "quota", Until: 6}}, kafka.Budget{Requests: 50, Bytes: 1 << 20, Time: time.Minute}, kafka.KeepForProbe)[0]
		if len(read.Records) != 6 || read.Problem != nil {
			w.Fatalf("got %d records and %+v, want 6", len(read.Records), read.Problem)
		}
		return time.Since(started) > 500*time.Millisecond
	})
}
