package errorqueue

import (
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Sample is what the oldest messages of an error queue showed.
type Sample struct {
	Messages int
	Depth    int64 // of the queue, at the time
	// The means.
	HeaderBytes, BodyBytes float64
	// Messages by x-death reason, and by exception class.
	Deaths, Exceptions map[string]int
}

// A publisher can write any x-death, and only the broker's own reasons may become labels.
var deathReasons = []string{"rejected", "expired", "maxlen", "delivery_limit"}

func summarize(messages []snapshot.Peeked) *Sample {
	s := &Sample{Messages: len(messages), Deaths: map[string]int{}, Exceptions: map[string]int{}}
	for _, m := range messages {
		s.HeaderBytes, s.BodyBytes = s.HeaderBytes+float64(m.HeaderBytes), s.BodyBytes+float64(m.BodyBytes)
		if len(m.Deaths) > 0 {
			reason := m.Deaths[0].Reason
			if !slices.Contains(deathReasons, reason) {
				reason = "other"
			}
			s.Deaths[reason]++
		}
		if class := framework.ExceptionClass(m.Headers); class != "" {
			s.Exceptions[class]++
		}
	}
	s.HeaderBytes, s.BodyBytes = s.HeaderBytes/float64(len(messages)), s.BodyBytes/float64(len(messages))
	return s
}

// Weight is the size of an error queue.
type Weight struct {
	// BrokerBytes is the broker's own figure for a message: the body, or with HeadersCounted all of it.
	BrokerBytes    float64
	HeadersCounted bool
	// HeaderBytes is 0 unless they were sampled.
	HeaderBytes float64
	// TotalBytes estimates the whole queue on disk. Unless IsWhole is set it leaves out headers, and must not be shown as the weight.
	TotalBytes float64
	IsWhole    bool
}

// The broker's own bytes on disk for each message, as measured from 3.10 to 4.2.
var overhead = map[snapshot.QueueType]float64{snapshot.Classic: 200, snapshot.Quorum: 280}

// Weight returns false if the broker did not give the queue's bytes.
func (v *Verdict) Weight() (Weight, bool) {
	q := v.queue
	if q.BodyBytes == nil {
		return Weight{}, false
	}
	w := Weight{HeadersCounted: v.headersCounted, IsWhole: v.headersCounted || v.Sample != nil || q.Depth.Messages == 0}
	if q.Depth.Messages == 0 {
		return w, true
	}
	w.BrokerBytes = float64(*q.BodyBytes) / float64(q.Depth.Messages)
	if v.Sample != nil {
		w.HeaderBytes = v.Sample.HeaderBytes
		// The broker counts bytes some seconds later than messages, so a queue that has just filled shows none.
		if w.BrokerBytes == 0 && !w.HeadersCounted {
			w.BrokerBytes = v.Sample.BodyBytes
		}
	}
	each := w.BrokerBytes + overhead[q.Type]
	if !w.HeadersCounted {
		each += w.HeaderBytes
	}
	w.TotalBytes = each * float64(q.Depth.Messages)
	return w, true
}

// Sampled records a peek at the queue's oldest messages, or why it failed, and amends the latest verdict.
func (h *History) Sampled(v *Verdict, messages []snapshot.Peeked, failure *snapshot.Problem) {
	if len(messages) > 0 {
		h.sample = summarize(messages)
		h.sample.Depth = v.queue.Depth.Messages
	}
	if len(messages) > 0 && v.Owed != nil {
		h.ledger.sampled(messages[0])
		v.Owed = h.ledger.verdict()
	}
	h.sampleFailure = failure
	v.Sample, v.SampleFailure = h.sample, failure
}
