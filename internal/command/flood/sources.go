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
	if named := framework.TopicName(deadLetters, func(topic string) bool { return snap.Topic(topic) != nil }, snap.HasGroup).Source; named != "" {
		return append(sources, named) // a group often has the name of its first topic, and reads others too
	}
	isReader := func(name string) bool { return snap.HasGroup(name) || snap.HasGroup("connect-"+name) }
	reader := framework.TopicName(deadLetters, isReader, func(string) bool { return false }).Source
	for _, group := range snap.Groups {
		if reader != "" && slices.Contains([]string{reader, "connect-" + reader}, group.Name) {
			for _, topic := range group.Topics {
				sources = append(sources, topic.Name)
			}
		}
	}
	return sources
}
