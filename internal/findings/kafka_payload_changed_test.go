package findings

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
	"github.com/poisonwatch/poisonwatch/internal/record/drift"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func TestAChangedPayloadSaysHowItEnded(t *testing.T) {
	found := time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)
	orders := []*snapshot.Topic{{Name: "orders"}}
	for want, c := range map[string]struct {
		lasted  time.Duration
		sampled []*snapshot.Topic
		unseen  bool
	}{"no longer have": {time.Hour, orders, false}, "became the norm": {drift.NormAfter, orders, true}, "no longer sampled": {time.Hour, nil, true}} {
		open := &Source{Health: snapshot.Health{At: found, Up: true}}
		open.AddKafkaPayloads(nil, Payloads{Changes: []PayloadChange{{Change: drift.Change{Evidence: culprit.Evidence{Topic: "orders"}, Found: found}}}}, nil)
		open.Conclude(&Source{})
		over := &Source{Health: snapshot.Health{At: found.Add(c.lasted), Up: true}}
		over.AddKafkaPayloads(nil, Payloads{Sampled: c.sampled}, nil)
		if over.Conclude(open); len(over.Ended) != 1 || !strings.Contains(over.Ended[0].Ending, want) || over.Ended[0].EndUnseen != c.unseen {
			t.Errorf("got %+v, want %q", over.Ended, want)
		}
	}
}

// Billing stalls on a release. Once it has moved on, the ticket is news only if another group has read the topic too.
func TestAChangedPayloadStaysPartOfAPageThatCannotBeRead(t *testing.T) {
	found := time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)
	for _, past := range [][]string{nil, {"audit"}} {
		for _, restarts := range []bool{false, true} {
			previous := &Source{Health: snapshot.Health{At: found}}
			poll := func(up bool, stalled *stall.Stall) (partOf string) {
				s := &Source{Health: snapshot.Health{At: previous.Health.At.Add(time.Minute), Up: up}}
				if restarts {
					memory := previous.Memory()
					previous = &Source{}
					previous.Recall(memory, s.Health.At)
				}
				if up {
					orders := stall.Topic{Name: "orders", Watched: 4, Partitions: []stall.Partition{{Index: 3, Committed: true, LogRead: true, Stall: stalled}}}
					s.AddKafka(nil, stall.Verdicts{Complete: true, Groups: []stall.Group{{Name: "billing", Topics: []stall.Topic{orders}}}}, nil)
					change := drift.Change{Evidence: culprit.Evidence{Topic: "orders"}, Found: found}
					s.AddKafkaPayloads(nil, Payloads{Changes: []PayloadChange{{Change: change, Past: past, Behind: true}}}, nil)
				}
				s.Conclude(previous)
				previous = s
				return s.open[slices.IndexFunc(s.open, func(f Finding) bool { return f.Alert == alerts.KafkaPayloadChanged.Name })].PartOf
			}
			blocked, page := &stall.Stall{Cause: stall.Blocked, Since: found}, alerts.KafkaPartitionStalled.Name
			got := []string{poll(true, blocked), poll(false, nil), poll(true, blocked), poll(true, nil), poll(false, nil)}
			want := []string{page, page, page, page, page}
			if past != nil {
				want[3], want[4] = "", ""
			}
			if !slices.Equal(got, want) {
				t.Errorf("groups past it %q, restarts %v: it is part of %q, want %q", past, restarts, got, want)
			}
		}
	}
}
