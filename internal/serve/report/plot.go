package report

import (
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

// The plot's viewBox in status.html, and a margin that keeps the line's stroke inside it.
const (
	plotWidth  = 200
	plotHeight = 48
	plotMargin = 3
)

// plot is a History laid out as an SVG line. Its scale starts at zero, so a small wobble looks small.
type plot struct {
	Label, Latest, Peak, Span string
	Points                    string
}

// newPlot returns nil for a history without readings.
func newPlot(h findings.History) *plot {
	if len(h.Points) == 0 {
		return nil
	}
	first, last := h.Points[0], h.Points[len(h.Points)-1]
	var peak float64
	for _, p := range h.Points {
		peak = max(peak, p.Value)
	}
	height := func(value float64) float64 {
		if peak == 0 {
			return plotHeight - plotMargin
		}
		return plotHeight - plotMargin - value/peak*(plotHeight-2*plotMargin)
	}
	length := last.At.Sub(first.At)
	var line strings.Builder
	for _, p := range h.Points[:len(h.Points)-1] {
		fmt.Fprintf(&line, "%.1f,%.1f ", plotWidth*float64(p.At.Sub(first.At))/float64(max(length, 1)), height(p.Value))
	}
	fmt.Fprintf(&line, "%d,%.1f", plotWidth, height(last.Value))
	return &plot{Label: h.Label, Latest: figure(last.Value), Peak: figure(peak), Span: phrase.Span(length), Points: line.String()}
}

// figure keeps a decimal only where it matters.
func figure(value float64) string {
	if value >= 100 {
		return humanize.Commaf(math.Round(value))
	}
	return humanize.Commaf(math.Round(value*10) / 10)
}
