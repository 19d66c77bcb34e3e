package queuewatch

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/flow"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// page returns "loop" or the cause of a stall that pages, or "".
func page(v *Verdict) string {
	if v.InLoop() {
		return "loop"
	}
	if wait := v.Stall(); wait != nil && wait.Cause != flow.Slow && wait.Cause != flow.NoConsumer {
		return string(wait.Cause)
	}
	return ""
}

const never = 1000 * time.Hour

// brisk runs healthy traffic for two minutes, and returns the worker.
func (s *simulation) brisk(prefetch int, perSecond float64) *worker {
	s.perSecond = perSecond
	w := s.start(prefetch, 0, always(ack))
	s.run(2 * time.Minute)
	return w
}

// holdingTasksNotDue starts a worker that keeps n messages, as Celery does, and acknowledges all later ones.
func (s *simulation) holdingTasksNotDue(n int) *worker {
	s.publish(n)
	w := s.start(n+4, 0, func(m message) outcome { return map[bool]outcome{true: keep, false: ack}[m.id < n] })
	w.widens = true
	return w
}

// poison makes the worker fail on one more message.
func (s *simulation) poison(w *worker, result outcome) { w.handle = failsOn(s.publish(1), result) }

// deploy restarts each worker in turn.
func (s *simulation) deploy(gap time.Duration) {
	for _, w := range s.workers {
		s.disconnect(w, gap/2)
		s.run(gap)
	}
}

// override changes the settings of the queues that match the pattern.
func (c *cluster) override(queues string, change func(*flow.Settings)) {
	matching := pattern.Must(queues)[0]
	c.settings.FlowOf = func(id snapshot.QueueID) flow.Settings {
		settings := defaults
		if matching.Match(id.Name) {
			change(&settings)
			settings.AlwaysOnByName = settings.AlwaysOn && id.Name == queues
		}
		return settings
	}
}

func alwaysOn(s *flow.Settings) { s.AlwaysOn = true }

// incident's stage ends where the trouble begins. The settings are the defaults.
// It wants what page returns, or "pages" for any page.
type incident struct {
	stage  func(*simulation)
	want   string
	within time.Duration
}

