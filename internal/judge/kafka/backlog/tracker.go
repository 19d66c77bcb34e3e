// Package backlog tells how long a Kafka group's oldest unread record has waited: its lag in seconds.
//
// Each poll is Observe; then a few rounds of LookUps and TakeLookUps; then Probes and TakeProbes. Both kinds
// of question name each partition at most once, so the requests do not grow with the number of groups.
// Once the backlog from before the exporter's start is dated, the polls' own readings answer nearly everything.
package backlog

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// firstTolerance stands in for the poll interval, until two polls have shown it.
	firstTolerance = 15 * time.Second
	// maxQuestions bounds the partitions in one round of look-ups or probes.
	maxQuestions = 10_000
)

// Tracker follows the backlogs of one cluster.
type Tracker struct {
	canProbe bool
	topics   map[string]*topic
	clock    clock
	inUse    []place // the partitions with a stand in this poll, by topic
	asked    []question
}

// clock is the time of a poll, and the error in a record's age that counts as "one poll". Both are in milliseconds.
type clock struct{ now, tolerance int64 }

type topic struct {
	id         snapshot.TopicID
	partitions []partition
	usedAt     time.Time
}

// read returns a partition whose log this poll has read, or nil.
func (t *topic) read(index int32) *partition {
	if t == nil || int(index) >= len(t.partitions) || !t.partitions[index].log.Read {
		return nil
	}
	return &t.partitions[index]
}

type place struct {
	*partition
	topic string
	index int32
}

type question struct {
	place
	lookUp int64
	stand  *stand
}

// NewTracker returns a tracker that has seen nothing. canProbe says whether records may be fetched.
func NewTracker(canProbe bool) *Tracker {
	return &Tracker{canProbe: canProbe, topics: map[string]*topic{}}
}

// nextOffset is where a group reads next. The start offset of a share group trails behind
// the records that it has finished, so there the broker's own count of the unfinished ones is used.
func nextOffset(t *snapshot.GroupTopic, p snapshot.Position) (offset int64, known bool) {
	log := t.Logs[p.Partition]
	offset = max(p.Commit, log.Start)
	if t.ShareLags != nil { // spares all other groups the look-up
		if lag, found := t.ShareLags[p.Partition]; found {
			offset = max(offset, log.End-lag)
		}
	}
	return offset, p.Committed && log.Read && offset <= log.End
}

// Observe takes in the next snapshot. It dates the places in more as it does those of the groups.
func (t *Tracker) Observe(snap *snapshot.Kafka, more ...*snapshot.GroupTopic) {
	now, tolerance := snap.At.UnixMilli(), firstTolerance.Milliseconds()
	if t.clock.now != 0 {
		// Half as much again allows for jitter. The bound keeps one long outage from passing for the poll interval.
		tolerance = max(10, min((now-t.clock.now)*3/2, 2*t.clock.tolerance))
	}
	t.clock, t.inUse = clock{now, tolerance}, t.inUse[:0]

	readers := readersOf(snap)
	for _, read := range more {
		readers[read.Name] = append(readers[read.Name], read)
	}
	var offsets [][]int64
	for i := range snap.Topics {
		if topic := &snap.Topics[i]; readers[topic.Name] != nil {
			offsets = standsOf(readers[topic.Name], len(topic.Logs), offsets)
			t.observeTopic(topic, offsets, snap.At)
		}
	}
	maps.DeleteFunc(t.topics, func(name string, known *topic) bool {
		return snap.At.Sub(known.usedAt) > time.Hour || snap.AllTopics && snap.Topic(name) == nil
	})
}

// readersOf returns, by topic, each group's place in it.
func readersOf(snap *snapshot.Kafka) map[string][]*snapshot.GroupTopic {
	readers := map[string][]*snapshot.GroupTopic{}
	for _, g := range snap.Groups {
		for i := range g.Topics {
			readers[g.Topics[i].Name] = append(readers[g.Topics[i].Name], &g.Topics[i])
		}
	}
	return readers
}

