// Package connect tells what has become of Kafka Connect's connectors, from the status topics of distributed workers.
//
// Such a topic can have any name, so it is known by its keys. It is compacted, and the newest record of each key counts.
// Each poll is Topics, then Looks and TakeLooks, then Fetches and Judge with their answers.
package connect

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// lookAgainAfter spaces the looks at a topic that could not be read.
const lookAgainAfter = 10 * time.Minute

// Follower finds and follows the status topics of one Kafka cluster.
type Follower struct {
	topicFilter, groupFilter pattern.Filter

	found  map[string]*statusTopic
	others map[string]*otherTopic
	// candidates are the topics that this poll looks at, and asked is what Looks or Fetches last returned.
	candidates []string
	asked      []snapshot.Fetch
}

// otherTopic is not known to be a status topic.
type otherTopic struct {
	id        snapshot.TopicID
	ruledOut  bool
	notBefore time.Time
}

// NewFollower returns a follower that has read nothing. The filter on groups knows every connector as connect-NAME.
func NewFollower(topics, groups pattern.Filter) *Follower {
	topics.Noise = nil // many a status topic's name starts with an underscore
	return &Follower{topicFilter: topics, groupFilter: groups, found: map[string]*statusTopic{}, others: map[string]*otherTopic{}}
}

// Topics takes a snapshot that has no offsets yet, and names the topics whose offsets it needs to follow them, and to look at them.
func (f *Follower) Topics(snap *snapshot.Kafka) (followed, toLookAt []string) {
	maps.DeleteFunc(f.others, func(name string, _ *otherTopic) bool { return snap.AllTopics && snap.Topic(name) == nil })
	maps.DeleteFunc(f.found, func(name string, t *statusTopic) bool {
		now := snap.Topic(name)
		return now == nil && snap.AllTopics || now != nil && t.id.Follow(now.ID)
	})
	consumed := map[*snapshot.Topic]bool{}
	for _, g := range snap.Groups {
		for _, t := range g.Topics {
			consumed[t.Topic] = true
		}
	}
	var likely, unlikely []string
	for i := range snap.Topics {
		topic := &snap.Topics[i]
		switch {
		case !f.isDueALook(topic, snap.Started):
		case strings.Contains(strings.ToLower(topic.Name), "stat"):
			likely = append(likely, topic.Name)
		case !consumed[topic]: // workers read it without a group
			unlikely = append(unlikely, topic.Name)
		}
	}
	f.candidates = slices.Concat(likely, unlikely)
	return slices.Collect(maps.Keys(f.found)), f.candidates
}

func (f *Follower) isDueALook(topic *snapshot.Topic, now time.Time) bool {
	if f.found[topic.Name] != nil {
		return false
	}
	other := f.others[topic.Name]
	if other == nil || other.id.Follow(topic.ID) {
		ruledOut := !f.topicFilter.Allows(topic.Name) || framework.IsInternalTopic(topic.Name) || framework.MayBeConnectConfig(topic)
		other = &otherTopic{id: topic.ID, ruledOut: ruledOut}
		f.others[topic.Name] = other
	}
	return !other.ruledOut && !now.Before(other.notBefore)
}

// Looks returns a fetch for one record of each topic that may be a status topic.
func (f *Follower) Looks(snap *snapshot.Kafka) []snapshot.Fetch {
	f.asked = nil
	for _, name := range f.candidates {
		if topic := snap.Topic(name); topic != nil {
			if i := slices.IndexFunc(topic.Logs, func(l snapshot.Log) bool { return l.Read && l.Stable > l.Start }); i >= 0 {
				f.asked = append(f.asked, snapshot.Fetch{Topic: name, Partition: int32(i), From: topic.Logs[i].Stable - 1, Until: topic.Logs[i].Stable})
			}
		}
	}
	return f.asked
}

// TakeLooks settles each topic that was looked at.
func (f *Follower) TakeLooks(snap *snapshot.Kafka, answers []snapshot.Fetched) {
	for i, answer := range answers {
		name := f.asked[i].Topic
		switch other := f.others[name]; {
		case len(answer.Records) > 0 && answer.Records[0].Key != nil:
			f.found[name] = newStatusTopic(other.id)
			delete(f.others, name)
		case answer.Next > f.asked[i].From:
			other.ruledOut = true
		case answer.Problem != nil && answer.Problem.Kind == snapshot.Permission:
			other.notBefore = snap.Started.Add(lookAgainAfter)
		}
	}
}

// Fetches returns the ranges that hold new statuses.
func (f *Follower) Fetches(snap *snapshot.Kafka) []snapshot.Fetch {
	f.asked = nil
	for _, name := range slices.Sorted(maps.Keys(f.found)) {
		t, topic := f.found[name], snap.Topic(name)
		t.refused = false
		if t.current = topic != nil && len(topic.Logs) > 0; !t.current {
			continue
		}
		for i, log := range topic.Logs {
			t.current = t.current && log.Read
			if from := max(log.Start, t.next[int32(i)]); log.Read && from < log.Stable {
				f.asked = append(f.asked, snapshot.Fetch{Topic: name, Partition: int32(i), From: from, Until: log.Stable})
			}
		}
	}
	return f.asked
}

func (f *Follower) take(answers []snapshot.Fetched) {
	for i, answer := range answers {
		fetch := f.asked[i]
		t := f.found[fetch.Topic]
		for _, record := range answer.Records {
			t.take(record)
		}
		t.next[fetch.Partition], t.current = answer.Next, t.current && answer.Next >= fetch.Until
		t.refused = t.refused || answer.Problem != nil && answer.Problem.Kind == snapshot.Permission
	}
}

// Condense copies what the follower reads of a record. Of any other topic's, that is nothing.
func Condense(record snapshot.Record) snapshot.Record {
	switch {
	case !statusKey.Match(record.Key):
		return snapshot.Record{}
	case bytes.HasPrefix(record.Key, []byte(activeTopicPrefix)):
		return snapshot.Record{Key: []byte(activeTopicPrefix)}
	default:
		return snapshot.Record{Time: record.Time, Key: bytes.Clone(record.Key), Value: bytes.Clone(record.Value)}
	}
}

// Memory holds each status topic's sinks: by topic, and then the consumer group by connector. The statuses are
// read again after a restart. Its JSON form is a stored format.
type Memory map[string]map[string]string

// Memory returns what a later exporter needs.
func (f *Follower) Memory() Memory {
	m := Memory{}
	for name, t := range f.found {
		m[name] = maps.Clone(t.groups)
	}
	return m
}

// Recall goes on from an earlier exporter's memory.
func (f *Follower) Recall(m Memory) {
	for name, groups := range m {
		if f.topicFilter.Allows(name) {
			f.found[name] = newStatusTopic(snapshot.TopicID{})
			maps.Copy(f.found[name].groups, groups)
		}
	}
}
