package findings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/deadletter"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

const noRecordPassed = "No record was seen to pass. The consumer read nothing for a day, or its group or its topic is gone."

var kafkaAllFailing = check[deadLetterTopic]{alerts.KafkaAllRecordsFailing, func(c *cluster, t deadLetterTopic) *Finding {
	if len(t.Failing) == 0 {
		return nil
	}
	f := &Finding{Title: "All records failing", Since: t.Failing[0].Since, History: t.pace(), WayOut: t.wayOut(c, t.Surge.Exception)}
	var sentences, gists []string
	for _, failing := range t.Failing {
		who := "A consumer"
		if failing.Group != "" {
			who = fmt.Sprintf("Group %q", failing.Group)
		}
		sentences = append(sentences, fmt.Sprintf("%s has dead-lettered nearly all that it read from topic %q in the last %s: %s.",
			who, failing.Source, phrase.Span(c.now.Sub(failing.Since)), phrase.Count(failing.Letters, "record")))
		gists = append(gists, fmt.Sprintf("%s dead-letters nearly all that it reads from topic %q.", who, failing.Source))
		if failing.Since.Before(f.Since) {
			f.Since = failing.Since
		}
	}
	f.Evidence = strings.Join(sentences, " ") + namedException(t.Surge.Exception)
	f.Gist = strings.Join(gists, " ") + namedException(t.Surge.Exception)
	return f
}}

func (s *Source) allFailingEnding(topic string) ending {
	if slices.ContainsFunc(s.letters, func(t deadletter.Topic) bool { return t.Name == topic && t.Unproven }) {
		return maybeOver(noRecordPassed)
	}
	return noLongerFound
}
