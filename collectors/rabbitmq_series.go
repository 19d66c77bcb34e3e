package collectors

import (
	"maps"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/queuewatch"
	"github.com/poisonwatch/poisonwatch/internal/watch"
)

// collectRabbitMQ adds what alerts rest on whatever the cap, and then as much detail as fits.
func collectRabbitMQ(out *series, r *watch.Result) {
	for _, n := range r.Nodes {
		out.add(rabbitDiskFree, float64(n.DiskFree), n.Name)
		out.add(rabbitDiskLimit, float64(n.DiskFreeLimit), n.Name)
		out.add(rabbitAlarm, truth(n.DiskAlarm), n.Name, "disk")
		out.add(rabbitAlarm, truth(n.MemoryAlarm), n.Name, "memory")
	}
	for i := range r.Queues {
		if v := &r.Queues[i]; isNotable(v) {
			queueSeries{v, out.add}.core()
		}
	}
	addIfRoom := func(m *Metric, value float64, labelValues ...string) {
		if out.fits(1) {
			out.add(m, value, labelValues...)
		}
	}
	for i := range r.Queues {
		if v := &r.Queues[i]; !isNotable(v) {
			queueSeries{v, addIfRoom}.core()
		}
	}
	for i := range r.Queues {
		if v := &r.Queues[i]; v.Error != nil {
			queueSeries{v, addIfRoom}.detail()
		}
	}
}

// isNotable reports whether an alert could be about the queue.
func isNotable(v *queuewatch.Verdict) bool {
	if v.Loss.Risk != "" || v.InLoop() || isWaiting(v) {
		return true
	}
	if o := v.Outcomes; o.Failed.Total+o.Returned.Total+o.Discarded.Total > 0 || v.Flow != nil && v.Flow.HeldDeadLetters > 0 {
		return true
	}
	e := v.Error
	return e != nil && e.Arrivals != nil && (v.Depth.Messages > 0 || e.Arrivals.Total > 0 || e.Full)
}

// queueSeries writes the series of one queue.
type queueSeries struct {
	*queuewatch.Verdict
	write func(m *Metric, value float64, labelValues ...string)
}

func (q queueSeries) add(m *Metric, value float64, labelValues ...string) {
	q.write(m, value, append([]string{q.VHost, q.Name}, labelValues...)...)
}

func (q queueSeries) core() {
	if q.Loss.Risk != "" {
		q.add(rabbitLossRisk, 1, string(q.Loss.Risk))
	}
	if q.Flow != nil {
		q.stall()
		q.returns()
		q.failures()
	}
	if q.Error != nil {
		q.errorQueue()
		q.weight()
	}
}

func (q queueSeries) errorQueue() {
	e := q.Error
	q.add(rabbitErrorQueueInfo, 1, string(q.Type), string(q.Role.FoundBy), q.Node)
	if e.Bound != "" {
		q.add(rabbitUnbounded, truth(!e.Bound.Holds()))
	}
	if e.Full {
		q.add(rabbitFull, 1)
	}
	if e.Arrivals != nil {
		q.add(rabbitErrorQueueMessages, float64(q.Depth.Messages))
		q.add(rabbitDeadLetters, float64(e.Arrivals.Total))
	}
	if e.Owed == nil {
		return
	}
	if q.add(rabbitUnhandled, float64(e.Owed.Count)); e.Owed.Count > 0 {
		q.add(rabbitOldest, timestamp(e.Owed.Oldest))
	}
	if deadline := e.Owed.Deadline(); !deadline.IsZero() {
		q.add(rabbitUnhandledDeadline, timestamp(deadline))
	}
}

func (q queueSeries) weight() {
	w, known := q.Error.Weight()
	if !known {
		return
	}
	if w.IsWhole {
		q.add(rabbitEstimatedBytes, w.TotalBytes)
	}
	switch {
	case q.Depth.Messages == 0:
	case w.HeadersCounted:
		q.add(rabbitBytesPerMessage, w.BrokerBytes, "all")
	default:
		q.add(rabbitBytesPerMessage, w.BrokerBytes, "body")
	}
	if q.Error.Sample != nil {
		q.add(rabbitBytesPerMessage, w.HeaderBytes, "headers")
	}
}

func (q queueSeries) detail() {
	e := q.Error
	if e.Bound != "" {
		q.add(rabbitBoundInfo, 1, string(e.Bound), q.Limits.Overflow.Value)
		if limit := q.Limits.MaxLength; limit.IsSet() {
			q.add(rabbitLimitMessages, float64(limit.Value))
		}
		if limit := q.Limits.MaxLengthBytes; limit.IsSet() {
			q.add(rabbitLimitBytes, float64(limit.Value))
		}
	}
	if e.Arrivals != nil {
		q.add(rabbitDeadLettersLowerBound, truth(e.Arrivals.LowerBound))
	}
	for _, feeder := range q.Role.Feeders {
		q.add(rabbitErrorQueueSource, 1, feeder)
	}
	if e.Sample != nil {
		for _, reason := range slices.Sorted(maps.Keys(e.Sample.Deaths)) {
			q.add(rabbitSampledDeaths, float64(e.Sample.Deaths[reason]), reason)
		}
		for _, class := range slices.Sorted(maps.Keys(e.Sample.Exceptions)) {
			q.add(rabbitSampledExceptions, float64(e.Sample.Exceptions[class]), class)
		}
	}
}
