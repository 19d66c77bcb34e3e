package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/poisonwatch/poisonwatch/internal/config/duration"
	"github.com/poisonwatch/poisonwatch/internal/serve/app"
	"github.com/poisonwatch/poisonwatch/internal/serve/report"
	"github.com/poisonwatch/poisonwatch/internal/watch"
)

// checkCodes are those of a Nagios plugin.
var checkCodes = map[report.Status]int{
	report.StatusHealthy:  0,
	report.StatusWarning:  1,
	report.StatusCritical: 2,
	report.StatusUnknown:  3,
}

func checkCommand(cli *kingpin.Application) command {
	clause := cli.Command("check", "Watch the clusters for a while and print the findings. "+
		"Exits 0 if healthy, 1 on warnings or suspects, 2 if critical, and 3 if it could not tell.")
	length := clause.Flag("watch", "How long to watch; 1s or more.").Default("30s").String()
	output := clause.Flag("output", "How to print the findings: table or json.").Default("table").String()
	return command{
		clause:    clause,
		example:   "check --kafka.broker=localhost:9092 --rabbitmq.url=http://localhost:15672 --watch=3m",
		errorCode: checkCodes[report.StatusUnknown],
		hides:     []string{"web.", "log.", "config.check"},
		run: func(ctx context.Context, env environment) (int, error) {
			return check(ctx, env, *length, strings.ToLower(*output))
		},
	}
}

func check(ctx context.Context, env environment, watchFor, output string) (int, error) {
	if output != "table" && output != "json" {
		return 0, fmt.Errorf("--output is %q: use table or json", output)
	}
	length, err := duration.ParseOrZero(watchFor)
	if err != nil {
		return 0, fmt.Errorf("--watch is %q: give a duration with its unit, such as 30s or 5m", watchFor)
	}
	if length < time.Second {
		return 0, errors.New("--watch must be 1s or more: one poll cannot show whether anything moves")
	}
	cfg, err := env.config()
	if err != nil {
		return 0, err
	}
	// The report names every problem, so a log would only repeat it.
	sources, err := app.OpenSources(cfg, watch.Options{Logger: slog.New(slog.DiscardHandler), Audit: true})
	if err != nil {
		return 0, err
	}
	for _, source := range sources {
		defer source.Close()
	}

	start := time.Now()
	stopProgress := showProgress(env.stderr, length)
	reports := watchAll(ctx, audit{length: length, interval: min(max(length/10, time.Second), cfg.PollInterval)}, sources)
	stopProgress()

	summary := report.Summarize(time.Now(), reports)
	summary.Links = cfg.Links
	if output == "json" {
		return checkCodes[summary.Status()], summary.WriteJSON(env.stdout)
	}
	return checkCodes[summary.Status()], summary.WriteTable(env.stdout, time.Since(start))
}
