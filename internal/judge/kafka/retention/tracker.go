// Package retention tells when Kafka may delete a record that is still unread.
//
// Kafka deletes whole segments, oldest first, so a record may outlive its deadline. It is the earliest time of these:
//
//   - By time: retention.ms after the newest timestamp up to the record, since no segment goes before an older one.
//   - By size: when the records after it, at their present pace, fill retention.bytes.
//   - Where the broker does not tell the settings or the sizes: when the log's start, at its pace so far, reaches the record.
//
// Each poll is Due and TakeSettings, then LookUps and TakeLookUps, then Deadline for each reader of a topic.
// The questions are about topics and partitions, so they do not grow with the groups.
package retention

import (
	"maps"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Urgent is the share of a record's time from which its loss is announced.
const Urgent = 0.75

const (
	// What is known of a topic is read again after quickPolls while its records may be at risk, and otherwise after slowPolls.
	quickPolls = 4
	slowPolls  = 40
	// A wait of up to briefPolls is that of a consumer that keeps up.
	briefPolls = 3
	// firstInterval stands in for the poll interval, until two polls have shown it.
	firstInterval = 15 * time.Second
	maxLookUps    = 10_000
)

// Tracker follows the retention of one cluster's topics.
type Tracker struct {
	topics   map[string]*topic
	polls    int
	now      time.Time
	interval time.Duration
	// lookUps is what LookUps last returned, and asked holds the partition of each.
	lookUps []snapshot.TimeLookup
	asked   []*partition
}

type topic struct {
	id         snapshot.TopicID
	settings   *snapshot.Retention // nil until the broker has answered
	readAt     int                 // in polls
	atRisk     bool                // as Deadline has found since then
	partitions []partition
}

type partition struct {
	log snapshot.Log
	// bytesPerOffset is zero while the size is unknown.
	bytesPerOffset float64
	// ends holds two earlier readings of the log's end, the older first.
	ends [2]reading
	// moves holds the latest readings at which the log's start had moved.
	moves []reading

	waits    bool // some reader has waited for long, at the last poll
	boundary boundary
}

// reading is an offset at some time. Its JSON names are a stored format.
type reading struct {
	At     time.Time `json:"at"`
	Offset int64     `json:"offset"`
}

// boundary answers a look-up by time: all records before offset are older than asked, and the one at offset has the timestamp found.
type boundary struct {
	offset       int64
	asked, found time.Time
	poll         int
}

// NewTracker returns a tracker that has seen nothing.
func NewTracker() *Tracker { return &Tracker{topics: map[string]*topic{}, interval: firstInterval} }

// Due takes in the next snapshot, and returns the topics whose settings should be read.
func (t *Tracker) Due(snap *snapshot.Kafka, deadLetterTopics []string) (due []string) {
	if t.polls++; t.polls > 1 {
		t.interval = min(snap.At.Sub(t.now), 2*t.interval) // one outage is no interval
	}
	t.now = snap.At
	maps.DeleteFunc(t.topics, func(name string, _ *topic) bool { return snap.AllTopics && snap.Topic(name) == nil })
	inUse := map[*snapshot.Topic]bool{}
	for _, name := range deadLetterTopics {
		inUse[snap.Topic(name)] = true
	}
	for _, g := range snap.Groups {
		for _, read := range g.Topics {
			inUse[read.Topic] = true
		}
	}
	for i := range snap.Topics {
		if seen := &snap.Topics[i]; inUse[seen] && t.follow(seen).isDue(t.polls) {
			due = append(due, seen.Name)
		}
	}
	return due
}

func (k *topic) isDue(polls int) bool {
	age := polls - k.readAt
	return k.readAt == 0 || age >= slowPolls || age >= quickPolls && (k.settings == nil || k.atRisk && !k.settings.Refused)
}

func (t *Tracker) follow(seen *snapshot.Topic) *topic {
	known := t.topics[seen.Name]
	if known == nil || known.id.Follow(seen.ID) {
		known = &topic{id: seen.ID}
		t.topics[seen.Name] = known
	}
	known.partitions = append(known.partitions, make([]partition, max(0, len(seen.Logs)-len(known.partitions)))...)
	for i, log := range seen.Logs {
		if log.Read {
			known.partitions[i].follow(log, t.now, slowPolls*t.interval)
		}
	}
	return known
}

func (p *partition) follow(log snapshot.Log, now time.Time, window time.Duration) {
	const movesKept = 4
	if log.End < p.log.End {
		*p = partition{}
	}
	if p.log.Read && log.Start > p.log.Start {
		p.moves = append(p.moves[max(0, len(p.moves)-movesKept+1):], reading{now, log.Start})
	}
	if end := (reading{now, log.End}); !p.log.Read {
		p.ends = [2]reading{end, end}
	} else if now.Sub(p.ends[1].At) > window {
		p.ends = [2]reading{p.ends[1], end}
	}
	p.log = log
}

// TakeSettings takes the answers to Due. A topic that is left out keeps what was read before.
func (t *Tracker) TakeSettings(due []string, answers map[string]snapshot.Retention) {
	for _, name := range due {
		known := t.topics[name]
		known.readAt, known.atRisk = t.polls, false
		settings, answered := answers[name]
		if !answered {
			continue
		}
		for i := range known.partitions {
			if p := &known.partitions[i]; settings.Sizes[int32(i)] > 0 && p.log.End > p.log.Start {
				p.bytesPerOffset = float64(settings.Sizes[int32(i)]) / float64(p.log.End-p.log.Start)
			}
		}
		settings.Sizes, known.settings = nil, &settings
	}
}

// LookUps asks, in each partition in which records have long waited, which of them have used Urgent of their time.
// That goes by their timestamps, which can be far older than their arrival. The list is valid until the next call.
func (t *Tracker) LookUps() []snapshot.TimeLookup {
	t.asked, t.lookUps = t.asked[:0], t.lookUps[:0]
	for name, known := range t.topics {
		for i := range known.partitions {
			p := &known.partitions[i]
			isDue := p.waits && (p.boundary.poll == 0 || t.polls-p.boundary.poll >= quickPolls)
			if p.waits = false; isDue && known.settings != nil && known.settings.Time > 0 && len(t.asked) < maxLookUps {
				at := t.now.Add(-time.Duration(Urgent * float64(known.settings.Time)))
				if at.After(snapshot.EarliestTimestamp) {
					t.asked, t.lookUps = append(t.asked, p), append(t.lookUps, snapshot.TimeLookup{Topic: name, Partition: int32(i), Time: at})
				}
			}
		}
	}
	return t.lookUps
}

// TakeLookUps takes an answer for each of LookUps.
func (t *Tracker) TakeLookUps(answers []snapshot.TimeAnswer) {
	for i, answer := range answers {
		switch p, at := t.asked[i], t.lookUps[i].Time; {
		case !answer.Answered:
		case answer.Offset < 0:
			p.boundary = boundary{p.log.End, at, at, t.polls}
		default:
			p.boundary = boundary{answer.Offset, at, answer.Time, t.polls}
		}
	}
}

// Memory holds the moves of the logs' starts, which can take days to see again. Its JSON form is a stored format.
type Memory map[string]savedTopic

type savedTopic struct {
	ID    []byte            `json:"id"`
	Moves map[int][]reading `json:"moves"`
}

// Memory returns a copy of what a later exporter needs.
func (t *Tracker) Memory() Memory {
	m := Memory{}
	for name, known := range t.topics {
		saved := savedTopic{ID: slices.Clone(known.id[:]), Moves: map[int][]reading{}}
		for i := range known.partitions {
			if p := &known.partitions[i]; len(p.moves) > 0 && known.goesByPace(p) {
				saved.Moves[i], m[name] = slices.Clone(p.moves), saved
			}
		}
	}
	return m
}

// Recall seeds a new tracker. Call it once, with the first snapshot's topics.
func (t *Tracker) Recall(m Memory, snap *snapshot.Kafka) {
	for name, saved := range m {
		if seen := snap.Topic(name); seen != nil {
			known := &topic{partitions: make([]partition, len(seen.Logs))}
			copy(known.id[:], saved.ID)
			for i := range known.partitions {
				known.partitions[i].moves = slices.Clone(saved.Moves[i])
			}
			t.topics[name] = known
		}
	}
}
