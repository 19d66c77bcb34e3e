package collectors

import (
	"bytes"
	"io"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
)

// Gather builds the metrics of the sources' last polls. It never touches a broker. WriteText needs far less memory.
func Gather(sources []*Source) []*dto.MetricFamily {
	var families []*dto.MetricFamily
	for i, blocks := range collectSeries(sources).families {
		if len(blocks) == 0 {
			continue
		}
		family := table[i].family()
		for _, block := range blocks {
			family.Metric = append(family.Metric, newCarriers(len(block)).fill(table[i], block)...)
		}
		families = append(families, family)
	}
	return families
}

// WriteText writes what Gather returns, in Prometheus's text format. It builds one block of samples at a time.
func WriteText(w io.Writer, sources []*Source) error {
	carriers := newCarriers(blockSize)
	var text bytes.Buffer
	for i, blocks := range collectSeries(sources).families {
		family := table[i].family()
		for number, block := range blocks {
			text.Reset()
			family.Metric = carriers.fill(table[i], block)
			if _, err := expfmt.MetricFamilyToText(&text, family); err != nil {
				return err
			}
			// The library begins each block with the lines "# HELP" and "# TYPE", which a metric may have only once.
			for number > 0 && text.Bytes()[0] == '#' {
				text.Next(bytes.IndexByte(text.Bytes(), '\n') + 1)
			}
			if _, err := text.WriteTo(w); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *Metric) family() *dto.MetricFamily {
	kind := dto.MetricType_GAUGE
	if m.Counter {
		kind = dto.MetricType_COUNTER
	}
	return &dto.MetricFamily{Name: &m.Name, Help: &m.Help, Type: &kind}
}

// carriers are the library's structs for one block of samples. Each fill overwrites the one before.
type carriers struct {
	metrics  []*dto.Metric
	gauges   []dto.Gauge
	counters []dto.Counter
}

func newCarriers(n int) carriers {
	c := carriers{make([]*dto.Metric, n), make([]dto.Gauge, n), make([]dto.Counter, n)}
	for i := range c.metrics {
		c.metrics[i] = &dto.Metric{}
	}
	return c
}

func (c carriers) fill(m *Metric, block []sample) []*dto.Metric {
	for i := range block {
		metric := c.metrics[i]
		metric.Label, metric.Gauge, metric.Counter = block[i].labels, nil, nil
		if m.Counter {
			c.counters[i].Value, metric.Counter = &block[i].value, &c.counters[i]
		} else {
			c.gauges[i].Value, metric.Gauge = &block[i].value, &c.gauges[i]
		}
	}
	return c.metrics[:len(block)]
}

// Version identifies what a source would export now. It is comparable, and changes whenever the source's series do.
type Version struct {
	source *Source
	polls  int
	stale  bool
}

// Version lets a caller reuse the text of an earlier scrape.
func (s *Source) Version() Version {
	last := s.latest.Load()
	return Version{s, last.polls, s.isStale(last)}
}
