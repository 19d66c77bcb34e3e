package findings

import (
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/queuewatch"
)

// noteSharedCauses says which findings on an error queue, and on the queues that feed it, would be one incident.
func (s *Source) noteSharedCauses(verdicts []queuewatch.Verdict) {
	failures := map[Subject]float64{}
	for i := range verdicts {
		if q := (queue{&verdicts[i]}); q.Outcomes.Failed.Total > 0 {
			failures[q.subject()] = q.Outcomes.Failed.Within(time.Minute)
			s.speaksFor(keyOf(alerts.RabbitMQAllMessagesFailing, q.subject()), keyOf(alerts.RabbitMQDeadLetterShareHigh, q.subject()))
		}
		s.noteRound(queue{&verdicts[i]})
	}
	for i := range verdicts {
		dead := queue{&verdicts[i]}
		if dead.Error == nil || dead.Error.Arrivals == nil || dead.Error.Arrivals.Recent == 0 {
			continue
		}
		flood := keyOf(alerts.RabbitMQDeadLetterFlood, dead.subject())
		tickets := []key{keyOf(alerts.RabbitMQErrorQueueGrowing, dead.subject()), keyOf(alerts.RabbitMQErrorQueueUnbounded, dead.subject())}
		s.speaksFor(flood, tickets...)
		s.speaksFor(keyOf(alerts.RabbitMQErrorQueueFillingDisk, dead.subject()), tickets...)
		feeders := slices.Compact(slices.Sorted(slices.Values(append(slices.Clip(dead.Role.Feeders), dead.Role.NamedAfter))))
		fairShare := float64(dead.Error.Arrivals.LastMinute) / float64(len(feeders))
		for _, name := range feeders {
			// In a shared error queue, one consumer's trickle must not hide another's flood.
			if feeder := (Subject{VHost: dead.VHost, Queue: name}); failures[feeder] > 0 && failures[feeder] >= fairShare/2 {
				failing := keyOf(alerts.RabbitMQAllMessagesFailing, feeder)
				s.speaksFor(flood, failing, keyOf(alerts.RabbitMQDeadLetterShareHigh, feeder))
				s.speaksFor(failing, append(tickets, flood)...)
			}
		}
	}
}

// noteRound makes one incident of a loop and what it does to the queues that it goes through.
func (s *Source) noteRound(q queue) {
	if len(q.Round) == 0 {
		return
	}
	loop, flood := keyOf(alerts.RabbitMQRedeliveryLoop, q.subject()), keyOf(alerts.RabbitMQDeadLetterFlood, q.subject())
	s.speaksFor(loop, flood)
	s.speaksFor(flood, loop)
	for _, name := range q.Round {
		other := Subject{VHost: q.VHost, Queue: name}
		s.speaksFor(loop, keyOf(alerts.RabbitMQDeadLetterShareHigh, other), keyOf(alerts.RabbitMQRedeliveriesHigh, other))
		for _, page := range []*alerts.Alert{alerts.RabbitMQRedeliveryLoop, alerts.RabbitMQAllMessagesFailing, alerts.RabbitMQDeadLetterFlood} {
			s.speaksFor(loop, keyOf(page, other))
			s.speaksFor(keyOf(page, other), loop)
		}
	}
}
