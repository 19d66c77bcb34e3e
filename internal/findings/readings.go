package findings

import (
	"math"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
)

// Reading is one sample of a gauge that a rule reads.
type Reading struct {
	Alert *alerts.Alert
	// Gauge is nil for an alert whose rule reads the finding itself: 1 while it is open, and 0 after.
	Gauge *alerts.Gauge
	Subject
	Reason string
	Value  float64
	// Address is that of the finding's Notice.
	Address string

	// at is when the value was measured, or when it came to rest.
	at time.Time
}

// restFor is how long a gauge is still exported after it has come to rest. A rule must never find an older value in its look back.
const restFor = alerts.Bridge + 2*time.Minute

// atRest is the value at which there is no trouble at all.
func (r Reading) atRest() float64 {
	if r.Gauge != nil && r.Gauge.Below {
		return math.Inf(1)
	}
	return 0
}

type readingKey struct {
	key
	gauge  *alerts.Gauge
	reason string
}

func (r Reading) key() readingKey { return readingKey{keyOf(r.Alert, r.Subject), r.Gauge, r.Reason} }

func (f *Finding) reading() Reading {
	r := Reading{Alert: alerts.Named(f.Alert), Gauge: f.course.gauge, Subject: f.Subject, Reason: f.Reason, Value: f.course.value}
	if r.Gauge == nil {
		r.Value = 1
	}
	return r
}

// makeReadings exports each open finding, then the figures that have not reached their thresholds, and then the gauges that have
// lately come to rest. moved lists subjects for which an earlier exporter may have paged.
func (s *Source) makeReadings(previous []Reading, moved []Subject) {
	now := s.Health.At
	type earlier struct {
		*Reading // nil if the last poll had none
		replaced bool
	}
	known := make(map[readingKey]earlier, len(previous))
	for i := range previous {
		known[previous[i].key()] = earlier{Reading: &previous[i]}
	}
	s.Readings = slices.Grow(s.Readings, len(previous))
	add := func(r Reading) {
		id := r.key()
		before := known[id]
		switch {
		case before.replaced:
			return
		case before.Reading == nil:
		case r.Alert.For == nil && r.Gauge != nil && before.Value > r.Value && now.Sub(before.at) < r.Alert.Outlasts:
			r = *before.Reading // a burst must outlast a scrape's interval under any threshold
		default:
			r.Address = before.Address
		}
		if r.Address == "" {
			r.Address = s.noticeAddress(r.Alert.Name, r.Subject)
		}
		known[id], s.Readings = earlier{replaced: true}, append(s.Readings, r)
	}
	waits := map[key]bool{}
	surplus := s.surplusPartitions()
	for i := range s.open {
		f := &s.open[i]
		if waits[f.key()] = f.PartOf != "" || surplus[f.key()]; !waits[f.key()] {
			r := f.reading()
			r.at = f.course.confirmed
			add(r)
		}
	}
	for _, r := range s.measured {
		if r.at = now; !waits[r.key().key] {
			add(r)
		}
	}
	for _, r := range previous {
		isUnread := r.Gauge != nil && !s.Sees(r.Subject) && now.Sub(r.at) < forgetAfter
		if r.Value != r.atRest() && !isUnread {
			r.Value, r.at = r.atRest(), now
		}
		if r.Value != r.atRest() || now.Sub(r.at) < restFor {
			add(r)
		}
	}
	for _, subject := range moved {
		if !s.seesAllLike(subject) { // otherwise the rule can tell without this
			add(Reading{Alert: stallPageOf(subject), Subject: subject, at: now})
		}
	}
}

func stallPageOf(subject Subject) *alerts.Alert {
	if subject.Queue != "" {
		return alerts.RabbitMQQueueStalled
	}
	return alerts.KafkaPartitionStalled
}
