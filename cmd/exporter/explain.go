package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/config/duration"

	"github.com/poisonwatch/poisonwatch/internal/command/explain"
)

// question is the flags of explain.
type question struct {
	explain.Target
	partition, offset string // as typed
	showPayload       bool
	save              string
	output            string    // "text" or "json"
	sinceText         string    // as typed
	since             time.Time // zero for all that the topic or the queue holds

	queue, vhost string
}

func explainCommand(cli *kingpin.Application) command {
	clause := cli.Command("explain", "Name the record that a Kafka group cannot get past, "+
		"or why a RabbitMQ queue is flagged. It changes nothing.")
	q := &question{}
	clause.Flag("group", "The Kafka consumer group.").StringVar(&q.Group)
	clause.Flag("topic", "Only this topic of the group. Without --group: the newest records of this topic, such as dead letters.").StringVar(&q.Topic)
	clause.Flag("partition", "Only this partition.").StringVar(&q.partition)
	clause.Flag("offset", "The bad record, if the consumer's log names it. Needs --topic and --partition.").StringVar(&q.offset)
	clause.Flag("show-payload", "Print keys, values and header values.").BoolVar(&q.showPayload)
	clause.Flag("save", "Write every record that the way past would skip to this new file.").PlaceHolder("FILE").StringVar(&q.save)
	clause.Flag("output", "How to print the answer: text or json.").Default("text").StringVar(&q.output)
	clause.Flag("since", "With --topic alone or --queue: only the dead letters since a time, or of a last stretch such as 1h.").PlaceHolder("WHEN").StringVar(&q.sinceText)
	clause.Flag("queue", "The RabbitMQ queue.").StringVar(&q.queue)
	clause.Flag("vhost", "The queue's virtual host.").StringVar(&q.vhost)
	return command{
		clause:  clause,
		example: "explain --kafka.broker=localhost:9092 --group=billing",
		hides:   onlyForWatching,
		run:     func(ctx context.Context, env environment) (int, error) { return 0, q.answer(ctx, env) },
	}
}

// position reads a partition or an offset, which may be left out.
func position(flag, text string, bits int) (int64, error) {
	if text == "" {
		return explain.Any, nil
	}
	n, err := strconv.ParseInt(text, 10, bits)
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%s is %q: give one whole number, 0 or more", flag, text)
	}
	return n, nil
}

// sinceFlag reads --since, which may be left out.
func sinceFlag(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	return duration.Since(text, time.Now())
}

func (q question) validate() error {
	aboutRecords := q.Topic != "" || q.Partition != explain.Any || q.Offset != explain.Any || q.save != ""
	switch {
	case q.Group != "" && q.queue != "", q.Group+q.queue+q.Topic == "":
		return errors.New("give either --group or --queue, or a dead-letter topic with --topic\nFor example: poisonwatch explain --kafka.broker=localhost:9092 --group=billing")
	case q.output != "text" && q.output != "json":
		return fmt.Errorf("--output is %q: use text or json", q.output)
	case q.Group != "" && q.sinceText != "":
		return errors.New("--since goes with --queue or with --topic alone, not with --group")
	case q.queue != "" && aboutRecords:
		return errors.New("--topic, --partition, --offset and --save go with --group, not with --queue")
	case q.queue == "" && q.vhost != "":
		return errors.New("--vhost goes with --queue, not with --group or --topic")
	case q.Group == "" && (q.Offset != explain.Any || q.save != ""):
		return errors.New("--offset and --save need --group")
	case q.Offset != explain.Any && (q.Topic == "" || q.Partition == explain.Any):
		return errors.New("--offset needs --topic and --partition")
	default:
		return nil
	}
}

func (q question) answer(ctx context.Context, env environment) error {
	partition, badPartition := position("--partition", q.partition, 32)
	offset, badOffset := position("--offset", q.offset, 64)
	since, badSince := sinceFlag(q.sinceText)
	q.Partition, q.Offset, q.since = int32(partition), offset, since
	if q.output = strings.ToLower(q.output); q.output == "table" { // as check calls its text
		q.output = "text"
	}
	if err := cmp.Or(badPartition, badOffset, badSince, q.validate()); err != nil {
		return err
	}
	cfg, err := env.config()
	if err != nil {
		return err
	}
	if q.queue != "" {
		cluster, err := onlyCluster(cfg.RabbitMQ, "RabbitMQ", "--rabbitmq.url")
		if err != nil {
			return err
		}
		return explainQueue(ctx, env, cluster, q)
	}
	cluster, err := onlyCluster(cfg.Kafka, "Kafka", "--kafka.broker")
	if err != nil {
		return err
	}
	if q.Group == "" {
		return explainTopic(ctx, env, cluster, q)
	}
	return explainGroup(ctx, env, cluster, cfg.SchemaRegistry, q)
}

// onlyCluster returns the one cluster of a system that is left after --cluster.
func onlyCluster[C config.Kafka | config.RabbitMQ](clusters []C, system, addressFlag string) (none C, _ error) {
	switch len(clusters) {
	case 0:
		return none, fmt.Errorf("there is no %s cluster to ask: give %s", system, addressFlag)
	case 1:
		return clusters[0], nil
	default:
		return none, fmt.Errorf("there are %d %s clusters: pick one with --cluster=NAME", len(clusters), system)
	}
}
