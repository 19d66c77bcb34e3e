// Package owed counts the dead letters that nobody has handled: replay has not sent or dismissed them, and no group has read past them.
//
// It reads only the first few hundred of each partition, for their times. The rest are counted by their offsets,
// of which as many are taken for transaction markers as among those that were read.
//
// Each poll is Observe, then Fetches, then Judge with their answers.
package owed

import (
	"maps"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/backlog"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/handled"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/retention"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Debt is what is owed in one dead-letter topic.
type Debt struct {
	Topic string
	// Unknown is set if this poll missed a partition or a group. Nothing below holds then.
	Unknown bool
	Count   int64
	// Oldest is the earliest timestamp, or zero. Undated is set if some partition has given none.
	Oldest  time.Time
	Undated bool
	// First holds the first one of each partition, from which the caller finds the Deadline.
	First    []backlog.Unread
	Deadline retention.Deadline
	// Fate is what has become of one that was its partition's first at the poll before, or empty.
	Fate Fate
	// Lost counts those that were deleted unhandled since none was owed, and LostAt is when the last of them went.
	Lost   int64
	LostAt time.Time
}

// Fate is how a dead letter has stopped being owed.
type Fate string

// The fates.
const (
	Replayed  Fate = "replayed"
	Dismissed Fate = "dismissed"
	Consumed  Fate = "consumed"
	Deleted   Fate = "deleted"
)

// Ledger follows the debts of one cluster.
type Ledger struct {
	topics  map[string]*topic
	current []string // the dead-letter topics of this poll
	asked   []*partition
}

// topic is the history of one dead-letter topic. Its exported fields, and those of partition, are a stored format.
type topic struct {
	ID         snapshot.TopicID `json:"id"`
	Partitions []partition      `json:"partitions"`
	Owed       int64            `json:"owed,omitempty"`
	Lost       int64            `json:"lost,omitempty"`
	LostAt     time.Time        `json:"lost_at,omitzero"`

	// Of this poll.
	read bool // wholly
	fate Fate
}

// NewLedger returns a ledger that has seen nothing.
func NewLedger() *Ledger { return &Ledger{topics: map[string]*topic{}} }

// Observe takes in the next snapshot, and the answers to handled.NewestEpochs.
// It returns where the first owed dead letters lie that no fetch has dated, in the form of a group's commits.
func (l *Ledger) Observe(snap *snapshot.Kafka, deadLetterTopics []string, epochEnds []snapshot.EpochEnd) (toDate []*snapshot.GroupTopic) {
	ends := map[string]map[int32]int64{}
	for _, end := range epochEnds {
		if ends[end.Topic] == nil {
			ends[end.Topic] = map[int32]int64{}
		}
		if end.Offset >= 0 {
			ends[end.Topic][end.Partition] = end.Offset
		}
	}
	maps.DeleteFunc(l.topics, func(name string, _ *topic) bool { return snap.AllTopics && snap.Topic(name) == nil })
	l.current = slices.DeleteFunc(slices.Sorted(slices.Values(deadLetterTopics)), func(name string) bool { return snap.Topic(name) == nil })
	passed := passedByGroups(snap, l.current)
	for _, name := range l.current {
		seen := snap.Topic(name)
		if l.topics[name] == nil {
			l.topics[name] = &topic{ID: seen.ID}
		}
		known := l.topics[name]
		known.read = snap.AllGroups && !snap.ReplaysUnread && len(seen.Logs) > 0 && !slices.ContainsFunc(seen.Logs, func(log snapshot.Log) bool { return !log.Read })
		if !known.read {
			continue
		}
		known.observe(seen, handled.Read(seen, snap.Replays[name], ends[name]), passed[name], snap.At)
		place := &snapshot.GroupTopic{Topic: seen}
		for i := range known.Partitions {
			if p := &known.Partitions[i]; len(p.letters) == 0 && p.first() < p.log.Stable {
				place.Positions = append(place.Positions, snapshot.Position{Partition: int32(i), Commit: p.first(), Committed: true})
			}
		}
		if len(place.Positions) > 0 {
			toDate = append(toDate, place)
		}
	}
	return toDate
}

// passedByGroups returns the highest commit in each partition of some topics. A commit beyond the log is left from an earlier topic of that name.
func passedByGroups(snap *snapshot.Kafka, topics []string) map[string][]int64 {
	passed := map[string][]int64{}
	for _, name := range topics {
		passed[name] = make([]int64, len(snap.Topic(name).Logs))
	}
	for _, g := range snap.Groups {
		for _, read := range g.Topics {
			highest := passed[read.Name]
			if highest == nil {
				continue
			}
			for _, p := range read.Positions {
				if p.Committed && p.Commit <= read.Logs[p.Partition].End {
					highest[p.Partition] = max(highest[p.Partition], p.Commit)
				}
			}
		}
	}
	return passed
}

func (t *topic) observe(seen *snapshot.Topic, marks []handled.Marks, passed []int64, now time.Time) {
	if t.fate = ""; t.ID.Follow(seen.ID) || len(seen.Logs) < len(t.Partitions) {
		t.Partitions = nil
		t.lose(t.Owed, now)
	}
	for i, log := range seen.Logs {
		if i == len(t.Partitions) {
			t.Partitions = append(t.Partitions, partition{From: log.Start, First: none})
		}
		fate, lost := t.Partitions[i].observe(log, marks[i], passed[i])
		if t.lose(lost, now); fate != "" {
			t.fate = fate
		}
	}
}

func (t *topic) lose(letters int64, now time.Time) {
	if letters > 0 {
		t.Lost, t.LostAt = t.Lost+letters, now
	}
}

// Fetches returns the reads of owed dead letters. The partitions of which none has been read come first.
func (l *Ledger) Fetches() []snapshot.Fetch {
	var fetches []snapshot.Fetch
	l.asked = l.asked[:0]
	for _, undated := range []bool{true, false} {
		for _, name := range l.current {
			for i := range l.topics[name].Partitions {
				p := &l.topics[name].Partitions[i]
				if from := p.marks.FirstUnmarked(p.readUntil); l.topics[name].read && undated == (len(p.letters) == 0) && len(p.letters) < lettersRead && from < p.log.Stable {
					fetches = append(fetches, snapshot.Fetch{Topic: name, Partition: int32(i), From: from, Until: p.log.Stable, MaxRecords: lettersRead - len(p.letters)})
					l.asked = append(l.asked, p)
				}
			}
		}
	}
	return fetches
}

// Keep is all that the ledger needs of a record.
func Keep(record snapshot.Record) snapshot.Record {
	return snapshot.Record{Offset: record.Offset, Time: record.Time}
}

// Dating tells when the record at one of the offsets that Observe returned was written.
type Dating func(topic string, partition int32, offset int64) (at time.Time, known bool)

// Judge ends the poll. answers holds one for each of Fetches, or is nil if fetching is switched off.
func (l *Ledger) Judge(answers []snapshot.Fetched, writtenAt Dating, now time.Time) []Debt {
	for i, answer := range answers {
		l.asked[i].take(answer, now)
	}
	debts := make([]Debt, len(l.current))
	for i, name := range l.current {
		if debts[i] = (Debt{Topic: name, Unknown: true}); l.topics[name].read {
			debts[i] = l.topics[name].judge(name, writtenAt)
		}
	}
	return debts
}

func (t *topic) judge(name string, writtenAt Dating) Debt {
	d := Debt{Topic: name}
	for i := range t.Partitions {
		p := &t.Partitions[i]
		count := p.count(p.log.Stable)
		if p.First = none; count == 0 {
			continue
		}
		p.First, d.Count = p.first(), d.Count+count
		first, oldest := p.times()
		if first.IsZero() {
			var dated bool
			if first, dated = writtenAt(name, int32(i), p.First); !dated {
				d.Undated = true
				continue
			}
			oldest = first
		}
		if d.First = append(d.First, backlog.Unread{Partition: int32(i), Offset: p.First, Arrived: first}); d.Oldest.IsZero() || oldest.Before(d.Oldest) {
			d.Oldest = oldest
		}
	}
	if t.Owed == 0 && d.Count > 0 {
		t.Lost = 0
	}
	t.Owed, d.Fate, d.Lost, d.LostAt = d.Count, t.fate, t.Lost, t.LostAt
	return d
}

// Memory is what a ledger keeps through a restart: how far groups have read, even if they are gone since, and what was owed.
type Memory map[string]topic

// Memory returns a copy. Call it between polls.
func (l *Ledger) Memory() Memory {
	m := Memory{}
	for name, known := range l.topics {
		saved := *known
		saved.Partitions = make([]partition, len(known.Partitions))
		for i, p := range known.Partitions {
			saved.Partitions[i] = partition{From: p.From, First: p.First}
		}
		m[name] = saved
	}
	return m
}

// Recall seeds a new ledger.
func (l *Ledger) Recall(m Memory) {
	for name, saved := range m {
		saved.Partitions = slices.Clone(saved.Partitions)
		l.topics[name] = &saved
	}
}
