package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/poisonwatch/poisonwatch/internal/command/remedy"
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

func (f *skipFlags) parse() (remedy.Skip, error) {
	if f.group == "" || f.topic == "" || f.partition == "" || f.offset == "" || f.save == "" {
		return remedy.Skip{}, errors.New("skip needs --group, --topic, --partition, --offset and --save, or else --queue; explain prints the whole command\n" +
			"For example: poisonwatch skip --kafka.broker=localhost:9092 --group=billing --topic=orders --partition=0 --offset=5 --save=billing-orders-0-5.jsonl")
	}
	partition, badPartition := position("--partition", f.partition, 32)
	offset, badOffset := position("--offset", f.offset, 64)
	skip := remedy.Skip{Group: f.group, Topic: f.topic, Partition: int32(partition), Offset: offset, Save: f.save}
	var badWait error
	skip.Wait, badWait = f.parseWait()
	return skip, cmp.Or(badWait, badPartition, badOffset)
}

func (f *skipFlags) parseWait() (time.Duration, error) {
	if f.wait == "" {
		return 0, nil
	}
	wait, err := duration.ParseOrZero(f.wait)
	if err != nil {
		return 0, fmt.Errorf("--wait: %w", err)
	}
	return wait, nil
}

func (f *skipFlags) run(ctx context.Context, env environment) error {
	if f.queue != "" {
		return f.runOnQueue(ctx, env)
	}
	if f.vhost != "" {
		return errors.New("--vhost goes with --queue")
	}
	skip, err := f.parse()
	if err != nil {
		return err
	}
	if skip.Options, err = f.options(env); err != nil {
		return err
	}
	cfg, err := env.config()
	if err != nil {
		return err
	}
	cluster, err := onlyCluster(cfg.Kafka, "Kafka", "--kafka.broker")
	if err != nil {
		return err
	}
	result, err := skip.Run(ctx, cluster)
	return finishRemedy(env, f.remedyFlags, result, err)
}
