package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	promconfig "github.com/prometheus/common/config"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/explain"
	"github.com/poisonwatch/poisonwatch/internal/kafka"
	"github.com/poisonwatch/poisonwatch/internal/pattern"
	"github.com/poisonwatch/poisonwatch/internal/report"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func explainKafka(ctx context.Context, env environment, cluster config.Kafka, registry config.Endpoint, q question) (err error) {
	if q.Group == "" {
		return explainTopic(ctx, env, cluster, q)
	}
	e := &explain.Explanation{
		Out: env.stdout, Brokers: cluster.Brokers, Command: report.ExplainCommand(cluster.Flags),
		Target: q.Target, ShowPayload: q.showPayload,
	}
	if e.Registry, err = openRegistry(registry); err != nil {
		return err
	}
	if q.save != "" {
		if e.Save, err = explain.CreateSaveFile(q.save); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, e.Save.Close()) }()
	}

	// A group that is asked for by name is explained whatever the filters say.
	// The conversion to runes reads bad UTF-8 as a regular expression does.
	only, err := pattern.Parse("/" + regexp.QuoteMeta(string([]rune(q.Group))) + "/")
	if err != nil {
		return err
	}
	cluster.Groups, cluster.Topics = pattern.Filter{Include: pattern.List{only}}, pattern.Filter{}
	reader, err := kafka.NewReader(cluster)
	if err != nil {
		return err
	}
	defer reader.Close()
	snap := reader.ReadWith(ctx, func(*snapshot.Kafka) []string { return []string{q.Topic} })
	if !snap.Up {
		return problemError(snap.Problems...)
	}
	if err := e.Write(ctx, &snap, reader.Records); err != nil {
		return errors.Join(err, problemError(snap.Problems...))
	}
	for _, p := range snap.Problems {
		fmt.Fprintln(env.stderr, report.Describe(p))
	}
	return nil
}

// openRegistry returns nil if no Schema Registry is configured.
func openRegistry(registry config.Endpoint) (*explain.Registry, error) {
	if registry.URL == nil {
		return nil, nil
	}
	client, err := promconfig.NewClientFromConfig(registry.HTTP, "schema_registry")
	if err != nil {
		return nil, fmt.Errorf("the Schema Registry's settings: %w", err)
	}
	return explain.NewRegistry(registry.URL.String(), client)
}
