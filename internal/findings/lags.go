package findings

import (
	"hash/maphash"
	"maps"
	"math"
	"sync"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// A plot of lag has lagsKept readings, one from every lagEvery polls: half an hour by default.
const lagsKept, lagEvery = 30, 4

// lagTrails holds the recent lags of every group and queue. All polls of a source share it and write it in place,
// because a copy for each poll, as snapshot.Trail makes, would be 10 MB for 10,000 groups.
type lagTrails struct {
	mu             sync.Mutex
	polls, samples int
	times          [lagsKept]time.Time
	// trails are rings, with NaN for a lag that was not known.
	trails map[reader]*[lagsKept]float32
}

// reader is a hash of a group and its topic, or of a virtual host and its queue.
// Keeping the names would add a third to the trails' memory.
type reader uint64

var readerSeed = maphash.MakeSeed()

func (at place) reader() reader {
	return reader(maphash.Comparable(readerSeed, [...]string{at.group, at.topic, at.vhost, at.queue}))
}

var unknownLag = float32(math.NaN())

// followLags takes the trails over from the poll before, and adds this poll's lags if it is their turn.
func (s *Source) followLags(previous *Source) {
	if s.lags = previous.lags; s.lags == nil {
		s.lags = &lagTrails{trails: map[reader]*[lagsKept]float32{}}
	}
	l := s.lags
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.polls++; l.polls%lagEvery != 1 || s.Settings.Suspects {
		return
	}
	slot := l.samples % lagsKept
	l.samples, l.times[slot] = l.samples+1, s.Health.At
	maps.DeleteFunc(l.trails, func(_ reader, trail *[lagsKept]float32) bool {
		trail[slot] = unknownLag
		for _, lag := range trail {
			if !math.IsNaN(float64(lag)) {
				return false
			}
		}
		return true
	})
	for i := range s.groups {
		for j := range s.groups[i].Topics {
			if g := (groupTopic{&s.groups[i], &s.groups[i].Topics[j]}); g.topic.HasLag {
				l.trailOf(g.subject().place())[slot] = float32(g.topic.Lag)
			}
		}
	}
	for i := range s.queues {
		q := queue{&s.queues[i]}
		if lag, known := q.lag(); known && q.Error == nil {
			l.trailOf(q.subject().place())[slot] = float32(lag)
		}
	}
}

func (l *lagTrails) trailOf(at place) *[lagsKept]float32 {
	trail := l.trails[at.reader()]
	if trail == nil {
		trail = new([lagsKept]float32)
		for i := range trail {
			trail[i] = unknownLag
		}
		l.trails[at.reader()] = trail
	}
	return trail
}

// before returns the lags that were read before a time, oldest first.
func (l *lagTrails) before(at place, end time.Time) (points snapshot.Trail) {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	trail := l.trails[at.reader()]
	for n := max(0, l.samples-lagsKept); n < l.samples && trail != nil; n++ {
		if lag, when := float64(trail[n%lagsKept]), l.times[n%lagsKept]; !math.IsNaN(lag) && when.Before(end) {
			points = append(points, snapshot.Point{At: when, Value: lag})
		}
	}
	return points
}
