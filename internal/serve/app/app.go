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

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/watch"
)

// app polls the configured clusters in the background. Only one goroutine may reload or close it.
type app struct {
	logger  *slog.Logger
	own     *ownMetrics
	loops   []*loop
	sources atomic.Pointer[[]*watch.Source] // of the loops, for requests to read without a lock
	links   atomic.Pointer[config.Links]
}

// loop is a source and its poll loop.
type loop struct {
	cluster     cluster
	source      *watch.Source
	storagePath string
	interval    time.Duration // 0 until it has first run
	cancel      context.CancelFunc
	running     sync.WaitGroup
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

func (a *app) close() { retire(a.loops, nil) }

// apply keeps the source, and so the stall clocks and counters, of each cluster whose settings are unchanged.
func (a *app) apply(cfg config.Config) error {
	var next []*loop
	var sources []*watch.Source
	for _, c := range clusters(cfg) {
		w, err := a.loopFor(c, cfg.StoragePath)
		if err != nil {
			retire(next, a.loops)
			return err
		}
		next, sources = append(next, w), append(sources, w.source)
	}
	for _, source := range sources {
		source.Tune(cfg)
	}
	a.sources.Store(&sources)
	a.links.Store(&cfg.Links)
	retire(a.loops, next)
	a.loops = next
	for _, w := range next {
		if w.interval == 0 && w.storagePath != "" { // only now has the source that it replaces saved its state
			w.source.Remember(w.storagePath)
		}
		w.run(cfg.PollInterval)
	}
	return nil
}

func (a *app) loopFor(c cluster, storagePath string) (*loop, error) {
	for _, w := range a.loops {
		if reflect.DeepEqual(w.cluster, c) && w.storagePath == storagePath {
			return w, nil
		}
	}
	source, err := c.open(watch.Options{Logger: a.logger})
	return &loop{cluster: c, storagePath: storagePath, source: source, cancel: func() {}}, err
}

func (w *loop) run(interval time.Duration) {
	if interval == w.interval {
		return
	}
	w.stop()
	ctx, cancel := context.WithCancel(context.Background())
	w.interval, w.cancel = interval, cancel
	w.running.Go(func() { w.source.Run(ctx, interval) })
}

func (w *loop) stop() {
	w.cancel()
	w.running.Wait()
}

// retire closes the loops that are not to be kept, all at once so that hung brokers' delays do not add up.
func retire(loops, keep []*loop) {
	var closing sync.WaitGroup
	for _, w := range loops {
		if !slices.Contains(keep, w) {
			closing.Go(func() {
				w.stop()
				w.source.Close()
			})
		}
	}
	closing.Wait()
}
