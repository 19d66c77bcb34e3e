package deadletter

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Names cannot tell failed-messages-01, which holds dead letters, from stock.reservation.failed, which holds business events.
// So the tally looks at the newest record of every other topic, as soon as it has one, for a framework's failure headers.

const (
	reasonByRecords = "its newest record has a framework's dead-letter headers"
	// rememberLookFor is how long an answer stands. A topic may start with a test record, or Read may be granted later.
	rememberLookFor = time.Hour
	// partitionsLookedAt is how many of a topic's partitions are read, the fullest first.
	partitionsLookedAt = 3
	// A look reads the last firstLookOffsets, and goes further back while it finds only markers and aborted records.
	firstLookOffsets = 2
	maxLookOffsets   = 2048
)

// otherTopic is a topic that neither its name nor the configuration makes a dead-letter topic.
type otherTopic struct {
	id         snapshot.TopicID
	namedRetry bool
	// plainName is true if the name says nothing of dead letters, whichever topics and groups come to exist.
	plainName bool
	// retryDelay is how long after its writing the newest record was due, or 0 if it had no due time.
	retryDelay time.Duration
	// lookAt is when the next look is due. A look is in progress from then until it finds a record.
	lookAt time.Time
	look   *look
}

func newOtherTopic(name string, id snapshot.TopicID) *otherTopic {
	always := func(string) bool { return true }
	kind := framework.TopicName(name, always, always).Kind
	return &otherTopic{id: id, namedRetry: kind == framework.Retry, plainName: kind != framework.DeadLetter}
}

// look is a search for a topic's newest record.
type look struct {
	// cursor is placed when the look begins, so that a dead-letter topic is counted from then.
	cursor
	offsets int64 // how far back from the end to read
	// readUntil holds where each partition ended when it was last searched in vain to its start.
	readUntil map[int32]int64
	newest    *snapshot.Record
	refused   bool
}

// wantsLook reports whether the topic's offsets are needed for a look.
func (t *Tally) wantsLook(topic *snapshot.Topic, now time.Time) bool {
	other := t.others[topic.Name]
	if other == nil || other.id.Follow(topic.ID) {
		other = newOtherTopic(topic.Name, topic.ID)
		t.others[topic.Name] = other
	}
	if other.look == nil && !now.Before(other.lookAt) {
		if other.lookAt = now.Add(rememberLookFor); t.settings.mayLookAt(topic.Name) && !framework.MayBeConnectConfig(topic) {
			other.look = &look{cursor: t.newCursor(topic), offsets: firstLookOffsets, readUntil: map[int32]int64{}}
		}
	}
	return other.look != nil
}

func (s Settings) mayLookAt(name string) bool {
	internal := framework.IsInternalTopic(name) || strings.HasPrefix(name, "_") || strings.HasSuffix(name, ".internal")
	return !s.ByNameOnly && !internal && s.Topics.Allows(name) && !s.DeadLetters.Exclude.Match(name)
}

func (o *otherTopic) newestRecords(topic *snapshot.Topic) []sample {
	l := o.look
	if l == nil {
		return nil
	}
	l.follow(topic)
	var partitions []int32
	for i, log := range topic.Logs {
		if log.Read && log.Stable > max(log.Start, l.readUntil[int32(i)]) {
			partitions = append(partitions, int32(i))
		}
	}
	size := func(partition int32) int64 { return topic.Logs[partition].Stable - topic.Logs[partition].Start }
	slices.SortStableFunc(partitions, func(a, b int32) int { return cmp.Compare(size(b), size(a)) })

	var samples []sample
	offsets := l.offsets
	for _, partition := range partitions[:min(len(partitions), partitionsLookedAt)] {
		log := topic.Logs[partition]
		fetch := snapshot.Fetch{Topic: topic.Name, Partition: partition, From: max(log.Start, log.Stable-offsets), Until: log.Stable}
		samples = append(samples, sample{fetch, func(answer snapshot.Fetched) {
			switch n := len(answer.Records); {
			case n > 0 && (l.newest == nil || answer.Records[n-1].Time.After(l.newest.Time)):
				l.newest = &answer.Records[n-1]
			case answer.Problem != nil:
				l.refused = l.refused || answer.Problem.Kind == snapshot.Permission
			case n > 0 || answer.Next < fetch.Until:
			case fetch.From == log.Start || offsets >= maxLookOffsets:
				l.readUntil[partition] = fetch.Until
			default:
				l.offsets = 32 * offsets
			}
		}})
	}
	return samples
}

// settleLook ends a look that has found a record, or was refused.
func (t *Tally) settleLook(topic *snapshot.Topic, snap *snapshot.Kafka) {
	other := t.others[topic.Name]
	if other == nil || other.look == nil || other.look.newest == nil && !other.look.refused {
		return
	}
	l := other.look
	other.look, other.lookAt = nil, snap.Started.Add(rememberLookFor)
	if l.newest == nil {
		return
	}
	if other.retryDelay = framework.RetryDelay(*l.newest); other.retryDelay > 0 || other.namedRetry || !framework.HasFailureHeaders(l.newest.Headers) {
		return
	}
	// A record that says it came from this very topic, or from the topic that this one mirrors, was replayed.
	if origin := framework.OriginOf(l.newest.Headers).Topic; origin == topic.Name || strings.HasSuffix(topic.Name, "."+origin) && snap.Topic(origin) == nil {
		return
	}
	dead := t.addTopic(topic.Name, l.cursor, reasonByRecords)
	dead.seenAt = snap.Started
	t.noteOrigins(dead, *l.newest, snap)
}

// stillDeadLetters drops a topic that was found by one record, once most of its later records have no failure headers.
// An application that copies headers can carry those of a replayed dead letter into any topic downstream.
func (t *Tally) stillDeadLetters(dead *deadTopic, now time.Time) bool {
	if dead.reason != reasonByRecords || dead.unmarkedLead <= 1 {
		return true
	}
	delete(t.topics, dead.name)
	t.others[dead.name] = &otherTopic{id: dead.id, lookAt: now.Add(rememberLookFor)}
	return false
}

// RetryDelay reports whether a topic holds records that wait on purpose, and for how long. The delay is 0 if only the name says so.
func (t *Tally) RetryDelay(topic string) (delay time.Duration, isRetry bool) {
	other := t.others[topic]
	if other == nil {
		return 0, false
	}
	return other.retryDelay, other.namedRetry || other.retryDelay > 0
}
