package mirror

import (
	"encoding/binary"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func checkpoint(group, topic string, offset uint64) snapshot.Record {
	var key []byte
	for _, text := range []string{group, topic} {
		key = append(binary.BigEndian.AppendUint16(key, uint16(len(text))), text...)
	}
	value := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte{0, 0}, 9000+offset), offset)
	return snapshot.Record{Key: append(key, 0, 0, 0, 0), Value: append(value, 0, 0)}
}

func TestCopiesAreMarkedUntilAConsumerOvertakesThem(t *testing.T) {
	c := NewCheckpoints()
	log := []snapshot.Record{{Key: []byte{0, 200, 'x'}}, checkpoint("local", "other", 5)}
	for _, step := range []struct {
		name       string
		checkpoint uint64
		commit     int64
		want       bool
	}{
		{"no checkpoint yet", 0, 5, false},
		{"a copy", 5, 5, true},
		{"the commit comes first", 0, 9, true},
		{"and then its checkpoint", 9, 9, true},
		{"a fail-over", 0, 30, true},
		{"that lasts", 0, 30, false},
		{"a restart", 0, 30, false},
	} {
		if step.name == "a restart" {
			c = NewCheckpoints()
		}
		if step.checkpoint > 0 {
			log = append(log, checkpoint("billing", "eu.orders", step.checkpoint))
		}
		end := int64(len(log))
		snap := &snapshot.Kafka{AllTopics: true, Topics: []snapshot.Topic{
			{Name: "eu.checkpoints.internal", Logs: []snapshot.Log{{Read: true, Stable: end, End: end}}}, {Name: "eu.orders"},
		}}
		read := []snapshot.GroupTopic{{Topic: &snap.Topics[1], Positions: []snapshot.Position{{Commit: step.commit, Committed: true}}}}
		snap.Groups = []snapshot.Group{{Name: "billing", Topics: read}, {Name: "local", Topics: read}}
		var answers []snapshot.Fetched
		for _, f := range c.Fetches(snap) {
			answer := snapshot.Fetched{Next: f.Until}
			for _, record := range log[f.From:f.Until] {
				answer.Records = append(answer.Records, Condense(record))
			}
			answers = append(answers, answer)
		}
		if c.Mark(snap, answers); snap.Groups[0].Mirrored != step.want || snap.Groups[1].Mirrored {
			t.Errorf("%s: billing is mirrored %v and local %v, want %v and false", step.name, snap.Groups[0].Mirrored, snap.Groups[1].Mirrored, step.want)
		}
	}
}
