package snapshot

import (
	"slices"
	"time"
)

// Rise returns how much a running total grew in the window that ends at the trail's last reading.
// It is the one rate over a window, for both brokers: Rise(time.Minute) is a rate per minute.
//
// The window seldom starts exactly at a reading, so the step that it cuts counts in proportion.
// With totals of 0, 200, 400, 600, 800 and 1,000 read every 15 s, the last minute has 800, however the
// polls jitter. Likewise, 2,000 that piled up in a 10-minute gap count as 200 in its last minute.
// A trail that is shorter than the window gives its whole rise, and never more than was seen.
func (t Trail) Rise(window time.Duration) float64 {
	if t = t.covering(window); len(t) < 2 {
		return 0
	}
	first, second, last := t[0], t[1], t[len(t)-1]
	rise := last.Value - first.Value
	if outside := last.At.Sub(first.At) - window; outside > 0 {
		rise -= (second.Value - first.Value) * outside.Seconds() / second.At.Sub(first.At).Seconds()
	}
	return rise
}

// Extend returns the trail with one more reading, and without those that Rise(window) no longer needs.
// Unlike With, it keeps a length of time and not a number of readings, so it suits any poll interval.
// It never changes the readings of t, so a published result may share them.
func (t Trail) Extend(at time.Time, value float64, window time.Duration) Trail {
	// A total that stands still needs only the two ends of its flat stretch.
	if n := len(t); n >= 2 && t[n-1].Value == value && t[n-2].Value == value {
		t = t[:n-1]
	}
	return append(slices.Clip(t), Point{At: at, Value: value}).covering(window)
}

// covering returns the readings inside the window, and the last one before it.
func (t Trail) covering(window time.Duration) Trail {
	for len(t) > 1 && t[len(t)-1].At.Sub(t[1].At) >= window {
		t = t[1:]
	}
	return t
}
