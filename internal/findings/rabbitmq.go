package findings

import (
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/queuewatch"
)

// The checks of RabbitMQ queues. Those of error queues run only on an error queue whose depth is known.
var (
	queueChecks      = []check[queue]{redeliveryLoop, lossRisk}
	errorQueueChecks = []check[queue]{rabbitMQFlood, fillingDisk, queueUnbounded, queueFull, queueGrowing, heavyMessages}
)

type queue struct{ *queuewatch.Verdict }

func (q queue) subject() Subject { return Subject{VHost: q.VHost, Queue: q.Name} }

// AddRabbitMQ adds a RabbitMQ cluster's findings. flags are the arguments that reach the cluster.
func (s *Source) AddRabbitMQ(flags []string, verdicts []queuewatch.Verdict) {
	c := s.cluster(flags)
	for i := range verdicts {
		q := queue{&verdicts[i]}
		if q.IsRead() {
			s.markRead(q.subject())
		}
		if q.Error != nil {
			s.Discovered = append(s.Discovered, Discovered{Subject: q.subject(), Reason: q.Role.Reason, Sources: q.Role.Feeders})
		}
		s.Findings = append(s.Findings, q.findings(c)...)
	}
	s.Watching = phrase.Count(len(verdicts), "queue") + ", " + phrase.Count(len(s.Discovered), "error queue")
}

// OfQueue says what is wrong with one queue.
func OfQueue(v *queuewatch.Verdict, settings Settings) []Finding {
	return queue{v}.findings(&cluster{Settings: settings})
}

func (q queue) findings(c *cluster) []Finding {
	found := run(queueChecks, c, q)
	if q.Error != nil && q.Error.Arrivals != nil {
		found = append(found, run(errorQueueChecks, c, q)...)
	}
	return found
}

// aboutDepth is a finding whose history is the depth of an error queue.
func (q queue) aboutDepth(title, evidence string) *Finding {
	return &Finding{Title: title, Evidence: evidence, History: History{Label: "messages", Points: q.Error.Depths}}
}
