package findings

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func TestEveryGroupPagesWhenTooManyPartitionsStall(t *testing.T) {
	poll := func(previous *Source, groups, firstPartition int) (*Source, map[string][]int32) {
		verdicts := stall.Verdicts{Complete: true}
		for g := range groups {
			topic := stall.Topic{Name: "orders"}
			for p := firstPartition; p < 20; p++ {
				topic.Partitions = append(topic.Partitions, stall.Partition{Index: int32(p), Stall: &stall.Stall{Cause: stall.Blocked}})
			}
			verdicts.Groups = append(verdicts.Groups, stall.Group{Name: fmt.Sprint("group-", g), Topics: []stall.Topic{topic}})
		}
		s := &Source{Health: snapshot.Health{Up: true, At: cmp.Or(previous.Health.At, time.Now()).Add(time.Minute)}}
		s.AddKafka(nil, verdicts, nil)
		s.Conclude(previous)
		alerting := map[string][]int32{}
		for _, r := range s.Readings {
			if r.Value == 1 {
				alerting[r.Group] = append(alerting[r.Group], *r.Partition)
			}
		}
		return s, alerting
	}
	if _, alerting := poll(&Source{}, 100, 0); len(alerting["group-99"]) != 20 {
		t.Errorf("at the limit, the last group alerts for %v", alerting["group-99"])
	}
	first, _ := poll(&Source{}, 500, 10)
	second, alerting := poll(first, 500, 0)
	if got := fmt.Sprint(alerting["group-499"]); len(alerting) != 500 || got != "[10 11 12 13]" || len(second.Findings) != 10_000 {
		t.Errorf("%d groups alert, the last for partitions %s, and %d findings are listed", len(alerting), got, len(second.Findings))
	}
}
