package collectors

import "github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/queuewatch"

// isWaiting reports whether a queue is stalled, or may have been since before the exporter started.
func isWaiting(v *queuewatch.Verdict) bool {
	return v.Flow != nil && v.Flow.Wait != nil && (v.Flow.Wait.Stalled || v.Flow.Wait.Throughout)
}

// isLasting reports whether a consumed queue deserves series that say all is well. Reply queues come and go all day.
func (q queueSeries) isLasting() bool { return q.Flow.HasHadConsumer && !q.Exclusive && !q.AutoDelete }

func (q queueSeries) stall() {
	stall := q.Stall()
	if q.isLasting() || isWaiting(q.Verdict) {
		q.add(rabbitStalled, truth(stall != nil))
		if q.Error == nil || q.Error.Owed == nil {
			q.add(rabbitOldest, timestamp(q.Flow.Oldest))
		}
	}
	if isWaiting(q.Verdict) {
		q.add(rabbitWaiting, float64(q.Depth.Messages))
	}
	if stall != nil {
		q.add(rabbitStallInfo, 1, string(stall.Cause))
		q.add(rabbitStallSince, timestamp(stall.Since))
	}
}

func (q queueSeries) returns() {
	c := q.Circling()
	if c == nil {
		return
	}
	q.add(rabbitLoop, truth(c.Loop))
	if c.Loop {
		q.add(rabbitLoopSince, timestamp(c.Since))
	}
	q.add(rabbitDeliveries, float64(q.Flow.Totals.Delivered))
	q.add(rabbitRedeliveries, float64(q.Flow.Totals.Redelivered))
	q.add(rabbitSettled, float64(q.Flow.Totals.Settled))
	q.add(rabbitReturned, float64(q.Outcomes.Returned.Total))
}

func (q queueSeries) failures() {
	o := q.Outcomes
	if o.Failed.Total > 0 {
		q.add(rabbitFailed, float64(o.Failed.Total))
		q.add(rabbitHandled, float64(o.Handled.Total))
	}
	if o.Discarded.Total > 0 || q.RejectsVanish() && q.isLasting() {
		q.add(rabbitDiscarded, float64(o.Discarded.Total))
	}
	if held := q.Flow.HeldDeadLetters; held > 0 {
		q.add(rabbitHeld, float64(held))
	}
}
