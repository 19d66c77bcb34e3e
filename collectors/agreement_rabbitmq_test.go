package collectors

import (
	"net/url"
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/queuewatch"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// shop is a broker with a work queue that dead-letters into a bounded error queue.
type shop struct {
	work, dead *snapshot.Queue
	node       *snapshot.Node
	minutes    float64
}

// count is what a steady rate has added up to.
func (s shop) count(perMinute float64) int64 { return int64(perMinute * s.minutes) }

// handle gives the work queue a consumer that settles some messages a minute, and rejects others.
func (s shop) handle(settled, rejected float64) {
	all := s.count(settled) + s.count(rejected)
	*s.work.Counters = snapshot.Counters{Published: all, Delivered: all, Settled: s.count(settled)}
	if s.work.Arguments.DeadLetterExchange != nil {
		s.dead.Depth.Messages = s.count(rejected)
	}
}

// rabbitSnapshots is a timeline of snapshots, which the real tracker judges.
func rabbitSnapshots(stage func(shop)) timeline {
	tracker := queuewatch.NewTracker(config.DefaultRabbitMQ(&url.URL{Scheme: "http", Host: "rabbitmq:15672"}).Verdicts())
	return func(elapsed time.Duration) result {
		queue := func(name string, arguments snapshot.QueueSettings, consumers int64) snapshot.Queue {
			return snapshot.Queue{
				QueueID: snapshot.QueueID{VHost: "/", Name: name}, Type: snapshot.Classic, Node: "rabbit@a", Arguments: arguments,
				Policy: &snapshot.QueueSettings{}, Depth: &snapshot.Depth{Consumers: consumers}, BodyBytes: new(int64(0)), Counters: &snapshot.Counters{},
			}
		}
		snap := snapshot.RabbitMQ{
			Health: snapshot.Health{At: promtoolStart.Add(elapsed), Up: true}, Version: snapshot.Version{Major: 4, Minor: 2},
			Queues: []snapshot.Queue{
				queue("orders", snapshot.QueueSettings{DeadLetterExchange: new("dlx")}, 1),
				queue("orders.dlq", snapshot.QueueSettings{MaxLength: new(int64(1_000_000))}, 0),
			},
			Topology: snapshot.Topology{Current: true, AllListed: true, VHosts: map[string]snapshot.Exchanges{
				"/": {"dlx": {Type: "fanout", Bindings: []snapshot.Binding{{Destination: "orders.dlq"}}}},
			}},
			Nodes: []snapshot.Node{{Name: "rabbit@a", DiskFree: 1e12, DiskFreeLimit: 50e6}},
		}
		stage(shop{&snap.Queues[0], &snap.Queues[1], &snap.Nodes[0], elapsed.Minutes()})
		return &rabbitResult{status: snap.Health, nodes: snap.Nodes, verdicts: tracker.Judge(snap)}
	}
}

func rabbitTimelines(thresholds alerts.Thresholds) map[string]timeline {
	timelines := map[string]timeline{}
	for name, stage := range map[string]func(shop){
		"healthy":     func(s shop) { s.handle(600, 0) },
		"all failing": func(s shop) { s.handle(0, 100) },
		"hung": func(s shop) {
			*s.work.Depth, *s.work.Counters = snapshot.Depth{Messages: 50, Unacked: 10, Consumers: 1}, snapshot.Counters{Published: 150, Delivered: 110, Settled: 100}
			if s.minutes < 2 {
				*s.work.Depth = snapshot.Depth{Consumers: 1}
				s.handle(50, 0)
			}
		},
		"stopped": func(s shop) {
			s.handle(60, 0)
			if s.minutes > 2 {
				*s.work.Depth, s.work.Counters.Delivered, s.work.Counters.Settled = snapshot.Depth{Messages: s.count(60) - 120}, 120, 120
			}
		},
		"loop": func(s shop) {
			*s.work.Depth = snapshot.Depth{Messages: 1, Unacked: 1, Consumers: 1}
			*s.work.Counters = snapshot.Counters{Published: 1, Delivered: 1 + s.count(6000), Redelivered: s.count(6000)}
		},
		"rejects vanish":   func(s shop) { s.work.Arguments.DeadLetterExchange = nil; s.handle(6000, 30) },
		"missing exchange": func(s shop) { s.work.Arguments.DeadLetterExchange = new("gone") },
		"held": func(s shop) {
			s.work.Type, *s.work.Depth = snapshot.Quorum, snapshot.Depth{Messages: 9, Withheld: 9, HeldDeadLetters: 9, Consumers: 1}
		},
		"unbounded":           func(s shop) { s.dead.Arguments.MaxLength, s.dead.Depth.Messages = nil, 3 },
		"unbounded and empty": func(s shop) { s.dead.Arguments.MaxLength = nil },
		"full":                func(s shop) { s.dead.Arguments.MaxLength, s.dead.Depth.Messages = new(int64(5)), 5 },
	} {
		timelines[name] = rabbitSnapshots(stage)
	}
	for threshold, stage := range map[*alerts.Threshold]func(s shop, value float64){
		alerts.FloodPerMinute:  func(s shop, perMinute float64) { s.handle(100_000, perMinute) },
		alerts.DeadLetterShare: func(s shop, share float64) { s.handle(1000*(1-share), 1000*share) },
		alerts.QueueGrowth:     func(s shop, inTenMinutes float64) { s.handle(600, inTenMinutes/10) },
		alerts.HeavyBodyBytes:  func(s shop, bytes float64) { s.dead.Depth.Messages, *s.dead.BodyBytes = 10, int64(10*bytes) },
		alerts.RedeliveryShare: func(s shop, share float64) {
			s.handle(1000, 0)
			s.work.Counters.Redelivered = s.count(1000 * share)
			s.work.Counters.Delivered += s.work.Counters.Redelivered
		},
		alerts.DiskHorizon: func(s shop, secondsLeftAtTheEnd float64) {
			const bytesPerMinute = 100_000
			s.handle(6000, 100)
			*s.dead.BodyBytes = s.count(bytesPerMinute)
			s.node.DiskFree = s.node.DiskFreeLimit + int64(bytesPerMinute*(secondsLeftAtTheEnd/60+agreementLength.Minutes()-s.minutes))
		},
	} {
		eitherSide(timelines, threshold.Name, thresholds.Number(threshold), func(value float64) timeline {
			return rabbitSnapshots(func(s shop) { stage(s, value) })
		})
	}
	return timelines
}
