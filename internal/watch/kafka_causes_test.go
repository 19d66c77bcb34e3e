package watch_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

func TestKafkaConsumerThatDiesOnAPoisonRecord(t *testing.T) {
	eachProtocol(t, func(w *kafkaWatch, _ string, protocol kgo.Opt) {
		w.cfg.Overrides = nil
		dying := w.consumer(w.StagePoison("billing", "orders", protocol))
		w.poll()
		dying.Stop()
		restarted := w.another()
		for _, watch := range []*kafkaWatch{w, restarted} {
			watch.pollUntil("kafka_stall_info", "cause", "down")
			watch.want(5, "kafka_stall_culprit_offset", "consumergroup", "billing")
			watch.want(1, "kafka_stall_culprit_info", "confidence", "strong")
			if found := watch.source.Report().Findings; len(found) != 1 || found[0].Cause != "down" || found[0].Culprit.Offset != 5 {
				w.Errorf("got %+v", found)
			}
		}
	})
}

func TestKafkaOrdinaryRecordsAreSlowUntilPatienceIsSpent(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.cfg.Overrides = nil
	w.must(w.StageEstate(&lab.Estate{Groups: 1, Topics: 1, Live: true}))
	began := time.Now()
	w.must(w.Produce("topic-0", 0, lab.Integers(3)...))
	w.poll()
	w.want(8*shortStall.Seconds(), "kafka_patience_seconds")
	w.pollUntil("kafka_stall_info", "partition", "0", "cause", "stuck")
	if took := time.Since(began); took < 7*shortStall {
		t.Errorf("stuck after %v", took)
	}
	w.wantAbsent("kafka_stall_culprit_info")
}

func TestKafkaOverridesMatchByGroupTopicOrBoth(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.cfg.Overrides = []config.Override{
		{Group: pattern.Must("audit")[0], Topic: pattern.Must("payments")[0], AlwaysOn: new(false)},
		{Topic: pattern.Must("pay*")[0], AlwaysOn: new(true)},
	}
	for _, topic := range []string{"orders", "payments"} {
		w.topic(topic, 1, lab.Integers(9)...)
		w.must(w.Commit("billing", topic, 0, 2))
		w.must(w.Commit("audit", topic, 0, 2))
	}
	w.poll()
	if undecided := new(w.source.Report()).Undecided(); len(undecided) != 4 {
		t.Errorf("undecided at first: %v", undecided)
	}
	w.settle()
	if undecided := new(w.source.Report()).Undecided(); len(undecided) != 0 {
		t.Errorf("undecided in the end: %v", undecided)
	}
	w.want(1, "kafka_stall_info", "consumergroup", "billing", "topic", "payments", "cause", "down")
	if stopped := w.series("kafka_stall_info", "cause", "no_consumer"); len(stopped) != 3 {
		t.Errorf("stopped: %v", stopped)
	}
}

func TestKafkaOnlyAGroupThatStoppedOverADayAgoIsIdle(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.topic("orders", 1)
	for _, age := range []time.Duration{50 * time.Hour, 40 * time.Hour, 12 * time.Hour, time.Hour, time.Minute} {
		w.must(w.ProduceRecords(&kgo.Record{Topic: "orders", Value: lab.Integers(1)[0], Timestamp: time.Now().Add(-age)}))
	}
	w.must(w.Commit("retired", "orders", 0, 1))
	w.must(w.Commit("stopped", "orders", 0, 2))
	w.must(w.Commit("finished", "orders", 0, 5))
	withoutProbes := w.another()
	withoutProbes.cfg.Probe = false
	for _, watch := range []*kafkaWatch{w, withoutProbes} {
		watch.settle()
		watch.want(1, "kafka_group_idle") // the only one
		watch.want(1, "kafka_group_idle", "consumergroup", "retired")
		watch.want(1, "kafka_waiting_offset", "consumergroup", "retired")
		watch.want(1, "kafka_stall_info") // the only one
		watch.want(1, "kafka_stall_info", "consumergroup", "stopped", "cause", "no_consumer")
	}
}
