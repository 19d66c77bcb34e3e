package findings

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/deadletter"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func TestAuditOfDeadLetters(t *testing.T) {
	for name, c := range map[string]struct {
		totals   []float64 // ten seconds apart
		suspects bool
		want     Severity
		evidence string
	}{
		"a flood":                   {[]float64{0, 3500, 7000}, true, Critical, "7,000 dead letters arrived in the last 20s."},
		"a flood's pace":            {[]float64{0, 250, 500, 750}, true, Suspect, "750 dead letters arrived in the last 30s. A minute at that pace"},
		"that pace in the exporter": {[]float64{0, 250, 500, 750}, false, Info, "750 dead letters arrived in the last 30s."},
		"a trickle":                 {[]float64{0, 150, 300, 450}, true, Info, "450 dead letters arrived in the last 30s."},
		"one burst":                 {[]float64{0, 750, 750, 750}, true, Info, "750 dead letters arrived in the last 30s."},
	} {
		t.Run(name, func(t *testing.T) {
			var totals snapshot.Trail
			for i, total := range c.totals {
				totals = totals.With(time.Unix(int64(10*i), 0), total)
			}
			arrived := int64(slices.Max(c.totals))
			source := Source{Settings: Settings{Suspects: c.suspects}}
			source.addDeadLetters(source.cluster([]string{"--cluster=main"}), []deadletter.Topic{{Name: "pay.DLT", Recent: arrived, LastMinute: arrived, Totals: totals}})
			f := source.Findings[0]
			if len(source.Findings) != 1 || f.Severity != c.want || !strings.Contains(f.Evidence, c.evidence) {
				t.Errorf("got %+v, want one %s finding with %q", source.Findings, c.want, c.evidence)
			}
			if got := strings.Join(f.Command, " "); got != "poisonwatch explain --cluster=main --topic=pay.DLT" {
				t.Errorf("the command is %s", got)
			}
			if got, want := f.History.Points[0].Value, 6*c.totals[1]; got != want {
				t.Errorf("the graph starts at %v a minute, want %v", got, want)
			}
		})
	}
}
