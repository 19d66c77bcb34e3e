package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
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
	add("kafka_stall_culprit_offset", `consumergroup="wide",topic="t",partition="77"`, 1000000007)
	add("kafka_stall_culprit_info", `consumergroup="wide",topic="t",partition="77",confidence="strong",reason="malformed"`, 1)
	add("kafka_all_records_failing_since_timestamp_seconds", `topic="new.DLT",source_topic="new"`, 1)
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

	for _, c := range []struct {
		board      board
		panel, row string
		most       int
	}{
		{overview, "Needs a person now", `consumergroup="billing"`, 2},
		{overview, "Needs a person now", `confidence="strong", consumergroup="wide", culprit="1000000007", partition="77", reason="malformed"`, 2},
		{overview, "Needs a look", `consumergroup="nightly`, maxRows},
		{kafka, "Stalled partitions", `consumergroup="billing"`, maxRows},
		{kafka, "Stopped and slow consumers", `consumergroup="nightly`, maxRows},
		{kafka, "All records failing", `source_topic="new"`, 1},
		{rabbitMQ, "Dead letters that would vanish", `queue="refunds"`, maxRows},
	} {
		if rows := prometheus.Query(t, g.expr(c.board, c.panel, 0)); len(rows) > c.most || !strings.Contains(rows.String(), c.row) {
			t.Errorf("%s has %d rows; want at most %d, and one with %s:\n%.500s", c.panel, len(rows), c.most, c.row, rows)
		}
	}
	if got := fmt.Sprint(g.values(rabbitMQ, "Losing dead letters", 0), g.values(overview, "Taking dead letters", 0)); got != "[2] [1]" {
		t.Errorf("losing and taking dead letters are %s, want [2] [1]", got)
	}
}
