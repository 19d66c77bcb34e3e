package app

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/serve/report"
)

// shutdownGrace is how long scrapes and polls get to end, and the state to be saved.
const shutdownGrace = 3 * time.Second

// Serve runs the exporter on a listener, in plain HTTP, until ctx ends.
func Serve(ctx context.Context, cfg config.Config, listener net.Listener, logger *slog.Logger) error {
	return Exporter{Config: cfg, Logger: logger, Listen: func(s *http.Server) error { return s.Serve(listener) }}.Run(ctx)
}

// Exporter says how to run the exporter.
type Exporter struct {
	Config config.Config
	Logger *slog.Logger
	// Listen serves until the server is shut down.
	Listen func(*http.Server) error
	// Each signal on Reloads replaces Config with what Load returns.
	Reloads <-chan os.Signal
	Load    func() (config.Config, error)
}

// Run polls and serves until ctx ends. It fails on a setting that cannot be used, such as a missing
// CA file or a port that is taken, but not on a broker that is down.
func (e Exporter) Run(ctx context.Context) error {
	a, err := start(e.Config, e.Logger)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		defer a.close()
		for {
			select {
			case <-e.Reloads:
				a.reload(e.Load)
			case <-ctx.Done():
				return
			}
		}
	}()

	server := &http.Server{Handler: a.routes(), ReadTimeout: 10 * time.Second, WriteTimeout: report.WriteTimeout, IdleTimeout: 5 * time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- e.Listen(server) }()
	select {
	case err = <-failed:
		stop()
	case <-ctx.Done():
		e.Logger.Info("Shutting down")
	}

	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if server.Shutdown(grace) != nil {
		_ = server.Close()
	}
	select {
	case <-closed:
	case <-grace.Done():
		e.Logger.Warn("Leaving without waiting for the last polls to end")
	}
	return err
}
