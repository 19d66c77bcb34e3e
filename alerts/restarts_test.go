package alerts_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/findings"
)

// The packages of the verdicts play consumers' lives in the same way. This adds what the findings remember.
func TestARestartChangesNoFinding(t *testing.T) {
	t.Parallel()
	stories := slices.Concat(kafkaStories(), kafkaHoldStories(), rabbitMQStories(t), rabbitMQHoldStories(t))
	rapid.Check(t, func(r *rapid.T) {
		s := stories[rapid.IntRange(0, len(stories)-1).Draw(r, "story")]
		fresh := s.judge
		s.judge, s.pods = fresh.next(false), nil
		want := s.play(t, alerts.Thresholds{}).reports

		for _, polls := range slices.Sorted(slices.Values(rapid.SliceOfNDistinct(rapid.IntRange(1, int(s.length/poll)), 1, 3, rapid.ID).Draw(r, "restarts"))) {
			s.pods = append(s.pods, newPod{from: time.Duration(polls) * poll, to: time.Duration(polls) * poll})
		}
		s.judge = fresh.next(false)
		got := s.play(t, alerts.Thresholds{}).reports
		for at := time.Duration(0); at <= s.length; at += poll {
			if got, want := incidents(got[at]), incidents(want[at]); !slices.Equal(got, want) {
				r.Fatalf("%s, at %s: got %q, and without the restarts %q", s.name, at, got, want)
			}
		}
	})
}

func incidents(report *findings.Source) (all []string) {
	for _, f := range slices.Concat(report.Findings, report.LastSeen) {
		if f.Severity != findings.Info {
			all = append(all, fmt.Sprint(f.Alert, " ", report.Query(f.Subject), " since ", f.Since.Sub(epoch), " ", f.Advice, " ", f.PartOf))
		}
	}
	slices.Sort(all)
	return all
}
