package errorqueue

import (
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/deadletter"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// samplePeriod is the least time between two peeks at one queue.
const samplePeriod = 5 * time.Minute

// Sample is what the oldest messages of an error queue showed.
type Sample struct {
	Messages    int
	HeaderBytes float64 // mean
	// Messages by x-death reason, and by exception class.
	Deaths, Exceptions map[string]int
}

// A publisher can write any x-death, and only the broker's own reasons may become labels.
var deathReasons = []string{"rejected", "expired", "maxlen", "delivery_limit"}

func summarize(messages []snapshot.Peeked) *Sample {
	s := &Sample{Messages: len(messages), Deaths: map[string]int{}, Exceptions: map[string]int{}}
	for _, m := range messages {
		s.HeaderBytes += float64(m.HeaderBytes)
		if slices.Contains(deathReasons, m.DeathReason) {
			s.Deaths[m.DeathReason]++
		} else if m.DeathReason != "" {
			s.Deaths["other"]++
		}
		if class := deadletter.ExceptionClass(m.Headers); class != "" {
			s.Exceptions[class]++
		}
	}
	s.HeaderBytes /= float64(len(messages))
	return s
}

// Weight is the size of an error queue.
type Weight struct {
	// BrokerBytes is the broker's own figure for a message: the body, or with HeadersCounted all of it.
	BrokerBytes    float64
	HeadersCounted bool
	// HeaderBytes is 0 unless they were sampled.
	HeaderBytes float64
	// TotalBytes estimates the whole queue on disk.
	TotalBytes float64
}

// The broker's own bytes on disk for each message, as measured from 3.10 to 4.2.
var overhead = map[snapshot.QueueType]float64{snapshot.Classic: 200, snapshot.Quorum: 280}

// Weight returns false unless the verdict is on an error queue whose bytes are known.
func (v *Verdict) Weight() (Weight, bool) {
	if v.Error == nil || v.BodyBytes == nil {
		return Weight{}, false
	}
	w := Weight{HeadersCounted: v.Error.headersCounted}
	if v.Depth.Messages == 0 {
		return w, true
	}
	w.BrokerBytes = float64(*v.BodyBytes) / float64(v.Depth.Messages)
	if v.Error.Sample != nil {
		w.HeaderBytes = v.Error.Sample.HeaderBytes
	}
	w.TotalBytes = (w.BrokerBytes + w.HeaderBytes + overhead[v.Type]) * float64(v.Depth.Messages)
	return w, true
}

// CanSample reports whether a peek would show something and do no harm. It would keep a queue with
// x-expires alive for ever, and an exclusive one refuses it.
func (v *Verdict) CanSample() bool {
	return v.Error != nil && v.Type == snapshot.Classic && !v.Exclusive &&
		v.IsRead() && !v.Limits.Expires.IsSet() && v.Depth.Messages > v.Depth.Unacked
}

// DueSamples returns the error queues to peek at now, those never sampled first.
func (t *Tracker) DueSamples(verdicts []Verdict) []*Verdict {
	var due []*Verdict
	for i := range verdicts {
		if v := &verdicts[i]; v.CanSample() && t.now.Sub(t.queues[v.QueueID].peekedAt) >= samplePeriod {
			due = append(due, v)
		}
	}
	slices.SortStableFunc(due, func(a, b *Verdict) int { return t.queues[a.QueueID].peekedAt.Compare(t.queues[b.QueueID].peekedAt) })
	return due
}

// Sampled records a peek, or why it failed, and amends the verdict.
func (t *Tracker) Sampled(v *Verdict, messages []snapshot.Peeked, failure *snapshot.Problem) {
	h := t.queues[v.QueueID]
	h.peekedAt, h.own = t.now, snapshot.Counters{Fetched: int64(len(messages))}
	for _, m := range messages {
		if m.Redelivered {
			h.own.Redelivered++
		}
	}
	if len(messages) > 0 {
		h.sample = summarize(messages)
	}
	h.sampleFailure = failure
	v.Error.Sample, v.Error.SampleFailure = h.sample, failure
}
