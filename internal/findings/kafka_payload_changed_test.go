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
	for lasted, want := range map[time.Duration]string{time.Hour: "no longer finds it", drift.NormAfter: "became the norm"} {
		open := &Source{Health: snapshot.Health{At: found, Up: true}}
		open.AddKafkaPayloads(nil, Payloads{Changes: []PayloadChange{{Change: drift.Change{Evidence: culprit.Evidence{Topic: "orders"}, Found: found}}}}, nil)
		open.Conclude(&Source{})
		over := &Source{Health: snapshot.Health{At: found.Add(lasted), Up: true}}
		if over.Conclude(open); len(over.Ended) != 1 || !strings.Contains(over.Ended[0].Ending, want) {
			t.Errorf("after %v: got %+v, want %q", lasted, over.Ended, want)
		}
	}
}
