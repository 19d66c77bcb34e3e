package main

import (
	"context"
	"errors"

	"github.com/poisonwatch/poisonwatch/internal/command/remedy"
)

func (f *skipFlags) runOnQueue(ctx context.Context, env environment) error {
	if f.group+f.topic+f.partition+f.offset+f.save != "" {
		return errors.New("--queue goes with none of --group, --topic, --partition, --offset and --save, which are for Kafka")
	}
	skip := remedy.QueueSkip{Queue: f.queue}
	var err error
	if skip.Wait, err = f.parseWait(); err != nil {
		return err
	}
	if skip.Options, err = f.options(env); err != nil {
		return err
	}
	cfg, err := env.config()
	if err != nil {
		return err
	}
	access, err := f.open(ctx, cfg)
	if err != nil {
		return err
	}
	defer access.close()
	skip.Reread, skip.ClusterFlags = access.reread, access.clusterFlags
	result, err := skip.Run(ctx, access.broker, access.vhost)
	return finishRemedy(env, f.remedyFlags, result, err)
}
