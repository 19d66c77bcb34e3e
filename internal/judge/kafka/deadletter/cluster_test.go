package deadletter

import (
	"maps"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// fakeTopic holds one byte for each offset: 'r' for a record, any other for a marker or an aborted record.
type fakeTopic struct {
	id      byte
	logs    []string
	start   int64                       // of partition 0
	headers map[int64][]snapshot.Header // of partition 0, by offset
	values  map[int64]string            // likewise
	commits map[string]int64            // in partition 0, by group
}

type cluster struct {
	tally              *Tally
	now                time.Time
	topics             map[string]*fakeTopic
	unread             bool
	someGroupsUnlisted bool
	problem            *snapshot.Problem
	headers            func(offset int64) []snapshot.Header
	value              func(offset int64) []byte
	// turns is how many fetches of each kind a poll answers, or 0 for all.
	turns   int
	sampled int
}

func newCluster(settings Settings, topics ...string) *cluster {
	c := &cluster{tally: NewTally(settings), now: time.Unix(1_700_000_000, 0), topics: map[string]*fakeTopic{}}
	for _, name := range topics {
		c.topics[name] = &fakeTopic{id: 1, logs: []string{""}, headers: map[int64][]snapshot.Header{}, commits: map[string]int64{}}
	}
	return c
}

// write appends a record to partition 0, and returns its offset.
func (c *cluster) write(topic string, headers []snapshot.Header) int64 {
	t := c.topics[topic]
	offset := int64(len(t.logs[0]))
	t.logs[0], t.headers[offset] = t.logs[0]+"r", headers
	return offset
}

func (c *cluster) poll() Counts {
	c.now = c.now.Add(15 * time.Second)
	snap := &snapshot.Kafka{Health: snapshot.Health{At: c.now, Up: true}, Started: c.now, AllTopics: true, AllGroups: !c.someGroupsUnlisted}
	for _, name := range slices.Sorted(maps.Keys(c.topics)) {
		snap.Topics = append(snap.Topics, snapshot.Topic{Name: name, ID: [16]byte{c.topics[name].id}, Logs: make([]snapshot.Log, len(c.topics[name].logs))})
	}
	inUse := c.addGroups(snap)
	needed, toLookAt := c.tally.Discover(snap)
	for _, name := range slices.Concat(inUse, needed, toLookAt) {
		if fake := c.topics[name]; fake != nil && !c.unread {
			logs := snap.Topic(name).Logs
			for i, log := range fake.logs {
				logs[i] = snapshot.Log{Read: true, Stable: int64(len(log)), End: int64(len(log))}
			}
			logs[0].Start = fake.start
		}
	}
	fetched := c.answers(c.tally.Fetches(snap))
	sampled := c.answers(c.tally.Samples(snap))
	c.sampled += len(sampled)
	return c.tally.Count(snap, fetched, sampled)
}

func (c *cluster) addGroups(snap *snapshot.Kafka) (topics []string) {
	reads := map[string][]snapshot.GroupTopic{}
	for i, topic := range snap.Topics {
		for group, commit := range c.topics[topic.Name].commits {
			reads[group] = append(reads[group], snapshot.GroupTopic{Topic: &snap.Topics[i], Positions: []snapshot.Position{{Commit: commit, Committed: true}}})
			topics = append(topics, topic.Name)
		}
	}
	snap.GroupNames = slices.Sorted(maps.Keys(reads))
	for _, name := range snap.GroupNames {
		snap.Groups = append(snap.Groups, snapshot.Group{Name: name, Topics: reads[name]})
	}
	return topics
}

func (c *cluster) answers(fetches []snapshot.Fetch) (answers []snapshot.Fetched) {
	for i, f := range fetches {
		if c.problem != nil || c.turns > 0 && i >= c.turns {
			answers = append(answers, snapshot.Fetched{Next: f.From, Problem: c.problem})
			continue
		}
		out := snapshot.Fetched{Next: f.Until}
		for offset := f.From; offset < f.Until; offset++ {
			record := snapshot.Record{Offset: offset, Time: c.now, Headers: c.topics[f.Topic].headers[offset]}
			if value, found := c.topics[f.Topic].values[offset]; found {
				record.Value = []byte(value)
			}
			if c.value != nil {
				record.Value = c.value(offset)
			}
			if c.headers != nil {
				record.Headers = c.headers(offset)
			}
			if c.topics[f.Topic].logs[f.Partition][offset] == 'r' {
				out.Records = append(out.Records, Condense(record))
			}
		}
		answers = append(answers, out)
	}
	return answers
}

func headers(pairs ...string) []snapshot.Header {
	var out []snapshot.Header
	for pair := range slices.Chunk(pairs, 2) {
		out = append(out, snapshot.Header{Name: pair[0], Value: []byte(pair[1])})
	}
	return out
}
