package deadletter

import (
	"maps"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// keepDeleted is how long a deleted topic's total is kept, so that it does not fall if the topic is made again.
const keepDeleted = 30 * time.Minute

// Tally counts the dead letters of one Kafka cluster. Each poll is Discover, then Fetches,
// then Count with their answers.
type Tally struct {
	settings Settings
	topics   map[string]*deadTopic
	inflows  map[string]*inflow
	// before holds the topics of the last poll that could list them.
	before  *snapshot.Kafka
	fetches []snapshot.Fetch
}

// Counts is the outcome of one poll, without the topics that it could not read.
type Counts struct {
	Topics  []Topic
	Inflows []Inflow
}

// Inflow is the traffic of a topic that feeds a dead-letter topic.
type Inflow struct {
	Topic string
	Total int64
}

type inflow struct {
	cursor
	total  int64
	seenAt time.Time
}

// NewTally returns a tally that has counted nothing.
func NewTally(settings Settings) *Tally {
	return &Tally{settings: settings, topics: map[string]*deadTopic{}, inflows: map[string]*inflow{}}
}

// Discover finds the dead-letter topics in a snapshot that has no offsets yet. It returns the topics whose offsets it needs.
func (t *Tally) Discover(snap *snapshot.Kafka) []string {
	for _, topic := range snap.Topics {
		reason, sources := t.settings.classify(topic.Name, snap)
		dead := t.topics[topic.Name]
		if dead == nil && reason != "" {
			dead = &deadTopic{cursor: t.newCursor(&topic), reason: reason, exceptions: map[string]int64{}}
			t.topics[topic.Name] = dead
		}
		// Once found it stays, even while the group that its name points to cannot be listed.
		if dead != nil {
			dead.seenAt = snap.Started
			dead.keepSources(sources, snap)
			t.watchSources(dead, snap)
		}
	}
	maps.DeleteFunc(t.topics, func(_ string, d *deadTopic) bool { return snap.Started.Sub(d.seenAt) > keepDeleted })
	maps.DeleteFunc(t.inflows, func(_ string, in *inflow) bool { return snap.Started.Sub(in.seenAt) > keepDeleted })
	if snap.AllTopics {
		t.before = &snapshot.Kafka{Topics: snap.Topics}
	}
	return slices.AppendSeq(slices.Collect(maps.Keys(t.topics)), maps.Keys(t.inflows))
}

func (t *Tally) newCursor(topic *snapshot.Topic) cursor {
	if t.before == nil {
		return cursor{}
	}
	old := t.before.Topic(topic.Name)
	return cursor{sinceBirth: old == nil || new(old.ID).Follow(topic.ID)}
}

func (t *Tally) watchSources(dead *deadTopic, snap *snapshot.Kafka) {
	for _, name := range dead.sources {
		topic := snap.Topic(name)
		if topic == nil || t.settings.Topics.Exclude.Match(name) {
			continue
		}
		if t.inflows[name] == nil {
			t.inflows[name] = &inflow{cursor: t.newCursor(topic)}
		}
		t.inflows[name].seenAt = snap.Started
	}
}

// Fetches returns the ranges that hold new dead letters.
func (t *Tally) Fetches(snap *snapshot.Kafka) []snapshot.Fetch {
	t.fetches = nil
	for _, topic := range snap.Topics {
		dead := t.topics[topic.Name]
		if dead == nil {
			continue
		}
		dead.follow(&topic)
		for i, log := range topic.Logs {
			if !log.Read {
				continue
			}
			p := &dead.partitions[i]
			dead.addUnread(p.skipTo(log.Start))
			if p.next < log.Stable {
				t.fetches = append(t.fetches, snapshot.Fetch{Topic: topic.Name, Partition: int32(i), From: p.next, Until: log.Stable})
			}
		}
	}
	return t.fetches
}

// Count adds the new dead letters. answers holds one for each of Fetches, or is nil if none was made.
func (t *Tally) Count(snap *snapshot.Kafka, answers []snapshot.Fetched) Counts {
	for i, fetch := range t.fetches {
		answer := snapshot.Fetched{Next: fetch.From}
		if answers != nil {
			answer = answers[i]
		}
		t.topics[fetch.Topic].take(fetch, answer, snap)
	}
	var out Counts
	for _, topic := range snap.Topics {
		if !slices.ContainsFunc(topic.Logs, func(log snapshot.Log) bool { return log.Read }) {
			continue
		}
		if dead := t.topics[topic.Name]; dead != nil {
			out.Topics = append(out.Topics, dead.verdict(topic.Name, snap.At))
		}
		if in := t.inflows[topic.Name]; in != nil {
			out.Inflows = append(out.Inflows, Inflow{Topic: topic.Name, Total: in.count(&topic)})
		}
	}
	return out
}

func (in *inflow) count(topic *snapshot.Topic) int64 {
	in.follow(topic)
	for i, log := range topic.Logs {
		if log.Read {
			in.total += in.partitions[i].skipTo(log.End)
		}
	}
	return in.total
}
