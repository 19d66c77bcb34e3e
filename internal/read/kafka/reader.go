// Package kafka reads a Kafka cluster into snapshots. It never joins a group, commits or produces.
//
// The bulk reads of a poll are batched requests that the package sends to each broker itself, because the client
// library's own routing is all-or-nothing and lets one hung broker blank out the healthy ones. Other calls use kadm.
//
// A sick cluster gives answers that are well-formed and wrong, so some are not believed at once:
//
//   - No broker lists a known group, as while its coordinator starts: every broker is asked for it by name,
//     and the poll is incomplete until a coordinator confirms that it is gone.
//   - Two brokers answer for one group, as after one was frozen: the coordinator that most brokers name is believed.
//     Before Kafka 3.0 they cannot be asked, and neither is.
//   - Too few replicas of __consumer_offsets are left for a commit: that coordinator's groups are not judged.
//     Without DescribeConfigs there, half of the replicas are taken to be needed, rounded up.
//   - A broker's metadata lacks a topic, or names older leaders than before: a second broker is asked.
//   - A fetch comes back empty, as under a quota or from tiered storage: it is repeated with a wait.
//
// A broker that misses answerTimeout is asked nothing more in that poll.
package kafka

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Reader reads one cluster. Reads and glimpses must run one at a time. Fetches, scans and
// look-ups by time may run beside them and beside each other.
type Reader struct {
	cfg          config.Kafka
	conns        *connections
	latestLayout atomic.Pointer[layout]
	denied       denials
	hasConnected atomic.Bool // some poll has reached a broker at its advertised address
	// decoding lets fetches decompress one batch at a time, however many run side by side.
	decoding      sync.Mutex
	decompressors *decompressors

	// What earlier polls have shown.
	knownGroups  map[string]*knownGroup
	lastTopics   map[string]*snapshot.Topic
	glimpses     map[string][]snapshot.Glimpse // by group, since the last poll
	transactions map[partitionKey]*openTransaction
	minInSync    minInSyncSetting
	lastSweep    sweep
}

// NewReader checks the settings. It connects at the first Read.
func NewReader(cfg config.Kafka) (*Reader, error) {
	conns, err := newConnections(cfg)
	if err != nil {
		return nil, err
	}
	decompressors, err := newDecompressors(append(slices.Clip(conns.options), kgo.SeedBrokers(cfg.Brokers...)))
	if err != nil {
		return nil, err
	}
	r := &Reader{
		cfg: cfg, conns: conns, decompressors: decompressors,
		knownGroups: map[string]*knownGroup{}, glimpses: map[string][]snapshot.Glimpse{}, transactions: map[partitionKey]*openTransaction{},
	}
	r.latestLayout.Store(&layout{})
	return r, nil
}

// Close drops every connection.
func (r *Reader) Close() { r.conns.keepOnly(nil) }

// currentLayout is safe to call while a Read runs. A layout never changes once it is stored.
func (r *Reader) currentLayout() *layout { return r.latestLayout.Load() }

// MoreTopics names the topics, besides those that groups use, whose offsets a poll should read.
type MoreTopics struct {
	Needed []string
	// Optional topics leave the poll complete if their offsets cannot be read.
	Optional []string
}

// Read takes a snapshot with the offsets of the topics that groups use. What it cannot read
// is left out, and named in the snapshot's problems.
func (r *Reader) Read(ctx context.Context) snapshot.Kafka {
	return r.Poll(ctx, func(*snapshot.Kafka) MoreTopics { return MoreTopics{} })
}

// ReadWith is Poll for a caller that needs all the further topics that it names.
func (r *Reader) ReadWith(ctx context.Context, more func(*snapshot.Kafka) []string) snapshot.Kafka {
	return r.Poll(ctx, func(snap *snapshot.Kafka) MoreTopics { return MoreTopics{Needed: more(snap)} })
}

// Poll is Read for more topics. It calls more once groups and topics are known, and before any offsets are.
func (r *Reader) Poll(ctx context.Context, more func(*snapshot.Kafka) MoreTopics) snapshot.Kafka {
	p := &poll{Reader: r, snap: snapshot.Kafka{Started: time.Now()}}
	if p.readLayout(ctx) {
		p.readGroups(ctx)
		p.checkVisibility(ctx)
		p.checkPatterns()
		p.readLogs(ctx, more(&p.snap))
		p.checkReplicasOfCommits(ctx)
		p.readTransactions(ctx)
		p.reportBrokers()
		r.lastTopics = p.topics
	}
	if p.snap.Up && p.inventory != nil {
		p.snap.Inventory = &p.inventory.Inventory
	}
	clear(r.glimpses)
	p.snap.At = time.Now()
	return p.snap
}

// poll is the state of one Read.
type poll struct {
	*Reader
	snap    snapshot.Kafka
	topics  map[string]*snapshot.Topic // those of snap by name; in a glimpse, those of the last poll
	brokers []*broker
	// missingTopics holds the topics that groups name but the metadata lacks: deleted, or hidden from us.
	missingTopics []string
	inventory     *inventory
	// anyTopic lifts the filter on topics.
	anyTopic bool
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
	if p.snap.Up {
		p.hasConnected.Store(true)
	}
}
