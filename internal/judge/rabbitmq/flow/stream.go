package flow

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// streamReader describes a stream's consumer in the terms of a queue, so that the same rules can find it stalled.
//
// A stream's depth is its whole history, and says nothing about what waits. Only two things prove that a consumer
// is stuck, and both need deliveries that were not acknowledged: messages are appended and no longer delivered,
// or the consumer reads part of the stream again and again.
//
// The zero value has just seen an acknowledgement.
type streamReader struct {
	// appended and delivered count since the last acknowledgement.
	appended, delivered int64
	// undelivered counts the messages that were appended well after the last delivery.
	undelivered int64
	deliveredAt time.Duration
	// rereads counts the bursts of deliveries that the appended messages do not explain.
	rereads int
	// asSeen holds the samples in a queue's terms.
	asSeen window
}

func (sr *streamReader) asQueue(s step, r Reading, settings Settings) step {
	now := s.recent.last()
	if s.grown.Settled > 0 {
		*sr = streamReader{deliveredAt: now.clock, asSeen: sr.asSeen}
		s.finished = s.grown.Settled
	} else if sr.addUnacknowledged(s, r, settings) {
		s.returned = s.grown.Delivered
	}
	seen := sample{clock: now.clock, Depth: snapshot.Depth{Consumers: now.Consumers}}
	switch held := r.Counters.Delivered - r.Counters.Settled; {
	case sr.rereads >= attemptsInACrashLoop-1:
		seen.Messages = 1
	case r.Acknowledged && now.Consumers > 0 && held > 0 && sr.undelivered > 0:
		seen.Messages, seen.Unacked = held+sr.undelivered, held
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
	sr.appended, sr.delivered = sr.appended+appended, sr.delivered+s.grown.Delivered
	quiet := s.clock() - sr.deliveredAt
	if s.grown.Delivered == 0 {
		if quiet-s.elapsed >= skew {
			sr.undelivered += appended
		}
		if quiet > max(2*settings.StallAfter, skew) {
			sr.rereads = 0
		}
		return false
	}
	sr.undelivered, sr.deliveredAt = 0, s.clock()
	keepsUp := 2*sr.delivered >= sr.appended && sr.delivered <= 2*sr.appended*max(1, r.Depth.Consumers)
	if readItAll := s.grown.Delivered >= r.Depth.Messages; keepsUp || readItAll {
		sr.rereads = 0
		return false
	}
	sr.rereads++
	return true
}
