package findings

import (
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/dev/seeded"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/queuewatch"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// estate is a virtual host in which messages move second by second. Each queue reports every 5 s, at a phase of its own.
type estate struct {
	*rand.Rand
	second    int
	queues    []*snapshot.Queue
	exchanges snapshot.Exchanges
	// later holds what happens at a second to come.
	later map[int][]func()
	// publisher is a queue whose consumer publishes on its own channel. The exporter is killed at killedAt, and away for a minute and a quarter.
	publisher string
	killedAt  int
}

// queue declares a queue at its first use.
func (e *estate) queue(name string) *snapshot.Queue {
	if i := slices.IndexFunc(e.queues, func(q *snapshot.Queue) bool { return q.Name == name }); i >= 0 {
		return e.queues[i]
	}
	e.queues = append(e.queues, new(classicQueue("v", name, snapshot.Depth{}, snapshot.Counters{})))
	return e.queues[len(e.queues)-1]
}

// traffic calls handle for each message of this second, at a mean rate, once a consumer has been given it.
func (e *estate) traffic(name string, perSecond float64, handle func(*snapshot.Queue)) {
	q := e.queue(name)
	q.Depth.Consumers = 1
	for range 20 {
		if e.Float64() < perSecond/20 {
			q.Counters.Published++
			q.Counters.Delivered++
			handle(q)
		}
	}
}

func acknowledge(q *snapshot.Queue) { q.Counters.Settled++ }

func (e *estate) inIncident() bool { return e.second > 300 }

// copiesTo acknowledges each message, and during the incident publishes a share of them to an error queue.
func (e *estate) copiesTo(name string, share float64) func(*snapshot.Queue) {
	dead := e.queue(name)
	return func(q *snapshot.Queue) {
		if acknowledge(q); e.inIncident() && e.Float64() < share {
			dead.Counters.Published++
			dead.Depth.Messages++
		}
	}
}

// retries is Dramatiq during the incident: a task that fails is acknowledged, waits in the delay queue, and is published again.
func (e *estate) retries(attempt, failures int) func(*snapshot.Queue) {
	delays := e.queue("default.DQ")
	delays.Depth.Consumers = 1
	return func(q *snapshot.Queue) {
		if acknowledge(q); !e.inIncident() || attempt >= failures {
			return
		}
		delays.Counters.Published++
		delays.Counters.Delivered++
		delays.Depth.Messages++
		delays.Depth.Unacked++
		due := e.second + 15<<attempt/2 + e.IntN(15<<attempt/2)
		e.later[due] = append(e.later[due], func() {
			delays.Counters.Settled++
			delays.Depth.Messages--
			delays.Depth.Unacked--
			q.Counters.Published++
			q.Counters.Delivered++
			e.retries(attempt+1, failures)(q)
		})
	}
}

// routeByKey gives a queue a direct dead-letter exchange, which leads one key to an error queue.
func (e *estate) routeByKey(name string) (dead *snapshot.Queue) {
	e.queue(name).Arguments.DeadLetterExchange = new("dlx")
	e.exchanges["dlx"] = &snapshot.Exchange{Type: "direct", Bindings: []snapshot.Binding{{Key: name, Destination: name + ".dlq"}}}
	e.exchanges["in"] = &snapshot.Exchange{Type: "topic", Bindings: []snapshot.Binding{{Key: "#", Destination: name}}}
	return e.queue(name + ".dlq")
}

// report brings the figures up to date that are due in this second.
func (e *estate) report(reported []snapshot.Queue, seed uint64) []snapshot.Queue {
	for i, q := range e.queues {
		if i == len(reported) {
			reported = append(reported, *q)
		}
		if e.second == 0 || (e.second+2*i+int(seed))%5 == 0 {
			reported[i].Depth = new(*q.Depth)
		}
		if e.second == 0 || (e.second+3*i)%5 == 0 {
			reported[i].Counters = new(*q.Counters)
		}
	}
	return reported
}

// play returns the pages and tickets about failures and loss that came in 25 minutes, as "alert queue: gist", and what was counted as lost.
func play(seed uint64, eachSecond func(*estate)) (seen []string, lost int64) {
	e := &estate{Rand: seeded.Rand(seed), exchanges: snapshot.Exchanges{}, later: map[int][]func(){}}
	tracker, source := queuewatch.NewTracker(config.DefaultRabbitMQ(&url.URL{}).Verdicts()), Source{}
	var reported []snapshot.Queue
	var lostBefore int64
	for ; e.second < 25*60; e.second++ {
		eachSecond(e)
		for _, do := range e.later[e.second] {
			do()
		}
		reported = e.report(reported, seed)
		if e.second%15 != 0 || e.killedAt > 0 && e.second > e.killedAt && e.second <= e.killedAt+60 {
			continue
		}
		previous := source
		source = Source{Health: snapshot.Health{At: time.Unix(1_800_000_000+int64(e.second), 0), Up: true}}
		verdicts := tracker.Judge(snapshot.RabbitMQ{
			Health: source.Health, Queues: slices.Clone(reported), Topology: snapshot.Topology{Current: true, VHosts: map[string]snapshot.Exchanges{"v": e.exchanges}},
		})
		if e.publisher != "" && slices.ContainsFunc(tracker.DueLooks(verdicts), func(v *queuewatch.Verdict) bool { return v.Name == e.publisher }) {
			tracker.Looked(e.queue(e.publisher).QueueID, []snapshot.Holder{{Figures: &snapshot.ChannelFigures{Published: 100}}}, true)
		}
		source.AddRabbitMQ(nil, verdicts)
		source.Conclude(&previous)
		if lost = lostBefore + verdicts[0].Outcomes.Discarded.Total; e.second == e.killedAt && e.second > 0 {
			memory := tracker.Memory()
			tracker, lostBefore = queuewatch.NewTracker(config.DefaultRabbitMQ(&url.URL{}).Verdicts()), lost
			tracker.Recall(memory)
		}
		for _, f := range source.Findings {
			if (f.Severity == Critical || f.Alert == "RabbitMQMessagesLost" || f.Alert == "RabbitMQRedeliveriesHigh") && !source.firesAt(&f).After(source.Health.At) {
				seen = append(seen, f.Alert+" "+f.Queue+": "+f.Gist)
			}
		}
	}
	slices.Sort(seen)
	return slices.Compact(seen), lost
}

// timer is traffic of exactly so many messages a second.
func (e *estate) timer(name string, perSecond int, handle func(*snapshot.Queue)) {
	q := e.queue(name)
	q.Depth.Consumers = 1
	for range perSecond {
		q.Counters.Published++
		q.Counters.Delivered++
		handle(q)
	}
}

// retryQueue gives "q" one with a TTL of 20 s.
func (e *estate) retryQueue() *snapshot.Queue {
	e.queue("q").Arguments = snapshot.QueueSettings{DeadLetterExchange: new(""), DeadLetterKey: new("wait")}
	e.queue("wait").Arguments = snapshot.QueueSettings{MessageTTL: new(int64(20_000)), DeadLetterExchange: new(""), DeadLetterKey: new("q")}
	return e.queue("wait")
}

// goesRound rejects a message into it so many times.
func (e *estate) goesRound(q *snapshot.Queue, times int) {
	retry := e.retryQueue()
	if times == 0 {
		acknowledge(q)
		return
	}
	retry.Depth.Messages++
	e.later[e.second+20] = append(e.later[e.second+20], func() {
		retry.Depth.Messages--
		q.Counters.Delivered++
		e.goesRound(q, times-1)
	})
}

func hangsUntilTheTimeLimit(e *estate) {
	q, retry := e.queue("default"), e.retries(0, 1)
	e.traffic("default", 1, func(q *snapshot.Queue) {
		if !e.inIncident() {
			acknowledge(q)
		} else if q.Depth.Messages++; q.Depth.Unacked < 16 {
			q.Depth.Unacked++
		} else {
			q.Counters.Delivered--
		}
	})
	if e.second%600 == 310 && e.second > 310 {
		for range 8 {
			retry(q)
		}
		clear(e.later) // the copies wait behind the backlog
		q.Depth.Messages, q.Counters.Delivered = q.Depth.Messages-8, q.Counters.Delivered+8
	}
}

func TestWhereFailuresGo(t *testing.T) {
	const failing = "RabbitMQAllMessagesFailing "
	for name, c := range map[string]struct {
		eachSecond func(*estate)
		// want begins each line that is seen, in order.
		want []string
	}{
		"one endpoint of three fails into a shared error queue": {func(e *estate) {
			e.traffic("billing", 1, e.copiesTo("error", 1))
			e.traffic("sales", 1.3, acknowledge)
			e.traffic("shipping", 3, acknowledge)
		}, []string{failing + `billing: Nearly all of its messages fail. Its consumer acknowledges them, and "error" gets a copy`}},
		"a tenth of a busy endpoint fails, as many as a quiet one handles": {func(e *estate) {
			e.traffic("busy", 10, e.copiesTo("error", 0.1))
			e.traffic("quiet", 1, acknowledge)
		}, nil},
		"half of one timer's messages fail, as many as another timer sends": {func(e *estate) {
			e.timer("busy", 1, acknowledge)
			e.timer("busy", 1, e.copiesTo("error", 1))
			e.timer("quiet", 1, acknowledge)
			e.killedAt = 600
		}, nil},
		"all of a timer's messages fail, and its consumer is seen to publish": {func(e *estate) {
			e.timer("busy", 2, acknowledge)
			e.timer("quiet", 1, e.copiesTo("error", 1))
			e.publisher = "quiet"
		}, []string{failing + "quiet"}},
		"three in ten go round a retry queue twice, and finish": {func(e *estate) {
			e.retryQueue()
			e.traffic("q", 0.7, acknowledge)
			e.traffic("q", 0.3, func(q *snapshot.Queue) { e.goesRound(q, 2) })
		}, nil},
		"ten go round a retry queue for ever": {func(e *estate) {
			e.retryQueue()
			if e.traffic("q", 1, acknowledge); e.second == 100 {
				e.timer("q", 10, func(q *snapshot.Queue) { e.goesRound(q, 1000) })
			}
		}, []string{"RabbitMQRedeliveriesHigh q"}},
		"a burst of dead letters comes while the exporter is away": {func(e *estate) {
			e.killedAt = 600
			if dead := e.queue("q.dlq"); e.second == 610 {
				dead.Depth.Messages += 1500
			}
		}, []string{"RabbitMQDeadLetterFlood q.dlq"}},
		"a healthy queue gets the same failures as the error queue": {func(e *estate) {
			e.exchanges["failures"] = &snapshot.Exchange{Type: "fanout", Bindings: []snapshot.Binding{{Destination: "error"}, {Destination: "notify"}}}
			e.traffic("notify", 1, e.copiesTo("error", 1))
		}, nil},
		"a script reads a last-value queue, and puts the value back": {func(e *estate) {
			q := e.queue("latest")
			q.Arguments.MaxLength, q.Depth.Messages = new(int64(1)), 1
			if q.Counters.Published++; e.second%5 == 0 {
				q.Counters.Delivered++
				q.Counters.Fetched++
			}
		}, nil},
		"all tasks go round Dramatiq's delay queue":                     {func(e *estate) { e.traffic("default", 1, e.retries(0, 20)) }, []string{failing + "default"}},
		"Dramatiq's time limit ends eight hung tasks every ten minutes": {hangsUntilTheTimeLimit, []string{"RabbitMQQueueStalled default"}},
		"all tasks are retried once":                                    {func(e *estate) { e.traffic("default", 1, e.retries(0, 1)) }, nil},
		"all tasks are retried twice":                                   {func(e *estate) { e.traffic("default", 1, e.retries(0, 2)) }, nil},
		"a subscriber has always discarded 95%": {func(e *estate) {
			e.traffic("q", 5, func(q *snapshot.Queue) {
				if e.IntN(20) == 0 {
					acknowledge(q)
				}
			})
		}, []string{"RabbitMQMessagesLost q"}},
		"that subscriber begins to discard all": {func(e *estate) {
			e.traffic("q", 5, func(q *snapshot.Queue) {
				if e.IntN(20) == 0 && !e.inIncident() {
					acknowledge(q)
				}
			})
		}, []string{failing + "q: Nearly all of its messages fail. Those that are rejected are deleted", "RabbitMQMessagesLost q"}},
		"a subscriber has always discarded all": {func(e *estate) { e.traffic("q", 5, func(*snapshot.Queue) {}) }, []string{failing + "q", "RabbitMQMessagesLost q"}},
		"Spring republishes every message":      {func(e *estate) { e.traffic("q", 2, e.copiesTo("q.error", 1)) }, []string{failing + "q: Nearly all of its messages fail.$"}},
	} {
		for seed := range uint64(4) {
			got, _ := play(seed, c.eachSecond)
			if !slices.EqualFunc(got, c.want, func(line, want string) bool { return strings.HasPrefix(line+"$", want) }) {
				t.Errorf("%s, seed %d: got %q", name, seed, got)
			}
		}
	}
}

func TestRejectsThatNeverArriveAreLost(t *testing.T) {
	for _, astray := range []float64{0, 0.5, 1} {
		for seed := range uint64(10) {
			var want int64
			_, got := play(seed, func(e *estate) {
				dead := e.routeByKey("q")
				e.killedAt = int(seed%2) * (600 + 30*int(seed))
				e.traffic("q", 2, func(q *snapshot.Queue) {
					switch {
					case !e.inIncident() || e.second > 900 || e.IntN(4) > 0:
						acknowledge(q)
					case e.Float64() < astray:
						want++
					default:
						dead.Depth.Messages++
					}
				})
			})
			if got != want {
				t.Errorf("%.0f%% go astray, seed %d: counted %d of %d", 100*astray, seed, got, want)
			}
		}
	}
}

func TestAFloodsReplayLeavesOlderDeadLettersOut(t *testing.T) {
	const floodAt = 600
	tracker, source := queuewatch.NewTracker(config.DefaultRabbitMQ(&url.URL{}).Verdicts()), Source{}
	for second := int64(0); second <= 2*floodAt; second += 15 {
		previous := source
		source = Source{Health: snapshot.Health{At: time.Unix(second, 0), Up: true}}
		depth := snapshot.Depth{Messages: min(300, 2*second) + 25*max(0, second-floodAt)}
		source.AddRabbitMQ(nil, tracker.Judge(snapshot.RabbitMQ{Health: source.Health, Queues: []snapshot.Queue{classicQueue("v", "q.dlq", depth, snapshot.Counters{})}}))
		source.Conclude(&previous)
	}
	flood := source.Findings[slices.IndexFunc(source.Findings, func(f Finding) bool { return f.Alert == "RabbitMQDeadLetterFlood" })]
	if replay := flood.WayOut[1].Command; !slices.Contains(replay, "--since=1970-01-01T00:09:40Z") {
		t.Errorf("got %q", replay)
	}
}

func TestFailuresBeginAtTheLastPollWithoutOne(t *testing.T) {
	var totals snapshot.Trail
	for i, value := range []float64{0, 4, 4, 4, 19, 34} {
		totals = append(totals, snapshot.Point{At: time.Unix(int64(15*i), 0), Value: value})
	}
	if got := startOfRise(totals, time.Unix(10, 0)).Unix(); got != 45 {
		t.Errorf("got second %d, want 45", got)
	}
}
