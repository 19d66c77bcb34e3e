package deadletter

import (
	"encoding/binary"
	"hash/maphash"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// A retry reader takes dead letters and tries them again, or sends them back to their source. Those that fail once more
// return to the dead-letter topic, over and over. Each is one dead letter, and counts at its first arrival only.

// hashesRemembered is enough for a topic's latest 512 dead letters. More than that are a flood anyway.
const hashesRemembered = 3 * 512

// hashSeed differs in each process, so a hash tells nothing of a payload. None is stored.
var hashSeed = maphash.MakeSeed()

// Condense copies what the tally reads of a dead letter: its framework's headers, and as the value a hash of its key and value.
// A record without a value gets no hash, because all such records look alike.
func Condense(record snapshot.Record) snapshot.Record {
	kept := framework.Condense(record)
	if len(record.Value) > 0 {
		both := [2]uint64{maphash.Bytes(hashSeed, record.Key), maphash.Bytes(hashSeed, record.Value)}
		kept.Value = binary.BigEndian.AppendUint64(nil, maphash.Comparable(hashSeed, both))
	}
	return kept
}

// recentSet holds the latest hashesRemembered to twice as many hashes.
type recentSet struct{ newer, older map[uint64]bool }

func (s *recentSet) has(hash uint64) bool { return s.newer[hash] || s.older[hash] }

// add reports whether the hash was there already.
func (s *recentSet) add(hash uint64) (known bool) {
	known = s.has(hash)
	if s.newer == nil || len(s.newer) >= hashesRemembered {
		s.newer, s.older = map[uint64]bool{}, s.newer
	}
	s.newer[hash] = true
	return known
}

// lap says whether a dead letter has been in its topic before.
type lap int8

const (
	firstLap lap = iota
	// retried means that it came back without being read from its source again, as far as its headers say.
	retried
	// resent means that a copy was written to its source, and has failed there.
	resent
)

// lapOf remembers a condensed dead letter, and says whether it has come round again.
// Letters can circle only if a group reads their topic. Equal payloads may also be a producer's duplicates, so they need a reader that runs.
func (t *Tally) lapOf(dead *deadTopic, record snapshot.Record, origin framework.Origin, snap *snapshot.Kafka) lap {
	type byOrigin struct {
		framework.Origin
		id snapshot.TopicID
	}
	type byPayload struct{ hash, group string }
	sameOrigin := origin.HasOffset && dead.seen.add(maphash.Comparable(hashSeed, byOrigin{origin, snap.Topic(origin.Topic).ID}))
	samePayload := len(record.Value) > 0 && dead.seen.add(maphash.Comparable(hashSeed, byPayload{string(record.Value), origin.Group}))
	if len(record.Value) > 0 && origin.Group != "" {
		dead.seen.add(maphash.Comparable(hashSeed, byPayload{hash: string(record.Value)})) // it may come back without its headers
	}
	switch {
	case sameOrigin && len(t.readersOf(dead.name, snap)) > 0:
		return retried
	case !samePayload || !slices.ContainsFunc(t.readersOf(dead.name, snap), hasMembers):
		return firstLap
	case origin.HasOffset:
		return resent
	default:
		return retried
	}
}

// mayCircleUnseen reports whether a running reader may be sending a few letters round, which nobody may fetch to tell.
// Their number then says nothing of how many records fail.
func (t *Tally) mayCircleUnseen(dead *deadTopic, answer snapshot.Fetched, snap *snapshot.Kafka) bool {
	refused := t.settings.ByNameOnly || answer.Problem != nil && answer.Problem.Kind == snapshot.Permission
	return refused && slices.ContainsFunc(t.readersOf(dead.name, snap), hasMembers)
}

func hasMembers(g *snapshot.Group) bool { return g.State != snapshot.EmptyState }
