package deadletter

import (
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// earlierOffsets is how far back a dead-letter partition is read when the exporter starts.
const earlierOffsets = 16

// sample is a read that counts no dead letter. One that fails or has no turn costs nothing but a refinement.
type sample struct {
	fetch snapshot.Fetch
	take  func(snapshot.Fetched)
}

// Samples returns the reads that are not for counting, the most useful first: the last dead letters from before the
// exporter started, a few records of a source whose consumer may fail on all of them or that may be a source, and the newest records of other topics.
// Call it after Fetches.
func (t *Tally) Samples(snap *snapshot.Kafka) []snapshot.Fetch {
	var ofDeadLetters, ofOthers []sample
	for i := range snap.Topics {
		topic := &snap.Topics[i]
		if dead := t.topics[topic.Name]; dead != nil {
			ofDeadLetters = append(ofDeadLetters, t.earlierLetters(dead, topic, snap)...)
			ofDeadLetters = append(ofDeadLetters, t.markerSamples(dead, snap)...)
			ofDeadLetters = append(ofDeadLetters, t.sourceSamples(dead, snap)...)
		} else if other := t.others[topic.Name]; other != nil {
			ofOthers = append(ofOthers, other.newestRecords(topic)...)
		}
	}
	t.samples = slices.Concat(ofDeadLetters, ofOthers)
	fetches := make([]snapshot.Fetch, len(t.samples))
	for i, s := range t.samples {
		fetches[i] = s.fetch
	}
	return fetches
}

// earlierLetters lets a restarted exporter know which records were dead-lettered last.
func (t *Tally) earlierLetters(dead *deadTopic, topic *snapshot.Topic, snap *snapshot.Kafka) []sample {
	var samples []sample
	for i, log := range topic.Logs {
		p := &dead.partitions[i]
		fetch := snapshot.Fetch{Topic: topic.Name, Partition: int32(i), From: max(log.Start, p.earlierUntil-earlierOffsets), Until: p.earlierUntil}
		if !log.Read || fetch.From >= fetch.Until {
			continue
		}
		samples = append(samples, sample{fetch, func(answer snapshot.Fetched) {
			for _, record := range answer.Records {
				t.lapOf(dead, record, t.noteOrigins(dead, record, snap), snap)
			}
			if answer.Next > fetch.From || answer.Problem != nil && answer.Problem.Kind == snapshot.Permission {
				p.earlierUntil = 0
			}
		}})
	}
	return samples
}
