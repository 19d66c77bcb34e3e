package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/command/explain"
	"github.com/poisonwatch/poisonwatch/internal/command/savefile"
	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/connect"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/read/kafka"
	"github.com/poisonwatch/poisonwatch/internal/read/registry"
	"github.com/poisonwatch/poisonwatch/internal/record/payload"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

var connectStatusBudget = kafka.Budget{Requests: 200, Bytes: 64 << 20, Time: 10 * time.Second}

// explainGroup is explain --group.
func explainGroup(ctx context.Context, env environment, cluster config.Kafka, registryAt config.Endpoint, q question) (err error) {
	schemas, err := registry.New(registryAt)
	if err != nil {
		return err
	}
	ask := explain.GroupQuestion{
		Target: q.Target, Brokers: cluster.Brokers, Flags: cluster.Flags, ShowPayload: q.showPayload,
		Schemas: func() payload.Schemas { return schemas.ForSearch(ctx) }, Progress: stepBar(env.stderr),
	}
	if q.save != "" {
		if ask.Save, err = savefile.Create(q.save); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, ask.Save.Close()) }()
	}

	reader, err := kafka.NewReader(cluster.WithOnlyGroup(q.Group))
	if err != nil {
		return err
	}
	defer reader.Close()
	var statuses *connect.Follower
	snap := reader.Poll(ctx, func(snap *snapshot.Kafka) kafka.MoreTopics {
		more := kafka.MoreTopics{Needed: []string{q.Topic}}
		if slices.ContainsFunc(snap.Groups, connect.MayBeSink) {
			statuses = connect.NewFollower(cluster.Topics, pattern.Filter{})
			_, more.Optional = statuses.Topics(snap)
		}
		return more
	})
	if !snap.Up {
		return phrase.ProblemsError(snap.Problems...)
	}
	statusKnown := true
	if statuses != nil {
		ask.Sink, statusKnown = statuses.FailedSink(snap, q.Group, func(fetches []snapshot.Fetch) []snapshot.Fetched {
			return reader.Fetch(ctx, fetches, connectStatusBudget, connect.Condense)
		})
	}
	answer, err := ask.Answer(ctx, &snap, reader)
	if answer != nil && !statusKnown && len(answer.WaysPast) > 0 {
		answer.Warnings = append(answer.Warnings, "If this is a Connect sink: its status could not be read. Skip nothing if its trace blames what it calls.")
	}
	switch {
	case answer == nil:
	case q.output == "json":
		err = errors.Join(err, writeJSON(env.stdout, answer))
	default:
		answer.Write(env.stdout)
	}
	if err != nil {
		return errors.Join(err, phrase.ProblemsError(snap.Problems...))
	}
	for _, p := range snap.Problems {
		fmt.Fprintln(env.stderr, phrase.Describe(p))
	}
	return nil
}
