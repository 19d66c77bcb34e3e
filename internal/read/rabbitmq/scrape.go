package rabbitmq

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	metricFamilies = "family=queue_coarse_metrics&family=queue_metrics&family=queue_delivery_metrics&family=queue_exchange_metrics" +
		"&family=node_coarse_metrics&family=node_metrics"
	identitySeries = "rabbitmq_identity_info"
	detailed       = "rabbitmq_detailed_"
)

// nodeMetrics is what rabbitmq_prometheus says on one node.
type nodeMetrics struct {
	node, cluster string
	// queues holds those that the node leads, and those that its channels have used.
	queues map[snapshot.QueueID]*queueMetrics
	// hasDeliveries is set if any queue has delivery counters, which older brokers keep only for each channel.
	hasDeliveries bool

	uptime, diskFree, diskLimit, memory, memoryLimit int64
}

type queueMetrics struct {
	// counters is this node's share.
	counters snapshot.Counters
	// The rest is nil unless the node leads the queue.
	messages, consumers, bodyBytes *int64
}

var queueSeries = map[string]func(q *queueMetrics, n int64){
	"queue_messages":                          func(q *queueMetrics, n int64) { q.messages = &n },
	"queue_consumers":                         func(q *queueMetrics, n int64) { q.consumers = &n },
	"queue_messages_bytes":                    func(q *queueMetrics, n int64) { q.bodyBytes = &n },
	"queue_exchange_messages_published_total": counts(snapshot.Counters{Published: 1}),
	"queue_messages_delivered_ack_total":      counts(snapshot.Counters{Delivered: 1}),
	"queue_messages_delivered_total":          counts(snapshot.Counters{Delivered: 1, Settled: 1}),
	"queue_get_ack_total":                     counts(snapshot.Counters{Delivered: 1, Fetched: 1}),
	"queue_get_total":                         counts(snapshot.Counters{Delivered: 1, Fetched: 1, Settled: 1}),
	"queue_messages_redelivered_total":        counts(snapshot.Counters{Redelivered: 1}),
	"queue_messages_acked_total":              counts(snapshot.Counters{Settled: 1}),
}

// counts takes what one event of a series adds to the counters.
func counts(one snapshot.Counters) func(*queueMetrics, int64) {
	return func(q *queueMetrics, n int64) {
		q.counters = q.counters.Plus(snapshot.Counters{
			Published: n * one.Published, Delivered: n * one.Delivered, Fetched: n * one.Fetched, Redelivered: n * one.Redelivered, Settled: n * one.Settled,
		})
	}
}

var nodeSeries = map[string]func(*nodeMetrics) *int64{
	"erlang_uptime_seconds":            func(m *nodeMetrics) *int64 { return &m.uptime },
	"disk_space_available_bytes":       func(m *nodeMetrics) *int64 { return &m.diskFree },
	"disk_space_available_limit_bytes": func(m *nodeMetrics) *int64 { return &m.diskLimit },
	"process_resident_memory_bytes":    func(m *nodeMetrics) *int64 { return &m.memory },
	"resident_memory_limit_bytes":      func(m *nodeMetrics) *int64 { return &m.memoryLimit },
}

var errNotMetrics = errors.New("the answer is not that of rabbitmq_prometheus")

// families takes the address of an endpoint's /metrics, and returns the wanted series and the node's identity.
func (a *api) families(ctx context.Context, endpoint *url.URL, query string, isWanted func(name string) bool) (map[string]*dto.MetricFamily, error) {
	res, err := a.send(ctx, http.MethodGet, endpoint.String()+"/detailed?"+query, nil)
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	wanted, err := wantedLines(res.Body, isWanted)
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(wanted)
	if err != nil || families[identitySeries] == nil {
		return nil, errNotMetrics
	}
	return families, nil
}

func (a *api) scrape(ctx context.Context, endpoint *url.URL) (*nodeMetrics, error) {
	families, err := a.families(ctx, endpoint, metricFamilies, func(name string) bool { return queueSeries[name] != nil || nodeSeries[name] != nil })
	if err != nil {
		return nil, err
	}
	identity := families[identitySeries].Metric[0]
	m := &nodeMetrics{node: labelOf(identity, "rabbitmq_node"), cluster: labelOf(identity, "rabbitmq_cluster"), queues: map[snapshot.QueueID]*queueMetrics{}}
	m.hasDeliveries = families[detailed+"queue_messages_acked_total"] != nil
	for name, figure := range nodeSeries {
		for _, sample := range families[detailed+name].GetMetric() {
			*figure(m) = int64(max(0, sample.GetUntyped().GetValue()))
		}
	}
	for name, note := range queueSeries {
		for _, sample := range families[detailed+name].GetMetric() {
			id := snapshot.QueueID{VHost: labelOf(sample, "vhost"), Name: labelOf(sample, "queue")}
			if m.queues[id] == nil {
				m.queues[id] = &queueMetrics{}
			}
			note(m.queues[id], int64(sample.GetUntyped().GetValue()))
		}
	}
	return m, nil
}

// wantedLines keeps the third of an answer that is read, less any sample that has no value.
func wantedLines(answer io.Reader, isWanted func(name string) bool) (*bytes.Buffer, error) {
	var wanted bytes.Buffer
	lines := bufio.NewScanner(answer)
	for lines.Scan() {
		line := lines.Bytes()
		name := bytes.TrimPrefix(line[:max(0, bytes.IndexAny(line, "{ "))], []byte(detailed))
		if (isWanted(string(name)) || string(name) == identitySeries) && !bytes.HasSuffix(line, []byte("NaN")) {
			wanted.Write(bytes.ToValidUTF8(line, []byte("\uFFFD")))
			wanted.WriteByte('\n')
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return nil, errNotMetrics
	}
	return &wanted, lines.Err()
}

func labelOf(sample *dto.Metric, name string) string {
	for _, label := range sample.Label {
		if label.GetName() == name {
			return label.GetValue()
		}
	}
	return ""
}
