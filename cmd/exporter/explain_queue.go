package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/command/explain"
	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/queuewatch"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/read/rabbitmq"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// statisticsWait is how long the broker may take to report on a queue that was just declared.
const statisticsWait = 12 * time.Second

func explainQueue(ctx context.Context, env environment, cluster config.RabbitMQ, asked question) error {
	reader, err := rabbitmq.New(cluster)
	if err != nil {
		return err
	}
	defer reader.Close()
	// A queue that is asked for by name is explained whatever the filters say.
	cluster.VHosts, cluster.Queues = pattern.Filter{}, pattern.Filter{}
	tracker := queuewatch.NewTracker(cluster.Verdicts())
	queue, route, problems, err := readQueue(ctx, reader, tracker, snapshot.QueueID{VHost: asked.vhost, Name: asked.queue})
	if err != nil {
		return err
	}
	// Without the policies, the command that we print would lose their keys.
	var problem *snapshot.Problem
	if queue.Detail, problem = reader.Detail(ctx, queue.QueueID); problem != nil {
		return phrase.ProblemsError(*problem)
	}
	queue.ClusterFlags, queue.PeekAsked = cluster.Flags, cluster.SampleHeaders || asked.showPayload || !asked.since.IsZero()
	if queue.Type == snapshot.Stream {
		queue.StreamCeiling = reader.StreamCeiling(ctx, queue.QueueID)
	}
	if failure := peek(ctx, reader, tracker, &queue, asked.showPayload); failure != nil {
		problems = append(problems, *failure)
	}
	var unsorted *snapshot.Problem
	if queue.Flood, unsorted = sortQueue(ctx, reader, tracker, queue, route, asked); unsorted != nil {
		problems = append(problems, *unsorted)
	}
	if asked.output == "text" {
		queue.Write(env.stdout)
	} else if err := writeJSON(env.stdout, queue.JSON()); err != nil {
		return err
	}
	for _, p := range append(problems, tracker.Unread([]queuewatch.Verdict{*queue.Verdict})...) {
		fmt.Fprintln(env.stderr, phrase.Printable(phrase.Describe(p)))
	}
	if !queue.IsRead() {
		return fmt.Errorf("the depth and limits of %s are unknown", queue.QueueID)
	}
	return nil
}

// peek looks at the queue's first messages, if that was asked for and is safe. An error queue's failure is left to the tracker to report.
func peek(ctx context.Context, reader *rabbitmq.Reader, tracker *queuewatch.Tracker, queue *explain.Queue, withBodies bool) (failure *snapshot.Problem) {
	count, _ := queue.MessagesToPeek()
	if count == 0 || !queue.PeekAsked {
		return nil
	}
	look := reader.PeekMany
	if withBodies {
		look = reader.PeekWithBodies
	}
	queue.Peeked, failure = look(ctx, queue.Queue, count)
	if queue.Error == nil {
		return failure
	}
	tracker.Sampled(queue.Verdict, queue.Peeked, failure)
	return nil
}

// readQueue judges the cluster, and returns one queue with what could not be read around it.
func readQueue(ctx context.Context, reader *rabbitmq.Reader, tracker *queuewatch.Tracker, id snapshot.QueueID) (explain.Queue, flood.Router, []snapshot.Problem, error) {
	for start := time.Now(); ; time.Sleep(time.Second) {
		snap := reader.Read(ctx)
		if !snap.Up {
			return explain.Queue{}, flood.Router{}, nil, phrase.ProblemsError(snap.Problems[0])
		}
		verdicts := tracker.Judge(snap)
		v, err := findQueue(verdicts, snap.Topology, id)
		if err != nil {
			return explain.Queue{}, flood.Router{}, nil, errors.Join(err, phrase.ProblemsError(snap.Problems...))
		}
		if !v.IsRead() && v.Halted == "" && time.Since(start) < statisticsWait {
			continue
		}
		queue := explain.Queue{Verdict: v, At: snap.At, Broker: snap.Version, Nodes: snap.Nodes}
		isRouted := v.HasSureTarget && v.RoutesEveryKey && !v.Retries && snap.Topology.Current
		for _, other := range verdicts {
			if other.VHost == v.VHost && slices.Contains(other.Role.Feeders, v.Name) {
				queue.Targets = append(queue.Targets, other.Name)
				queue.HasSafeRoute = queue.HasSafeRoute || isRouted && other.IsRead() && !other.Error.Full
			}
		}
		// Other virtual hosts that are out of sight have no bearing on this queue.
		problems := slices.DeleteFunc(snap.Problems, func(p snapshot.Problem) bool { return p.Kind == snapshot.Permission && snap.Topology.Current })
		return queue, flood.RouterOf(&snap, v.VHost), problems, nil
	}
}

// findQueue takes an empty virtual host to mean "/", or else the only one that has such a queue.
func findQueue(verdicts []queuewatch.Verdict, topology snapshot.Topology, id snapshot.QueueID) (*queuewatch.Verdict, error) {
	var namesake *queuewatch.Verdict
	var elsewhere, names []string
	for i := range verdicts {
		switch v := &verdicts[i]; {
		case v.Name == id.Name && v.VHost == cmp.Or(id.VHost, "/"):
			return v, nil
		case v.Name == id.Name:
			namesake, elsewhere = v, append(elsewhere, v.VHost)
		case id.VHost == "" || v.VHost == id.VHost:
			names = append(names, v.Name)
		}
	}
	switch {
	case id.VHost == "" && len(elsewhere) == 1:
		return namesake, nil
	case slices.Contains(topology.Hidden, id.VHost):
		return nil, fmt.Errorf("the user has no permission on vhost %q", id.VHost)
	case len(elsewhere) > 0:
		return nil, fmt.Errorf("queue %q is in the vhosts %q: pick one with --vhost", id.Name, elsewhere)
	case id.VHost != "" && topology.Current && topology.VHosts[id.VHost] == nil:
		return nil, phrase.NotFound("vhost", id.VHost, slices.Collect(maps.Keys(topology.VHosts)))
	}
	return nil, phrase.NotFound("queue", id.Name, names)
}
