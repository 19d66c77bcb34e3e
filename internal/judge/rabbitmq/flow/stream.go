package flow

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// streamReader describes a stream's consumer in the terms of a queue, so that the same rules can find it stalled.
//
// A stream's depth is its whole history, and says nothing about what waits. Only two things in the counters prove that a consumer
// is stuck, and both need deliveries that were not acknowledged: messages are appended and no longer delivered,
// or the consumer reads part of the stream again and again.
//
// The zero value has just seen an acknowledgement. Its JSON names are a stored format.
type streamReader struct {
	// Appended and Delivered count since the last acknowledgement.
	Appended  int64 `json:"appended,omitempty"`
	Delivered int64 `json:"delivered,omitempty"`
	// Undelivered counts the messages that were appended well after the last delivery.
	Undelivered int64         `json:"undelivered,omitempty"`
	DeliveredAt time.Duration `json:"delivered_at,omitempty"`
	// Rereads counts the bursts of deliveries that the appended messages do not explain.
	Rereads int `json:"rereads,omitempty"`

	// asSeen holds the samples in a queue's terms.
	asSeen window
}

func (sr *streamReader) asQueue(s step, r Reading, settings Settings) step {
	now := s.recent.last()
	if s.grown.Settled > 0 {
		*sr = streamReader{DeliveredAt: now.clock, asSeen: sr.asSeen}
		s.finished = s.grown.Settled
	} else if sr.addUnacknowledged(s, r, settings) {
		s.returned = s.grown.Delivered
	}
	seen := sample{clock: now.clock, Depth: snapshot.Depth{Consumers: now.Consumers}}
	switch held := r.Counters.Delivered - r.Counters.Settled; {
	case sr.Rereads >= attemptsInACrashLoop-1:
		seen.Messages = 1
	case r.Acknowledged && now.Consumers > 0 && held > 0 && sr.Undelivered > 0:
		seen.Messages, seen.Unacked = held+sr.Undelivered, held
	}
	sr.asSeen = sr.asSeen.with(seen)
	s.recent = sr.asSeen
	return s
}

// addUnacknowledged takes a step without an acknowledgement, and reports whether it was a reread.
func (sr *streamReader) addUnacknowledged(s step, r Reading, settings Settings) bool {
	appended := s.grown.Published
	if n := len(s.recent); r.Counters.Published == 0 && n > 1 {
		appended = max(0, r.Depth.Messages-s.recent[n-2].Messages) // the stream protocol's publishers move no counter
	}
	sr.Appended, sr.Delivered = sr.Appended+appended, sr.Delivered+s.grown.Delivered
	quiet := s.clock() - sr.DeliveredAt
	if s.grown.Delivered == 0 {
		if quiet-s.elapsed >= skew {
			sr.Undelivered += appended
		}
		if quiet > max(2*settings.StallAfter, skew) {
			sr.Rereads = 0
		}
		return false
	}
	sr.Undelivered, sr.DeliveredAt = 0, s.clock()
	keepsUp := 2*sr.Delivered >= sr.Appended && sr.Delivered <= 2*sr.Appended*max(1, r.Depth.Consumers)
	if readItAll := s.grown.Delivered >= r.Depth.Messages; keepsUp || readItAll {
		sr.Rereads = 0
		return false
	}
	sr.Rereads++
	return true
}
