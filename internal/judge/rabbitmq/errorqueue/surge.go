package errorqueue

import (
	"maps"
	"slices"
	"time"
)

// surge tells whether the oldest messages of an error queue, which are all that a sample can reach, belong to what is arriving now.
// They do if the queue has grown without a pause since it was last empty. Ten time-outs from the morning, ahead of the
// afternoon's flood, say nothing about that flood.
type surge struct {
	// emptyAt is zero if the queue has not been seen empty, or has paused since.
	emptyAt, grewAt time.Time
	messages        int64
}

func (s *surge) observe(at time.Time, messages int64) {
	switch {
	case messages == 0:
		s.emptyAt, s.grewAt = at, at
	case messages > s.messages && at.Sub(s.emptyAt) <= RecentWindow:
		s.grewAt = at
	case at.Sub(s.grewAt) > 2*skew:
		s.emptyAt = time.Time{}
	}
	s.messages = messages
}

// SurgeException returns the commonest class among the first messages of the present surge, or "" if that is not known.
func (v *Verdict) SurgeException() string {
	if !v.surging || v.Sample == nil {
		return ""
	}
	commonest := ""
	for _, class := range slices.Sorted(maps.Keys(v.Sample.Exceptions)) {
		if v.Sample.Exceptions[class] > v.Sample.Exceptions[commonest] {
			commonest = class
		}
	}
	return commonest
}
