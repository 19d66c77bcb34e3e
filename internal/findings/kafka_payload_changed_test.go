package findings

import (
	"strings"
	"testing"
	"time"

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
