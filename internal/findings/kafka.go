package findings

import (
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/deadletter"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

// AddKafka adds a Kafka cluster's findings. flags are the arguments that reach the cluster.
func (s *Source) AddKafka(flags []string, stalls stall.Verdicts, letters []deadletter.Topic) {
	c := s.cluster(flags)
	s.groups, s.letters = stalls.Groups, letters
	s.groupsJudged, s.allGroupsRead = true, stalls.Complete
	partitions := s.addStalls(c, stalls)
	s.addDeadLetters(c, letters)
	for i := range stalls.Groups {
		for j := range stalls.Groups[i].Topics {
			s.noteCoverage(groupTopic{&stalls.Groups[i], &stalls.Groups[i].Topics[j]})
		}
	}
	if s.Health.Up {
		s.Watching = phrase.Count(len(stalls.Groups), "group") + ", " + phrase.Count(partitions, "partition") + ", " + phrase.Count(len(letters), "dead-letter topic")
	}
}

// noteCoverage records what the poll read, and where records wait without a verdict yet.
func (s *Source) noteCoverage(g groupTopic) {
	if g.topic.HasLag {
		s.markRead(g.subject())
	}
	if g.topic.Undecided > 0 {
		s.undecided = append(s.undecided, undecided{g.subject(), 2 * g.topic.Rule.StallAfter})
	}
	if g.topic.HasLag && !g.topic.Notable {
		return
	}
	for i := range g.topic.Partitions {
		p := stalledPartition{g, &g.topic.Partitions[i]}
		if p.LogRead && !g.topic.HasLag {
			s.markRead(p.subject())
		}
		if p.Waiting {
			s.waiting = append(s.waiting, p.subject())
		}
		if st := p.Stall; st != nil && st.Cause == stall.Slow && st.Excuse == stall.WithinPatience && st.StartUnknown {
			s.undecided = append(s.undecided, undecided{g.subject(), st.Patience + g.topic.Rule.StallAfter})
		}
	}
}
