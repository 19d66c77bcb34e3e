package findings

import (
	"fmt"
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/backlog"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/deadletter"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/record/framework"
)

// The checks of Kafka's dead letters and lag, by what they look at.
var (
	deadLetterChecks = []check[deadLetterTopic]{kafkaFlood, kafkaAllFailing, kafkaDeadLettersArriving}
	delayChecks      = []check[delay]{kafkaConsumerDelayed}
)

type deadLetterTopic struct{ *deadletter.Topic }

func (t deadLetterTopic) subject() Subject { return Subject{Topic: t.Name} }

type delay struct{ backlog.Delay }

func (d delay) subject() Subject { return Subject{Group: d.Group, Topic: d.Topic} }

// AddKafkaDelays adds the findings on a Kafka cluster's lags in seconds.
func (s *Source) AddKafkaDelays(flags []string, delays []backlog.Delay) {
	c := s.cluster(flags)
	s.delays = delays
	for _, d := range delays {
		s.Findings = append(s.Findings, run(delayChecks, c, delay{d})...)
	}
}

func (s *Source) addDeadLetters(c *cluster, topics []deadletter.Topic) {
	for i := range topics {
		topic := deadLetterTopic{&topics[i]}
		s.Discovered = append(s.Discovered, Discovered{Subject: topic.subject(), Reason: topic.Reason, Sources: topic.Sources})
		s.Findings = append(s.Findings, run(deadLetterChecks, c, topic)...)
		s.markRead(topic.subject())
		if len(topic.Failing) > 0 {
			flood, failing := keyOf(alerts.KafkaDeadLetterFlood, topic.subject()), keyOf(alerts.KafkaAllRecordsFailing, topic.subject())
			s.speaksFor(flood, failing)
			s.speaksFor(failing, flood)
		}
	}
}

// arrivals is a finding on the dead letters that arrived in a window. exception is their commonest class, or "".
func (t deadLetterTopic) arrivals(title string, count int64, window time.Duration, exception string) *Finding {
	evidence := phrase.Count(count, "dead letter") + " arrived " + lately(t.Totals, window) + t.fromSources() + "." + namedException(exception)
	if t.Approximate {
		evidence += " The count is approximate."
	}
	return &Finding{
		Title: title, Evidence: evidence, History: t.pace(),
		Gist: "Dead letters arrive" + t.fromSources() + "." + namedException(exception), Figure: arrivedIn(window, "records", count),
	}
}

func (t deadLetterTopic) pace() History {
	return History{Label: "dead letters a minute", Points: perMinute(t.Totals)}
}

// fromSources names the source of the latest surge. A topic that several others share may have had other sources before.
func (t deadLetterTopic) fromSources() string {
	switch {
	case len(t.Sources) == 1:
		return fmt.Sprintf(", from topic %q", t.Sources[0])
	case t.Surge.Source != "":
		return fmt.Sprintf(", lately most of all from topic %q", t.Surge.Source)
	default:
		return ""
	}
}

func namedException(class string) string {
	if class == "" {
		return ""
	}
	return fmt.Sprintf(" The most frequent exception is %s.", class)
}

// wayOut tells a bad release from a dependency that is down, as far as the exception's class does.
func (t deadLetterTopic) wayOut(c *cluster, exception string) []Step {
	first := "Find the cause: explain sorts the dead letters by exception and source."
	switch {
	case framework.BlamesDependency(exception):
		first = "Something that the consumer calls is failing, and the records are probably good. Stop the consumer until it is back: records wait safely in the source topic."
	case framework.BlamesRecord(exception):
		first = "The consumer cannot read these records. Look for a release of the producer or the consumer at the time this began, and roll it back."
	}
	replay := phrase.Command("replay", c.flags, "--topic="+t.Name)
	return []Step{{Text: first}, {Text: "Once that is mended, send the dead letters back. This is a dry run, until you add --execute.", Command: replay}}
}
