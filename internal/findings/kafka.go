package findings

import (
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/deadletter"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

// AddKafka adds a Kafka cluster's findings. flags are the arguments that reach the cluster.
func (s *Source) AddKafka(flags []string, stalls stall.Verdicts, letters []deadletter.Topic) {
	c := s.cluster(flags)
	partitions := s.addStalls(c, stalls)
	s.addDeadLetters(c, letters)
	s.noteKafkaCoverage(stalls, letters)
	if s.Health.Up {
		s.Watching = phrase.Count(len(stalls.Groups), "group") + ", " + phrase.Count(partitions, "partition") + ", " + phrase.Count(len(letters), "dead-letter topic")
	}
}

// noteKafkaCoverage records what the poll read, and where records wait without a verdict yet.
func (s *Source) noteKafkaCoverage(stalls stall.Verdicts, letters []deadletter.Topic) {
	for _, topic := range letters {
		s.markRead(Subject{Topic: topic.Name})
	}
	for i := range stalls.Groups {
		group := &stalls.Groups[i]
		for _, topic := range group.Topics {
			subject := Subject{Group: group.Name, Topic: topic.Name}
			if topic.HasLag {
				s.markRead(subject)
			}
			if topic.Undecided > 0 {
				s.undecided = append(s.undecided, undecided{subject, 2 * topic.Rule.StallAfter})
			}
			for _, p := range topic.Partitions {
				if p.Stall != nil && p.Stall.Cause == stall.Slow && p.Stall.Excuse == stall.WithinPatience {
					s.slow = append(s.slow, slowConsumer{subject, p.Stall.Since, topic.Rule.StallAfter})
				}
			}
		}
	}
}
