package alerts_test

import (
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/queuewatch"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// shop is a broker with a work queue that dead-letters into a bounded error queue.
type shop struct {
	work, dead *snapshot.Queue
	node       *snapshot.Node
	health     *snapshot.Health
	minutes    float64
}

// count is what a steady rate has added up to.
func (s shop) count(perMinute float64) int64 { return int64(perMinute * s.minutes) }

// until stops the shop's counts at a time.
func (s shop) until(minutes float64) shop {
	s.minutes = min(s.minutes, minutes)
	return s
}

// handle gives the work queue a consumer that settles some messages a minute, and rejects others.
func (s shop) handle(settled, rejected float64) {
	all := s.count(settled) + s.count(rejected)
	*s.work.Counters = snapshot.Counters{Published: all, Delivered: all, Settled: s.count(settled)}
	if s.work.Arguments.DeadLetterExchange != nil {
		s.dead.Depth.Messages = s.count(rejected)
	}
}

// hangs is a consumer with a prefetch of 10 that is brisk until one time, and goes on again at another.
func (s shop) hangs(from, to float64) {
	if s.handle(60, 0); s.minutes > from && s.minutes < to {
		settled := s.until(from).count(60)
		waiting := s.count(60) - settled
		s.work.Counters.Delivered, s.work.Counters.Settled = settled+min(10, waiting), settled
		s.work.Depth.Messages, s.work.Depth.Unacked = waiting, min(10, waiting)
	}
}

func (s shop) loops() {
	*s.work.Depth = snapshot.Depth{Messages: 1, Unacked: 1, Consumers: 1}
	*s.work.Counters = snapshot.Counters{Published: 1, Delivered: 1 + s.count(6000), Redelivered: s.count(6000)}
}

// rabbitJudge gives a shop's snapshots to the real tracker.
type rabbitJudge struct {
	t       *testing.T
	stage   func(shop)
	tracker *queuewatch.Tracker
}

func rabbitMQ(t *testing.T, stage func(shop)) *rabbitJudge {
	return &rabbitJudge{t, stage, queuewatch.NewTracker(config.DefaultRabbitMQ(&url.URL{}).Verdicts())}
}

func (r *rabbitJudge) system() string { return "rabbitmq" }

func (r *rabbitJudge) next(keepsState bool) judge {
	next := rabbitMQ(r.t, r.stage)
	if keepsState {
		next.tracker.Recall(throughJSON(r.t, r.tracker.Memory()))
	}
	return next
}

func (r *rabbitJudge) check(at time.Duration, into *findings.Source) {
	queue := func(name string, arguments snapshot.QueueSettings, consumers int64) snapshot.Queue {
		return snapshot.Queue{
			QueueID: snapshot.QueueID{VHost: "/", Name: name}, Type: snapshot.Classic, Node: "rabbit@a", Arguments: arguments,
			Policy: &snapshot.QueueSettings{}, Depth: &snapshot.Depth{Consumers: consumers}, BodyBytes: new(int64(0)), Counters: &snapshot.Counters{},
		}
	}
	snap := snapshot.RabbitMQ{
		Version: snapshot.Version{Major: 4, Minor: 2},
		Queues: []snapshot.Queue{
			queue("orders", snapshot.QueueSettings{DeadLetterExchange: new("dlx")}, 1),
			queue("orders.dlq", snapshot.QueueSettings{MaxLength: new(int64(1_000_000))}, 0),
		},
		Topology: snapshot.Topology{Current: true, AllListed: true, VHosts: map[string]snapshot.Exchanges{
			"/": {"dlx": {Type: "fanout", Bindings: []snapshot.Binding{{Destination: "orders.dlq"}}}},
		}},
		Nodes: []snapshot.Node{{Name: "rabbit@a", DiskFree: 1e12, DiskFreeLimit: 50e6}},
	}
	r.stage(shop{&snap.Queues[0], &snap.Queues[1], &snap.Nodes[0], &into.Health, at.Minutes()})
	snap.Health = into.Health
	if verdicts := r.tracker.Judge(snap); snap.Up {
		into.AddRabbitMQ(into.Settings.Flags, verdicts)
	}
}

func rabbitMQStories(t *testing.T) []story {
	tell := func(name string, length time.Duration, stage func(shop), want ...firing) story {
		return story{name: name, length: length, judge: rabbitMQ(t, stage), want: want}
	}
	ticket := func(alert *alerts.Alert, before, by time.Duration, says ...string) firing {
		return firing{alert: alert, before: before, by: by, says: says}
	}
	growing := ticket(alerts.RabbitMQErrorQueueGrowing, 24*m, 26*m)
	return []story{
		tell("healthy", 30*m, func(s shop) { s.handle(600, 0) }),
		tell("a consumer that hung before the exporter met it", 45*m, func(s shop) { s.minutes += 5; s.hangs(2, 100) },
			ticket(alerts.RabbitMQConsumerStuck, 30*m, 43*m, "at least since")),
		tell("a stopped consumer", 130*m, func(s shop) {
			if s.until(2).handle(60, 0); s.minutes > 2 {
				*s.work.Depth, s.work.Counters.Published = snapshot.Depth{Messages: s.count(60) - 120}, s.count(60)
			}
		}, ticket(alerts.RabbitMQConsumerStopped, 125*m, 129*m, "Start the consumer")),
		tell("a flood in which all messages fail is one page, and its tickets wait", 40*m, func(s shop) { s.dead.Arguments.MaxLength = nil; s.handle(0, 2000) },
			ticket(alerts.RabbitMQDeadLetterFlood, poll, 6*m, `queue "orders.dlq" in vhost "/"`, `Every message fails too, in queue "orders"`, "2,000 messages in a minute")),
		tell("a flood that is over leaves no ticket", 45*m, func(s shop) { s.until(8).handle(0, 2000) },
			firing{alert: alerts.RabbitMQDeadLetterFlood, by: 2 * m, still: 13 * m, goneBy: 16 * m}),
		tell("all messages of a quiet queue fail", 30*m, func(s shop) { s.handle(0, 20) }, ticket(alerts.RabbitMQAllMessagesFailing, 5*m, 7*m, "Its depth is 0")),
		tell("a share just under the threshold, and a slow leak", 30*m, func(s shop) { s.handle(960, 40) },
			growing, ticket(alerts.RabbitMQDeadLettersArriving, 0, m)),
		tell("a share just over it", 20*m, func(s shop) { s.handle(940, 60) }, ticket(alerts.RabbitMQDeadLetterShareHigh, 14*m, 17*m, "6% of its messages")),
		tell("returns", 20*m, func(s shop) {
			s.handle(1000, 0)
			s.work.Counters.Redelivered = s.count(30)
			s.work.Counters.Delivered += s.count(30)
		}, ticket(alerts.RabbitMQRedeliveriesHigh, 14*m, 17*m)),
		tell("rejects vanish", 16*m, func(s shop) { s.work.Arguments.DeadLetterExchange = nil; s.handle(6000, 30) }, ticket(alerts.RabbitMQMessagesLost, 0, 15*m)),
		tell("a missing exchange", 12*m, func(s shop) { s.work.Arguments.DeadLetterExchange = new("gone") }, ticket(alerts.RabbitMQDeadLetterLossRisk, 9*m, 11*m, `"gone"`)),
		tell("dead letters are held", 12*m, func(s shop) {
			s.work.Type, *s.work.Depth = snapshot.Quorum, snapshot.Depth{Messages: 9, Withheld: 9, HeldDeadLetters: 9, Consumers: 1}
		}, ticket(alerts.RabbitMQDeadLettersHeld, 9*m, 11*m, "holds 9")),
		tell("unbounded", 12*m, func(s shop) { s.dead.Arguments.MaxLength, s.dead.Depth.Messages = nil, 300 }, ticket(alerts.RabbitMQErrorQueueUnbounded, 9*m, 10*m)),
		tell("three messages are no risk to the disk", 12*m, func(s shop) { s.dead.Arguments.MaxLength, s.dead.Depth.Messages = nil, 3 }),
		tell("an unbounded queue that grows has one ticket", 30*m, func(s shop) { s.dead.Arguments.MaxLength = nil; s.handle(6000, 100) },
			ticket(alerts.RabbitMQErrorQueueUnbounded, 10*m, 12*m)),
		tell("dead letters near their TTL, and expire", 32*m, func(s shop) {
			s.dead.Arguments.MaxLength, s.dead.Arguments.MessageTTL = nil, new(int64(20*60_000))
			if s.minutes >= 1 && s.minutes < 21 {
				s.dead.Depth.Messages = 480
			}
		}, firing{alert: alerts.RabbitMQErrorQueueUnbounded, before: 10 * m, by: 12 * m, still: 15 * m, goneBy: 17 * m},
			firing{alert: alerts.RabbitMQDeadLettersUnhandled, before: 15 * m, by: 17 * m, still: 23 * m, goneBy: 26 * m, says: []string{"480 are unhandled", "TTL takes the first"}}),
		tell("full", 7*m, func(s shop) { s.dead.Arguments.MaxLength, s.dead.Depth.Messages = new(int64(5)), 5 }, ticket(alerts.RabbitMQErrorQueueFull, 4*m, 6*m)),
		tell("heavy", 12*m, func(s shop) { s.dead.Depth.Messages, *s.dead.BodyBytes = 10, 200_000 }, ticket(alerts.RabbitMQErrorQueueHeavyMessages, 9*m, 10*m, "20,000 bytes")),
		tell("a disk fills", 30*m, func(s shop) {
			s.handle(6000, 100)
			*s.dead.BodyBytes = s.count(100_000)
			s.node.DiskFree = s.node.DiskFreeLimit + 200*100_000 - s.count(100_000)
		}, ticket(alerts.RabbitMQErrorQueueFillingDisk, 24*m, 26*m, "174 minutes")),
	}
}

func rabbitMQHoldStories(t *testing.T) []story {
	hang := func(to float64) judge { return rabbitMQ(t, func(s shop) { s.hangs(2, to) }) }
	until := func(still, goneBy time.Duration) []firing {
		return []firing{{alert: alerts.RabbitMQQueueStalled, before: 15 * m, by: 19 * m, still: still, goneBy: goneBy}}
	}
	loop := []firing{{alert: alerts.RabbitMQRedeliveryLoop, before: m, by: 3 * m}}
	return []story{
		{name: "a hang that began before a new pod pages on time", length: 25 * m, judge: hang(100), pods: []newPod{{from: 10 * m, to: 12 * m}}, want: until(0, 0)},
		{name: "a stall outlasts a new pod, until it moves", length: 35 * m, judge: hang(30), pods: []newPod{{from: 20 * m, to: 26 * m}}, want: until(29*m, 31*m)},
		{name: "a stall outlasts the loss of the state, until it moves", length: 45 * m, judge: hang(40), pods: []newPod{{from: 20 * m, to: 22 * m, losesState: true}}, want: until(39*m, 41*m)},
		{name: "a stall outlasts the stop of its consumer", length: 40 * m, judge: rabbitMQ(t, func(s shop) {
			if s.hangs(2, 100); s.minutes > 22 {
				s.work.Depth.Consumers, s.work.Depth.Unacked = 0, 0
			}
		}), want: until(0, 0)},
		{name: "returns that end soon after a new pod raise no ticket", length: 20 * m, pods: []newPod{{from: 7 * m, to: 7 * m}}, judge: rabbitMQ(t, func(s shop) {
			s.handle(1000, 0)
			s.work.Counters.Redelivered = s.until(7).count(30)
			s.work.Counters.Delivered += s.work.Counters.Redelivered
		})},
		{name: "a loop outlasts a new pod and an outage", length: 15 * m, pods: []newPod{{from: 4 * m, to: 5 * m}}, want: loop,
			judge: rabbitMQ(t, func(s shop) { s.loops(); s.health.Up = s.minutes < 6 || s.minutes > 13 })},
	}
}

func TestRabbitMQStories(t *testing.T) {
	t.Parallel()
	ruleChange{}.run(t, slices.Concat(rabbitMQStories(t), rabbitMQHoldStories(t)))
}
