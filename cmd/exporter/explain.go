package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kingpin/v2"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/explain"
)

// unset is the value of a number flag that was not given.
const unset = -1

// question is the flags of explain.
type question struct {
	cluster string

	group, topic string
	partition    int32
	offset       int64
	showPayload  bool
	save         string

	queue, vhost string
}

func explainCommand(cli *kingpin.Application) command {
	clause := cli.Command("explain", "Say how the record that a Kafka group waits on differs from those before it, "+
		"or why a RabbitMQ queue is flagged. It changes nothing.")
	q := &question{partition: unset, offset: unset}
	clause.Flag("group", "The Kafka consumer group.").StringVar(&q.group)
	clause.Flag("topic", "Only this topic of the group.").StringVar(&q.topic)
	clause.Flag("partition", "Only this partition.").Int32Var(&q.partition)
	clause.Flag("offset", "The bad record, if the consumer's log names it. Needs --topic and --partition.").Int64Var(&q.offset)
	clause.Flag("show-payload", "Print keys, values and header values.").BoolVar(&q.showPayload)
	clause.Flag("save", "Write every record that the reset would skip to this new file.").PlaceHolder("FILE").StringVar(&q.save)
	clause.Flag("queue", "The RabbitMQ queue.").StringVar(&q.queue)
	clause.Flag("vhost", "The queue's virtual host.").StringVar(&q.vhost)
	clause.Flag("cluster", "The cluster's name, if the file has several.").PlaceHolder("NAME").StringVar(&q.cluster)
	return command{
		clause: clause,
		hides:  []string{"web.", "log.", "config.check", "poll."},
		run:    func(ctx context.Context, env environment) (int, error) { return 0, q.answer(ctx, env) },
	}
}

func (q question) validate() error {
	aboutRecords := q.topic != "" || q.partition != unset || q.offset != unset || q.showPayload || q.save != ""
	switch {
	case (q.group == "") == (q.queue == ""):
		return errors.New("give either --group or --queue\nFor example: poisonwatch explain --kafka.broker=localhost:9092 --group=billing")
	case q.queue != "" && aboutRecords:
		return errors.New("--topic, --partition, --offset, --show-payload and --save go with --group, not with --queue")
	case q.group != "" && q.vhost != "":
		return errors.New("--vhost goes with --queue, not with --group")
	case q.partition < unset || q.offset < unset:
		return errors.New("--partition and --offset cannot be negative")
	case q.offset != unset && (q.topic == "" || q.partition == unset):
		return errors.New("--offset needs --topic and --partition")
	default:
		return nil
	}
}

func (q question) answer(ctx context.Context, env environment) error {
	if err := q.validate(); err != nil {
		return err
	}
	cfg, err := env.config()
	if err != nil {
		return err
	}
	if q.queue != "" {
		cluster, err := pickCluster(cfg.RabbitMQ, func(c config.RabbitMQ) string { return c.Name }, q.cluster, "RabbitMQ", "--rabbitmq.url")
		if err != nil {
			return err
		}
		return explainQueue(ctx, env, cluster, q.vhost, q.queue)
	}
	cluster, err := pickCluster(cfg.Kafka, func(c config.Kafka) string { return c.Name }, q.cluster, "Kafka", "--kafka.broker")
	if err != nil {
		return err
	}
	return fmt.Errorf("%s: %w", cluster.Name, errors.ErrUnsupported)
}

// pickCluster returns the cluster of a system that the user named, or the only one.
func pickCluster[C config.Kafka | config.RabbitMQ](clusters []C, nameOf func(C) string, wanted, system, addressFlag string) (none C, _ error) {
	names := make([]string, len(clusters))
	for i, c := range clusters {
		names[i] = nameOf(c)
	}
	switch i := slices.Index(names, wanted); {
	case len(clusters) == 0:
		return none, fmt.Errorf("no %s cluster is configured: give %s", system, addressFlag)
	case i >= 0:
		return clusters[i], nil
	case wanted != "":
		return none, explain.NotFound(system+" cluster", wanted, names)
	case len(clusters) > 1:
		return none, fmt.Errorf("there are several %s clusters: pick one with --cluster (%s)", system, strings.Join(names, ", "))
	default:
		return clusters[0], nil
	}
}
