package collectors

import (
	"bytes"
	"io"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
)

// Gather builds the metrics of the sources' last polls. It never touches a broker. WriteText needs far less memory.
func Gather(sources []*Source) []*dto.MetricFamily {
	all := series{blocks: emptyBlocks(), onFull: func(*block) {}}
	all.walk(statesOf(sources))
	var families []*dto.MetricFamily
	for _, b := range all.blocks {
		if len(b.values) > 0 {
			families = append(families, b.family())
		}
	}
	return families
}

// WriteText writes what Gather returns, in Prometheus's text format, and holds at most one block of each metric.
//
// The format wants a metric's samples together, and the results yield them mixed. So a first walk takes the metrics
// that fit in one block, and each larger one gets a walk of its own, which is written as it goes.
func WriteText(w io.Writer, sources []*Source) error {
	states := statesOf(sources)
	small := series{blocks: emptyBlocks()}
	small.onFull = func(b *block) { small.blocks[b.metric.index] = nil }
	small.walk(states)

	text := blockWriter{out: w}
	for i, b := range small.blocks {
		if b == nil {
			b = reusableBlock(table[i])
			large := series{blocks: make([]*block, len(table)), onFull: text.write}
			large.blocks[i] = b
			large.walk(states)
		}
		text.write(b)
	}
	return text.err
}

// blockWriter writes blocks as text. After an error it writes nothing more.
type blockWriter struct {
	out  io.Writer
	text bytes.Buffer
	last *Metric
	err  error
}

// write leaves the block empty.
func (w *blockWriter) write(b *block) {
	defer b.clear()
	if w.err != nil || len(b.values) == 0 {
		return
	}
	if _, w.err = expfmt.MetricFamilyToText(&w.text, b.family()); w.err != nil {
		return
	}
	// The library begins each block with the lines "# HELP" and "# TYPE", which a metric may have only once.
	for b.metric == w.last && w.text.Bytes()[0] == '#' {
		w.text.Next(bytes.IndexByte(w.text.Bytes(), '\n') + 1)
	}
	w.last = b.metric
	_, w.err = w.text.WriteTo(w.out)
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
