package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/poisonwatch/poisonwatch/internal/command/remedy"
	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/config/duration"
)

// skipFlags are the flags of skip, as typed.
type skipFlags struct {
	remedyFlags
	queueFlags
	group, topic, partition, offset, save, wait string
}

func skipCommand(cli *kingpin.Application) command {
	clause := cli.Command("skip", "Get a Kafka group past one record: save all that it would pass, then move that partition's commit. "+
		"Or get a RabbitMQ queue past its first message: park that in QUEUE.parked. Without --execute it is a dry run.")
	f := &skipFlags{}
	clause.Flag("group", "The consumer group.").StringVar(&f.group)
	clause.Flag("topic", "The record's topic.").StringVar(&f.topic)
	clause.Flag("partition", "The record's partition.").StringVar(&f.partition)
	clause.Flag("offset", "The record's offset. The group goes on with the next one.").StringVar(&f.offset)
	clause.Flag("save", "The new file for every record from the commit up to that one.").PlaceHolder("FILE").StringVar(&f.save)
	f.registerQueue(clause, "The RabbitMQ queue whose first message is at fault.")
	clause.Flag("wait", "Wait this long for the group or the queue to have no consumers, and act at that moment.").PlaceHolder("DURATION").StringVar(&f.wait)
	f.register(clause)
	return command{
		clause:  clause,
		example: "skip --kafka.broker=localhost:9092 --group=billing --topic=orders --partition=0 --offset=5 --save=orders-5.jsonl",
		hides:   hiddenFromRemedies,
		run:     func(ctx context.Context, env environment) (int, error) { return 0, f.run(ctx, env) },
	}
}

func (f *skipFlags) run(ctx context.Context, env environment) error {
	switch {
	case f.queue != "" && f.group+f.topic+f.partition+f.offset+f.save != "":
		return errors.New("--queue goes with none of --group, --topic, --partition, --offset and --save, which are for Kafka")
	case f.queue != "":
	case f.vhost != "":
		return errors.New("--vhost goes with --queue")
	case f.group == "" || f.topic == "" || f.partition == "" || f.offset == "" || f.save == "":
		return errors.New("skip needs --group, --topic, --partition, --offset and --save, or else --queue; explain prints the whole command\n" +
			"For example: poisonwatch skip --kafka.broker=localhost:9092 --group=billing --topic=orders --partition=0 --offset=5 --save=billing-orders-0-5.jsonl")
	}
	wait, err := duration.ParseOrZero(cmp.Or(f.wait, "0s"))
	switch {
	case err != nil:
		return fmt.Errorf("--wait: %w", err)
	case f.queue != "":
		return f.runOnQueue(ctx, env, wait)
	default:
		return f.runOnGroup(ctx, env, wait)
	}
}

func (f *skipFlags) runOnGroup(ctx context.Context, env environment, wait time.Duration) error {
	partition, badPartition := position("--partition", f.partition, 32)
	offset, badOffset := position("--offset", f.offset, 64)
	if err := cmp.Or(badPartition, badOffset); err != nil {
		return err
	}
	return runRemedy(env, f.remedyFlags, func(options remedy.Options, cfg config.Config) (*remedy.SkipReport, error) {
		cluster, err := onlyCluster(cfg.Kafka, "Kafka", "--kafka.broker")
		if err != nil {
			return nil, err
		}
		return remedy.Skip{Options: options, Group: f.group, Topic: f.topic, Partition: int32(partition), Offset: offset, Save: f.save, Wait: wait}.Run(ctx, cluster)
	})
}

func (f *skipFlags) runOnQueue(ctx context.Context, env environment, wait time.Duration) error {
	return runRemedy(env, f.remedyFlags, func(options remedy.Options, cfg config.Config) (*remedy.QueueSkipReport, error) {
		access, err := f.open(ctx, cfg)
		if err != nil {
			return nil, err
		}
		defer access.close()
		return remedy.QueueSkip{Options: options, Queue: f.queue, Wait: wait, Reread: access.reread, ClusterFlags: access.clusterFlags}.Run(ctx, access.broker, access.vhost)
	})
}
