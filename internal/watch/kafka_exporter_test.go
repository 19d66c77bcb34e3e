package watch_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/serve/exposition"
)

// testExporterMetrics holds our series to the values in testdata, on a cluster that nothing else has used.
// If KAFKA_EXPORTER is the path of that program, it holds it to the same values, and compares the two in Prometheus.
func testExporterMetrics(t *testing.T, apache *lab.ApacheKafka) {
	w := &kafkaWatch{T: t, Kafka: &lab.Kafka{Stage: apache.Stage}, cfg: config.DefaultKafka(apache.Addrs()...)}
	w.cfg.ExporterMetrics = true
	w.stageForExporters()
	theirs := startKafkaExporter(t, apache.Addr())

	w.wantExporterSeries("whole", apache, theirs)
	w.wantAbsent("kafka_group_info", "consumergroup", "console-consumer-1")
	w.wantAbsent("kafka_group_info", "consumergroup", "workers")
	w.want(1, "source_complete")

	apache.Stop(1)
	defer func() { w.must(apache.Start(1)) }()
	w.wantExporterSeries("down", apache, theirs)
	if theirs != "" {
		w.wantSameQueryResults(apache.Addr(), theirs)
	}
}

func (w *kafkaWatch) stageForExporters() {
	w.createOn("orders", []int32{0, 1, 2}, []int32{1, 2, 0}, []int32{2, 0, 1})
	w.createOn("unread", []int32{2, 1, 0})
	w.createOn("lone", []int32{0}, []int32{1})
	for topic, sizes := range map[string][]int{"orders": {2000, 20, 30}, "unread": {4}, "lone": {10, 10}} {
		for partition, size := range sizes {
			w.must(w.Produce(topic, int32(partition), lab.Integers(size)...))
		}
	}
	for _, c := range []struct {
		group, topic string
		partition    int32
		offset       int64
	}{
		{"billing", "orders", 0, 5}, {"billing", "orders", 2, 3}, // none in partition 1, and records lost in 2
		{"ahead", "lone", 0, 25}, {"ahead", "lone", 1, 4},
		{"console-consumer-1", "orders", 1, 20},
		{"modern", "orders", 0, 1999},
	} {
		w.must(w.Commit(c.group, c.topic, c.partition, c.offset))
	}
	w.must(w.Admin(func(ctx context.Context, admin *kadm.Client) error {
		var before kadm.Offsets
		before.AddOffset("orders", 2, 12, -1)
		_, err := admin.DeleteRecords(ctx, before)
		return err
	}))
	member := func(group string, options ...kgo.Opt) {
		w.client(append(options, kgo.ConsumerGroup(group), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit())...)
	}
	member("billing")
	member("new")
	member("workers", kgo.GroupProtocol("connect"))
	member("modern", kgo.ServerSideBalancer())
}

// createOn creates a topic with these replicas for each partition.
func (w *kafkaWatch) createOn(name string, replicas ...[]int32) {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: -1, ReplicationFactor: -1}
	for partition, nodes := range replicas {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(partition), Replicas: nodes})
	}
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Topics = append(req.Topics, topic)
	resp, err := req.RequestWith(w.Context(), w.client())
	w.must(err)
	w.must(kerr.ErrorForCode(resp.Topics[0].ErrorCode))
	lab.Await(w, "the leaders of "+name, func() bool {
		return w.Admin(func(ctx context.Context, admin *kadm.Client) error {
			ends, err := admin.ListEndOffsets(ctx, name)
			if err == nil && len(ends[name]) != len(replicas) {
				return kerr.LeaderNotAvailable
			}
			return cmp.Or(err, ends.Error())
		}) == nil
	})
}

// startKafkaExporter returns its address, or "" if there is none to compare with.
func startKafkaExporter(t *testing.T, broker string) string {
	path := os.Getenv("KAFKA_EXPORTER")
	if path == "" {
		return ""
	}
	port, err := lab.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	address := "127.0.0.1:" + port
	cmd := exec.CommandContext(t.Context(), path, "--kafka.server="+broker, "--web.listen-address="+address, "--refresh.metadata=1s")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // killed with the test's context
	return address
}

