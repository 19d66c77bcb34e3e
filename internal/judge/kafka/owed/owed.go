// Package owed counts the dead letters that nobody has handled: replay has not sent or dismissed them, and no group has read past them.
//
// It reads only the first few hundred of each partition, for their times. The rest are counted by their offsets,
// of which as many are taken for transaction markers as among those that were read.
//
// Connect and Streams give a dead letter its source's timestamp, so its wait counts from the poll before it arrived, if that is later.
//
// Each poll is Observe and Arrived, then Fetches, then Judge with their answers.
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
	// First holds the first one of each partition, from which the caller finds the Deadline. Each has waited since it Arrived.
	First    []backlog.Unread
	Deadline retention.Deadline
	// Fate is what has become of one that was its partition's first at the poll before, or empty.
	Fate Fate
	// Lost counts those that were deleted unhandled since none was owed, and LostAt is when the last of them went.
	Lost   int64
	LostAt time.Time
}

// Waited returns the longest wait among them.
func (d *Debt) Waited(now time.Time) (longest time.Duration) {
	for _, first := range d.First {
		longest = max(longest, now.Sub(first.Arrived))
	}
	return longest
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
	Arrivals   arrivals         `json:"arrivals,omitempty"`

	// Of this poll.
	read bool // wholly
	fate Fate
}

// NewLedger returns a ledger that has seen nothing.
func NewLedger() *Ledger { return &Ledger{topics: map[string]*topic{}} }

// Commits returns, by topic, the commits that a snapshot's filters leave out. It is false if some could not be read.
type Commits func() (commits map[string][]snapshot.Position, complete bool)

// Observe takes in the next snapshot, and the answers to handled.NewestEpochs. It calls unwatched for each topic in which the snapshot's groups leave something owed.
// It returns where the first owed dead letters lie that no fetch has dated, in the form of a group's commits.
func (l *Ledger) Observe(snap *snapshot.Kafka, deadLetterTopics []string, epochEnds []snapshot.EpochEnd, unwatched Commits) (toDate []*snapshot.GroupTopic) {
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
	watched := commitsOf(snap, l.current)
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
		known.follow(seen, snap.At)
		marks, commits := handled.Read(seen, snap.Replays[name], ends[name]), watched[name]
		if known.mayOwe(seen, marks, passedBy(commits, seen)) {
			var more map[string][]snapshot.Position
			if more, known.read = unwatched(); !known.read {
				continue
			}
			commits = append(commits, more[name]...)
		}
		known.observe(seen, marks, passedBy(commits, seen), snap.At)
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

func commitsOf(snap *snapshot.Kafka, sortedTopics []string) map[string][]snapshot.Position {
	commits := map[string][]snapshot.Position{}
	for _, g := range snap.Groups {
		for _, read := range g.Topics {
			if _, wanted := slices.BinarySearch(sortedTopics, read.Name); wanted {
				commits[read.Name] = append(commits[read.Name], read.Positions...)
			}
		}
	}
	return commits
}

// passedBy returns the highest commit in each partition. A commit beyond the log is left from an earlier topic of that name.
func passedBy(commits []snapshot.Position, seen *snapshot.Topic) []int64 {
	passed := make([]int64, len(seen.Logs))
	for _, p := range commits {
		if p.Committed && int(p.Partition) < len(passed) && p.Commit <= seen.Logs[p.Partition].End {
			passed[p.Partition] = max(passed[p.Partition], p.Commit)
		}
	}
	return passed
}

// follow fits the history to the topic as it is now.
func (t *topic) follow(seen *snapshot.Topic, now time.Time) {
	if t.fate = ""; t.ID.Follow(seen.ID) || len(seen.Logs) < len(t.Partitions) {
		t.Partitions, t.Arrivals = nil, nil
		t.lose(t.Owed, now)
	}
	for _, log := range seen.Logs[len(t.Partitions):] {
		t.Partitions = append(t.Partitions, partition{From: log.Start, First: none})
	}
}

// mayOwe is also true for what has just been deleted, which is no loss if some group had read it.
func (t *topic) mayOwe(seen *snapshot.Topic, marks []handled.Marks, passed []int64) bool {
	for i, log := range seen.Logs {
		if marks[i].FirstUnmarked(max(t.Partitions[i].From, passed[i])) < log.Stable {
			return true
		}
	}
	return false
}

func (t *topic) observe(seen *snapshot.Topic, marks []handled.Marks, passed []int64, now time.Time) {
	for i, log := range seen.Logs {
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

// Arrived takes the ranges of dead letters that were not there at an earlier time.
func (l *Ledger) Arrived(ranges []snapshot.Fetch, after time.Time) {
	for _, r := range ranges {
		known, firstOwed := l.topics[r.Topic], int64(none)
		if known == nil || after.IsZero() {
			continue
		}
		if known.Arrivals == nil {
			known.Arrivals = arrivals{}
		}
		if known.read {
			firstOwed = known.Partitions[r.Partition].first()
		}
		known.Arrivals.add(r.Partition, arrival{r.From, after}, firstOwed)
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
		unread := backlog.Unread{Partition: int32(i), Offset: p.First, Arrived: t.Arrivals.of(int32(i), p.First, first), Timestamp: first}
		if d.First = append(d.First, unread); d.Oldest.IsZero() || oldest.Before(d.Oldest) {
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
		saved.Arrivals = maps.Clone(known.Arrivals)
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
		saved.Partitions, saved.Arrivals = slices.Clone(saved.Partitions), maps.Clone(saved.Arrivals)
		l.topics[name] = &saved
	}
}
