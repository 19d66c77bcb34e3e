package owed

import (
	"slices"
	"time"
)

const (
	// Overdue is how long a dead letter may wait.
	Overdue = 24 * time.Hour
	// arrivalStep bounds the list. A letter that follows another within it counts as having come with that one.
	arrivalStep = time.Hour
)

// arrivals holds a list for each partition, in the order of offsets. A list is never changed in place.
type arrivals map[int32][]arrival

// arrival says that the dead letters from an offset on came after a time.
type arrival struct {
	Offset int64     `json:"offset"`
	After  time.Time `json:"after"`
}

// add keeps the arrival of the first owed dead letter, and those that are not overdue.
func (a arrivals) add(partition int32, next arrival, firstOwed int64) {
	var kept []arrival
	for _, old := range a[partition] {
		switch {
		case old.Offset > next.Offset || firstOwed >= next.Offset: // the log has lost its tail, or nothing before is owed
		case old.Offset <= firstOwed:
			kept = []arrival{old}
		case next.After.Sub(old.After) <= Overdue:
			kept = append(kept, old)
		}
	}
	if n := len(kept); n == 0 || next.Offset > kept[n-1].Offset && next.After.Sub(kept[n-1].After) >= arrivalStep {
		kept = append(kept, next)
	}
	a[partition] = kept
}

// of returns when the dead letter at an offset came.
func (a arrivals) of(partition int32, offset int64, timestamp time.Time) time.Time {
	for _, known := range slices.Backward(a[partition]) {
		if known.Offset <= offset && known.After.After(timestamp) {
			return known.After
		}
	}
	return timestamp
}