var incidents = map[string]incident{
	"a fast loop":                   {func(s *simulation) { s.poison(s.brisk(1, 5), requeue) }, "loop", 70 * time.Second},
	"a fast loop amid good traffic": {func(s *simulation) { s.poison(s.brisk(250, 10), requeue) }, "loop", 70 * time.Second},
	"every message is requeued":     {func(s *simulation) { s.brisk(250, 5).handle = always(requeue) }, "loop", 105 * time.Second},
	"a loop of 30 s with 10 workers": {func(s *simulation) {
		for range 10 {
			s.start(1, 30*time.Second, failsOn(0, requeue))
		}
		s.publish(1)
	}, "loop", 6 * time.Minute},
	"a retry queue with a TTL of a minute": {func(s *simulation) {
		s.withRetryQueue(time.Minute)
		s.poison(s.brisk(250, 0), reject)
	}, "loop", 7 * time.Minute},
	"a retry queue with a TTL of ten minutes": {func(s *simulation) {
		s.withRetryQueue(10 * time.Minute)
		s.poison(s.brisk(250, 0), reject)
	}, "loop", 52 * time.Minute},
	"every message goes round a retry queue": {func(s *simulation) {
		s.withRetryQueue(time.Minute)
		s.brisk(250, 2).handle = always(reject)
	}, "loop", 14 * time.Minute},
	"a handler hangs": {func(s *simulation) { s.poison(s.brisk(250, 5), hang) }, "blocked", 17 * time.Minute},
	"a handler hangs, and its prefetch takes 8 minutes to fill": {func(s *simulation) { s.poison(s.brisk(250, 0.5), hang) }, "blocked", 16 * time.Minute},
	"a handler hangs, and a node restarts": {func(s *simulation) {
		s.poison(s.brisk(1, 5), hang)
		s.run(5 * time.Minute)
		s.Judge(snapshot.RabbitMQ{})
		s.nextPoll, s.counters = s.now+3*time.Minute, snapshot.Counters{}
	}, "blocked", 11 * time.Minute},
	"a handler hangs, after quiet hours in which it held tasks that were not due": {func(s *simulation) {
		w := s.holdingTasksNotDue(5)
		for range 4 {
			s.run(time.Hour)
			s.publish(1)
		}
		s.run(time.Minute)
		s.poison(w, hang)
		s.publish(430)
	}, "blocked", 17 * time.Minute},
	"failures fill the prefetch":   {func(s *simulation) { s.brisk(10, 1).handle = always(keep) }, "blocked", 17 * time.Minute},
	"hung before the exporter ran": {func(s *simulation) { s.start(1, 0, always(hang)); s.publish(430) }, "stuck", 41 * time.Minute},
	"hung, with a stall_after of its own": {func(s *simulation) {
		s.override("work", func(s *flow.Settings) { s.StallAfter, s.ExactStallAfter = 2*time.Minute, true })
		s.start(1, 0, always(hang))
		s.publish(430)
	}, "blocked", 3 * time.Minute},
	"crashes with Kubernetes' back-off": {func(s *simulation) {
		w := s.brisk(250, 2)
		w.backOff = kubernetes
		s.poison(w, crash)
	}, "crash_loop", 6 * time.Minute},
	"crashes on its only message, after 40 s each time": {func(s *simulation) {
		s.start(1, 40*time.Second, always(crash)).backOff = kubernetes
		s.publish(1)
	}, "crash_loop", 10 * time.Minute},
	"crashes every 20 minutes": {func(s *simulation) {
		w := s.brisk(10, 0.1)
		w.backOff = func(int) time.Duration { return 20 * time.Minute }
		s.poison(w, crash)
	}, "crash_loop", 61 * time.Minute},
	"an always-on consumer stops": {func(s *simulation) {
		s.override("work", alwaysOn)
		s.disconnect(s.brisk(10, 1), never)
	}, "down", 6 * time.Minute},
}

func TestIncidentsPageAndKeepPaging(t *testing.T) {
	for name, c := range joined(incidents, incidentsAtDefaults) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(4) {
				s := newSimulation(seed)
				s.interval = []time.Duration{15 * time.Second, 15 * time.Second, 15 * time.Second, 3 * time.Second}[seed]
				c.stage(s)
				start, got := s.now, ""
				s.onPoll = func(v *Verdict) {
					if got != "" && (got != "stuck" || c.want == got) && page(v) == "" {
						t.Fatalf("seed %d: the page ended after %s: %+v", seed, s.now-start, v.Flow.Wait)
					}
					if got == "" || got == "stuck" { // a ticket may come first
						got = page(v)
					}
				}
				if s.run(c.within); got != c.want && (c.want != "pages" || got == "" || got == "stuck") {
					t.Fatalf("seed %d: got %q after %s, want %q: %+v, %+v", seed, got, c.within, c.want, s.verdict("work").Flow.Wait, s.verdict("work").Circling())
				}
				s.run(15 * time.Minute)
			}
		})
	}
}

