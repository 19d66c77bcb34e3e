package watch

import (
	"context"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/queuewatch"
	"github.com/poisonwatch/poisonwatch/internal/read/rabbitmq"
)

// One poll's budget for header samples. The queues that it does not reach come first in the next.
const (
	maxPeeks    = 20
	maxPeekTime = 3 * time.Second
)

// One poll's budget for the consumers of queues that give cause. The queues that it does not reach come first in the next.
const (
	maxLooks    = 20
	maxLookTime = 3 * time.Second
)

// NewRabbitMQ returns a source for a RabbitMQ cluster. It does not connect.
func NewRabbitMQ(cfg config.RabbitMQ, opts Options) (*Source, error) {
	reader, err := rabbitmq.New(cfg)
	if err != nil {
		return nil, err
	}
	tracker := queuewatch.NewTracker(cfg.Verdicts())
	p := &rabbitPoller{reader: reader, tracker: tracker, cfg: cfg}
	verdicts := rabbitMQVerdictSettings{cfg.StallAfter, cfg.LoopAfter, cfg.VHosts, cfg.Queues, cfg.ErrorQueues, cfg.Overrides}
	return newSource("rabbitmq", cfg.Name, cfg.MaxSeries, digest(verdicts), p, opts), nil
}

type rabbitMQVerdictSettings struct {
	StallAfter, LoopAfter time.Duration
	VHosts, Queues        pattern.Filter
	ErrorQueues           pattern.Amendment
	Overrides             []config.QueueOverride
}

type rabbitPoller struct {
	reader  *rabbitmq.Reader
	tracker *queuewatch.Tracker
	cfg     config.RabbitMQ
}

func (p *rabbitPoller) poll(ctx context.Context, meet func(identity []string) *state) *Result {
	snap := p.reader.Read(ctx)
	if ctx.Err() != nil {
		return nil // the poll was given up, so the tracker must not learn from it
	}
	if snap.Up {
		if saved := meet(snap.NodeNames()); saved != nil {
			p.tracker.Recall(saved.Queues)
		}
	}
	verdicts := p.tracker.Judge(snap)
	p.lookAtConsumers(ctx, verdicts)
	if p.cfg.SampleHeaders {
		p.sampleHeaders(ctx, verdicts)
	}
	snap.Problems = append(snap.Problems, p.tracker.Unread(verdicts)...)
	return &Result{Health: snap.Health, Nodes: snap.Nodes, Queues: verdicts, listing: findings.Listing{Queues: snap.Queues}, flags: p.cfg.Flags}
}

func (p *rabbitPoller) lookAtConsumers(ctx context.Context, verdicts []queuewatch.Verdict) {
	start := time.Now()
	ctx, cancel := context.WithTimeout(ctx, 2*maxLookTime) // the last queue may finish
	defer cancel()
	for i, v := range p.tracker.DueLooks(verdicts) {
		if i == maxLooks || time.Since(start) > maxLookTime || ctx.Err() != nil {
			return
		}
		holders, ok := p.reader.Holders(ctx, v.QueueID)
		p.tracker.Looked(v.QueueID, holders, ok)
	}
}

func (p *rabbitPoller) sampleHeaders(ctx context.Context, verdicts []queuewatch.Verdict) {
	start := time.Now()
	for i, v := range p.tracker.DueSamples(verdicts) {
		if i == maxPeeks || time.Since(start) > maxPeekTime || ctx.Err() != nil {
			return
		}
		messages, failure := p.reader.Peek(ctx, v.Queue)
		p.tracker.Sampled(v, messages, failure)
	}
}

func (p *rabbitPoller) remember(into *state) { into.Queues = p.tracker.Memory() }

func (p *rabbitPoller) close() { p.reader.Close() }
