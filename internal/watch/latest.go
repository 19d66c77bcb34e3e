package watch

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/backlog"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/connect"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/deadletter"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/owed"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/retention"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/queuewatch"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Result is what one poll found. It never changes, so scrapes read it without a lock.
type Result struct {
	Health snapshot.Health

	// Of a Kafka cluster.
	Stalls   stall.Verdicts
	Letters  deadletter.Counts
	Delays   []backlog.Delay
	Payloads findings.Payloads
	Expiries []retention.Expiry
	Owed     []owed.Debt
	// Inventory is nil unless kafka_exporter's series are asked for.
	Inventory *snapshot.Inventory
	Connect   connect.Verdicts

	// Of a RabbitMQ cluster.
	Nodes  []snapshot.Node
	Queues []queuewatch.Verdict

	listing findings.Listing
	flags   []string // with which another command reaches the cluster
}

func (r *Result) describe(into *findings.Source) {
	into.Listing = r.listing
	switch {
	case into.System == "kafka":
		into.AddKafka(r.flags, r.Stalls, r.Letters.Topics)
		into.AddKafkaConnectors(r.flags, r.Connect, r.Stalls)
		into.AddKafkaDelays(r.flags, r.Delays)
		into.AddKafkaPayloads(r.flags, r.Payloads, r.Letters.Topics)
		into.AddKafkaExpiries(r.flags, r.Expiries)
		into.AddKafkaDebts(r.flags, r.Owed)
	case r.Health.Up:
		into.AddRabbitMQ(r.flags, r.Queues)
	}
}

// Latest is a source at one moment. A scrape reads it several times, while polls go on.
type Latest struct {
	Result *Result // nil before the first poll
	Report *findings.Source
	// Stale is true if the process has been paused since the poll began.
	Stale       bool
	Took        time.Duration
	Polls       int
	LastSuccess time.Time
	Errors      map[snapshot.ProblemKind]int
	MaxSeries   int
	// Stores is false for a source that keeps no state. NotSaved says why its last save failed, or is empty.
	Stores   bool
	NotSaved string

	keeper *keeper
	pauses int // of the process, before the poll began
}

// Latest returns what the last poll left.
func (s *Source) Latest() Latest {
	last := *s.latest.Load()
	last.Stale = s.isStale(&last)
	if last.keeper != nil {
		last.Stores, last.NotSaved = true, *last.keeper.failure.Load()
	}
	return last
}

// Edition is equal for two moments of one source that would be exported alike. It keeps no poll's result in memory.
type Edition struct {
	polls    int
	stale    bool
	notSaved string
}

// Edition identifies the moment.
func (l Latest) Edition() Edition { return Edition{l.Polls, l.Stale, l.NotSaved} }
