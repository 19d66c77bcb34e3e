package main

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/serve/report"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// scriptedSource takes a while over each poll, and has one problem in the poll of a given number.
type scriptedSource struct {
	takes   time.Duration
	failing int
	kind    snapshot.ProblemKind
	polls   int
}

func (s *scriptedSource) Poll(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(s.takes):
	}
	if ctx.Err() == nil { // both cases can be ready at once
		s.polls++
	}
}

func (s *scriptedSource) Report() findings.Source {
	health := snapshot.Health{At: time.Now(), Up: true}
	if s.polls == s.failing {
		health.Up, health.Problems = s.kind != snapshot.Unreachable, []snapshot.Problem{{Kind: s.kind}}
	}
	return findings.Source{Health: health}
}

func TestWatch(t *testing.T) {
	for name, c := range map[string]struct {
		sources []*scriptedSource
		lasts   time.Duration
		polls   int // of the first source
		status  report.Status
	}{
		"quick polls":        {[]*scriptedSource{{}}, time.Minute, 11, report.StatusHealthy},
		"slow polls":         {[]*scriptedSource{{takes: 10 * time.Second}}, 84 * time.Second, 7, report.StatusHealthy},
		"down":               {[]*scriptedSource{{takes: 5 * time.Second, failing: 1, kind: snapshot.Unreachable}}, 5 * time.Second, 1, report.StatusUnknown},
		"another is down":    {[]*scriptedSource{{}, {takes: 5 * time.Second, failing: 1, kind: snapshot.Unreachable}}, afterOutage, 4, report.StatusUnknown},
		"blind for a poll":   {[]*scriptedSource{{failing: 3, kind: snapshot.Timeout}}, time.Minute, 11, report.StatusUnknown},
		"a leader election":  {[]*scriptedSource{{failing: 3, kind: snapshot.Unavailable}}, time.Minute, 11, report.StatusHealthy},
		"no leader, finally": {[]*scriptedSource{{failing: 11, kind: snapshot.Unavailable}}, time.Minute, 11, report.StatusUnknown},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				reports := watchAll(t.Context(), audit{length: time.Minute, interval: 6 * time.Second}, c.sources)
				status := report.Summarize(time.Now(), reports).Status()
				if time.Since(start) != c.lasts || c.sources[0].polls != c.polls || status != c.status {
					t.Errorf("%s after %s and %d polls, want %s after %s and %d", status, time.Since(start), c.sources[0].polls, c.status, c.lasts, c.polls)
				}
			})
		})
	}
}

func TestInterruptedWatchIsNotHealthy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		reports := watchAll(ctx, audit{length: time.Minute, interval: 6 * time.Second}, []*scriptedSource{{}})
		if status := report.Summarize(time.Now(), reports).Status(); status != report.StatusUnknown {
			t.Errorf("the status is %s", status)
		}
	})
}
