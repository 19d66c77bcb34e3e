package deadletter

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Memory is what a tally keeps through a restart. Its JSON names, and those of all types in this file, are a stored format.
// It holds no payload, and no hash of one.
type Memory struct {
	// At is the last poll that listed all topics, and AllTopics that list. A topic that is not in it is counted from its first record.
	At        time.Time `json:"at,omitzero"`
	AllTopics []string  `json:"all_topics,omitempty"`

	Topics      []savedTopic             `json:"topics,omitempty"`
	Inflows     []savedInflow            `json:"inflows,omitempty"`
	Origins     []savedOrigins           `json:"origins,omitempty"`
	RetryDelays map[string]time.Duration `json:"retry_delays_ns,omitempty"` // by topic
}

type savedTopic struct {
	Name          string           `json:"name"`
	Reason        string           `json:"reason"`
	Sources       []string         `json:"sources,omitempty"`
	Cursor        savedCursor      `json:"cursor"`
	Total         int64            `json:"total,omitempty"`
	Approximate   bool             `json:"approximate,omitempty"`
	Recent        []savedTotal     `json:"recent,omitempty"`
	Exceptions    map[string]int64 `json:"exceptions,omitempty"`
	Polls         []savedPoll      `json:"polls,omitempty"`
	SurgeSince    time.Time        `json:"surge_since,omitzero"`
	SurgeEarliest time.Time        `json:"surge_earliest,omitzero"`
	Headerless    savedHeaderless  `json:"headerless,omitzero"`
	UnmarkedLead  int64            `json:"unmarked_lead,omitempty"`
	Flows         []savedFlow      `json:"flows,omitempty"`
}

type savedHeaderless struct {
	Sources  []string  `json:"sources,omitempty"`
	Group    string    `json:"group,omitempty"`
	LetterAt time.Time `json:"letter_at"`
}

type savedCursor struct {
	ID []byte `json:"id"`
	// Next holds the first offset that is not counted, by partition, or notPlaced.
	Next []int64 `json:"next"`
	// Behind holds the partitions that the last poll did not count to their end, and when one last did.
	Behind map[int]time.Time `json:"behind,omitempty"`
}

const notPlaced = -1

type savedTotal struct {
	At    time.Time `json:"at"`
	Total float64   `json:"total"`
}

type savedPoll struct {
	At      time.Time        `json:"at"`
	Classes map[string]int64 `json:"classes"`
	Sources map[string]int64 `json:"sources"`
}

type savedFlow struct {
	Source           string                 `json:"source"`
	Group            string                 `json:"group,omitempty"`
	Counts           savedReading           `json:"counts"` // its time is that of the last dead letter
	Readings         []savedReading         `json:"readings"`
	UncommittedSince time.Time              `json:"uncommitted_since,omitzero"`
	Positions        map[int32]int64        `json:"positions,omitempty"`
	Failed           map[int32]savedFailure `json:"failed,omitempty"`
	RecordShare      float64                `json:"record_share"`
	FailingStart     *savedReading          `json:"failing_start,omitempty"`
	Gone             bool                   `json:"gone,omitempty"`
}

type savedFailure struct {
	Offset int64     `json:"offset"`
	At     time.Time `json:"at"`
}

type savedReading struct {
	At      time.Time `json:"at"`
	Letters int64     `json:"letters,omitempty"`
	Read    int64     `json:"read,omitempty"`
	Spanned int64     `json:"spanned,omitempty"`
	Resent  int64     `json:"resent,omitempty"`
}

type savedInflow struct {
	Topic  string      `json:"topic"`
	Cursor savedCursor `json:"cursor"`
	Total  int64       `json:"total,omitempty"`
}

type savedOrigins struct {
	Group     string  `json:"group"`
	Topic     string  `json:"topic"`
	TopicID   []byte  `json:"topic_id"`
	Partition int32   `json:"partition"`
	Offsets   []int64 `json:"offsets"`
}

// Memory returns a copy of all that the counts rest on. Call it between polls.
func (t *Tally) Memory() Memory {
	m := Memory{RetryDelays: map[string]time.Duration{}}
	if t.previous != nil {
		m.At, m.AllTopics = t.previous.At, make([]string, len(t.previous.Topics))
		for i, topic := range t.previous.Topics {
			m.AllTopics[i] = topic.Name
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.topics)) {
		m.Topics = append(m.Topics, t.topics[name].save())
	}
	for _, name := range slices.Sorted(maps.Keys(t.inflows)) {
		m.Inflows = append(m.Inflows, savedInflow{name, t.inflows[name].save(), t.inflows[name].total})
	}
	for key, known := range t.origins {
		m.Origins = append(m.Origins, savedOrigins{key.group, key.topic, slices.Clone(known.id[:]), key.partition, slices.Clone(known.offsets)})
	}
	slices.SortFunc(m.Origins, func(a, b savedOrigins) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Partition, b.Partition))
	})
	for name, other := range t.others {
		if other.retryDelay > 0 {
			m.RetryDelays[name] = other.retryDelay
		}
	}
	return m
}

func (c *cursor) save() savedCursor {
	saved := savedCursor{ID: slices.Clone(c.id[:]), Next: make([]int64, len(c.partitions)), Behind: map[int]time.Time{}}
	for i, p := range c.partitions {
		if saved.Next[i] = p.next; !p.placed {
			saved.Next[i] = notPlaced
		}
		if !p.behindSince.IsZero() {
			saved.Behind[i] = p.behindSince
		}
	}
	return saved
}

func (r flowReading) save() savedReading {
	return savedReading{r.at, r.letters, r.read, r.spanned, r.resent}
}

func (d *deadTopic) save() savedTopic {
	saved := savedTopic{
		Name: d.name, Reason: d.reason, Sources: slices.Clone(d.sources), Cursor: d.cursor.save(), Total: d.total, Approximate: d.approximate,
		Exceptions: maps.Clone(d.exceptions), SurgeSince: d.classes.surgeSince, UnmarkedLead: d.unmarkedLead,
		SurgeEarliest: d.classes.surgeEarliest, Headerless: savedHeaderless{slices.Clone(d.headerless.sources), d.headerless.group, d.headerless.letterAt},
	}
	for _, point := range d.recent {
		saved.Recent = append(saved.Recent, savedTotal{point.At, point.Value})
	}
	for _, poll := range d.classes.polls {
		saved.Polls = append(saved.Polls, savedPoll{poll.at, poll.classes, poll.sources}) // an ended poll's maps never change
	}
	for key, f := range d.flows {
		flow := savedFlow{
			Source: key.source, Group: key.group, Counts: flowReading{f.counts, f.letterAt}.save(),
			UncommittedSince: f.uncommittedSince, Positions: maps.Clone(f.positions), Failed: map[int32]savedFailure{}, RecordShare: f.recordShare, Gone: f.gone,
		}
		for partition, last := range f.failed {
			flow.Failed[partition] = savedFailure{last.offset, last.at}
		}
		for _, reading := range f.readings {
			flow.Readings = append(flow.Readings, reading.save())
		}
		if f.failing {
			flow.FailingStart = new(f.failingStart.save())
		}
		saved.Flows = append(saved.Flows, flow)
	}
	slices.SortFunc(saved.Flows, func(a, b savedFlow) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Group, b.Group))
	})
	return saved
}

// Recall seeds a new tally. Call it once, before the first Discover.
//
// Counting goes on from the offsets at which it stopped. What arrived meanwhile falls between two readings
// of the totals, and so is spread evenly over the time that the exporter was away.
func (t *Tally) Recall(m Memory) {
	if !m.At.IsZero() {
		t.previous = &snapshot.Kafka{Health: snapshot.Health{At: m.At}}
		for _, name := range slices.Sorted(slices.Values(m.AllTopics)) {
			t.previous.Topics = append(t.previous.Topics, snapshot.Topic{Name: name})
		}
	}
	for i := range m.Topics {
		saved := &m.Topics[i]
		saved.recallInto(t.addTopic(saved.Name, saved.Cursor.recall(), saved.Reason))
	}
	for _, saved := range m.Inflows {
		t.inflows[saved.Topic] = &inflow{cursor: saved.Cursor.recall(), total: saved.Total}
	}
	for _, saved := range m.Origins {
		known := &originOffsets{offsets: slices.Clone(saved.Offsets)}
		copy(known.id[:], saved.TopicID)
		t.origins[originKey{saved.Group, saved.Topic, saved.Partition}] = known
	}
	for name, delay := range m.RetryDelays {
		t.others[name] = newOtherTopic(name, snapshot.TopicID{})
		t.others[name].retryDelay = delay
	}
	t.resuming = true
}

// dropUnwanted forgets the recalled topics that today's settings would not have found, and gives the rest their full time to show up.
func (t *Tally) dropUnwanted(snap *snapshot.Kafka) {
	maps.DeleteFunc(t.topics, func(name string, dead *deadTopic) bool {
		dead.seenAt = snap.Started
		if dead.reason == reasonByRecords {
			return !t.settings.mayLookAt(name)
		}
		reason, _ := t.classify(name, snap)
		return reason == "" && (snap.AllTopics && snap.AllGroups || t.settings.DeadLetters.Exclude.Match(name))
	})
	maps.DeleteFunc(t.inflows, func(name string, in *inflow) bool {
		in.seenAt = snap.Started
		return t.settings.Topics.Exclude.Match(name)
	})
}

func (s savedCursor) recall() cursor {
	c := cursor{partitions: make([]partitionCursor, len(s.Next)), countNewPartitions: len(s.Next) > 0}
	copy(c.id[:], s.ID)
	for i, next := range s.Next {
		if next > notPlaced {
			// The last letters are read again, so that those that circle are recognised.
			c.partitions[i] = partitionCursor{placed: true, next: next, earlierUntil: next, behindSince: s.Behind[i]}
		}
	}
	return c
}

func (s savedReading) recall() flowReading {
	return flowReading{flowCounts{letters: s.Letters, read: s.Read, spanned: s.Spanned, resent: s.Resent}, s.At}
}

func (s *savedTopic) recallInto(d *deadTopic) {
	d.sources, d.total, d.approximate, d.unmarkedLead, d.classes.surgeSince = slices.Clone(s.Sources), s.Total, s.Approximate, s.UnmarkedLead, s.SurgeSince
	d.classes.surgeEarliest = s.SurgeEarliest
	d.headerless = headerless{sources: slices.Clone(s.Headerless.Sources), group: s.Headerless.Group, letterAt: s.Headerless.LetterAt}
	maps.Copy(d.exceptions, s.Exceptions)
	for _, point := range s.Recent {
		d.recent, d.totals = append(d.recent, snapshot.Point{At: point.At, Value: point.Total}), d.totals.With(point.At, point.Total)
	}
	for _, poll := range s.Polls {
		d.classes.polls = append(d.classes.polls, pollClasses{poll.At, poll.Classes, poll.Sources})
	}
	for _, saved := range s.Flows {
		if len(saved.Readings) == 0 || saved.RecordShare <= 0 {
			continue
		}
		f := newFlow()
		f.counts, f.letterAt, f.uncommittedSince, f.recordShare = saved.Counts.recall().flowCounts, saved.Counts.At, saved.UncommittedSince, saved.RecordShare
		f.gone = saved.Gone
		maps.Copy(f.positions, saved.Positions)
		for partition, last := range saved.Failed {
			f.failed[partition] = failedRecord{last.Offset, last.At}
		}
		for _, reading := range saved.Readings {
			f.readings = append(f.readings, reading.recall())
		}
		if saved.FailingStart != nil {
			f.failing, f.failingStart = true, saved.FailingStart.recall()
		}
		d.flows[flowKey{saved.Source, saved.Group}] = f
	}
}
