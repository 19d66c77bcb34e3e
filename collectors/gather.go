package collectors

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	dto "github.com/prometheus/client_model/go"
)

// Gather builds the metrics of the sources' last polls. It never touches a broker.
//
// It fills client_model structs directly and shares label pairs among them: a registry of
// constant metrics costs several times the CPU, and keeping the structs doubles the memory.
func Gather(sources []*Source) []*dto.MetricFamily {
	out := &series{families: make([][]*dto.Metric, len(table)), pairs: map[labelKey]*dto.LabelPair{}}
	for _, s := range sources {
		out.cluster, out.room, out.dropped = out.pair("broker_cluster", s.name), s.maxSeries, 0
		s.collect(out)
	}
	var families []*dto.MetricFamily
	for i, metrics := range out.families {
		if len(metrics) == 0 {
			continue
		}
		m, kind := table[i], dto.MetricType_GAUGE
		if m.Counter {
			kind = dto.MetricType_COUNTER
		}
		families = append(families, &dto.MetricFamily{Name: &m.Name, Help: &m.Help, Type: &kind, Metric: metrics})
	}
	return families
}

type labelKey struct{ name, value string }

// series collects the samples of one scrape.
type series struct {
	families [][]*dto.Metric // by Metric.index
	pairs    map[labelKey]*dto.LabelPair
	cluster  *dto.LabelPair
	room     int // series left under the source's cap
	dropped  int
	gauges   []gauge
}

// gauge puts the three allocations of a sample side by side, so that they can be made in blocks.
type gauge struct {
	metric dto.Metric
	gauge  dto.Gauge
	value  float64
}

// add appends a sample, whatever the cap. The label values are in the order of m.Labels.
func (s *series) add(m *Metric, value float64, labelValues ...string) {
	labels := make([]*dto.LabelPair, 0, len(m.Labels)+1)
	labels = append(labels, s.cluster)
	for i, name := range m.Labels {
		labels = append(labels, s.pair(name, labelValues[i]))
	}
	slices.SortFunc(labels, func(a, b *dto.LabelPair) int { return strings.Compare(*a.Name, *b.Name) })
	s.addShared(m, value, labels)
}

// addShared is add for bulk series: the labels are complete, sorted by name, and may be shared.
func (s *series) addShared(m *Metric, value float64, labels []*dto.LabelPair) {
	s.room--
	if m.Counter {
		s.families[m.index] = append(s.families[m.index], &dto.Metric{Label: labels, Counter: &dto.Counter{Value: new(value)}})
		return
	}
	if len(s.gauges) == 0 {
		s.gauges = make([]gauge, 512)
	}
	g := &s.gauges[0]
	s.gauges = s.gauges[1:]
	g.value, g.gauge.Value, g.metric.Gauge, g.metric.Label = value, &g.value, &g.gauge, labels
	s.families[m.index] = append(s.families[m.index], &g.metric)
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
