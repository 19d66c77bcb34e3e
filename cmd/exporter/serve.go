package main

import (
	"context"
	"fmt"
	"net/http"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/common/version"
	"github.com/prometheus/exporter-toolkit/web"
	"github.com/prometheus/exporter-toolkit/web/kingpinflag"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/serve/app"
	"github.com/poisonwatch/poisonwatch/internal/serve/hangup"
)

// serveCommand puts its flags at the top level, where `poisonwatch --help` shows them.
func serveCommand(cli *kingpin.Application) command {
	checkOnly := cli.Flag("config.check", "Validate the flags and the file, and exit.").Bool()
	listener := kingpinflag.AddFlags(cli, ":10073")
	return command{
		clause:  cli.Command("serve", "Run the exporter. This is the default."),
		example: "--kafka.broker=localhost:9092 --rabbitmq.url=http://localhost:15672",
		run: func(ctx context.Context, env environment) (int, error) {
			if *checkOnly {
				return 0, checkConfig(env, listener)
			}
			return 0, serve(ctx, env, listener)
		},
	}
}

func serveConfig(env environment, listener *web.FlagConfig) (config.Config, error) {
	if err := web.Validate(*listener.WebConfigFile); err != nil {
		return config.Config{}, fmt.Errorf("--web.config.file: %w", err)
	}
	return env.config()
}

func checkConfig(env environment, listener *web.FlagConfig) error {
	cfg, err := serveConfig(env, listener)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(env.stdout, "The configuration is valid. Kafka clusters: %d. RabbitMQ clusters: %d.\n", len(cfg.Kafka), len(cfg.RabbitMQ))
	return err
}

func serve(ctx context.Context, env environment, listener *web.FlagConfig) error {
	cfg, err := serveConfig(env, listener)
	if err != nil {
		return err
	}
	env.logger.Info("Starting poisonwatch", "version", version.Info(), "kafka_clusters", len(cfg.Kafka), "rabbitmq_clusters", len(cfg.RabbitMQ))
	// Near a container's memory limit, Go then collects garbage sooner and is not killed. GOMEMLIMIT wins if it is set.
	limit, err := memlimit.SetGoMemLimitWithOpts()
	env.logger.Debug("Looked for a container's memory limit", "go_limit_bytes", limit, "err", err)
	return app.Exporter{
		Config:  cfg,
		Logger:  env.logger,
		Listen:  func(server *http.Server) error { return web.ListenAndServe(server, listener, env.logger) },
		Reloads: hangup.Signals(),
		Load:    env.config,
	}.Run(ctx)
}
