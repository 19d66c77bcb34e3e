package lab

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// ConsumeAsSink starts a healthy group member that reads everything at once, but commits only at an interval,
// as a sink does that writes a file every so often. It runs until the cluster is closed.
func (k *Stage) ConsumeAsSink(group, topic string, commitEvery time.Duration) error {
	client, err := k.newClient(kgo.ClientID(group+"-1"), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.AutoCommitInterval(commitEvery))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			client.PollFetches(ctx)
		}
	})
	k.onClose(func() {
		cancel()
		running.Wait()
		client.Close()
	})
	return nil
}
