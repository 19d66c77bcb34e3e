package findings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/deadletter"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/record/drift"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// pageWait is how long the ticket waits for a page that may come of the same change, at the default poll interval.
const pageWait = 8 * time.Minute

// Payloads is what is known of the records that producers write.
type Payloads struct {
	Changes []PayloadChange
	// Sampled holds the topics that are watched for them.
	Sampled []*snapshot.Topic
	// Unchecked holds the subjects of consumed topics whose compatibility is NONE. Only a short watch asks for them.
	Unchecked []string
}

// PayloadChange is a change, and how the topic's groups have fared with it.
type PayloadChange struct {
	drift.Change
	// Past names the groups that have committed past the first changed record. Behind is set if any other has not.
	Past   []string
	Behind bool
}

func (p PayloadChange) subject() Subject { return Subject{Topic: p.Topic} }

var payloadChanged = check[PayloadChange]{alerts.KafkaPayloadChanged, func(_ *cluster, p PayloadChange) *Finding {
	return &Finding{
		Title: "Payload changed", Since: cmp.Or(p.Since, p.Found), StartUnknown: p.MayBeEarlier || p.Since.IsZero(), Culprit: &p.Evidence,
		Gist: p.what() + p.aftermath(), Evidence: p.what() + p.share() + p.aftermath(),
		Figure: Figure{"That is true of %.0f in 100 new records.", 100 * p.NewestShare},
		WayOut: []Step{
			{Text: "Find the producer's release of that time. If the change was not meant, roll it back. If it was, make sure that each consumer reads the new records."},
			{Text: "A group that has committed past them may have dropped them, as Spring's default handler does: read its log, and have it read them again once it can."},
		},
	}
}}

func (p PayloadChange) what() string {
	from := "from"
	if p.MayBeEarlier {
		from = "at least from"
	}
	return fmt.Sprintf("New records of topic %q have broken with the old ones, in partition %d %s offset %d on%s: %s.", p.Topic, p.Partition, from, p.Offset, writtenSince(&p.Evidence), p.Detail)
}

func (p PayloadChange) share() string {
	return fmt.Sprintf(" That is true of %.0f%% of the new records.", 100*p.NewestShare)
}

func (p PayloadChange) aftermath() (text string) {
	if len(p.Past) > 0 {
		text = " Groups that have committed past them: " + someOf(p.Past) + "."
	}
	if len(p.Unchecked) > 0 {
		text += " The Schema Registry accepts any schema, since the compatibility is NONE for " + someOf(p.Unchecked) + "."
	}
	return text
}

// someOf quotes the first few names.
func someOf(names []string) string {
	const named = 10
	var quoted []string
	for _, name := range names[:min(len(names), named)] {
		quoted = append(quoted, fmt.Sprintf("%.100q", name))
	}
	if len(names) > named {
		quoted = append(quoted, phrase.Count(len(names)-named, "other"))
	}
	return strings.Join(quoted, ", ")
}

// AddKafkaPayloads adds the findings on a Kafka cluster's payloads. Call it after the pages have been added: one that comes
// of a change takes its facts, and speaks for it.
func (s *Source) AddKafkaPayloads(flags []string, payloads Payloads, letters []deadletter.Topic) {
	c := s.cluster(flags)
	s.sampled = payloads.Sampled
	for _, p := range payloads.Changes {
		f := run([]check[PayloadChange]{payloadChanged}, c, p)[0]
		fed := slices.DeleteFunc(slices.Clone(letters), func(t deadletter.Topic) bool {
			return t.Recent == 0 || t.Surge.Source != p.Topic && !slices.Contains(t.Sources, p.Topic)
		})
		for i := range s.Findings {
			page := &s.Findings[i]
			isFed := slices.ContainsFunc(fed, func(t deadletter.Topic) bool { return t.Name == page.Topic })
			if page.Severity == Critical && (page.Topic == p.Topic || isFed || page.Culprit != nil && page.Culprit.Topic == p.Topic) {
				f.course.speaker = page.key()
				p.tellIn(page)
			}
		}
		// Once its page has ended, the change is news only if that was not about the topic's only group.
		hasPage, hasSeveralGroups := f.course.speaker != key{}, len(p.Past) > 1 || len(p.Past) == 1 && p.Behind
		f.course.keepsPage, f.course.found = hasPage || !hasSeveralGroups, p.Found
		mayPage := (p.Behind || len(fed) > 0) && c.now.Sub(p.Found) < c.window(pageWait)
		f.course.mayWait = mayPage && !hasPage && !c.Suspects
		s.Findings = append(s.Findings, f)
	}
	for _, subject := range payloads.Unchecked {
		topic := subject[strings.LastIndex(subject, ":")+1 : strings.LastIndex(subject, "-")]
		s.Findings = append(s.Findings, Finding{
			Severity: Info, Alert: alerts.KafkaPayloadChanged.Name, Rank: alerts.KafkaPayloadChanged.Rank, Title: "Schemas not checked", Subject: Subject{Topic: topic},
			Evidence: fmt.Sprintf("Subject %q has the compatibility NONE, so the Schema Registry accepts a schema that no consumer can read.", subject),
		})
	}
}

// payloadEnding says how a change has ended.
func (s *Source) payloadEnding(f *Finding) ending {
	switch {
	case !slices.ContainsFunc(s.sampled, func(t *snapshot.Topic) bool { return t.Name == f.Topic }):
		return maybeOver("The topic is no longer sampled: it is gone, or no group reads it.")
	case s.Health.At.Sub(cmp.Or(f.course.found, f.course.opened)) >= drift.NormAfter:
		return maybeOver("After a day, the new shape became the norm.")
	default:
		return over("The new records no longer have that fault.")
	}
}

// tellIn adds to a page what its own culprit does not say already.
func (p PayloadChange) tellIn(page *Finding) {
	what, share := " "+p.what(), p.share()
	if own := page.Culprit; page.Advice == RollBack && own.Topic == p.Topic && own.Field == p.Field {
		what, share = "", ""
	}
	page.Gist, page.Evidence = page.Gist+what+p.aftermath(), page.Evidence+what+share+p.aftermath()
}
