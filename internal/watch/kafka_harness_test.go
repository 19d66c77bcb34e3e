package watch_test

import (
	"bytes"
	"log/slog"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/dev/gather"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/watch"
)

const (
	shortStall = 300 * time.Millisecond
	maxFetches = 200 // in one poll, as the manual says
)

// kafkaWatch is a source on a throw-away cluster. Tests poll it by hand, so they know what each poll could see.
type kafkaWatch struct {
	*testing.T
	*lab.Kafka
	cfg    config.Kafka
	source *watch.Source
	logged bytes.Buffer
	last   lab.Metrics
}

func watchKafka(t *testing.T, options ...kfake.Opt) *kafkaWatch {
	t.Helper()
	kafka, err := lab.StartKafka(options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(kafka.Close)
	return &kafkaWatch{T: t, Kafka: kafka, cfg: quickConfig(kafka)}
}

// quickConfig gives every group an exact stall-after, so that a verdict waits neither for patience nor for a culprit.
func quickConfig(kafka *lab.Kafka) config.Kafka {
	cfg := config.DefaultKafka(kafka.ListenAddrs()...)
	cfg.StallAfter = shortStall
	cfg.Overrides = []config.Override{{Group: pattern.Must("*")[0], StallAfter: new(shortStall)}}
	return cfg
}

// another is a second source on the same cluster.
func (w *kafkaWatch) another() *kafkaWatch {
	return &kafkaWatch{T: w.T, Kafka: w.Kafka, cfg: quickConfig(w.Kafka)}
}

func (w *kafkaWatch) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *kafkaWatch) consumer(c *lab.Consumer, err error) *lab.Consumer {
	w.Helper()
	w.must(err)
	return c
}

// topic creates a topic, and writes the same values to each partition.
func (w *kafkaWatch) topic(name string, partitions int32, values ...[]byte) {
	w.Helper()
	w.must(w.CreateTopic(name, partitions, nil))
	for partition := range partitions {
		w.must(w.Produce(name, partition, values...))
	}
}

func (w *kafkaWatch) transact(topic string, commit bool, values ...[]byte) {
	w.Helper()
	end, err := w.Transact(topic, 0, values...)
	w.must(err)
	w.must(end(commit))
}

// poll polls once, and scrapes through the real text format.
func (w *kafkaWatch) poll() {
	w.Helper()
	if w.source == nil {
		source, err := watch.NewKafka(w.cfg, watch.Options{Logger: slog.New(slog.NewTextHandler(&w.logged, nil))})
		w.must(err)
		w.Cleanup(source.Close)
		w.source = source
	}
	w.source.Poll(w.Context())
	var err error
	w.last, err = lab.ParseMetrics(w.text())
	w.must(err)
}

func (w *kafkaWatch) text() *bytes.Buffer {
	w.Helper()
	var text bytes.Buffer
	for _, family := range gather.Families(w.source.Latest()) {
		_, err := expfmt.MetricFamilyToText(&text, family)
		w.must(err)
	}
	return &text
}

// settle polls until records that waited at its start have done so for stall-after.
func (w *kafkaWatch) settle() {
	w.Helper()
	w.poll()
	for range 3 {
		time.Sleep(shortStall / 2)
		w.poll()
	}
}

// pollUntil polls until there is such a series.
func (w *kafkaWatch) pollUntil(name string, labels ...string) {
	w.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if w.poll(); len(w.series(name, labels...)) > 0 {
			return
		}
	}
	w.Fatalf("no %s%q; the stalls are %v\n%s", name, labels, w.series("kafka_stall_info"), &w.logged)
}

func (w *kafkaWatch) series(name string, labels ...string) lab.Metrics {
	return w.last.Select("poisonwatch_"+name, labels...)
}

func (w *kafkaWatch) want(value float64, name string, labels ...string) {
	w.Helper()
	if got := w.series(name, labels...); len(got) != 1 || float64(got[0].Value) != value {
		w.Errorf("%s%q is %v, want one series of %v\n%s", name, labels, got, value, &w.logged)
	}
}

func (w *kafkaWatch) wantAbsent(name string, labels ...string) {
	w.Helper()
	if got := w.series(name, labels...); len(got) != 0 {
		w.Errorf("want no %s%q, got %v", name, labels, got)
	}
}

func (w *kafkaWatch) wantStall(group string, offset float64, cause, verified string) {
	w.Helper()
	w.want(1, "kafka_partition_stalled", "consumergroup", group)
	w.want(offset, "kafka_stall_offset", "consumergroup", group)
	w.want(offset, "kafka_waiting_offset", "consumergroup", group)
	w.want(1, "kafka_stall_info", "consumergroup", group, "cause", cause, "verified", verified)
}

// wantHealthy also wants a complete poll, so that silence is a verdict and not blindness.
func (w *kafkaWatch) wantHealthy() {
	w.Helper()
	w.want(1, "source_complete")
	w.wantAbsent("kafka_partition_stalled")
}