// lookAlikes are healthy, or at most a ticket. Each runs for 50 more minutes after its function returns.
var lookAlikes = map[string]func(*simulation){
	"a rolling deploy with a prefetch of 250": func(s *simulation) {
		for range 10 {
			s.start(250, 2*time.Second, always(ack))
		}
		s.publish(10_000)
		s.run(time.Minute)
		s.deploy(10 * time.Second)
		s.deploy(30 * time.Second)
	},
	"a deploy of workers that hold tasks which are not due": func(s *simulation) {
		for range 6 {
			s.start(1000, 0, always(keep))
		}
		s.publish(200)
		s.run(time.Minute)
		s.deploy(time.Minute)
	},
	"a worker that collects tasks which are not due, and is away for ten minutes": func(s *simulation) {
		s.perSecond = 0.1
		w := s.start(100_000, 0, always(keep))
		s.run(time.Hour)
		s.disconnect(w, 10*time.Minute)
	},
	"jobs of 20 minutes that come one at a time, and then many at once": func(s *simulation) {
		s.start(1, 20*time.Minute, always(ack))
		for range 4 {
			s.publish(1)
			s.run(30 * time.Minute)
		}
		s.publish(10)
	},
	"a deploy within the ten minutes that a message takes": func(s *simulation) {
		for range 5 {
			s.start(1, 10*time.Minute, always(ack))
		}
		s.publish(100)
		s.run(4 * time.Minute)
		s.deploy(time.Minute)
	},
	"workers that are recycled after five messages": func(s *simulation) {
		s.publish(20_000)
		handled := 0
		s.start(250, 200*time.Millisecond, func(message) outcome {
			if handled++; handled%6 == 0 {
				return crash
			}
			return ack
		})
	},
	"three in ten fail once":   func(s *simulation) { s.brisk(10, 10).handle = failsOnce(3, requeue) },
	"every message fails once": func(s *simulation) { s.brisk(10, 10).handle = failsOnce(10, requeue) },
	"one slow turn among ten good": func(s *simulation) {
		s.perSecond = 10
		s.start(1, time.Second, failsOn(0, requeue))
		s.run(time.Second)
		s.start(1, tick, failsOn(0, requeue))
	},
	"every message is retried once": func(s *simulation) {
		s.withRetryQueue(time.Minute)
		s.brisk(10, 10).handle = failsOnce(10, reject)
	},
	"one message is retried five times": func(s *simulation) {
		s.withRetryQueue(time.Minute)
		s.brisk(10, 0).handle = func(m message) outcome { return map[bool]outcome{true: reject, false: ack}[m.deliveries <= 5] }
		s.publish(1)
	},
	"failures that a delivery limit ends, minutes apart": func(s *simulation) {
		s.withDeliveryLimit(20)
		s.brisk(10, 0).handle = always(requeue)
		for range 10 {
			s.publish(1)
			s.run(2 * time.Minute)
		}
	},
	"a backlog is rejected, slowly":      func(s *simulation) { s.start(10, time.Minute, always(reject)); s.publish(1000) },
	"a batch every 20 minutes":           func(s *simulation) { s.start(100, 20*time.Minute, always(ack)); s.publish(1000); s.run(time.Hour) },
	"a backlog that nobody has consumed": func(s *simulation) { s.perSecond = 1 },
	"a consumer that returns after two hours": func(s *simulation) {
		w := s.brisk(10, 0.1)
		w.work = time.Minute
		s.disconnect(w, 2*time.Hour)
		s.run(2 * time.Hour)
	},
	"an always-on consumer that is deployed while it is slow": func(s *simulation) {
		s.override("work", alwaysOn)
		s.start(1, 8*time.Minute, always(ack))
		s.publish(100)
		s.run(7 * time.Minute)
		s.deploy(2 * time.Minute)
	},
}

func TestLookAlikesNeverPage(t *testing.T) {
	for name, stage := range joined(lookAlikes, lookAlikesAtDefaults) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(4) {
				s := newSimulation(seed)
				s.interval = []time.Duration{15 * time.Second, 15 * time.Second, time.Minute, 3 * time.Second}[seed]
				s.onPoll = func(v *Verdict) {
					if page(v) != "" {
						t.Fatalf("seed %d: %s after %s: %+v, %+v", seed, page(v), s.now, v.Flow.Wait, v.Circling())
					}
				}
				stage(s)
				s.run(50 * time.Minute)
			}
		})
	}
}

