package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/lab"
)

// untidyEstate has more old or harmless findings of each kind than a table has rows, and one that matters.
func untidyEstate() string {
	var text strings.Builder
	add := func(metric, labels string, value int) {
		fmt.Fprintf(&text, "poisonwatch_%s{broker_cluster=\"c\",%s} %d\n", metric, labels, value)
	}
	stall := func(group string, partition int, cause string, since int) {
		labels := fmt.Sprintf(`consumergroup=%q,topic="t",partition="%d"`, group, partition)
		add("kafka_stall_since_timestamp_seconds", labels, since)
		add("kafka_stall_info", labels+`,cause="`+cause+`"`, 1)
	}
	risk := func(queue, reason string) {
		add("rabbitmq_dead_letter_loss_risk", fmt.Sprintf(`vhost="/",queue=%q,reason=%q`, queue, reason), 1)
	}
	for i := range maxRows + 1 {
		stall(fmt.Sprint("nightly", i), 0, "no_consumer", 1)
		stall("wide", i, "blocked", 1)
		risk(fmt.Sprint("quorum", i), "delivery_limit_without_exchange")
	}
	stall("billing", 0, "blocked", 2)
	risk("refunds", "missing_exchange")
	add("rabbitmq_redeliveries_total", `vhost="/",queue="quorum7"`, 3)
	add("kafka_dead_letters_total", `topic="quiet.DLT"`, 0)
	add("kafka_dead_letters_total", `topic="new.DLT"`, 5000)
	return text.String()
}

func TestOverviewOfAnUntidyEstate(t *testing.T) {
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, untidyEstate())
	}))
	defer exporter.Close()
	prometheus := lab.StartPrometheus(t, lab.PrometheusSetup{Targets: []string{exporter.Listener.Addr().String()}})
	prometheus.Await(t, "up == 1")
	g := grafana{t, prometheus, ".*"}

	for panel, row := range map[string]string{
		"Stalled partitions":             `consumergroup="billing"`,
		"Stopped consumers":              `consumergroup="nightly`,
		"Dead letters that would vanish": `queue="refunds"`,
	} {
		if rows := prometheus.Query(t, g.expr(overview, panel, 0)); len(rows) > maxRows || !strings.Contains(rows.String(), row) {
			t.Errorf("%s has %d rows; want at most %d, and one with %s", panel, len(rows), maxRows, row)
		}
	}
	for panel, want := range map[string]string{"Losing dead letters": "[2]", "Taking dead letters": "[1]"} {
		if got := fmt.Sprint(g.values(overview, panel, 0)); got != want {
			t.Errorf("%s is %s, want %s", panel, got, want)
		}
	}
}
