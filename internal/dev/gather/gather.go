// Package gather gives tests the series of a scrape as values, without the text in between.
package gather

import (
	dto "github.com/prometheus/client_model/go"

	"github.com/poisonwatch/poisonwatch/collectors"
	"github.com/poisonwatch/poisonwatch/internal/watch"
)

// Families builds the metrics of the sources' last polls.
func Families(sources ...watch.Latest) []*dto.MetricFamily {
	blocks := collectors.EmptyBlocks()
	collectors.Walk(sources, blocks, func(*collectors.Block) {})
	var families []*dto.MetricFamily
	for _, b := range blocks {
		if !b.Empty() {
			families = append(families, b.Family())
		}
	}
	return families
}
