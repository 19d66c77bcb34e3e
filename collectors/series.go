package collectors

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	dto "github.com/prometheus/client_model/go"
)

// series collects the samples of one scrape.
type series struct {
	families []blocks // by Metric.index
	pairs    map[labelKey]*dto.LabelPair
	cluster  *dto.LabelPair
	room     int // series left under the source's cap
	dropped  int
}

type labelKey struct{ name, value string }

// sample takes 32 bytes, a sixth of a dto.Metric. Its labels are sorted by name, and shared with other samples.
type sample struct {
	labels []*dto.LabelPair
	value  float64
}

// blocks holds a metric's samples in pieces, so that a long list is never copied to grow.
type blocks [][]sample

const blockSize = 1024

// collectSeries takes the samples of the sources' last polls.
func collectSeries(sources []*Source) *series {
	out := &series{families: make([]blocks, len(table)), pairs: map[labelKey]*dto.LabelPair{}}
	for _, s := range sources {
		out.cluster, out.room, out.dropped = out.pair(clusterLabel, s.name), s.maxSeries, 0
		s.collect(out)
	}
	return out
}

// add appends a sample, whatever the cap. The label values are in the order of m.Labels.
func (s *series) add(m *Metric, value float64, labelValues ...string) {
	labels := make([]*dto.LabelPair, len(m.sortedLabels))
	for i, label := range m.sortedLabels {
		if label.name == clusterLabel {
			labels[i] = s.cluster
		} else {
			labels[i] = s.pair(label.name, labelValues[label.position])
		}
	}
	s.addShared(m, value, labels)
}

// addShared is add for bulk series: the labels are complete, sorted by name, and may be shared.
func (s *series) addShared(m *Metric, value float64, labels []*dto.LabelPair) {
	s.room--
	family := s.families[m.index]
	switch {
	case len(family) == 0:
		family = blocks{nil} // most metrics have few samples
	case len(family[len(family)-1]) == blockSize:
		family = append(family, make([]sample, 0, blockSize))
	}
	family[len(family)-1] = append(family[len(family)-1], sample{labels, value})
	s.families[m.index] = family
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

func (s *series) pair(name, value string) *dto.LabelPair {
	key := labelKey{name, value}
	p := s.pairs[key]
	if p == nil {
		p = &dto.LabelPair{Name: new(name), Value: new(labelValue(value))}
		s.pairs[key] = p
	}
	return p
}

// labelValue makes a name valid UTF-8 without ever merging two names: a bad byte becomes
// U+FFFD and its hex digits, and a real U+FFFD is doubled.
func labelValue(name string) string {
	if !strings.ContainsRune(name, utf8.RuneError) {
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
