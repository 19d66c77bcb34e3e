package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// stuckGroup would match nothing, or break the query, if a panel did not treat it as text.
const stuckGroup = `billing (eu) "v2"+\`

// TestQueries runs the committed queries on a real Prometheus, which scrapes two exporters that watch the same incidents.
func TestQueries(t *testing.T) {
	lab.Need(t, "prometheus")
	rabbit := lab.NewRabbitMQ(t)
	keepRejecting := stageRabbitMQ(t, rabbit)
	incidents, keepFailing := stageKafka(t)
	broken := httptest.NewServer(http.NotFoundHandler())
	defer broken.Close()
	calm := startKafka(t)

	config := filepath.Join(t.TempDir(), "poisonwatch.yml")
	must(t, os.WriteFile(config, fmt.Appendf(nil, `
poll_interval: 1s
kafka: [{name: busy, brokers: [%q], stall_after: 3s}, {name: calm, brokers: [%q]}]
rabbitmq: [{name: busy, url: %q, loop_after: 5s, stall_after: 5s, sample_headers: true, overrides: [{queue: hung, stall_after: 5s}]}, {name: broken, url: %q}]
`, incidents.Addr(), calm.Addr(), rabbit.URL(), broken.URL), 0o600))
	exporter := lab.BuildExporter(t)
	var targets []string
	for range 2 {
		targets = append(targets, lab.StartProgram(t, exporter, "--config.file="+config, "--web.listen-address=127.0.0.1:0").Addr)
	}
	prometheus := lab.StartPrometheus(t, lab.PrometheusSetup{Targets: targets})
	all := grafana{t, prometheus, ".*"}

	empty := all.queries()
	defer func() {
		if t.Failed() {
			t.Logf("no data from: %q", slices.Sorted(maps.Keys(empty)))
		}
	}()
	lab.Await(t, "data from every query", func() bool {
		keepFailing()
		keepRejecting()
		maps.DeleteFunc(empty, func(_ string, results func() int) bool { return results() > 0 })
		return len(empty) == 0
	})

	prometheus.Await(t, `count(poisonwatch_kafka_stall_info{cause="blocked"}) == 2 and count(poisonwatch_rabbitmq_redelivery_loop == 1) == 2`)
	for _, c := range []struct {
		board                board
		cluster, panel, want string
	}{
		{overview, ".*", "Stuck partitions and queues", "[4]"},
		{overview, ".*", "Clusters not fully seen", "[1]"},
		{overview, "calm", "Stuck partitions and queues", "[0]"},
		{overview, "calm", "Behind a stopped consumer", "[0]"},
		{overview, "broken", "Taking dead letters", "[-1]"},
		{rabbitMQ, ".*", "Stalled queues", "[1]"},
		{rabbitMQ, ".*", "Looping queues", "[1]"},
		{rabbitMQ, ".*", "Filling up", "[2]"},
		{rabbitMQ, "busy", "Losing dead letters", "[1]"},
		{rabbitMQ, "broken", "Looping queues", "[-1]"},
	} {
		lab.Await(t, fmt.Sprintf("%s of %s to be %s", c.panel, c.cluster, c.want), func() bool {
			return fmt.Sprint(grafana{t, prometheus, c.cluster}.values(c.board, c.panel, 0)) == c.want
		})
	}
	lab.Await(t, "two stalled offsets: the poison record's, and the failed connector's", func() bool {
		offsets := all.values(kafka, "Stalled partitions", 1)
		return len(offsets) == 2 && slices.Contains(offsets, lab.PoisonOffset)
	})
	// Each dead letter comes with ten records, and two exporters must not change that share.
	lab.Await(t, "a dead-letter share of a tenth", func() bool {
		keepFailing()
		share := all.values(kafka, "Dead letters as a share of traffic", 0)
		return len(share) == 1 && share[0] > 0.08 && share[0] < 0.12
	})
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func startKafka(t *testing.T) *lab.Kafka {
	k, err := lab.StartKafka()
	must(t, err)
	t.Cleanup(k.Close)
	return k
}

// stageKafka also returns a step of a dead-letter flood.
func stageKafka(t *testing.T) (*lab.Kafka, func()) {
	k := startKafka(t)
	_, err := k.StagePoison(stuckGroup, "invoices")
	must(t, err)
	for _, topic := range []string{"orders", "orders.DLT", "payments", "clicks", "archive"} {
		must(t, k.CreateTopic(topic, 1, nil))
	}
	must(t, k.Produce("clicks", 0, lab.Integers(10)...), k.Commit("forgotten", "clicks", 0, 2), k.DeleteRecords("clicks", 0, 6))
	must(t, k.Commit("nightly", "clicks", 0, 7), k.StageFailedConnector(), k.StageRenamedField())
	// A group is idle, and not just stopped, if its oldest unread record is over a day old.
	must(t, k.ProduceRecords(&kgo.Record{Topic: "archive", Timestamp: time.Now().Add(-72 * time.Hour)}), k.Commit("retired", "archive", 0, 0))
	must(t, k.Produce("payments", 0, lab.Integers(1)...), k.Commit("ledger", "payments", 0, 1))
	_, err = k.Transact("payments", 0, lab.Integers(3)...)
	must(t, err)
	return k, func() {
		must(t, k.Produce("orders", 0, lab.Integers(10)...), k.DeadLetters("orders.DLT", "orders", "java.lang.ArithmeticException", 1))
	}
}

// stageRabbitMQ returns a step that rejects one more message, which is then lost.
func stageRabbitMQ(t *testing.T, r *lab.RabbitMQ) func() {
	v := r.VHost(t, "shop")
	v.ErrorQueue("orders", "orders.failed", nil)
	v.Publish("orders.failed", 130, "poisoned", lab.StackTrace())
	v.ErrorQueue("mails", "mails.failed", lab.Table{"x-max-length": 5, "x-message-ttl": 86_400_000})
	v.Flood("mails", 8)
	v.Queue("refunds", lab.Table{"x-dead-letter-exchange": "missing"})
	v.Queue("parcels", nil)
	v.RequeueLoop("parcels")
	v.Queue("hung", nil)
	v.Publish("hung", 5, "fine", nil)
	v.Consume("hung", 1, func(lab.Delivery) lab.Outcome { return lab.Hold })
	v.Queue("audits", lab.Table{"x-queue-type": "quorum", "x-dead-letter-exchange": "missing", "x-dead-letter-strategy": "at-least-once", "x-overflow": "reject-publish"})
	v.Flood("audits", 2)
	v.Consume("refunds", 1, func(lab.Delivery) lab.Outcome { return lab.Reject })
	return func() { v.Publish("refunds", 1, "poisoned", nil) }
}

// grafana asks Prometheus what Grafana would, with the stuck group chosen and a pattern for the cluster.
type grafana struct {
	t          *testing.T
	prometheus lab.Prometheus
	cluster    string
}

func (g grafana) expand(expr string) string {
	return strings.NewReplacer(
		"$__rate_interval", "10s", "$__range", "1h",
		"$job", ".*", "$broker_cluster", g.cluster, "$topic", ".*", "$vhost", ".*", "$queue", ".*",
		`"$consumergroup"`, strconv.Quote(regexp.QuoteMeta(stuckGroup)),
	).Replace(expr)
}

// queries returns each query of a variable or a panel, by name, as a function that counts its results.
func (g grafana) queries() map[string]func() int {
	all := map[string]func() int{}
	for _, b := range boards {
		d := load(g.t, b)
		for _, v := range d.Templating.List {
			parts := labelValues.FindStringSubmatch(g.expand(v.Query))
			all[d.UID+" $"+v.Name] = func() int {
				return len(api[[]string](g, "label/"+parts[2]+"/values", url.Values{"match[]": {parts[1]}}))
			}
		}
		for number, p := range d.Panels {
			for i, q := range p.Targets {
				if p.Title != allFailing.title { // the untidy estate has that one
					all[fmt.Sprint(d.UID, " panel ", number, ": ", p.Title, " ", refID(i))] = func() int { return g.series(q) }
				}
			}
		}
	}
	return all
}

func (g grafana) series(q query) int {
	if !q.Range {
		return len(g.prometheus.Query(g.t, g.expand(q.Expr)))
	}
	now := time.Now().Unix()
	return len(api[struct{ Result model.Matrix }](g, "query_range", url.Values{
		"query": {g.expand(q.Expr)}, "start": {fmt.Sprint(now - 60)}, "end": {fmt.Sprint(now)}, "step": {"5"},
	}).Result)
}

// values are the current results of one query of a panel.
func (g grafana) values(b board, title string, target int) (values []float64) {
	for _, sample := range g.prometheus.Query(g.t, g.expr(b, title, target)) {
		values = append(values, float64(sample.Value))
	}
	return values
}

func (g grafana) expr(b board, title string, target int) string {
	panels := load(g.t, b).Panels
	p := panels[slices.IndexFunc(panels, func(p committedPanel) bool { return p.Title == title })]
	return g.expand(p.Targets[target].Expr)
}

func api[Data any](g grafana, path string, params url.Values) Data {
	g.t.Helper()
	var answer struct{ Data Data }
	must(g.t, json.Unmarshal(lab.Get(g.t, "http://"+g.prometheus.Addr+"/api/v1/"+path+"?"+params.Encode()), &answer))
	return answer.Data
}
