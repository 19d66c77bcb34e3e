// Package explain answers a person's question about one group, topic or queue: what is wrong, and what to do.
package explain

import (
	"fmt"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Any stands for a partition or an offset that the user did not name.
const Any = -1

// Target is what the user asks about.
type Target struct {
	Group     string // empty to look at a topic alone
	Topic     string // empty for all that the group reads
	Partition int32
	Offset    int64 // the bad record, if the user knows it
}

// place is a group's position in one partition.
type place struct {
	snapshot.Position
	owner *snapshot.Member // nil if none is known
	topic string
	log   snapshot.Log
}

// from is the first offset that the group has yet to read.
func (p place) from() int64 {
	if p.Committed {
		return max(p.Commit, p.log.Start)
	}
	return p.log.Start
}

// outsideLog reports whether the commit lies below the log's start or past its end.
func (p place) outsideLog() bool {
	return p.Committed && (p.Commit < p.log.Start || p.Commit > p.log.End)
}

func (t Target) group(snap *snapshot.Kafka) (*snapshot.Group, error) {
	switch i := slices.IndexFunc(snap.Groups, func(g snapshot.Group) bool { return g.Name == t.Group }); {
	case i >= 0:
		return &snap.Groups[i], nil
	case snap.HasGroup(t.Group) && snap.Complete():
		return nil, fmt.Errorf("group %q commits no offsets: it is a share group, or one that only coordinates workers", t.Group)
	case snap.HasGroup(t.Group) || !snap.AllGroups:
		return nil, fmt.Errorf("group %q could not be read", t.Group)
	default:
		return nil, fmt.Errorf("%w\nKafka also hides a group from a user who lacks Describe on it", phrase.NotFound("group", t.Group, snap.GroupNames))
	}
}

func (t Target) places(snap *snapshot.Kafka, g *snapshot.Group) ([]place, error) {
	topics, err := t.topics(snap, g)
	if err != nil {
		return nil, err
	}
	var places []place
	for _, topic := range topics {
		for _, at := range topic.Positions {
			if t.Partition == Any || at.Partition == t.Partition {
				places = append(places, place{at, g.Owner(at), topic.Name, topic.Logs[at.Partition]})
			}
		}
	}
	if len(places) == 0 && t.Partition != Any {
		return nil, fmt.Errorf("group %q reads no partition %d; its topic %q has %s",
			g.Name, t.Partition, topics[0].Name, phrase.Count(len(topics[0].Logs), "partition"))
	}
	return places, nil
}

func (t Target) topics(snap *snapshot.Kafka, g *snapshot.Group) ([]snapshot.GroupTopic, error) {
	if t.Topic == "" {
		current := slices.DeleteFunc(slices.Clone(g.Topics), func(gt snapshot.GroupTopic) bool { return g.SubscriptionKnown && !gt.Subscribed })
		if len(current) == 0 {
			return nil, fmt.Errorf("group %q has no commit or subscription in a topic that this user may Describe: name its topic with --topic", g.Name)
		}
		return current, nil
	}
	var names []string
	for _, gt := range g.Topics {
		if gt.Name == t.Topic {
			return []snapshot.GroupTopic{everyPartition(gt)}, nil
		}
		names = append(names, gt.Name)
	}
	// A consumer that died before its first commit leaves no trace of what it read.
	topic := snap.Topic(t.Topic)
	if topic != nil && !g.SubscriptionKnown && (len(names) == 0 || t.Partition != Any) {
		return []snapshot.GroupTopic{everyPartition(snapshot.GroupTopic{Topic: topic})}, nil
	}
	if len(names) == 0 {
		names = topicNames(snap)
	}
	return nil, fmt.Errorf("in group %q: %w", g.Name, phrase.NotFound("topic", t.Topic, names))
}

func topicNames(snap *snapshot.Kafka) (names []string) {
	for _, topic := range snap.Topics {
		names = append(names, topic.Name)
	}
	return names
}

// everyPartition adds the partitions in which the group has no commit.
func everyPartition(topic snapshot.GroupTopic) snapshot.GroupTopic {
	all := make([]snapshot.Position, len(topic.Logs))
	for i := range all {
		all[i].Partition = int32(i)
	}
	for _, at := range topic.Positions {
		all[at.Partition] = at
	}
	topic.Positions = all
	return topic
}
