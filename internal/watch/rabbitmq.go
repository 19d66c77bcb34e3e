package watch

import (
	"context"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/queuewatch"
	"github.com/poisonwatch/poisonwatch/internal/read/rabbitmq"
)

// One poll's budget for header samples. The queues that it does not reach come first in the next.
const (
	maxPeeks    = 20
	maxPeekTime = 3 * time.Second
)

// NewRabbitMQ returns a source for a RabbitMQ cluster. It does not connect.
func NewRabbitMQ(cfg config.RabbitMQ, opts Options) (*Source, error) {
	reader, err := rabbitmq.New(cfg)
	if err != nil {
		return nil, err
	}
	tracker := queuewatch.NewTracker(cfg.Verdicts())
	p := &rabbitPoller{reader: reader, tracker: tracker, cfg: cfg}
	return newSource("rabbitmq", cfg.Name, cfg.MaxSeries, p, opts), nil
}

type rabbitPoller struct {
	reader  *rabbitmq.Reader
	tracker *queuewatch.Tracker
	cfg     config.RabbitMQ
}

func (p *rabbitPoller) poll(ctx context.Context) *Result {
	snap := p.reader.Read(ctx)
	if ctx.Err() != nil {
		return nil // the poll was given up, so the tracker must not learn from it
	}
	verdicts := p.tracker.Judge(snap)
	if p.cfg.SampleHeaders {
		p.sampleHeaders(ctx, verdicts)
	}
	snap.Problems = append(snap.Problems, p.tracker.Unread(verdicts)...)
	return &Result{Health: snap.Health, Nodes: snap.Nodes, Queues: verdicts, flags: p.cfg.Flags}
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

func (p *rabbitPoller) close() { p.reader.Close() }