// exporterSeries gives kafka_exporter's series in a scrape as text, with the nodes' numbers for their addresses.
func exporterSeries(scrape lab.Metrics, apache *lab.ApacheKafka) map[string]string {
	series := map[string]string{}
	for _, sample := range scrape {
		labels := sample.Metric.Clone()
		delete(labels, "broker_cluster")
		if address, has := labels["address"]; has {
			labels["address"] = model.LabelValue(fmt.Sprint("node-", slices.Index(apache.Addrs(), string(address))))
		}
		if name := strings.ReplaceAll(labels.String(), " ", ""); strings.HasPrefix(name, "kafka_") && !strings.HasPrefix(name, "kafka_exporter_") {
			series[name] = sample.Value.String()
		}
	}
	return series
}

// expectedSeries reads one column of the table in testdata.
func (w *kafkaWatch) expectedSeries(column string) map[string]string {
	table, err := os.ReadFile("testdata/kafka_exporter.txt")
	w.must(err)
	series, at := map[string]string{}, -1
	for line := range strings.Lines(string(table)) {
		switch fields := strings.Fields(line); {
		case strings.HasPrefix(line, "#"):
		case at < 0:
			at = slices.Index(fields, column)
		case fields[at] != "-":
			series[fields[len(fields)-1]] = fields[at]
		}
	}
	return series
}

func isOfOffsetsTopic(series, _ string) bool { return strings.Contains(series, "__consumer_offsets") }

func (w *kafkaWatch) wantExporterSeries(state string, apache *lab.ApacheKafka, theirAddress string) {
	var ours map[string]string
	// Members take a while to join, and replicas to leave.
	awaitMatch := func(who string, want func() map[string]string, got func() map[string]string) {
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(200 * time.Millisecond) {
			found := differences(want(), got())
			if len(found) == 0 {
				return
			} else if time.Now().After(deadline) {
				w.Errorf("%s, with the cluster %s:\n%s", who, state, strings.Join(found, "\n"))
				return
			}
		}
	}
	pollOurs := func() { w.poll(); ours = exporterSeries(w.last, apache) }
	// The offsets topic's leaders and ends differ from run to run.
	awaitMatch("poisonwatch", func() map[string]string { return w.expectedSeries(state) }, func() map[string]string {
		pollOurs()
		maps.DeleteFunc(ours, isOfOffsetsTopic)
		return ours
	})
	if got := w.last.Select("kafka_topic_partition_current_offset", "topic", "__consumer_offsets"); len(got) != 5 {
		w.Errorf("the ends of the offsets topic are %v, want 5 of them", got)
	}
	if theirAddress == "" {
		return
	}
	awaitMatch("kafka_exporter", func() map[string]string {
		pollOurs()
		maps.DeleteFunc(ours, func(series, value string) bool { return !isOfOffsetsTopic(series, value) })
		maps.Copy(ours, w.expectedSeries("their-"+state))
		return ours
	}, func() map[string]string {
		scrape, _ := lab.Scrape(w.Context(), "http://"+theirAddress+"/metrics") // it may not listen yet
		return exporterSeries(scrape, apache)
	})
	w.Logf("with the cluster %s, kafka_exporter has %d series. Ours differ in: %q", state, len(ours), differences(w.expectedSeries("their-"+state), w.expectedSeries(state)))
}

func differences(want, got map[string]string) (found []string) {
	both := maps.Clone(want)
	maps.Copy(both, got)
	for _, series := range slices.Sorted(maps.Keys(both)) {
		if got[series] != want[series] {
			found = append(found, fmt.Sprintf("%s is %q, not %q", series, got[series], want[series]))
		}
	}
	return found
}

// What Grafana's dashboard 7589 asks, and then Strimzi's three rules. %s selects the exporter.
var exporterQueries = []string{
	`sum by (topic) (rate(kafka_topic_partition_current_offset{%s}[1m]))`,
	`sum by (consumergroup, topic) (kafka_consumergroup_lag{%s})`,
	`sum by (topic) (delta(kafka_topic_partition_current_offset{%s}[5m]) / 5)`,
	`sum by (consumergroup, topic) (delta(kafka_consumergroup_current_offset{%s}[5m]) / 5)`,
	`sum by (topic) (kafka_topic_partitions{%s})`,
	`kafka_topic_partition_under_replicated_partition{%s} > 0`,
	`kafka_consumergroup_lag{%s} > 1000`,
	`changes(kafka_topic_partition_current_offset{topic!="__consumer_offsets", %s}[10m]) == 0`,
}

