package findings

import (
	"fmt"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/deadletter"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

// The checks of Kafka's dead letters and lag, by what they look at.
var (
	deadLetterChecks = []check[deadLetterTopic]{kafkaFlood, kafkaDeadLettersArriving}
	lagChecks        = []check[groupTopic]{}
)

type deadLetterTopic struct{ *deadletter.Topic }

func (t deadLetterTopic) subject() Subject { return Subject{Topic: t.Name} }

func (s *Source) addDeadLetters(c *cluster, topics []deadletter.Topic) {
	for i := range topics {
		topic := deadLetterTopic{&topics[i]}
		s.Discovered = append(s.Discovered, Discovered{Subject: topic.subject(), Reason: topic.Reason, Sources: topic.Sources})
		s.Findings = append(s.Findings, run(deadLetterChecks, c, topic)...)
	}
}

// arrivals is a finding on the dead letters that arrived in a window.
func (t deadLetterTopic) arrivals(title string, count int64, window time.Duration) *Finding {
	evidence := phrase.Count(count, "dead letter") + " arrived " + lately(t.Totals, window)
	if len(t.Sources) == 1 {
		evidence += fmt.Sprintf(", from topic %q", t.Sources[0])
	}
	evidence += "."
	if len(t.Exceptions) > 0 && t.Exceptions[0].Class != deadletter.UnknownClass {
		evidence += fmt.Sprintf(" The most frequent exception is %s.", t.Exceptions[0].Class)
	}
	if t.Approximate {
		evidence += " The count is approximate."
	}
	return &Finding{Title: title, Evidence: evidence, History: History{Label: "dead letters a minute", Points: perMinute(t.Totals)}}
}
