package collectors

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/deadletter"
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/kafka"
	"github.com/poisonwatch/poisonwatch/internal/search"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
	"github.com/poisonwatch/poisonwatch/internal/stall"
)

// The fetch budget of one poll. Probes and dead letters each get half, or all if the other needs none.
const (
	maxFetches   = 200 - search.FetchesPerPoll
	maxFetched   = 64 << 20
	maxFetchTime = 3 * time.Second
)

// NewKafka returns a source for one Kafka cluster. It connects at the first poll.
func NewKafka(cfg config.Kafka, opts Options) (*Source, error) {
	reader, err := kafka.NewReader(cfg)
	if err != nil {
		return nil, fmt.Errorf("the Kafka cluster %q: %w", cfg.Name, err)
	}
	sources := map[string][]string{}
	for _, pair := range cfg.DeadLetterSources {
		sources[pair.Topic] = append(sources[pair.Topic], pair.Source)
	}
	settings := stall.Settings{
		RuleFor: func(group, topic string) stall.Rule { return ruleFor(cfg, group, topic) },
		Audit:   opts.Audit,
		Brief:   cfg.Detail == config.DetailTopic,
	}
	k := &kafkaPoller{
		cfg:    cfg,
		reader: reader,
		tally:  deadletter.NewTally(deadletter.Settings{Topics: cfg.Topics, DeadLetters: cfg.DeadLetters, Sources: sources}),
	}
	if cfg.Probe {
		k.searcher = search.New(reader.ScanOnce, nil)
		settings.Searcher = k.searcher
	}
	k.history = stall.NewHistory(settings)
	return newSource("kafka", cfg.Name, cfg.MaxSeries, k, opts), nil
}

type kafkaPoller struct {
	cfg      config.Kafka
	reader   *kafka.Reader
	history  *stall.History
	tally    *deadletter.Tally
	searcher *search.Searcher // nil without probes
	watched  []string         // the groups whose members are looked at until the next poll
}

func (k *kafkaPoller) close() {
	if k.searcher != nil {
		k.searcher.Close()
	}
	k.reader.Close()
}

func (k *kafkaPoller) poll(ctx context.Context) result {
	snap := k.reader.ReadWith(ctx, func(snap *snapshot.Kafka) []string {
		return append(k.tally.Discover(snap), k.history.Topics()...)
	})
	if ctx.Err() != nil {
		return nil
	}
	k.history.Observe(&snap)
	probes, letters := k.fetch(ctx, k.history.Probes(), k.tally.Fetches(&snap))

	out := &kafkaResult{flags: k.cfg.Flags, polled: snap.Health, stalls: k.history.Judge(probes), letters: k.tally.Count(&snap, letters)}
	k.watched = k.history.GroupsToSample()
	reported := map[string]bool{}
	for _, answer := range slices.Concat(probes, letters) {
		if p := answer.Problem; p != nil && !reported[p.What] {
			reported[p.What] = true
			out.polled.Problems = append(out.polled.Problems, *p)
		}
	}
	return out
}

func (k *kafkaPoller) fetch(ctx context.Context, probes, letters []snapshot.Fetch) (probed, read []snapshot.Fetched) {
	if !k.cfg.Probe {
		return nil, nil
	}
	budget := kafka.Budget{Requests: maxFetches, Bytes: maxFetched, Time: maxFetchTime}
	if len(probes) > 0 && len(letters) > 0 {
		budget.Requests, budget.Bytes = maxFetches/2, maxFetched/2
	}
	var both sync.WaitGroup
	both.Go(func() { probed = k.reader.Fetch(ctx, probes, budget, kafka.KeepForProbe) })
	both.Go(func() { read = k.reader.Fetch(ctx, letters, budget, deadletter.Condense) })
	both.Wait()
	return probed, read
}

type kafkaResult struct {
	flags   []string
	polled  snapshot.Health
	stalls  stall.Verdicts
	letters deadletter.Counts
}

func (r *kafkaResult) health() snapshot.Health { return r.polled }

func (r *kafkaResult) describe(into *findings.Source) {
	into.AddKafka(r.flags, r.stalls, r.letters.Topics)
}
