package findings

import (
	"github.com/poisonwatch/poisonwatch/internal/deadletter"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/stall"
)

// AddKafka adds a Kafka cluster's findings. flags are the arguments that reach the cluster.
func (s *Source) AddKafka(flags []string, stalls stall.Verdicts, letters []deadletter.Topic) {
	c := s.cluster(flags)
	partitions := s.addStalls(c, stalls)
	s.addDeadLetters(c, letters)
	if s.Health.Up {
		s.Watching = phrase.Count(len(stalls.Groups), "group") + ", " + phrase.Count(partitions, "partition") + ", " + phrase.Count(len(letters), "dead-letter topic")
	}
}
