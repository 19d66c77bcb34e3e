package deadletter

import (
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Settings say which Kafka topics hold dead letters, and how those are judged.
type Settings struct {
	// Topics is the filter on all topics. A dead-letter topic also passes its Include through its source.
	Topics      pattern.Filter
	DeadLetters pattern.Amendment
	// Sources holds the configured source topics of a dead-letter topic.
	Sources map[string][]string
	// ByNameOnly is set when records may not be fetched.
	ByNameOnly bool
	// FailingAfter is how long a consumer must dead-letter all that it reads, to be reported as Failing.
	FailingAfter time.Duration
}

// classify returns why a topic is a dead-letter topic, or "" if it is not, and its sources.
func (t *Tally) classify(name string, snap *snapshot.Kafka) (reason string, sources []string) {
	s := &t.settings
	if s.DeadLetters.Exclude.Match(name) {
		return "", nil
	}
	if sources, paired := s.Sources[name]; paired {
		return "paired with a source in the configuration", slices.Clone(sources)
	}
	var match framework.Match
	if other := t.others[name]; other == nil || !other.plainName {
		match = framework.TopicName(name, func(topic string) bool { return snap.Topic(topic) != nil }, snap.HasGroup)
	}
	if match.Source != "" {
		sources = []string{match.Source}
	}
	if s.DeadLetters.Include.Match(name) {
		return "included by the configuration", sources
	}
	throughSource := match.Source != "" && s.Topics.Allows(match.Source) && !s.Topics.Exclude.Match(name)
	if match.Kind != framework.DeadLetter || !s.Topics.Allows(name) && !throughSource {
		return "", nil
	}
	return match.Reason, sources
}
