// Package app is the running exporter: its sources, its routes and its reloads.
package app

import (
	"context"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/poisonwatch/poisonwatch/collectors"
	"github.com/poisonwatch/poisonwatch/internal/config"
)

// app polls the configured clusters in the background. Only one goroutine may reload or close it.
type app struct {
	logger  *slog.Logger
	own     *ownMetrics
	watches []*watch
	sources atomic.Pointer[[]*collectors.Source] // of the watches, for requests to read without a lock
	links   atomic.Pointer[config.Links]
}

// watch is a source and its poll loop.
type watch struct {
	cluster  cluster
	source   *collectors.Source
	interval time.Duration
	cancel   context.CancelFunc
	loop     sync.WaitGroup
}

func start(cfg config.Config, logger *slog.Logger) (*app, error) {
	a := &app{logger: logger, own: newOwnMetrics()}
	if err := a.apply(cfg); err != nil {
		return nil, err
	}
	a.own.loaded(true)
	return a, nil
}

// reload switches to the settings that load returns, or keeps the old ones if anything is wrong with them.
func (a *app) reload(load func() (config.Config, error)) {
	cfg, err := load()
	if err == nil {
		err = a.apply(cfg)
	}
	a.own.loaded(err == nil)
	if err != nil {
		a.logger.Error("Reload failed; the old settings stay in effect", "err", err)
		return
	}
	a.logger.Info("Reloaded the configuration")
}

func (a *app) close() { retire(a.watches, nil) }

// apply keeps the source, and so the stall clocks and counters, of each cluster whose settings are unchanged.
func (a *app) apply(cfg config.Config) error {
	var next []*watch
	var sources []*collectors.Source
	for _, c := range clusters(cfg) {
		w, err := a.watchFor(c)
		if err != nil {
			retire(next, a.watches)
			return err
		}
		next, sources = append(next, w), append(sources, w.source)
	}
	for _, source := range sources {
		source.Tune(cfg)
	}
	a.sources.Store(&sources)
	a.links.Store(&cfg.Links)
	retire(a.watches, next)
	a.watches = next
	for _, w := range next {
		w.run(cfg.PollInterval)
	}
	return nil
}

func (a *app) watchFor(c cluster) (*watch, error) {
	for _, w := range a.watches {
		if reflect.DeepEqual(w.cluster, c) {
			return w, nil
		}
	}
	source, err := c.open(collectors.Options{Logger: a.logger})
	return &watch{cluster: c, source: source, cancel: func() {}}, err
}

func (w *watch) run(interval time.Duration) {
	if interval == w.interval {
		return
	}
	w.stop()
	ctx, cancel := context.WithCancel(context.Background())
	w.interval, w.cancel = interval, cancel
	w.loop.Go(func() { w.source.Run(ctx, interval) })
}

func (w *watch) stop() {
	w.cancel()
	w.loop.Wait()
}

// retire closes the watches that are not to be kept, all at once so that hung brokers' delays do not add up.
func retire(watches, keep []*watch) {
	var closing sync.WaitGroup
	for _, w := range watches {
		if !slices.Contains(keep, w) {
			closing.Go(func() {
				w.stop()
				w.source.Close()
			})
		}
	}
	closing.Wait()
}
