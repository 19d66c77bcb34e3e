package flow

import (
	"cmp"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// OutcomeWindow is how far back an Outcomes can be asked. The longest rule looks back as far.
const OutcomeWindow = 15 * time.Minute

// Tally is a running total that also knows its recent course. The zero Tally is at 0.
type Tally struct {
	Total int64
	trail snapshot.Trail
}

// Within returns the growth in the last window.
func (t Tally) Within(window time.Duration) float64 { return t.trail.Rise(window) }

// IsSteady reports whether the total grew by at least so much in the last window, and in the one before. One burst does not.
func (t Tally) IsSteady(window time.Duration, least float64) bool {
	return t.Within(window) >= least && t.Within(2*window)-t.Within(window) >= least
}

// Trail returns the totals of the last OutcomeWindow.
func (t Tally) Trail() snapshot.Trail { return t.trail }

// Outcomes counts what has become of a queue's deliveries since the exporter started.
type Outcomes struct {
	// Settled messages were acknowledged, or needed no acknowledgement.
	Settled Tally
	// Returned counts the times that a message came back to the queue, by a requeue or through a retry queue.
	Returned Tally
	// Handled messages have left the queue for good: settled, or rejected and not retried.
	Handled Tally
	// Failed are the handled ones that were rejected, or republished to the error queue that is named after this one.
	Failed Tally
	// Discarded are the failed ones that are proven to have been deleted.
	Discarded Tally

	at time.Time
}

// Add takes a poll's verdict, and the messages that were republished to the queue's error queue since the last poll.
// It leaves copies of o unchanged.
func (o *Outcomes) Add(at time.Time, v *Verdict, republished int64) {
	failed := o.Failed.Total + v.Finished - v.Grown.Settled + republished
	// Most queues never have a failure, and keep no course.
	keepCourse := v.Returned+failed+v.Discarded > 0
	set := func(t *Tally, total int64) {
		if keepCourse && len(t.trail) == 0 {
			t.trail = snapshot.Trail{{At: cmp.Or(o.at, at.Add(-skew)), Value: float64(t.Total)}}
		}
		if keepCourse {
			t.trail = t.trail.Extend(at, float64(total), OutcomeWindow)
		}
		t.Total = total
	}
	set(&o.Settled, v.Totals.Settled)
	set(&o.Returned, v.Returned)
	set(&o.Handled, o.Handled.Total+v.Finished)
	set(&o.Failed, failed)
	set(&o.Discarded, v.Discarded)
	o.at = at
}
