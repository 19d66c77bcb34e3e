package deadletter

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	maxClasses = 20
	maxSources = 20
	// UnknownClass counts the dead letters whose headers name no exception.
	UnknownClass = "unknown"
	// RecentWindow is how far back Topic.Recent looks.
	RecentWindow = 15 * time.Minute
)

// Topic is the count of one dead-letter topic.
type Topic struct {
	Name    string
	Reason  string
	Sources []string
	Total   int64
	// Approximate is true if part of Total came from offsets, which also count markers and aborted records.
	Approximate bool
	Exceptions  []Exception // the most frequent first
	LastMinute  int64
	Recent      int64
	Totals      snapshot.Trail
}

// Exception counts the sampled dead letters of one class.
type Exception struct {
	Class string
	Count int64
}

// deadTopic is the history of one dead-letter topic.
type deadTopic struct {
	cursor
	reason      string
	sources     []string
	seenAt      time.Time
	total       int64
	approximate bool
	exceptions  map[string]int64
	totals      snapshot.Trail
	recent      snapshot.Trail // the totals of the last RecentWindow
}

func (d *deadTopic) take(fetch snapshot.Fetch, answer snapshot.Fetched, snap *snapshot.Kafka) {
	for _, record := range answer.Records {
		class := cmp.Or(ExceptionClass(record.Headers), UnknownClass)
		if _, known := d.exceptions[class]; !known && len(d.exceptions) >= maxClasses {
			class = "other"
		}
		d.exceptions[class]++
		// Anyone can write a header, so it counts only if it names a topic.
		if source := snap.Topic(OriginOf(record.Headers).Topic); source != nil && source.Name != fetch.Topic {
			d.addSource(source.Name)
		}
	}
	p := &d.partitions[fetch.Partition]
	d.total += int64(len(answer.Records))
	p.next = answer.Next
	// A passing fault gets one more poll to count exactly. A flood must not wait longer.
	if p.failed = answer.Problem != nil && answer.Problem.Kind != snapshot.Permission && !p.failed; !p.failed {
		d.addUnread(p.skipTo(fetch.Until))
	}
}

func (d *deadTopic) addUnread(offsets int64) {
	d.total += offsets
	d.approximate = d.approximate || offsets > 0
}

// keepSources drops the sources that were deleted, and adds those that the name or the configuration gives.
func (d *deadTopic) keepSources(named []string, snap *snapshot.Kafka) {
	d.sources = slices.DeleteFunc(d.sources, func(name string) bool { return snap.Topic(name) == nil })
	for _, name := range named {
		if !slices.Contains(d.sources, name) {
			d.sources = append(d.sources, name)
		}
	}
}

func (d *deadTopic) addSource(name string) {
	if len(d.sources) < maxSources && !slices.Contains(d.sources, name) {
		d.sources = append(d.sources, name)
	}
}

func (d *deadTopic) verdict(name string, at time.Time) Topic {
	d.recent = d.recent.Extend(at, float64(d.total), RecentWindow)
	d.totals = d.totals.With(at, float64(d.total))

	out := Topic{Name: name, Reason: d.reason, Sources: slices.Sorted(slices.Values(d.sources)), Total: d.total, Approximate: d.approximate, Totals: d.totals}
	out.LastMinute, out.Recent = int64(math.Round(d.recent.Rise(time.Minute))), int64(math.Round(d.recent.Rise(RecentWindow)))
	for _, class := range slices.Sorted(maps.Keys(d.exceptions)) {
		out.Exceptions = append(out.Exceptions, Exception{class, d.exceptions[class]})
	}
	slices.SortStableFunc(out.Exceptions, func(a, b Exception) int { return cmp.Compare(b.Count, a.Count) })
	return out
}
