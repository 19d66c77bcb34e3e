package flood

import (
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// KnownSources returns the topics that feed a dead-letter topic, by what no publisher can write:
// the configuration, the topic that it is named after, and the topics of the group or connector that it is named after.
func KnownSources(deadLetters string, configured []config.DeadLetterSource, snap *snapshot.Kafka) (sources []string) {
	for _, pair := range configured {
		if pair.Topic == deadLetters {
			sources = append(sources, pair.Source)
		}
	}
	exists := func(topic string) bool { return snap.Topic(topic) != nil }
	if named := framework.TopicName(deadLetters, exists, snap.HasGroup).Source; named != "" {
		sources = append(sources, named)
	}
	reader := framework.ReaderInName(deadLetters, exists, snap.HasGroup)
	for _, group := range snap.Groups {
		for _, topic := range group.Topics {
			if group.Name == reader && !slices.Contains(sources, topic.Name) {
				sources = append(sources, topic.Name)
			}
		}
	}
	return sources
}
