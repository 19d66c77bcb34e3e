package rabbitmq_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// run wants a command to succeed, and to print some words.
func run(t *testing.T, want string, arguments ...string) {
	t.Helper()
	if out, err := exec.Command(exporter(t), arguments...).CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
		t.Fatalf("%s: %v, and want %q in:\n%s", arguments, err, want, out)
	}
}

// withoutStatistics takes a broker whose statistics are off, and whose ports are none of the usual ones.
func withoutStatistics(t *testing.T, b *lab.RabbitMQ, w *watcher) {
	if !b.AtLeast4(t) { // it then shows neither a queue's counters nor its policy
		w.expectHealth(1, 0)
		w.expectLog("this release shows no counters", "disable_metrics_collector = false")
		return
	}
	v := b.VHost(t, `plain "image"`)
	v.Queue("dead", args("queue-type", "quorum", "delivery-limit", -1))
	v.Queue("work", args(dlx, "", dlk, "dead"))
	v.Queue("looping", nil)
	v.Queue("stream.dlq", args("queue-type", "stream"))
	v.Policy("bound", "^dead$", lab.Table{"max-length": 5000})
	v.RequeueLoop("looping")
	w.awaitValue(5000, "error_queue_limit_messages", "dead")
	w.awaitRead()
	run := func(want string, arguments ...string) {
		t.Helper()
		run(t, want, append(arguments, "--rabbitmq.url="+b.URL(), "--vhost="+v.Name)...)
	}
	run("a likely loop", "explain", "--queue=looping", "--rabbitmq.metrics-url="+b.MetricsAddress)
	// The counters of the first seconds after a restart are not trusted.
	w.await("the loop to count", func() bool { return w.get("redeliveries_total", "looping") > 0 })
	w.during(snapshot.StatisticsSkew/2, "all is read", func() bool { return w.value("source_complete") == 1 })

	v.Flood("work", 1200)
	v.Publish("stream.dlq", 7, lab.Poison, nil)
	w.awaitArrivals("dead", 1200)
	w.awaitValue(1200, "failed_total", "work")
	w.awaitValue(7, "error_queue_messages", "stream.dlq")
	w.awaitValue(8, "error_queue_bytes_per_message", "dead", "part", "body")
	if !w.hasFinding("RabbitMQDeadLetterFlood", "dead", findings.Critical) || !(w.value("rabbitmq_node_disk_free_bytes") > 0) {
		w.fail("no flood, or no disk")
	}
	w.expectHealth(1, 1)

	run("Read all 1,200 messages", "explain", "--queue=dead", "--rabbitmq.sample-headers")
	run("Sent 1,200 messages", "replay", "--queue=dead", "--rate=5000", "--execute")
	if got := v.Ready("work"); got != 1200 {
		t.Errorf("the work queue has %d", got)
	}
}

// Two stand-ins for the nodes each count their own share of the deliveries.
func TestCountersAreSummedAndASilentNodeIsUnknown(t *testing.T) {
	t.Parallel()
	var polls atomic.Int64
	var silent atomic.Bool
	node := func(name, series string) *url.URL {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if req.Header.Get("Authorization") != "" {
				t.Error("the management login was sent to the metrics endpoint")
			}
			if name == "b" && silent.Load() {
				w.WriteHeader(http.StatusBadGateway)
				return
			}
			fmt.Fprintf(w, "%srabbitmq_identity_info{rabbitmq_node=%q,rabbitmq_cluster=%[2]q} 1\n", series, name)
			for _, counter := range []string{"delivered_ack", "redelivered"} {
				fmt.Fprintf(w, "rabbitmq_detailed_queue_messages_%s_total{vhost=\"/\",queue=\"q\"} %d\n", counter, 1000+10*polls.Load())
			}
		}))
		t.Cleanup(server.Close)
		return &url.URL{Scheme: "http", Host: server.Listener.Addr().String(), Path: "/metrics"}
	}
	management := serveStandIn(t, map[string]http.HandlerFunc{
		"overview": answer(200, `{"rabbitmq_version":"4.2.5","cluster_name":"a","node":"a","disable_stats":true}`),
		"nodes":    answer(200, `[{"name":"a","running":true},{"name":"b","running":true},{"name":"stopped"}]`),
		"queues": answer(200, `[{"vhost":"/","name":"q","type":"classic","node":"a","messages":1,"effective_policy_definition":[]},
			{"vhost":"/","name":"mqtt-subscription-1qos0","type":"rabbit_mqtt_qos0_queue","node":"a"}]`),
	})
	w := &watcher{t: t, cfg: configFor(management.Listener.Addr().String(), "user", "hunter2")}
	leader := node("a", "rabbitmq_detailed_queue_messages{vhost=\"/\",queue=\"q\"} 1\nrabbitmq_detailed_queue_consumers{vhost=\"/\",queue=\"q\"} 2\n")
	w.cfg.MetricsURLs = []*url.URL{leader, leader, node("b", "")}
	poll := func() { polls.Add(1); w.poll() }
	poll()
	poll()
	w.expect(20, "redeliveries_total", "q")
	if w.expectHealth(1, 1); len(w.source.Report().Health.Problems) > 0 {
		w.fail("an MQTT subscription is taken for a queue without figures")
	}

	silent.Store(true)
	poll()
	w.expectHealth(1, 0)
	w.expectLog("was not read on b", "HTTP 502", "--rabbitmq.metrics-url")
	if w.has("redeliveries_total", "q") {
		w.fail("one node's share was taken for the sum")
	}
	silent.Store(false)
	poll()
	w.expect(60, "redeliveries_total", "q")
}
