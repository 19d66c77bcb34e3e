package main

import (
	"context"
	"net"
	"os/exec"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/config"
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
}

func poisonwatch(path string) exporter {
	return exporter{"poisonwatch", "poisonwatch_kafka_topic_lag_records", true, func(ctx context.Context, s setup) *exec.Cmd {
		return exec.CommandContext(ctx, path, "--kafka.broker="+s.broker, "--web.listen-address="+s.listen,
			"--kafka.detail="+string(s.detail), "--poll.interval="+s.interval.String(), "--log.level=warn")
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
