package main

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// exporter is a program to measure.
type exporter struct {
	name string
	// topicLag names its metric of a group's lag in a topic.
	topicLag string
	// background is true if it polls on its own, and not at each scrape.
	background bool
	command    func(context.Context, setup) *exec.Cmd
}

type setup struct {
	broker   string
	listen   string
	detail   config.Detail
	interval time.Duration
	flags    []string // for poisonwatch
}

// process is a running exporter.
type process struct {
	pid        int
	metricsURL string
	stop       func()
}

// start runs the exporter on a port of its own.
func (e exporter) start(ctx context.Context, s setup) (process, error) {
	port, err := lab.FreePort()
	if err != nil {
		return process{}, err
	}
	s.listen = net.JoinHostPort("127.0.0.1", port)
	cmd := e.command(ctx, s)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	// poisonwatch keeps its state there, and must not start from that of the run before.
	if cmd.Dir, err = os.MkdirTemp("", "poisonwatch-bench"); err != nil {
		return process{}, err
	}
	if err := cmd.Start(); err != nil {
		return process{}, errors.Join(err, os.RemoveAll(cmd.Dir))
	}
	return process{cmd.Process.Pid, "http://" + s.listen + "/metrics", func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // killed, as meant
		_ = os.RemoveAll(cmd.Dir)
	}}, nil
}

// scrapeWhen scrapes until the metrics meet a condition, or ctx ends.
func (p process) scrapeWhen(ctx context.Context, every time.Duration, holds func(lab.Metrics) bool) error {
	for ; ctx.Err() == nil; time.Sleep(every) {
		// An error means that it does not listen yet.
		if metrics, err := lab.Scrape(ctx, p.metricsURL); err == nil && holds(metrics) {
			return nil
		}
	}
	return ctx.Err()
}

func poisonwatch(path string) exporter {
	return exporter{"poisonwatch", "poisonwatch_kafka_topic_lag_records", true, func(ctx context.Context, s setup) *exec.Cmd {
		return exec.CommandContext(ctx, path, append(s.flags, "--kafka.broker="+s.broker, "--web.listen-address="+s.listen,
			"--kafka.detail="+string(s.detail), "--poll.interval="+s.interval.String(), "--log.level=warn")...)
	}}
}

func kminion(path string) exporter {
	return exporter{"KMinion", "kminion_kafka_consumer_group_topic_lag", false, func(ctx context.Context, s setup) *exec.Cmd {
		host, port, _ := net.SplitHostPort(s.listen)
		cmd := exec.CommandContext(ctx, path)
		cmd.Env = []string{
			"KAFKA_BROKERS=" + s.broker, "EXPORTER_HOST=" + host, "EXPORTER_PORT=" + port, "LOGGER_LEVEL=error",
			"MINION_TOPICS_ENABLED=false", "MINION_LOGDIRS_ENABLED=false", "MINION_CONSUMERGROUPS_GRANULARITY=" + string(s.detail),
		}
		return cmd
	}}
}
