// Package kafka reads a Kafka cluster into snapshots. It never joins a group, commits or produces.
//
// It sends batched requests to each broker itself. The client library's own routing is
// all-or-nothing, and lets one hung broker blank out the healthy ones.
package kafka

import (
	"context"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Reader reads one cluster. Read must not run beside another call; fetches may run side by side.
type Reader struct {
	cfg    config.Kafka
	conns  *connections
	layout layout
	// listed holds the groups of the last poll, to notice one that vanishes.
	listed []string
	denied denials
}

// NewReader checks the settings. It connects at the first Read.
func NewReader(cfg config.Kafka) (*Reader, error) {
	conns, err := newConnections(cfg)
	if err != nil {
		return nil, err
	}
	return &Reader{cfg: cfg, conns: conns}, nil
}

// Close drops every connection.
func (r *Reader) Close() { r.conns.keepOnly(nil) }

// Read takes a snapshot with the offsets of the topics that groups use. What it cannot read
// is left out, and named in the snapshot's problems.
func (r *Reader) Read(ctx context.Context) snapshot.Kafka {
	return r.ReadWith(ctx, func(*snapshot.Kafka) []string { return nil })
}

// ReadWith is Read for more topics: once groups and topics are known, more names the
// others whose offsets are wanted.
func (r *Reader) ReadWith(ctx context.Context, more func(*snapshot.Kafka) []string) snapshot.Kafka {
	p := &poll{Reader: r, snap: snapshot.Kafka{Started: time.Now()}}
	if p.readLayout(ctx) {
		p.readGroups(ctx)
		p.checkVisibility(ctx)
		p.checkIncludes()
		p.readLogs(ctx, more(&p.snap))
		p.reportBrokers()
	}
	p.snap.At = time.Now()
	return p.snap
}

// poll is the state of one Read.
type poll struct {
	*Reader
	snap    snapshot.Kafka
	brokers []*broker
	// unseen holds the topics that groups name but the metadata lacks: deleted, or hidden from us.
	unseen []string
}

func (p *poll) report(problem snapshot.Problem) { p.snap.Problems = append(p.snap.Problems, problem) }

// reportBrokers names the brokers that failed. A cluster whose brokers all did is down,
// even though a bootstrap address answered.
func (p *poll) reportBrokers() {
	for _, b := range p.brokers {
		if b.err != nil {
			p.report(p.brokerProblem(b.address, b.err))
		}
		p.snap.Up = p.snap.Up || b.answered
	}
}
