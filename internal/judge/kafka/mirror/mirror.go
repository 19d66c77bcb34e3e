// Package mirror tells MirrorMaker's copies of consumer groups from groups that run on this cluster.
//
// On a standby cluster, MirrorMaker 2 commits offsets for groups whose members run elsewhere. Such a copy has
// a moving commit, a lag and no member, just like a group that has stopped. MirrorMaker also writes each
// of these commits to a topic named <source cluster>.checkpoints.internal, and that gives the copies away.
package mirror

import (
	"bytes"
	"encoding/binary"
	"maps"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// firstReadOffsets bounds how much of a checkpoint topic's past is read: about 10 MB.
	firstReadOffsets = 100_000
	maxCheckpoints   = 1_000_000
	maxKeyBytes      = 1024
)

// Checkpoints follows the checkpoint topics of one cluster. Each poll is Topics, then Fetches, then Mark with their answers.
type Checkpoints struct {
	next    map[logKey]int64 // how far each partition of a checkpoint topic is read
	fetches []snapshot.Fetch
	offsets map[position]int64
	// ahead holds the groups that had a commit beyond its checkpoint at the last poll.
	ahead map[string]bool
}

type logKey struct {
	topic     string
	id        snapshot.TopicID
	partition int32
}

type position struct {
	group, topic string
	partition    int32
}

// NewCheckpoints returns a follower that has read nothing.
func NewCheckpoints() *Checkpoints {
	return &Checkpoints{next: map[logKey]int64{}, offsets: map[position]int64{}}
}

// isCheckpointTopic allows for any replication.policy.separator.
func isCheckpointTopic(name string) bool {
	rest, found := strings.CutSuffix(name, "internal")
	return found && strings.HasSuffix(strings.TrimRight(rest, "._-"), "checkpoints")
}

// Topics names the checkpoint topics, whose offsets Fetches needs.
func Topics(snap *snapshot.Kafka) []string {
	var names []string
	for _, topic := range snap.Topics {
		if isCheckpointTopic(topic.Name) {
			names = append(names, topic.Name)
		}
	}
	return names
}

// Fetches returns the ranges that hold new checkpoints.
func (c *Checkpoints) Fetches(snap *snapshot.Kafka) []snapshot.Fetch {
	c.fetches = nil
	for _, name := range Topics(snap) {
		topic := snap.Topic(name)
		for i, log := range topic.Logs {
			from := max(log.Start, log.Stable-firstReadOffsets, c.next[logKey{name, topic.ID, int32(i)}])
			if log.Read && from < log.Stable {
				c.fetches = append(c.fetches, snapshot.Fetch{Topic: name, Partition: int32(i), From: from, Until: log.Stable})
			}
		}
	}
	return c.fetches
}

// Condense copies what Mark reads of a checkpoint.
func Condense(record snapshot.Record) snapshot.Record {
	return snapshot.Record{
		Offset: record.Offset,
		Key:    bytes.Clone(record.Key[:min(len(record.Key), maxKeyBytes)]),
		Value:  bytes.Clone(record.Value[:min(len(record.Value), valueBytes)]),
	}
}

// Mark sets Mirrored on the snapshot's groups that are copies. A group whose commit stays beyond its checkpoint for
// two polls has a consumer here, as after a fail-over. One poll is not enough: the checkpoint may be written last.
// At first sight one is, or a restart would take a group that has failed over for a copy, and drop its waits.
func (c *Checkpoints) Mark(snap *snapshot.Kafka, answers []snapshot.Fetched) {
	for i, answer := range answers {
		fetch := c.fetches[i]
		c.next[logKey{fetch.Topic, snap.Topic(fetch.Topic).ID, fetch.Partition}] = answer.Next
		for _, record := range answer.Records {
			if at, offset, ok := parse(record); ok && len(c.offsets) < maxCheckpoints {
				c.offsets[at] = offset
			}
		}
	}
	if len(c.offsets) == 0 {
		return
	}
	if snap.AllTopics {
		maps.DeleteFunc(c.offsets, func(at position, _ int64) bool { return snap.Topic(at.topic) == nil })
	}
	wasAhead := c.ahead
	c.ahead = map[string]bool{}
	for i := range snap.Groups {
		g := &snap.Groups[i]
		named, ahead := c.compare(g)
		if ahead {
			c.ahead[g.Name] = true
		}
		g.Mirrored = named && (!ahead || wasAhead != nil && !wasAhead[g.Name])
	}
}

func (c *Checkpoints) compare(g *snapshot.Group) (named, ahead bool) {
	for _, topic := range g.Topics {
		for _, p := range topic.Positions {
			if checkpoint, found := c.offsets[position{g.Name, topic.Name, p.Partition}]; found {
				named, ahead = true, ahead || p.Committed && p.Commit > checkpoint
			}
		}
	}
	return named, ahead
}

// A checkpoint's value starts with a version of 2 bytes, and the offsets on the source cluster and on this one.
const valueBytes = 2 + 8 + 8

// parse reads a checkpoint, whose key is the group, the topic as it is named here, and the partition.
func parse(record snapshot.Record) (at position, offset int64, ok bool) {
	group, rest, groupOK := cutString(record.Key)
	topic, rest, topicOK := cutString(rest)
	if !groupOK || !topicOK || len(rest) != 4 || len(record.Value) < valueBytes {
		return position{}, 0, false
	}
	return position{group, topic, int32(binary.BigEndian.Uint32(rest))}, int64(binary.BigEndian.Uint64(record.Value[valueBytes-8:])), true
}

// cutString reads a string that follows its length in 2 bytes.
func cutString(in []byte) (text string, rest []byte, ok bool) {
	if len(in) < 2 {
		return "", nil, false
	}
	end := 2 + int(binary.BigEndian.Uint16(in))
	if end > len(in) {
		return "", nil, false
	}
	return string(in[2:end]), in[end:], true
}
