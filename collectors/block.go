package collectors

import dto "github.com/prometheus/client_model/go"

// BlockSize is how many samples fill a block.
const BlockSize = 128

// Block holds some samples of one metric.
type Block struct {
	metric *Metric
	values []float64
	// labelValues holds each sample's labels in turn, sorted by name.
	labelValues []string
	// carriers are the library's structs for the samples. They are made once, and point into the two lists above.
	carriers []*dto.Metric
}

// EmptyBlocks returns a block for each metric.
func EmptyBlocks() []*Block {
	blocks := make([]*Block, len(table))
	for i, m := range table {
		blocks[i] = &Block{metric: m}
	}
	return blocks
}

// ReusableBlock has room for BlockSize samples from the start, so that its lists never move away from under its carriers.
// Its argument is the metric's place in Metrics.
func ReusableBlock(index int) *Block {
	m := table[index]
	return &Block{metric: m, values: make([]float64, 0, BlockSize), labelValues: make([]string, 0, BlockSize*len(m.sortedLabels))}
}

// Index is the place of the block's metric in Metrics.
func (b *Block) Index() int { return b.metric.index }

// Empty reports whether the block has no sample.
func (b *Block) Empty() bool { return len(b.values) == 0 }

// Clear empties the block.
func (b *Block) Clear() { b.values, b.labelValues = b.values[:0], b.labelValues[:0] }

// Family shows the samples to the Prometheus libraries. It is valid until the block changes.
func (b *Block) Family() *dto.MetricFamily {
	for len(b.carriers) < len(b.values) {
		b.carriers = append(b.carriers, b.carrier(len(b.carriers)))
	}
	kind := dto.MetricType_GAUGE
	if b.metric.Counter {
		kind = dto.MetricType_COUNTER
	}
	return &dto.MetricFamily{Name: &b.metric.Name, Help: &b.metric.Help, Type: &kind, Metric: b.carriers[:len(b.values)]}
}

func (b *Block) carrier(sample int) *dto.Metric {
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
