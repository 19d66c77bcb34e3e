package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/command/explain"
	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/read/kafka"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// explainTopic is explain --topic without --group.
func explainTopic(ctx context.Context, env environment, cluster config.Kafka, q question) error {
	reader, err := kafka.NewReader(cluster.WithNoGroup())
	if err != nil {
		return err
	}
	defer reader.Close()
	snap := reader.ReadWith(ctx, func(*snapshot.Kafka) []string { return []string{q.Topic} })
	if !snap.Up {
		return phrase.ProblemsError(snap.Problems...)
	}
	known := flood.KnownSources(q.Topic, cluster.DeadLetterSources, &snap)
	answer, err := explain.TopicQuestion{
		Topic: q.Topic, Partition: q.Partition, Since: q.since, Budget: explain.TopicBudget, Brokers: cluster.Brokers,
		Replay: explain.ReplayLine{
			Flags: cluster.Flags, Source: []string{"--topic=" + q.Topic}, Since: q.sinceText,
			Doubts: func(source string) bool { return !slices.Contains(known, source) },
		},
	}.Answer(ctx, &snap, reader)
	if err != nil {
		err = errors.Join(err, phrase.ProblemsError(snap.Problems...))
	}
	switch {
	case answer == nil:
	case q.output == "json":
		err = errors.Join(err, writeJSON(env.stdout, answer))
	default:
		answer.Write(env.stdout, q.showPayload)
	}
	return err
}

func writeJSON[T any](w io.Writer, answer *T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(answer)
}
