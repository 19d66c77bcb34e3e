package flow

import (
	"cmp"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// OutcomeWindow is how far back an Outcomes can be asked.
const OutcomeWindow = 15 * time.Minute

// Tally is a running total that also knows its recent course. The zero Tally is at 0.
type Tally struct {
	Total int64
	trail snapshot.Trail
}

// Within returns the growth in the last window. It may reach back to an earlier exporter, which Total does not.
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
	// Failed are the handled ones that were rejected, or republished to an error queue or a delay queue.
	Failed Tally
	// Discarded are the failed ones that are proven to have been deleted.
	Discarded Tally

	at      time.Time
	success success
}

// Fate is what a queue's neighbours show to have become of its messages.
type Fate struct {
	// Republished counts the acknowledged messages that were published elsewhere as failures, since the last poll.
	// RepublishedEver is their number since the broker's counters began, where that is known.
	Republished, RepublishedEver int64
	// Lost counts the failed messages, since the last poll, that reached no other queue.
	Lost int64
}

// Add takes a poll's verdict on a queue. It leaves copies of o unchanged.
func (o *Outcomes) Add(at time.Time, q *snapshot.Queue, v *Verdict, fate Fate) {
	failed := v.Finished - v.Grown.Settled + fate.Republished
	// Most queues never have a failure, and keep no course.
	keepCourse := v.Returned+failed+fate.Lost > 0 || len(o.Failed.trail) > 0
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
	set(&o.Failed, o.Failed.Total+failed)
	set(&o.Discarded, o.Discarded.Total+fate.Lost)
	o.at = at
	o.success.observe(q, v, failed, fate)
}

// SettlesNextToNone reports whether its consumers have lately let go of messages, and settled fewer than jobs with many retries would.
func (o *Outcomes) SettlesNextToNone() bool {
	return o.Failed.Within(OutcomeWindow)+o.Returned.Within(OutcomeWindow) > mostTurnsOfAJob*o.Settled.Within(OutcomeWindow)
}

// FailedShare is 0 if the queue has handled nothing in the window.
func (o *Outcomes) FailedShare(window time.Duration) float64 {
	handled := o.Handled.Within(window)
	if handled == 0 {
		return 0
	}
	return min(1, o.Failed.Within(window)/handled)
}
