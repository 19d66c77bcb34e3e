// Package deadletter finds the Kafka topics that hold dead letters, and counts the ones that arrive.
//
// A topic is found by the configuration, by its name, or by the headers of its newest record (byrecords.go). Its sources come
// from the same three, and else from records with the same key and value around a commit (headerless.go).
//
// The count is of what a read_committed consumer would get. When a poll's budget does not reach, topics take turns:
// batches too large to unpack are counted from their headers, a short rest is read in a later poll, and a long one is
// estimated from offsets at once, so that a flood never waits. A log that seems shorter is read again before it is believed.
//
// A consumer fails on all records if its dead letters keep up with its commits in the source (failing.go). If it commits only
// after a success, they are compared with the records beyond its commit; if its group is unknown, with those written to the source.
package deadletter

import (
	"maps"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// keepDeleted is how long a deleted topic's total is kept, so that it does not fall if the topic is made again.
const keepDeleted = 30 * time.Minute

// Tally counts the dead letters of one Kafka cluster. Each poll is Discover, then Fetches
// and Samples, then Count with their answers.
type Tally struct {
	settings Settings
	topics   map[string]*deadTopic
	others   map[string]*otherTopic
	inflows  map[string]*inflow
	origins  originIndex

	// previous is the last snapshot that could list all topics, or nil.
	previous *snapshot.Kafka
	// resuming is true from Recall until the end of the first poll.
	resuming bool
	// readers holds the groups of each topic in this poll. It is made when first needed.
	readers map[string][]*snapshot.Group
	fetches []snapshot.Fetch
	samples []sample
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
	return &Tally{
		settings: settings, origins: originIndex{},
		topics: map[string]*deadTopic{}, others: map[string]*otherTopic{}, inflows: map[string]*inflow{},
	}
}

// Discover finds the dead-letter topics in a snapshot that has no offsets yet. It returns the topics whose
// offsets it needs, and those whose offsets would let it look at their newest record.
func (t *Tally) Discover(snap *snapshot.Kafka) (needed, toLookAt []string) {
	if t.readers = nil; t.resuming {
		t.dropUnwanted(snap)
	}
	for i := range snap.Topics {
		topic := &snap.Topics[i]
		reason, sources := t.classify(topic.Name, snap)
		dead := t.topics[topic.Name]
		if dead == nil && reason != "" {
			dead = t.addTopic(topic.Name, t.newCursor(topic), reason)
		}
		// Once found it stays, even while the group that its name points to cannot be listed.
		if dead != nil {
			dead.seenAt = snap.Started
			if reader := t.namedReader(dead, snap); reader != nil && len(reader.Topics) > 0 {
				// A topic that has a connector's name need not be one that it reads.
				sources = slices.DeleteFunc(sources, func(name string) bool { return snap.GroupTopic(reader.Name, name) == nil })
			}
			dead.keepSources(sources, snap)
			t.watchSources(dead, snap)
		} else if t.wantsLook(topic, snap.Started) {
			toLookAt = append(toLookAt, topic.Name)
		}
	}
	maps.DeleteFunc(t.topics, func(_ string, d *deadTopic) bool { return snap.Started.Sub(d.seenAt) > keepDeleted })
	maps.DeleteFunc(t.inflows, func(_ string, in *inflow) bool { return snap.Started.Sub(in.seenAt) > keepDeleted })
	maps.DeleteFunc(t.others, func(name string, _ *otherTopic) bool { return snap.AllTopics && snap.Topic(name) == nil })
	return slices.AppendSeq(slices.Collect(maps.Keys(t.topics)), maps.Keys(t.inflows)), toLookAt
}

// PreviousPoll returns the time of the last poll that was counted, by this exporter or an earlier one. It is zero if there is none.
func (t *Tally) PreviousPoll() time.Time {
	if t.previous == nil {
		return time.Time{}
	}
	return t.previous.At
}

// Names returns the dead-letter topics, in no order.
func (t *Tally) Names() []string { return slices.Collect(maps.Keys(t.topics)) }

func (t *Tally) addTopic(name string, from cursor, reason string) *deadTopic {
	dead := &deadTopic{name: name, cursor: from, reason: reason, exceptions: map[string]int64{}, flows: map[flowKey]*flow{}}
	t.topics[name] = dead
	delete(t.others, name)
	return dead
}

func (t *Tally) newCursor(topic *snapshot.Topic) cursor {
	if t.previous == nil {
		return cursor{}
	}
	old := t.previous.Topic(topic.Name)
	return cursor{countNewPartitions: old == nil || new(old.ID).Follow(topic.ID)}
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

// Fetches returns the ranges that hold new dead letters. The topics that were read longest ago come first.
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
	slices.SortStableFunc(t.fetches, func(a, b snapshot.Fetch) int { return t.topics[a.Topic].readAt.Compare(t.topics[b.Topic].readAt) })
	return t.fetches
}

// Count adds the new dead letters. fetched holds an answer for each of Fetches, and sampled one for
// each of Samples. Both are nil if fetching is switched off.
func (t *Tally) Count(snap *snapshot.Kafka, fetched, sampled []snapshot.Fetched) Counts {
	for i, answer := range sampled {
		t.samples[i].take(answer)
	}
	t.samples = nil
	t.takeFetches(snap, fetched)

	var out Counts
	for i := range snap.Topics {
		topic := &snap.Topics[i]
		t.settleLook(topic, snap)
		if !slices.ContainsFunc(topic.Logs, func(log snapshot.Log) bool { return log.Read }) {
			continue
		}
		if dead := t.topics[topic.Name]; dead != nil && t.stillDeadLetters(dead, snap.At) {
			dead.noteBehind(topic)
			t.settleSources(dead, snap)
			verdict := dead.verdict(snap.At)
			verdict.Failing, verdict.Unproven = t.judgeFlows(dead, snap)
			out.Topics = append(out.Topics, verdict)
		}
		if in := t.inflows[topic.Name]; in != nil {
			out.Inflows = append(out.Inflows, Inflow{Topic: topic.Name, Total: in.count(topic)})
		}
	}
	if snap.AllTopics {
		t.previous = snap
	}
	t.resuming = false
	return out
}

func (t *Tally) takeFetches(snap *snapshot.Kafka, answers []snapshot.Fetched) {
	unread := map[string]int64{}
	for i, answer := range answers {
		unread[t.fetches[i].Topic] += t.fetches[i].Until - answer.Next
	}
	for i, fetch := range t.fetches {
		dead, answer, patience := t.topics[fetch.Topic], snapshot.Fetched{Next: fetch.From}, 0
		if answers != nil {
			answer, patience = answers[i], pollsToWait(answers[i].Problem, unread[fetch.Topic])
		}
		before := dead.total
		for _, record := range answer.Records {
			t.takeLetter(dead, record, snap)
		}
		if answer.Next > fetch.From {
			dead.readAt = snap.At
		}
		estimated := dead.advance(fetch, answer, patience)
		if !t.mayCircleUnseen(dead, answer, snap) {
			t.addEstimateToFlow(dead, answer.Unopened+estimated, len(answer.Records) > 0, snap)
		}
		dead.backdate(dead.total-before, dead.partitions[fetch.Partition].behindSince, snap.At)
	}
}

func (t *Tally) takeLetter(dead *deadTopic, record snapshot.Record, snap *snapshot.Kafka) {
	// A topic that was made since the last poll started from none. One that has only become visible has older records.
	if len(dead.recent) == 0 && t.previous != nil && t.previous.Topic(dead.name) == nil && record.Time.After(t.previous.At) {
		dead.recent = snapshot.Trail{{At: t.previous.At}}
	}
	origin := t.noteOrigins(dead, record, snap)
	lap := t.lapOf(dead, record, origin, snap)
	if lap == firstLap {
		dead.addLetter(record, origin.Topic)
	}
	if origin.Topic == "" {
		dead.headerless.add(record, snap.At, quietPeriods*t.settings.FailingAfter)
	}
	if lap != retried {
		t.addToFlow(dead, origin, lap, snap)
	}
}

// pollsToWait says for how many polls unread dead letters may wait to be counted exactly, before they are estimated.
func pollsToWait(problem *snapshot.Problem, unreadInTopic int64) int {
	const fewOffsets = 100
	switch {
	case problem != nil && problem.Kind == snapshot.Permission:
		return 0
	case problem != nil:
		return 1
	case unreadInTopic <= fewOffsets:
		return 4
	default:
		return 0 // a flood must not wait for the fetch budget
	}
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
