package collectors

import dto "github.com/prometheus/client_model/go"

const blockSize = 256

// block holds some samples of one metric.
type block struct {
	metric *Metric
	values []float64
	// labelValues holds each sample's labels in turn, sorted by name.
	labelValues []string
	// carriers are the library's structs for the samples. They are made once, and point into the two lists above.
	carriers []*dto.Metric
}

// emptyBlocks returns a block for each metric.
func emptyBlocks() []*block {
	blocks := make([]*block, len(table))
	for i, m := range table {
		blocks[i] = &block{metric: m}
	}
	return blocks
}

// reusableBlock has room for blockSize samples from the start, so that its lists never move away from under its carriers.
func reusableBlock(m *Metric) *block {
	return &block{metric: m, values: make([]float64, 0, blockSize), labelValues: make([]string, 0, blockSize*len(m.sortedLabels))}
}

func (b *block) clear() { b.values, b.labelValues = b.values[:0], b.labelValues[:0] }

// family shows the samples to the Prometheus libraries. It is valid until the block changes.
func (b *block) family() *dto.MetricFamily {
	for len(b.carriers) < len(b.values) {
		b.carriers = append(b.carriers, b.carrier(len(b.carriers)))
	}
	kind := dto.MetricType_GAUGE
	if b.metric.Counter {
		kind = dto.MetricType_COUNTER
	}
	return &dto.MetricFamily{Name: &b.metric.Name, Help: &b.metric.Help, Type: &kind, Metric: b.carriers[:len(b.values)]}
}

func (b *block) carrier(sample int) *dto.Metric {
	labels := b.metric.sortedLabels
	carrier := &dto.Metric{Label: make([]*dto.LabelPair, len(labels))}
	for i := range labels {
		carrier.Label[i] = &dto.LabelPair{Name: &labels[i].name, Value: &b.labelValues[sample*len(labels)+i]}
	}
	if b.metric.Counter {
		carrier.Counter = &dto.Counter{Value: &b.values[sample]}
	} else {
		carrier.Gauge = &dto.Gauge{Value: &b.values[sample]}
	}
	return carrier
}