// At these seeds, chance gives a healthy queue the depths of an incident.
func TestChanceIsNoWitness(t *testing.T) {
	const slow, recycled = "a worker becomes slow, and three in ten fail once", "workers that are nearly always busy begin to be recycled"
	for _, c := range []struct {
		story       string
		round, seed uint64
		interval    time.Duration
	}{
		{slow, 110, 77, time.Minute}, {slow, 229, 77, 15 * time.Second}, {slow, 0, 1358995347, 15 * time.Second},
		{recycled, 88, 77, 15 * time.Second}, {recycled, 729, 77, 15 * time.Second},
		{recycled, 3, 245907290, 3 * time.Second}, {recycled, 2, 4024790484, time.Minute},
		{"a consumer that acknowledges by count, when traffic falls", 3, 3172378227, 3 * time.Second},
		{"failures that a delivery limit ends, minutes apart", 2, 887144461, time.Minute},
		{"failures that a delivery limit ends, minutes apart", 2, 1037183179, time.Minute},
		{"workers that are replaced every minute, and hand back nothing", 2, 2891045439, time.Minute},
		{"busy workers that are replaced every 70 s", 2, 1245570345, time.Minute},
		{"a busy worker is killed every five minutes, and is back in one", 2, 1245570345, time.Minute},
	} {
		s := simulate(rand.New(rand.NewPCG(c.round, c.seed)))
		s.interval, s.onPoll = c.interval, func(v *Verdict) {
			if page(v) != "" {
				t.Fatalf("%+v: %s after %s", c, page(v), s.now)
			}
		}
		joined(lookAlikes, lookAlikesAtDefaults)[c.story](s)
		s.run(50 * time.Minute)
	}
}

// At these seeds a poll falls between a worker's death and its return.
func TestASlowCrashLoopKeepsCountOfItsDeaths(t *testing.T) {
	c := incidentsAtDefaults["a task gets its worker killed in six minutes"]
	for _, seed := range []uint64{501398060, 1688358990} {
		s := simulate(rand.New(rand.NewPCG(3, seed)))
		s.interval = 3 * time.Second
		c.stage(s)
		if s.run(c.within); page(s.verdict("work")) != c.want {
			t.Errorf("seed %d: the wait is %+v", seed, s.verdict("work").Flow.Wait)
		}
	}
}

func TestOnlyAConsumerThatStoppedIsATicket(t *testing.T) {
	s := newSimulation(1)
	s.publish(10)
	if s.run(time.Hour); s.verdict("work").Flow.Wait != nil {
		t.Errorf("a queue that never had a consumer waits: %+v", s.verdict("work").Flow.Wait)
	}
	s.disconnect(s.brisk(10, 1), never)
	if s.run(4 * time.Minute); s.verdict("work").Stall() != nil {
		t.Error("stalled before stall-after")
	}
	if s.run(2 * time.Minute); s.verdict("work").Stall() == nil || s.verdict("work").Stall().Cause != flow.NoConsumer {
		t.Errorf("the stall is %+v", s.verdict("work").Stall())
	}
}

func TestAlwaysOnCoversOnlyAnErrorQueueThatIsNamedOrWasConsumed(t *testing.T) {
	for _, c := range []struct {
		pattern     string
		consumedFor time.Duration
		want        string
	}{
		{"payments*", 0, ""},
		{"payments*", time.Minute, ""}, // a shovel that replays it
		{"payments*", 10 * time.Minute, "down"},
		{"payments.dlq", 0, "down"},
	} {
		cluster := newCluster()
		cluster.override(c.pattern, alwaysOn)
		cluster.queue("payments", consumed, to("payments.dlq"))
		dead := cluster.queue("payments.dlq", consumed)
		for range c.consumedFor / time.Minute {
			cluster.poll(time.Minute)
		}
		*dead.Depth = snapshot.Depth{Messages: 1}
		for range 10 {
			cluster.poll(time.Minute)
		}
		if got := page(cluster.verdict("payments.dlq")); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
