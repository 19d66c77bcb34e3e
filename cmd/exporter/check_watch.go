package main

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// afterOutage is how long the other sources are still watched, from the start of a poll that could not reach its own.
const afterOutage = 20 * time.Second

// audit is one audit of some sources.
type audit struct{ length, interval time.Duration }

// pollable is the part of a watch.Source that a watch uses.
type pollable interface {
	Poll(context.Context)
	Report() findings.Source
}

// watchAll watches the sources side by side, and returns what each showed last.
func watchAll[S pollable](ctx context.Context, w audit, sources []S) []findings.Source {
	ctx, cut := context.WithCancel(ctx)
	defer cut()
	reports := make([]findings.Source, len(sources))
	var group sync.WaitGroup
	for i, source := range sources {
		group.Go(func() { reports[i] = w.one(ctx, source, cut) })
	}
	group.Wait()
	return reports
}

// one polls a source until the watch is over or the source is down, which also calls cut a little later.
func (w audit) one(ctx context.Context, source pollable, cut func()) findings.Source {
	var next, end time.Time
	var gaps []snapshot.Problem
	for {
		began := time.Now()
		source.Poll(ctx)
		seen := source.Report()
		if end.IsZero() {
			next = time.Now() // there is nothing to compare with before the first poll has ended
			end = next.Add(w.length)
		}
		switch {
		case ctx.Err() != nil:
			return withGaps(seen, append(gaps, snapshot.Problem{
				Kind: snapshot.Timeout, What: "the rest of the watch",
				Cause: "it was cut short by a signal, or because another source cannot be read",
			}))
		case !seen.Health.Up:
			time.AfterFunc(afterOutage-time.Since(began), cut)
			return seen
		case !began.Before(end):
			return withGaps(seen, gaps)
		}
		if found := blindSpots(seen.Health); len(found) > 0 {
			gaps = found
		}
		for !next.After(time.Now()) {
			next = next.Add(w.interval)
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(time.Until(next), time.Until(end))):
		}
	}
}

// blindSpots are the problems that still count after they have cleared: what went unread for a part of the
// watch cannot be a suspect. A new queue or a leader election is ordinary life, and counts only at the end.
func blindSpots(health snapshot.Health) []snapshot.Problem {
	var spots []snapshot.Problem
	for _, p := range health.Problems {
		if !p.Optional && p.Kind != snapshot.Unavailable {
			p.Cause += " (earlier in the watch)"
			spots = append(spots, p)
		}
	}
	return spots
}

// withGaps keeps a source from passing as fully read when a part of the watch was not.
func withGaps(seen findings.Source, gaps []snapshot.Problem) findings.Source {
	if seen.Health.Complete() {
		seen.Health.Problems = slices.Concat(seen.Health.Problems, gaps)
	}
	return seen
}
