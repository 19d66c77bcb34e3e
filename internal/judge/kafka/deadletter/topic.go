package deadletter

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	maxSources = 20
	// RecentWindow is how far back Topic.Recent looks.
	RecentWindow = 15 * time.Minute
)

// Topic is the count of one dead-letter topic.
type Topic struct {
	Name    string
	Reason  string
	Sources []string
	Total   int64
	// Approximate is true if part of Total was estimated from offsets, which also count markers and aborted records.
	Approximate bool
	Exceptions  []Exception // of Total, the most frequent first
	LastMinute  int64
	Recent      int64
	// RecentException is the commonest class of the last RecentWindow, or "" if no header named one.
	RecentException string
	Surge           Surge
	Totals          snapshot.Trail
	Failing         []Failing
	// Unproven is set if a consumer has left Failing, and no record of it has been seen to pass.
	Unproven bool
}

// deadTopic is the history of one dead-letter topic.
type deadTopic struct {
	cursor
	name, reason string
	sources      []string
	seenAt       time.Time // in the list of topics
	readAt       time.Time // when a fetch last got anywhere

	total       int64
	approximate bool
	totals      snapshot.Trail // the last few, for a plot
	recent      snapshot.Trail // those of the last RecentWindow

	exceptions map[string]int64
	classes    classHistory
	// unmarkedLead is by how many the records without a framework's failure headers outnumber those with them.
	unmarkedLead int64

	seen       recentSet // see circling.go
	headerless headerless

	flows    map[flowKey]*flow
	lastFlow *flow // of the last dead letter that was read
}

func (d *deadTopic) addLetter(record snapshot.Record, source string) {
	class := cmp.Or(framework.ExceptionClass(record.Headers), UnknownClass)
	countClass(d.exceptions, class)
	d.classes.add(class, source, record.Time)
	d.total++
	if framework.HasFailureHeaders(record.Headers) {
		d.unmarkedLead--
	} else {
		d.unmarkedLead++
	}
}

// advance moves a partition's cursor past what a fetch has read. If the rest has waited
// for patience polls already, it moves past that too, and returns how many records it took them for.
func (d *deadTopic) advance(fetch snapshot.Fetch, answer snapshot.Fetched, patience int) (estimated int64) {
	p := &d.partitions[fetch.Partition]
	d.total += answer.Unopened
	if p.next = answer.Next; p.next < fetch.Until && p.pollsBehind < patience {
		p.pollsBehind++
		return 0
	}
	p.pollsBehind, estimated = 0, p.skipTo(fetch.Until)
	// In a transactional topic, as many of the unread offsets are markers as of those that were read.
	if records := int64(len(answer.Records)) + answer.Unopened; records > 1 {
		estimated = int64(math.Ceil(float64(estimated) * float64(records) / float64(answer.Next-fetch.From)))
	}
	d.addUnread(estimated)
	return estimated
}

func (d *deadTopic) addUnread(records int64) {
	d.total += records
	d.approximate = d.approximate || records > 0
}

// noteBehind marks the partitions that this poll could not count to their end.
func (d *deadTopic) noteBehind(topic *snapshot.Topic) {
	for i, log := range topic.Logs {
		switch p := &d.partitions[i]; {
		case log.Read && p.next >= log.Stable:
			p.behindSince = time.Time{}
		case p.behindSince.IsZero() && len(d.recent) > 0:
			p.behindSince = d.recent[len(d.recent)-1].At
		}
	}
}

// backdate spreads letters that were counted late over the time in which they came, or they would look like a flood.
func (d *deadTopic) backdate(letters int64, since, now time.Time) {
	if since.IsZero() || letters == 0 || !now.After(since) {
		return
	}
	d.recent = slices.Clone(d.recent)
	for i, point := range d.recent {
		d.recent[i].Value += float64(letters) * max(0, point.At.Sub(since).Seconds()) / now.Sub(since).Seconds()
	}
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

// verdict ends the topic's poll.
func (d *deadTopic) verdict(at time.Time) Topic {
	before := d.recent
	d.recent, d.totals = d.recent.Extend(at, float64(d.total), RecentWindow), d.totals.With(at, float64(d.total))
	d.classes.endPoll(at, before, d.recent)
	surge := d.classes.since(d.classes.surgeSince)
	surge.Earliest = d.classes.surgeEarliest
	if surge.Source == "" && len(d.sources) == 1 {
		surge.Source = d.sources[0]
	}
	return Topic{
		Name: d.name, Reason: d.reason, Sources: slices.Sorted(slices.Values(d.sources)),
		Total: d.total, Approximate: d.approximate, Exceptions: ranked(d.exceptions), Totals: d.totals,
		LastMinute:      int64(math.Round(d.recent.Rise(time.Minute))),
		Recent:          int64(math.Round(d.recent.Rise(RecentWindow))),
		RecentException: d.classes.since(time.Time{}).Exception,
		Surge:           surge,
	}
}
