package watch

import (
	"fmt"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/backlog"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/connect"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/deadletter"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/mirror"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/owed"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/retention"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
	"github.com/poisonwatch/poisonwatch/internal/read/kafka"
	"github.com/poisonwatch/poisonwatch/internal/read/registry"
	"github.com/poisonwatch/poisonwatch/internal/record/drift"
	"github.com/poisonwatch/poisonwatch/internal/record/search"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// NewKafka returns a source for one Kafka cluster. It connects at the first poll.
func NewKafka(cfg config.Kafka, opts Options) (*Source, error) {
	schemas, err := registry.New(opts.SchemaRegistry)
	if err != nil {
		return nil, err
	}
	reader, err := kafka.NewReader(cfg)
	if err != nil {
		return nil, fmt.Errorf("the Kafka cluster %q: %w", cfg.Name, err)
	}
	sources := map[string][]string{}
	for _, pair := range cfg.DeadLetterSources {
		sources[pair.Topic] = append(sources[pair.Topic], pair.Source)
	}
	k := &kafkaPoller{
		cfg: cfg, reader: reader, backlogs: backlog.NewTracker(cfg.Probe), checkpoints: mirror.NewCheckpoints(),
		connect:    connect.NewFollower(statusTopics(cfg), cfg.Groups),
		retentions: retention.NewTracker(), ledger: owed.NewLedger(),
		tally: deadletter.NewTally(deadletter.Settings{
			Topics: cfg.Topics, DeadLetters: cfg.DeadLetters, Sources: sources, ByNameOnly: !cfg.Probe, FailingAfter: cfg.StallAfter,
		}),
	}
	settings := stall.Settings{
		RuleFor:      func(group, topic string) stall.Rule { return ruleFor(cfg, group, topic) },
		Audit:        opts.Audit,
		Brief:        cfg.Detail == config.DetailTopic,
		WrittenAt:    k.backlogs.WrittenAt,
		DeadLettered: k.tally.DeadLettered,
	}
	if cfg.Probe {
		k.searcher = search.New(reader.ScanOnce, reader.Fetch, schemas)
		settings.Searcher = k.searcher
	}
	if cfg.Probe && cfg.SamplePayloads {
		k.payloadWatch.sampler = drift.New(reader.Fetch, schemas)
	}
	if opts.Audit {
		k.payloadWatch.audited = schemas
	}
	k.history = stall.NewHistory(settings)
	verdicts := kafkaVerdictSettings{cfg.StallAfter, cfg.Probe, cfg.Groups, cfg.Topics, cfg.DeadLetters, cfg.Overrides, cfg.SamplePayloads, cfg.PayloadTopics}
	return newSource("kafka", cfg.Name, cfg.MaxSeries, digest(verdicts), k, opts), nil
}

// statusTopics is the filter on the topics that may be Connect's status topics.
func statusTopics(cfg config.Kafka) pattern.Filter {
	if !cfg.Probe {
		return pattern.Filter{Exclude: pattern.Must("*")}
	}
	return cfg.Topics
}

type kafkaVerdictSettings struct {
	StallAfter     time.Duration
	Probe          bool
	Groups, Topics pattern.Filter
	DeadLetters    pattern.Amendment
	Overrides      []config.Override
	SamplePayloads bool
	PayloadTopics  pattern.Filter
}

type kafkaPoller struct {
	cfg         config.Kafka
	reader      *kafka.Reader
	history     *stall.History
	tally       *deadletter.Tally
	backlogs    *backlog.Tracker
	retentions  *retention.Tracker
	ledger      *owed.Ledger
	checkpoints *mirror.Checkpoints
	connect     *connect.Follower
	searcher    *search.Searcher // nil without probes
	rights      rights
	watched     []string // the groups whose members are looked at until the next poll

	payloadWatch payloadWatch
}

func (k *kafkaPoller) recall(saved *state, snap *snapshot.Kafka) {
	if saved != nil {
		k.history.Recall(saved.Stalls)
		k.tally.Recall(saved.DeadLetters)
		k.connect.Recall(saved.Connect)
		k.payloadWatch.sampler.Recall(saved.Payloads)
		k.retentions.Recall(saved.LogStarts, snap)
		k.ledger.Recall(saved.Owed)
	}
}

func (k *kafkaPoller) remember(into *state) {
	into.Stalls, into.moreStalls = k.history.Memory()
	into.DeadLetters, into.Connect = k.tally.Memory(), k.connect.Memory()
	into.Payloads = k.payloadWatch.sampler.Memory()
	into.LogStarts, into.Owed = k.retentions.Memory(), k.ledger.Memory()
}

func (k *kafkaPoller) close() {
	if k.searcher != nil {
		k.searcher.Close()
	}
	k.payloadWatch.sampler.Close()
	k.reader.Close()
}
