package snapshot

import "time"

// Point is one reading of a figure.
type Point struct {
	At    time.Time `json:"at"`
	Value float64   `json:"value"`
}

// Trail is the latest readings of a figure, oldest first.
type Trail []Point

const trailLength = 30

// With returns the trail with one more reading. It copies, because published results share the old one.
func (t Trail) With(at time.Time, value float64) Trail {
	kept := t[max(0, len(t)-trailLength+1):]
	return append(append(make(Trail, 0, len(kept)+1), kept...), Point{At: at, Value: value})
}
