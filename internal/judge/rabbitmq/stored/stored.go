// Package stored has the compact forms in which RabbitMQ's verdicts keep figures in the state file.
package stored

import (
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Counters are a queue's published, delivered, fetched, redelivered and settled messages, in that order.
type Counters [5]int64

// OfCounters packs a reading.
func OfCounters(c snapshot.Counters) Counters {
	return Counters{c.Published, c.Delivered, c.Fetched, c.Redelivered, c.Settled}
}

// Counters is the reverse of OfCounters.
func (c Counters) Counters() snapshot.Counters {
	return snapshot.Counters{Published: c[0], Delivered: c[1], Fetched: c[2], Redelivered: c[3], Settled: c[4]}
}

// Trail holds readings, oldest first. Each is its age in milliseconds at some time that is stored beside it, and its value.
type Trail [][2]int64

// detail is how many of a trail's latest readings are kept, and about how many of the earlier ones.
const detail = 16

// OfTrail packs a trail as of a time, and takes base off each value.
func OfTrail(trail snapshot.Trail, at time.Time, base int64) (packed Trail) {
	stride := 1 + len(trail)/(2*detail)
	for i, p := range trail {
		if i%stride == 0 || i >= len(trail)-detail {
			packed = append(packed, [2]int64{at.Sub(p.At).Milliseconds(), int64(p.Value) - base})
		}
	}
	return slices.Clip(packed)
}

// Trail is the reverse of OfTrail.
func (t Trail) Trail(at time.Time, base int64) (trail snapshot.Trail) {
	for _, p := range t {
		trail = append(trail, snapshot.Point{At: at.Add(-time.Duration(p[0]) * time.Millisecond), Value: float64(p[1] + base)})
	}
	return trail
}
