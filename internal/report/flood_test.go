package report_test

import (
	"slices"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/deadletter"
	"github.com/poisonwatch/poisonwatch/internal/errorqueue"
	"github.com/poisonwatch/poisonwatch/internal/report"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
	"github.com/poisonwatch/poisonwatch/internal/stall"
)

func TestAuditOfDeadLetters(t *testing.T) {
	for name, c := range map[string]struct {
		totals   []float64 // ten seconds apart
		want     report.Status
		evidence string
	}{
		"a flood":        {[]float64{0, 3500, 7000}, report.StatusCritical, "7,000 dead letters arrived in the last 20s."},
		"a flood's pace": {[]float64{0, 250, 500, 750}, report.StatusWarning, "750 dead letters arrived in the last 30s. A minute at that pace"},
		"a trickle":      {[]float64{0, 150, 300, 450}, report.StatusHealthy, "450 dead letters arrived in the last 30s."},
		"one burst":      {[]float64{0, 750, 750, 750}, report.StatusHealthy, "750 dead letters arrived in the last 30s."},
	} {
		t.Run(name, func(t *testing.T) {
			var totals snapshot.Trail
			for i, total := range c.totals {
				totals = totals.With(noon.Add(time.Duration(i)*10*time.Second), total)
			}
			arrived := int64(slices.Max(c.totals))

			kafka := cluster()
			report.Kafka(&kafka, []string{"--cluster=main"}, stall.Verdicts{},
				[]deadletter.Topic{{Name: "pay.DLT", Recent: arrived, LastMinute: arrived, Totals: totals}})
			kafka.SuspectFloods()
			wantIn(t, kafka.Findings[0].Evidence, c.evidence)
			wantIn(t, report.ShellCommand(kafka.Findings[0].Command), "poisonwatch explain --cluster=main --topic=pay.DLT")

			rabbit := cluster()
			queue := errorqueue.Verdict{Error: &errorqueue.ErrorQueue{Arrivals: &errorqueue.Arrivals{LastMinute: arrived, PerMinute: totals}}}
			queue.Queue = &snapshot.Queue{Depth: &snapshot.Depth{}}
			report.RabbitMQ(&rabbit, nil, []errorqueue.Verdict{queue}, true)

			for system, source := range map[string]report.Source{"Kafka": kafka, "RabbitMQ": rabbit} {
				if got := report.Summarize(noon, []report.Source{source}).Status(); got != c.want {
					t.Errorf("%s is %s, want %s", system, got, c.want)
				}
			}
		})
	}
}
