package collectors

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/poisonwatch/poisonwatch/internal/watch"
)

// series takes in the samples of one walk: one source's part of it.
// A scrape makes several walks, which must yield the same series each time.
type series struct {
	// blocks is indexed by Metric.index. The samples of a metric without a block are passed over.
	blocks []*Block
	// onFull is called when a block has reached BlockSize.
	onFull func(*Block)

	cluster string
	room    int // series left under the source's cap
	dropped int
}

// Walk adds the samples of each source to the blocks, which are in the order of Metrics. A metric whose block is nil
// is passed over. onFull is called when a block has reached BlockSize, and may empty it or set it to nil.
func Walk(sources []watch.Latest, blocks []*Block, onFull func(*Block)) {
	for i := range sources {
		source := &sources[i]
		collectSource(&series{blocks: blocks, onFull: onFull, cluster: labelValue(source.Report.Name), room: source.MaxSeries}, source)
	}
}

// wantsAny lets a collector leave out a long last part that could only change the given metrics.
func (s *series) wantsAny(metrics ...*Metric) bool {
	return slices.ContainsFunc(metrics, func(m *Metric) bool { return s.blocks[m.index] != nil })
}

// passesOver counts n samples of these metrics as added, and returns true, if this walk keeps none of the metrics.
func (s *series) passesOver(n int, metrics ...*Metric) bool {
	if s.wantsAny(metrics...) {
		return false
	}
	s.room -= n
	return true
}

// add counts a sample, whatever the cap, and keeps it if this walk wants it. The label values are in the order of m.Labels.
func (s *series) add(m *Metric, value float64, labelValues ...string) {
	s.room--
	if b := s.blocks[m.index]; b != nil {
		s.keep(b, value, labelValues)
	}
}

func (s *series) keep(b *Block, value float64, labelValues []string) {
	for _, label := range b.metric.sortedLabels {
		if label.name == clusterLabel {
			b.labelValues = append(b.labelValues, s.cluster)
		} else {
			b.labelValues = append(b.labelValues, labelValue(labelValues[label.position]))
		}
	}
	if b.values = append(b.values, value); len(b.values) == BlockSize {
		s.onFull(b)
	}
}

// fits reports whether n more series stay under the cap, and counts them as dropped if not.
// Collectors add their findings first and ask before any detail.
func (s *series) fits(n int) bool {
	if n > s.room {
		s.dropped += n
		return false
	}
	return true
}

// labelValue makes a name valid UTF-8 without ever merging two names: a bad byte becomes
// U+FFFD and its hex digits, and a real U+FFFD is doubled.
func labelValue(name string) string {
	if utf8.ValidString(name) && !strings.Contains(name, string(utf8.RuneError)) {
		return name
	}
	var out strings.Builder
	for i, r := range name {
		out.WriteRune(r)
		switch {
		case strings.HasPrefix(name[i:], string(utf8.RuneError)):
			out.WriteRune(r)
		case r == utf8.RuneError:
			fmt.Fprintf(&out, "%02X", name[i])
		}
	}
	return out.String()
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func timestamp(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }
