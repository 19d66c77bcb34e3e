package deadletter

import (
	"cmp"
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Connect by default writes dead letters with no header that names their source. The topic's name may give the source, or the
// group. If that leaves a choice, the tally reads a few records around the commits of the groups whose pace fits best,
// and takes a topic for a source once it holds the same bytes as some of the dead letters. A pace alone proves nothing.

const (
	// leastMatches is how many different records must be the same. One may be a heartbeat.
	leastMatches = 3
	// A poll compares so many topics, each by the offsets on either side of one commit.
	topicsCompared = 16
	offsetsAround  = 50
	// leastShare is the share of a topic's traffic below which dead letters are not worth tracing to it.
	leastShare = 0.02
)

// headerless is what is known of a topic's dead letters that name no source.
type headerless struct {
	hashes   recentSet
	letters  int // since it was last quiet
	letterAt time.Time
	// sources holds the topics in which they were found since then, sorted. group is who read them all, if that can be told.
	sources []string
	group   string

	tried    map[string]try // by topic
	compared []*comparison  // in this poll
}

type try struct {
	next time.Time
	wait time.Duration
}

// comparison is some records of a topic that may be the source.
type comparison struct {
	snapshot.Fetch
	// misfit is 0 if the topic is read at the very pace at which dead letters arrive.
	misfit  float64
	records []snapshot.Record
}

func hashOf(condensed snapshot.Record) (hash uint64, found bool) {
	if len(condensed.Value) != 8 {
		return 0, false
	}
	return binary.BigEndian.Uint64(condensed.Value), true
}

func (h *headerless) add(letter snapshot.Record, now time.Time, quietAfter time.Duration) {
	if now.Sub(h.letterAt) > quietAfter {
		*h = headerless{} // the next to fail may be another
	}
	h.letters, h.letterAt = h.letters+1, now
	if hash, found := hashOf(letter); found {
		h.hashes.add(hash)
	}
}

// namedReader returns the group that the dead-letter topic is named after, or nil. The configuration outranks the name.
func (t *Tally) namedReader(dead *deadTopic, snap *snapshot.Kafka) *snapshot.Group {
	name := framework.ReaderInName(dead.name, func(topic string) bool { return snap.Topic(topic) != nil }, snap.HasGroup)
	i, found := slices.BinarySearchFunc(snap.Groups, name, func(g snapshot.Group, name string) int { return strings.Compare(g.Name, name) })
	if !found || t.settings.Sources[dead.name] != nil {
		return nil
	}
	return &snap.Groups[i]
}

// headerlessOrigin returns no topic if the source cannot be told. Several are joined by commas, which no topic's name has.
func (t *Tally) headerlessOrigin(dead *deadTopic, snap *snapshot.Kafka) framework.Origin {
	if h := &dead.headerless; len(h.sources) > 0 {
		return framework.Origin{Topic: strings.Join(h.sources, ","), Group: h.group}
	}
	if reader := t.namedReader(dead, snap); reader != nil {
		var topics []string
		for _, read := range reader.Topics {
			if t.topics[read.Name] == nil {
				topics = append(topics, read.Name)
			}
		}
		return framework.Origin{Topic: strings.Join(topics, ","), Group: reader.Name}
	}
	if len(dead.sources) == 1 {
		return framework.Origin{Topic: dead.sources[0], Group: t.groupOf(dead, dead.sources[0], snap)}
	}
	return framework.Origin{}
}

// sourceSamples returns the comparisons that are due. A topic that does not match is tried less and less often.
func (t *Tally) sourceSamples(dead *deadTopic, snap *snapshot.Kafka) (samples []sample) {
	h, after := &dead.headerless, t.settings.FailingAfter
	if h.compared = nil; h.letters < leastMatches || snap.At.Sub(h.letterAt) > after || t.previous == nil {
		return nil
	}
	groups := t.suspectedGroups(dead, snap)
	letters := dead.recent.Rise(after) * snap.At.Sub(t.previous.At).Seconds() / after.Seconds() // in one poll
	best := map[string]*comparison{}
	for i := range groups {
		for j := range groups[i].Topics {
			read := &groups[i].Topics[j]
			if t.topics[read.Name] != nil || slices.Contains(h.sources, read.Name) || snap.At.Before(h.tried[read.Name].next) {
				continue
			}
			if c := t.comparisonFor(&groups[i], read, letters); c != nil && (best[read.Name] == nil || c.misfit < best[read.Name].misfit) {
				best[read.Name] = c
			}
		}
	}
	h.compared = slices.SortedFunc(maps.Values(best), func(a, b *comparison) int {
		return cmp.Or(cmp.Compare(a.misfit, b.misfit), cmp.Compare(a.Topic, b.Topic))
	})
	h.compared = h.compared[:min(len(h.compared), topicsCompared)]
	for _, c := range h.compared {
		samples = append(samples, sample{c.Fetch, func(answer snapshot.Fetched) {
			if c.records = answer.Records; answer.Next > c.From || answer.Problem != nil {
				if h.tried == nil {
					h.tried = map[string]try{}
				}
				wait := min(max(2*h.tried[c.Topic].wait, after/8), 4*after)
				h.tried[c.Topic] = try{snap.At.Add(wait), wait}
			}
		}})
	}
	return samples
}

// suspectedGroups returns none if the name leaves no choice.
func (t *Tally) suspectedGroups(dead *deadTopic, snap *snapshot.Kafka) []snapshot.Group {
	_, named := t.classify(dead.name, snap)
	switch reader := t.namedReader(dead, snap); {
	case reader != nil && len(reader.Topics) > 1:
		return []snapshot.Group{*reader}
	case reader != nil || len(named) == 1:
		return nil
	default:
		return snap.Groups
	}
}

// comparisonFor returns nil unless the group is at work in the topic, at a pace that could account for so many dead letters in a poll.
// That is the pace of its commits, or of the log for a group that commits seldom.
func (t *Tally) comparisonFor(g *snapshot.Group, read *snapshot.GroupTopic, letters float64) *comparison {
	before, earlier := t.previous.GroupTopic(g.Name, read.Name), t.previous.Topic(read.Name)
	var moved, grew, most int64
	var fetch snapshot.Fetch
	for _, p := range read.Positions {
		log, own := read.Logs[p.Partition], int64(0)
		if !log.Read {
			continue
		}
		at := min(max(p.Commit, log.Start), log.Stable)
		if old, found := commitIn(before, p.Partition); found && p.Committed {
			own = max(0, p.Commit-old)
		}
		if moved += own; hasMembers(g) && earlier != nil && int(p.Partition) < len(earlier.Logs) && earlier.Logs[p.Partition].Read {
			grew += max(0, log.End-earlier.Logs[p.Partition].End)
		}
		if busy := own + log.Stable - at; busy > most {
			most, fetch = busy, snapshot.Fetch{Topic: read.Name, Partition: p.Partition, From: max(log.Start, at-offsetsAround), Until: min(log.Stable, at+offsetsAround)}
		}
	}
	misfit := math.Inf(1)
	for _, pace := range []int64{moved, grew} {
		if pace > 0 && letters >= leastShare*float64(pace) {
			misfit = min(misfit, math.Abs(math.Log(letters/float64(pace))))
		}
	}
	if most == 0 || math.IsInf(misfit, 1) {
		return nil
	}
	return &comparison{Fetch: fetch, misfit: misfit}
}

func commitIn(read *snapshot.GroupTopic, partition int32) (commit int64, found bool) {
	if read == nil {
		return 0, false
	}
	i, found := slices.BinarySearchFunc(read.Positions, partition, func(p snapshot.Position, index int32) int { return cmp.Compare(p.Partition, index) })
	if !found {
		return 0, false
	}
	return read.Positions[i].Commit, read.Positions[i].Committed
}

// settleSources compares this poll's samples with the dead letters. Of topics that are copies of each other only one counts, and no group is named.
func (t *Tally) settleSources(dead *deadTopic, snap *snapshot.Kafka) {
	h, claimed := &dead.headerless, map[uint64]bool{}
	for _, c := range h.compared {
		matches, copies, last := map[uint64]bool{}, 0, int64(0)
		for _, record := range c.records {
			if hash, found := hashOf(record); found && claimed[hash] {
				copies++
			} else if found && h.hashes.has(hash) {
				matches[hash], last = true, record.Offset
			}
		}
		if copies < leastMatches && len(matches) < leastMatches {
			continue
		}
		delete(dead.flows, t.keyOf(t.headerlessOrigin(dead, snap), snap))
		if copies >= leastMatches {
			h.group, h.tried[c.Topic] = "", try{next: snap.At.Add(forgetFlowAfter)}
			continue
		}
		maps.Copy(claimed, matches)
		if reader := t.readerAt(dead, c.Fetch, last, snap); len(h.sources) == 0 {
			h.group = reader
		} else if h.group != reader {
			h.group = ""
		}
		h.sources = slices.Sorted(slices.Values(append(h.sources, c.Topic)))
		dead.addSource(c.Topic)
	}
	h.compared = nil
}

// readerAt names the group that has just failed on a record, if only one can have. A group that stands still without members
// has not, and nor has one that was far beyond the record a poll ago.
func (t *Tally) readerAt(dead *deadTopic, at snapshot.Fetch, offset int64, snap *snapshot.Kafka) string {
	if reader := t.namedReader(dead, snap); reader != nil {
		return reader.Name
	}
	readers := slices.DeleteFunc(slices.Clone(t.readersOf(at.Topic, snap)), func(g *snapshot.Group) bool {
		before, known := commitIn(t.previous.GroupTopic(g.Name, at.Topic), at.Partition)
		now, _ := commitIn(snap.GroupTopic(g.Name, at.Topic), at.Partition)
		return known && (before > offset+2*offsetsAround && before == now || !hasMembers(g) && now == before && now < at.From)
	})
	if len(readers) != 1 {
		return ""
	}
	return readers[0].Name
}
