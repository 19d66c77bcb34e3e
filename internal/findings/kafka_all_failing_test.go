package findings

import (
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/deadletter"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func TestAllFailingIsOverOnlyIfRecordsPassed(t *testing.T) {
	for _, unproven := range []bool{false, true} {
		start, last := time.Unix(1_800_000_000, 0), &Source{}
		for minute := range 20 {
			topic := deadletter.Topic{Name: "pay.DLT", Unproven: unproven}
			if minute < 10 {
				topic = deadletter.Topic{Name: "pay.DLT", Failing: []deadletter.Failing{{Source: "pay", Since: start, Letters: 9}}}
			}
			s := &Source{Health: snapshot.Health{At: start.Add(time.Duration(minute) * time.Minute), Up: true}}
			s.AddKafka(nil, stall.Verdicts{Complete: true}, []deadletter.Topic{topic})
			s.Conclude(last)
			last = s
		}
		if len(last.Ended) != 1 || last.Ended[0].EndUnseen != unproven || strings.Contains(last.Ended[0].Ending, noRecordPassed) != unproven {
			t.Errorf("unproven %v: %+v", unproven, last.Ended)
		}
	}
}
