package findings

import (
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/queuewatch"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

// The checks of RabbitMQ queues.
var (
	queueChecks = []check[queue]{lossRisk}
	// These run only on a queue whose counters are known.
	flowChecks = []check[queue]{
		queueStalled, queueConsumerStuck, queueConsumerStopped, redeliveryLoop, redeliveriesHigh, allMessagesFailing, failedShareHigh, messagesLost, deadLettersHeld,
	}
	// These run only on an error queue whose depth is known.
	errorQueueChecks = []check[queue]{rabbitMQFlood, rabbitMQDeadLettersArriving, rabbitMQUnhandled, fillingDisk, queueUnbounded, queueFull, queueGrowing, heavyMessages}
)

type queue struct{ *queuewatch.Verdict }

func (q queue) subject() Subject { return Subject{VHost: q.VHost, Queue: q.Name} }

// AddRabbitMQ adds a RabbitMQ cluster's findings. flags are the arguments that reach the cluster.
func (s *Source) AddRabbitMQ(flags []string, verdicts []queuewatch.Verdict) {
	c := s.cluster(flags)
	s.takeQueues(verdicts)
	for i := range verdicts {
		q := queue{&verdicts[i]}
		if q.IsRead() && !q.CountersLost {
			s.markRead(q.subject())
		}
		if q.Error != nil {
			s.Discovered = append(s.Discovered, Discovered{Subject: q.subject(), Reason: q.Role.Reason, Sources: q.Role.Feeders})
		}
		s.noteWait(q)
		s.Findings = append(s.Findings, q.findings(c)...)
	}
	s.noteSharedCauses(verdicts)
	s.Watching = phrase.Count(len(verdicts), "queue") + ", " + phrase.Count(len(s.Discovered), "error queue")
}

// noteWait records a queue whose consumer may have been stuck since before the exporter first met it.
func (s *Source) noteWait(q queue) {
	if q.Flow == nil || q.Flow.Wait == nil || !q.Flow.Wait.Throughout {
		return
	}
	s.waiting = append(s.waiting, q.subject())
	if !q.Flow.Wait.Stalled {
		s.undecided = append(s.undecided, undecided{q.subject(), 2 * q.Flow.Settings.StallAfter})
	}
}

// OfQueue says what is wrong with one queue.
func OfQueue(v *queuewatch.Verdict, settings Settings) []Finding {
	return queue{v}.findings((&Source{Settings: settings}).cluster(nil))
}

func (q queue) findings(c *cluster) []Finding {
	found := run(queueChecks, c, q)
	if q.Flow != nil {
		found = append(found, run(flowChecks, c, q)...)
	}
	if q.Error != nil && q.Error.Arrivals != nil {
		found = append(found, run(errorQueueChecks, c, q)...)
	}
	return found
}

// aboutDepth is a finding whose history is the depth of an error queue.
func (q queue) aboutDepth(title, evidence, gist string) *Finding {
	return &Finding{Title: title, Evidence: evidence, Gist: gist, Figure: q.depth(), History: History{Label: "messages", Points: q.Error.Depths}}
}

func (q queue) depth() Figure { return Figure{"Its depth is %.0f.", float64(q.Depth.Messages)} }
