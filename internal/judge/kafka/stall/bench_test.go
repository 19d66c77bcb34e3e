package stall

import (
	"fmt"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// BenchmarkHealthyPoll judges 100,000 positions whose commits all move at each poll.
func BenchmarkHealthyPoll(b *testing.B) {
	const groups, partitions = 2000, 50
	snap := &snapshot.Kafka{Health: snapshot.Health{At: time.Unix(1_700_000_000, 0), Up: true}, AllTopics: true, AllGroups: true}
	snap.Topics = []snapshot.Topic{{Name: "orders", Logs: make([]snapshot.Log, partitions)}}
	for i := range groups {
		snap.Groups = append(snap.Groups, snapshot.Group{
			Name: fmt.Sprintf("group-%04d", i), State: snapshot.StableState, Described: true, SubscriptionKnown: true,
			Members: []snapshot.Member{{ID: "member"}},
			Topics:  []snapshot.GroupTopic{{Topic: &snap.Topics[0], Subscribed: true, Positions: make([]snapshot.Position, partitions)}},
		})
	}
	history := NewHistory(Settings{RuleFor: func(string, string) Rule { return Rule{StallAfter: stallAfter} }})
	b.ReportAllocs()
	for end := int64(100); b.Loop(); end += 100 {
		snap.At = snap.At.Add(interval)
		snap.Started = snap.At
		for i := range int32(partitions) {
			snap.Topics[0].Logs[i] = snapshot.Log{Read: true, Stable: end, End: end}
			for _, g := range snap.Groups {
				g.Topics[0].Positions[i] = snapshot.Position{Partition: i, Committed: true, Commit: end - 3, OwnerNumber: 1}
			}
		}
		history.Observe(snap)
		history.Probes()
		history.Judge(nil)
	}
}