// standsOf returns, by partition, the offsets from which a topic's readers have something left to read.
// It reuses the lists of an earlier result.
func standsOf(readers []*snapshot.GroupTopic, partitions int, reused [][]int64) [][]int64 {
	offsets := slices.Grow(reused[:0], partitions)[:partitions]
	for i := range offsets {
		offsets[i] = offsets[i][:0]
	}
	for _, read := range readers {
		for _, p := range read.Positions {
			if offset, known := nextOffset(read, p); known && offset < read.Logs[p.Partition].End {
				offsets[p.Partition] = append(offsets[p.Partition], offset)
			}
		}
	}
	return offsets
}

func (t *Tracker) observeTopic(seen *snapshot.Topic, offsets [][]int64, at time.Time) {
	known := t.topics[seen.Name]
	if known == nil || known.id.Follow(seen.ID) {
		known = &topic{id: seen.ID}
		t.topics[seen.Name] = known
	}
	known.usedAt = at
	known.partitions = append(known.partitions, make([]partition, max(0, len(seen.Logs)-len(known.partitions)))...)
	for i, log := range seen.Logs {
		p := &known.partitions[i]
		if !log.Read {
			p.log.Read = false
			continue
		}
		if log.End < p.log.End {
			*p = partition{} // truncated, or made again on a broker without topic IDs
		}
		if p.observe(log, offsets[i], t.clock.now); len(p.stands) > 0 {
			t.inUse = append(t.inUse, place{p, seen.Name, int32(i)})
		}
	}
}

// LookUps returns the next round of look-ups by time. It is empty once every age is precise.
func (t *Tracker) LookUps() []snapshot.TimeLookup {
	t.asked = t.asked[:0]
	for _, p := range t.inUse {
		if at, wanted := p.nextLookUp(t.clock); wanted && len(t.asked) < maxQuestions {
			t.asked = append(t.asked, question{place: p, lookUp: at})
		}
	}
	lookups := make([]snapshot.TimeLookup, len(t.asked))
	for i, q := range t.asked {
		lookups[i] = snapshot.TimeLookup{Topic: q.topic, Partition: q.index, Time: time.UnixMilli(q.lookUp)}
	}
	return lookups
}

// TakeLookUps takes an answer for each of the last LookUps.
func (t *Tracker) TakeLookUps(answers []snapshot.TimeAnswer) {
	for i, answer := range answers {
		t.asked[i].takeLookUp(t.asked[i].lookUp, answer, t.clock)
	}
}

// Probes returns the fetches that tell markers from records. The partitions with the least left to read come
// first, since markers alone are likeliest there, and those whose probes keep failing come last.
func (t *Tracker) Probes() []snapshot.Fetch {
	t.asked = t.asked[:0]
	for _, p := range t.inUse {
		if s := p.nextProbe(t.clock); s != nil {
			t.asked = append(t.asked, question{place: p, stand: s})
		}
	}
	slices.SortStableFunc(t.asked, func(a, b question) int {
		return cmp.Or(cmp.Compare(a.probeFailures, b.probeFailures), cmp.Compare(a.log.End-a.stand.next, b.log.End-b.stand.next))
	})
	fetches := make([]snapshot.Fetch, min(len(t.asked), maxQuestions))
	for i := range fetches {
		q := t.asked[i]
		fetches[i] = snapshot.Fetch{Topic: q.topic, Partition: q.index, From: q.stand.next, Until: q.log.Stable, MaxRecords: 1}
	}
	return fetches
}

// TakeProbes ends the poll. answers holds one for each of Probes, or is nil if none was made.
func (t *Tracker) TakeProbes(answers []snapshot.Fetched) {
	for i, answer := range answers {
		t.asked[i].takeProbe(t.asked[i].stand, answer, t.clock)
	}
	for _, p := range t.inUse {
		p.settle(t.clock)
	}
}

// WrittenAt returns when the first record from an offset on was written, within 25% of its age or one poll.
// The offset is one at which a group stands in this poll. If only markers follow it, the result is the time of the poll.
func (t *Tracker) WrittenAt(topic string, index int32, offset int64) (at time.Time, known bool) {
	p := t.topics[topic].read(index)
	if p == nil {
		return time.Time{}, false
	}
	i := p.firstStandFrom(offset)
	if i == len(p.stands) {
		return time.UnixMilli(t.clock.now), true
	}
	writtenAt, known := p.oldestUnread(&p.stands[i], t.clock, t.canProbe)
	return time.UnixMilli(writtenAt), known
}
