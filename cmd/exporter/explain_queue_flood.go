package main

import (
	"context"

	"github.com/poisonwatch/poisonwatch/internal/command/explain"
	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/read/rabbitmq"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// sortQueue groups the dead letters of an error queue, if the first look at it was asked for, safe and allowed.
func sortQueue(ctx context.Context, reader *rabbitmq.Reader, queue explain.Queue, route flood.Router, asked question, clusterFlags []string) (*explain.Flood, *snapshot.Problem) {
	if queue.Error == nil || queue.Type == snapshot.Stream || queue.Depth == nil || queue.Depth.Ready() == 0 {
		return nil, nil
	}
	replay := explain.ReplayLine{Flags: clusterFlags, Source: []string{"--vhost=" + queue.VHost, "--queue=" + queue.Name}, Since: asked.sinceText}
	switch {
	case queue.WhyNoPeek() != "":
		return explain.Unsorted("They cannot be sorted without a look. The consumer's log says why they failed.", replay), nil
	case !queue.PeekAsked:
		return explain.Unsorted("Add --rabbitmq.sample-headers, or --since=1h, to sort them by exception and source.", replay), nil
	case len(queue.Peeked) == 0:
		return explain.Unsorted("They could not be read.", replay), nil
	}
	look := explain.QueueLook{Queue: queue.Name, Depth: queue.Depth.Ready(), Asked: explain.MessagesToSort(queue.Peeked), Route: route}
	var problem *snapshot.Problem
	if look.Messages, problem = reader.PeekMany(ctx, queue.Queue, look.Asked); problem != nil {
		return explain.Unsorted("They could not be read.", replay), problem
	}
	return look.Sort(asked.sinceTime(), replay), nil
}