func (w *kafkaWatch) wantSameQueryResults(broker, theirs string) {
	ours := lab.StartProgram(w, lab.BuildExporter(w), "--kafka.broker="+broker, "--kafka.exporter-metrics", "--poll.interval=1s", "--web.listen-address=127.0.0.1:0").Addr
	prometheus := lab.StartPrometheus(w, lab.PrometheusSetup{Targets: []string{ours, theirs}})
	awaitScrapes := func(selector string, times int) {
		prometheus.Await(w, fmt.Sprintf(`count(count_over_time((%s)[5m:1s]) >= %d) == 2`, selector, times))
	}
	awaitScrapes(`kafka_consumergroup_current_offset{consumergroup="console-consumer-1", partition="1"} == 20`, 3)
	w.must(w.Produce("orders", 1, lab.Integers(600)...))
	w.must(w.Commit("console-consumer-1", "orders", 1, 320))
	awaitScrapes(`kafka_consumergroup_current_offset{consumergroup="console-consumer-1", partition="1"} == 320`, 20)

	for _, query := range exporterQueries {
		ask := func(instance string) map[string]float64 {
			results := map[string]float64{}
			for _, sample := range prometheus.Query(w, fmt.Sprintf(query, `instance="`+instance+`"`)) {
				delete(sample.Metric, "instance")
				delete(sample.Metric, "broker_cluster")
				results[sample.Metric.String()] = float64(sample.Value)
			}
			return results
		}
		// The two are scraped at different moments, which moves an extrapolated value a little.
		tolerance := 0.0
		if strings.Contains(query, "rate(") || strings.Contains(query, "delta(") {
			tolerance = 0.05
		}
		got, want := ask(ours), ask(theirs)
		if len(want) == 0 || !maps.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) <= tolerance*math.Abs(b) }) {
			w.Errorf("%s gives\n%v, and from kafka_exporter\n%v", query, got, want)
		}
	}
}

func TestExporterMetricsAreOptInAndChangeNothingElse(t *testing.T) {
	t.Parallel()
	plain := watchKafka(t)
	plain.topic("orders", 2, lab.Integers(10)...)
	plain.topic("_unread", 1) // not even looked at for dead letters, so its transaction is no finding
	plain.topic("secret", 1, lab.Integers(10)...)
	_, err := plain.Transact("_unread", 0, lab.Integers(3)...)
	plain.must(err)
	for _, group := range []string{"billing", "console-consumer-1", "private"} {
		plain.must(plain.Commit(group, "orders", 0, 10))
		plain.must(plain.Commit(group, "secret", 0, 10))
	}
	wide := plain.another()
	wide.cfg.ExporterMetrics = true
	var names [2][]string
	for i, w := range []*kafkaWatch{plain, wide} {
		w.cfg.Groups.Exclude, w.cfg.Topics.Exclude = pattern.Must("private"), pattern.Must("secret")
		w.settle()
		for _, sample := range w.last {
			if name := sample.Metric.String(); w == plain || strings.HasPrefix(name, "poisonwatch_") {
				names[i] = append(names[i], name)
			}
		}
		slices.Sort(names[i])
	}
	if !slices.Equal(names[0], names[1]) {
		t.Errorf("without the setting, the series are\n%q\nand with it ours are\n%q", names[0], names[1])
	}
	if got := wide.last.Select("kafka_consumergroup_lag_sum"); len(got) != 2 || strings.Contains(wide.text().String(), `"secret"`) {
		t.Errorf("want the lag of two groups in orders, and nothing of what is excluded. Got:\n%s", wide.text())
	}
}

func TestExporterMetricsObeyTheCap(t *testing.T) {
	t.Parallel()
	whole := watchKafka(t)
	whole.topic("orders", 300)
	for _, group := range []string{"billing", "audit"} {
		whole.must(whole.Commit(group, "orders", 0, 0))
	}
	capped := whole.another()
	whole.cfg.ExporterMetrics, capped.cfg.ExporterMetrics, capped.cfg.MaxSeries = true, true, 3000
	whole.poll()
	capped.poll()
	if len(capped.last) > 3000 || len(capped.last.Select("kafka_consumergroup_lag_sum")) != 2 || len(capped.last.Select("kafka_consumergroup_lag")) != 300 {
		t.Errorf("got %d series, want at most 3000, with both groups' sums and one group's partitions", len(capped.last))
	}
	// The served text comes from several walks, each of which must leave out the same series.
	var served bytes.Buffer
	capped.must(exposition.WriteText(&served, capped.source.Latest()))
	if served.String() != capped.text().String() {
		t.Errorf("served:\n%s\nwant:\n%s", &served, capped.text())
	}
	capped.want(float64(len(whole.last)-len(capped.last)), "source_series_dropped")
}
