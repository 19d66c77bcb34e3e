// Package watch runs one poll loop for each broker cluster: it reads, judges, and publishes a result that never changes.
package watch

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Options are the settings that are not about the cluster.
type Options struct {
	Logger *slog.Logger
	// Audit is for a short watch: probes do not wait, and reports include suspects.
	Audit bool
	// SchemaRegistry is where a Kafka source looks schemas up. It has a nil URL if there is none.
	SchemaRegistry config.Endpoint
}

// poller reads and judges one cluster. It keeps the history, so only one poll runs at a time.
type poller interface {
	// poll's result is ignored if ctx has ended. What was read by then must not enter the history either.
	// Once it has reached the cluster, it tells meet the cluster's identity, and goes on from the state that it gets, if any.
	poll(ctx context.Context, meet func(identity []string) *state) *Result
	// remember copies what the verdicts have learned.
	remember(into *state)
	close()
}

// betweenPoller is a poller that also has work to do until the next poll is due.
type betweenPoller interface {
	betweenPolls(ctx context.Context, next time.Time, interval time.Duration)
}

// Source watches one cluster.
type Source struct {
	system   string
	name     string
	poller   poller
	log      *problemLog
	latest   atomic.Pointer[Latest]
	settings atomic.Pointer[findings.Settings]
	pauses   pauseWatch
	memory   memory
	// concluded holds the findings that the next poll goes on from.
	concluded *findings.Source
}

func newSource(system, name string, maxSeries int, settings string, p poller, opts Options) *Source {
	s := &Source{system: system, name: name, poller: p, memory: memory{settings: settings}, concluded: &findings.Source{}}
	s.log = newProblemLog(opts.Logger.With("system", system, "broker_cluster", name))
	s.latest.Store(&Latest{MaxSeries: maxSeries, Errors: map[snapshot.ProblemKind]int{}, Report: &findings.Source{System: system, Name: name}})
	s.settings.Store(&findings.Settings{Suspects: opts.Audit})
	return s
}

// Tune makes the findings of later polls use the thresholds and overrides of a configuration. The source keeps its history.
func (s *Source) Tune(cfg config.Config) {
	settings := findings.Settings{Suspects: s.settings.Load().Suspects, Thresholds: cfg.Thresholds, Links: cfg.Links, PollInterval: cfg.PollInterval}
	for _, cluster := range cfg.Alerting() {
		if cluster.System == s.system && cluster.Cluster == s.name {
			settings.Alerting = cluster
		}
	}
	s.settings.Store(&settings)
}

// Run polls at once and then at each interval, until ctx ends. A poll that outlasts the interval
// delays the next one. Run may be called again afterwards, and carries on with the same history.
func (s *Source) Run(ctx context.Context, interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { s.pauses.run(ctx, interval) })
	for ctx.Err() == nil {
		next := time.Now().Add(interval)
		collectGarbage()
		s.Poll(ctx)
		if p, ok := s.poller.(betweenPoller); ok {
			p.betweenPolls(ctx, next, interval)
		}
		if s.isStale(s.latest.Load()) {
			ticker.Reset(interval)
			continue
		}
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

// Poll reads and judges the cluster once. It must not run beside Run or another Poll.
func (s *Source) Poll(ctx context.Context) {
	start := time.Now()
	ctx, cancel, pauses := s.pauses.guard(ctx)
	defer cancel(nil)
	res := s.poller.poll(ctx, s.meet)
	if ctx.Err() != nil {
		return // our own shutdown or pause says nothing about the broker
	}
	health := res.Health
	s.log.update(health)

	next := *s.latest.Load()
	next.Result, next.Took, next.pauses = res, time.Since(start), pauses
	next.Polls, next.keeper = next.Polls+1, s.memory.keeper
	if health.Up {
		next.LastSuccess = health.At
	}
	next.Errors = maps.Clone(next.Errors)
	for _, p := range health.Problems {
		if !p.Optional {
			next.Errors[p.Kind]++
		}
	}
	report := &findings.Source{System: s.system, Name: s.name, Settings: *s.settings.Load(), Health: health, Took: next.Took}
	res.describe(report)
	report.Conclude(s.concluded)
	changed := next.Polls == 1 || !report.SameIncidents(s.concluded)
	next.Report, s.concluded = report, report
	s.latest.Store(&next)
	s.saveIfDue(changed)
}

// isStale reports whether the process has been paused since a poll began.
func (s *Source) isStale(p *Latest) bool { return s.pauses.count() != p.pauses }

var staleProblem = snapshot.Problem{
	Kind: snapshot.Unavailable, What: "the present state", Cause: "poisonwatch was paused, and has not finished a poll since",
}

// Report returns the findings of the last poll. Callers share its lists, and must not change them.
func (s *Source) Report() findings.Source {
	last := s.Latest()
	out := *last.Report
	out.NotSaved = last.NotSaved
	if last.Result != nil && last.Stale {
		out.Health.Problems = append(slices.Clip(out.Health.Problems), staleProblem)
	}
	return out
}

// Close saves the state, and releases the connections. Call it after Run has returned.
func (s *Source) Close() {
	if s.memory.keeper != nil {
		s.save()
		s.memory.keeper.close()
	}
	s.poller.close()
}
