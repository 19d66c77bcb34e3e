package main

import (
	"context"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/command/explain"
	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/queuewatch"
	"github.com/poisonwatch/poisonwatch/internal/read/rabbitmq"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// sortQueue groups the dead letters of an error queue, if the first look at it was asked for, safe and allowed.
func sortQueue(ctx context.Context, reader *rabbitmq.Reader, tracker *queuewatch.Tracker, queue explain.Queue, route flood.Router, asked question) (*explain.Flood, *snapshot.Problem) {
	if queue.Error == nil || queue.Type == snapshot.Stream || queue.Depth == nil || queue.Depth.Ready() == 0 {
		return nil, nil
	}
	replay := explain.ReplayLine{
		Flags: queue.ClusterFlags, Source: []string{"--vhost=" + queue.VHost, "--queue=" + queue.Name}, Since: asked.sinceText,
		Doubts: func(source string) bool {
			return source != queue.Role.NamedAfter && !slices.Contains(queue.Role.Feeders, source)
		},
	}
	switch {
	case queue.WhyNoPeek() != "" && queue.Type == snapshot.Quorum && !queue.SingleActiveConsumer:
		return explain.ToSurvey(replay), nil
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
	tracker.Sampled(queue.Verdict, look.Messages, nil) // they weigh the queue better than its first few do
	return look.Sort(asked.since, replay), nil
}
