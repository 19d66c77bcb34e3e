package deadletter

import (
	"slices"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	offsetsRemembered = 32
	maxOriginKeys     = 50_000
)

// originIndex holds the offsets that each group has dead-lettered last.
type originIndex map[originKey]*originOffsets

type originKey struct {
	group, topic string
	partition    int32
}

type originOffsets struct {
	id      snapshot.TopicID
	offsets []int64 // oldest first
}

// DeadLettered reports whether one of the latest dead letters names that record, and that group as the one that gave up on it.
// It tells of the dead letters up to the last Count.
func (t *Tally) DeadLettered(group, topic string, partition int32, offset int64) bool {
	known := t.origins[originKey{group, topic, partition}]
	if known == nil || t.previous == nil || !slices.Contains(known.offsets, offset) {
		return false
	}
	now := t.previous.Topic(topic)
	return now != nil && !new(known.id).Follow(now.ID)
}

// noteOrigins remembers where a dead letter came from, and returns its first origin. The origin has
// the group filled in where that can be told, and no topic if the letter names none that exists.
func (t *Tally) noteOrigins(dead *deadTopic, record snapshot.Record, snap *snapshot.Kafka) framework.Origin {
	var first framework.Origin
	for i, hop := range framework.HopsOf(record.Headers) {
		// Anyone can write a header, so it counts only if it names a topic.
		source := snap.Topic(hop.Topic)
		if source == nil || source.Name == dead.name {
			continue
		}
		if hop.Group == "" {
			hop.Group = t.groupOf(dead, source.Name, snap)
		}
		if i == 0 {
			first = hop
			dead.addSource(source.Name)
		}
		if hop.HasOffset && snap.AllTopics && snap.HasGroup(hop.Group) && int(hop.Partition) < len(source.Logs) {
			t.origins.add(hop, source.ID)
		}
	}
	return first
}

func (index originIndex) add(hop framework.Origin, id snapshot.TopicID) {
	key := originKey{hop.Group, hop.Topic, hop.Partition}
	known := index[key]
	if known == nil || known.id.Follow(id) {
		if len(index) >= maxOriginKeys {
			clear(index) // only years of throw-away groups get here, and the next dead letters refill it
		}
		known = &originOffsets{id: id}
		index[key] = known
	}
	if !slices.Contains(known.offsets, hop.Offset) {
		known.offsets = append(known.offsets[max(0, len(known.offsets)-offsetsRemembered+1):], hop.Offset)
	}
}

// groupOf tells who sends a source's records to a dead-letter topic when the headers do not: the group in
// the topic's name, as in Spring Cloud Stream's error.orders.billing, or else the source's only reader.
func (t *Tally) groupOf(dead *deadTopic, source string, snap *snapshot.Kafka) string {
	if group, found := strings.CutPrefix(dead.name, "error."+source+"."); found && snap.HasGroup(group) {
		return group
	}
	if reader := t.namedReader(dead, snap); reader != nil && snap.GroupTopic(reader.Name, source) != nil {
		return reader.Name
	}
	if readers := t.readersOf(source, snap); len(readers) == 1 {
		return readers[0].Name
	}
	return ""
}

func (t *Tally) readersOf(topic string, snap *snapshot.Kafka) []*snapshot.Group {
	if t.readers == nil {
		t.readers = map[string][]*snapshot.Group{}
		for i, g := range snap.Groups {
			for _, read := range g.Topics {
				t.readers[read.Name] = append(t.readers[read.Name], &snap.Groups[i])
			}
		}
	}
	return t.readers[topic]
}
