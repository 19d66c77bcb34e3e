// Package exposition writes the sources' series for /metrics.
package exposition

import (
	"bytes"
	"io"

	"github.com/prometheus/common/expfmt"

	"github.com/poisonwatch/poisonwatch/collectors"
	"github.com/poisonwatch/poisonwatch/internal/watch"
)

// WriteText writes the metrics of the sources' last polls in Prometheus's text format, and holds at most one block of each.
//
// The format wants a metric's samples together, and the results yield them mixed. So a first walk takes the metrics
// that fit in one block, and each larger one gets a walk of its own, which is written as it goes.
func WriteText(w io.Writer, sources ...watch.Latest) error {
	small := collectors.EmptyBlocks()
	collectors.Walk(sources, small, func(b *collectors.Block) { small[b.Index()] = nil })

	text := blockWriter{out: w}
	for i, b := range small {
		if b == nil {
			b = collectors.ReusableBlock(i)
			only := make([]*collectors.Block, len(small))
			only[i] = b
			collectors.Walk(sources, only, text.write)
		}
		text.write(b)
	}
	return text.err
}

// blockWriter writes blocks as text. After an error it writes nothing more.
type blockWriter struct {
	out  io.Writer
	text bytes.Buffer
	last *collectors.Block
	err  error
}

// write leaves the block empty.
func (w *blockWriter) write(b *collectors.Block) {
	defer b.Clear()
	if w.err != nil || b.Empty() {
		return
	}
	if _, w.err = expfmt.MetricFamilyToText(&w.text, b.Family()); w.err != nil {
		return
	}
	// The library begins each block with the lines "# HELP" and "# TYPE", which a metric may have only once.
	for b == w.last && w.text.Bytes()[0] == '#' {
		w.text.Next(bytes.IndexByte(w.text.Bytes(), '\n') + 1)
	}
	w.last = b
	_, w.err = w.text.WriteTo(w.out)
}
