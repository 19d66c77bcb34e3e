package queuewatch

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func (s *simulation) discarded() int64 { return s.verdict("work").Outcomes.Discarded.Total }

func rejectsOneIn(n int, result outcome) func(message) outcome {
	return func(m message) outcome {
		if m.id%n == 0 {
			return result
		}
		return ack
	}
}

func TestLossIsCounted(t *testing.T) {
	for name, stage := range map[string]func(*simulation){
		"all of 5 a second":     func(s *simulation) { s.brisk(250, 5).handle = always(reject) },
		"one in ten of 20":      func(s *simulation) { s.brisk(250, 20).handle = rejectsOneIn(10, reject) },
		"one in 40 of 20":       func(s *simulation) { s.brisk(250, 20).handle = rejectsOneIn(40, reject) },
		"one, in a quiet queue": func(s *simulation) { s.poison(s.brisk(250, 0), reject) },
		"a burst, while the exporter is away": func(s *simulation) {
			s.brisk(250, 0).handle = always(reject)
			s.restartExporter(2 * time.Minute)
			s.publish(300)
		},
		"a burst": func(s *simulation) { s.brisk(250, 0).handle = always(reject); s.publish(1000) },
		"a backlog, by a new consumer": func(s *simulation) {
			s.publish(2000)
			s.run(time.Minute)
			s.start(250, tick, always(reject))
		},
		"a backlog, by a consumer that starts just before a poll": func(s *simulation) {
			s.publish(300)
			s.run(71 * time.Second)
			s.start(250, 0, always(reject))
		},
		"a backlog in a quorum queue with no delivery limit": func(s *simulation) {
			s.withDeliveryLimit(-1)
			s.publish(2000)
			s.run(time.Minute)
			s.start(250, tick, always(reject))
		},
		"a backlog passes the delivery limit, as a job takes 50 of 1,200 and gives back the rest": func(s *simulation) {
			s.withDeliveryLimit(10)
			s.publish(1200)
			s.run(time.Minute)
			w := s.start(unlimited, tick, nil)
			w.backOff = func(int) time.Duration { return 10 * time.Second }
			w.handle = func(message) outcome { return map[bool]outcome{true: crash, false: ack}[w.acks == 50] }
		},
		"half of a backlog that lasts": func(s *simulation) {
			s.start(50, 2*tick, rejectsOneIn(2, reject))
			s.run(time.Minute)
			s.publish(50_000)
		},
		"a delivery limit, amid traffic": func(s *simulation) {
			s.withDeliveryLimit(20)
			s.poison(s.brisk(10, 5), requeue)
		},
		"a delivery limit, again and again": func(s *simulation) {
			s.withDeliveryLimit(20)
			s.brisk(10, 10).handle = rejectsOneIn(100, requeue)
			s.run(3 * time.Minute) // so that those which are still being proven weigh little
		},
		"a delivery limit takes a crashing consumer's whole prefetch": func(s *simulation) {
			s.withDeliveryLimit(20)
			w := s.brisk(10, 0)
			w.backOff = func(int) time.Duration { return 5 * time.Second }
			s.poison(w, crash)
			s.publish(29)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(20) {
				s := newSimulation(seed)
				stage(s)
				s.run(5 * time.Minute)
				if got := s.discarded(); s.gone == 0 || math.Abs(float64(got-s.gone)) > 0.15*float64(s.gone) {
					t.Errorf("seed %d: counted %d of %d", seed, got, s.gone)
				}
			}
		})
	}
}

func TestDeadLettersAreNoLoss(t *testing.T) {
	s := newSimulation(1, to("attic"))
	s.queue("attic")
	s.brisk(10, 5).handle = always(reject)
	s.run(5 * time.Minute)
	if o := s.verdict("work").Outcomes; o.Discarded.Total != 0 || o.Failed.Total < s.gone*85/100 || o.Failed.Total > s.gone {
		t.Errorf("of %d dead letters, %d failed and %d were lost", s.gone, o.Failed.Total, o.Discarded.Total)
	}
}

func TestHealthyQueuesLoseNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawnSimulation(rapid.Uint64().Draw(t, "seed"))
		s.interval = rapid.SampledFrom([]time.Duration{2 * time.Second, 15 * time.Second, 15 * time.Second, time.Minute}).Draw(t, "poll interval")
		if limit := rapid.SampledFrom([]int{0, -1, 20}).Draw(t, "delivery limit"); limit != 0 {
			s.withDeliveryLimit(limit)
		}
		for range rapid.IntRange(1, 3).Draw(t, "workers") {
			s.start(rapid.SampledFrom([]int{1, 10, 250}).Draw(t, "prefetch"), rapid.SampledFrom([]time.Duration{0, tick, time.Second}).Draw(t, "work"),
				failsOnce(rapid.SampledFrom([]int{0, 0, 3}).Draw(t, "failing"), requeue))
		}
		s.onPoll = func(v *Verdict) {
			if v.Outcomes.Discarded.Total > s.gone {
				t.Fatalf("after %s: counted %d of %d", s.now, v.Outcomes.Discarded.Total, s.gone)
			}
		}
		s.run(time.Minute)
		for range rapid.IntRange(1, 12).Draw(t, "events") {
			switch rapid.SampledFrom([]string{"rate", "burst", "restart", "stop", "purge", "all at once"}).Draw(t, "event") {
			case "rate":
				s.perSecond = rapid.SampledFrom([]float64{0, 0.2, 5, 18}).Draw(t, "per second")
			case "burst":
				s.publish(rapid.SampledFrom([]int{5, 250, 2000}).Draw(t, "messages"))
			case "restart":
				s.deploy(4 * time.Second)
			case "stop":
				s.disconnect(s.workers[0], 2*time.Minute)
			case "purge":
				s.front, s.ready = nil, nil
			case "all at once":
				s.takeGiveBackAndPurge(rapid.SampledFrom([]int{5, 250}).Draw(t, "messages"))
			}
			s.run(time.Duration(rapid.IntRange(6, 100).Draw(t, "seconds")) * time.Second)
		}
		s.perSecond = 0
		s.run(5 * time.Minute)
	})
}

// takeGiveBackAndPurge restarts the workers just after a burst, and purges the queue while they are away.
func (s *simulation) takeGiveBackAndPurge(messages int) {
	s.publish(messages)
	s.run(2 * tick)
	for _, w := range s.workers {
		s.disconnect(w, time.Second)
	}
	s.front, s.ready = nil, nil
}

func TestWhatIsTakenGivenBackAndPurgedBetweenTwoPollsIsNoLoss(t *testing.T) {
	for seed := range uint64(20) {
		s := newSimulation(seed)
		s.team(1, unlimited, float64(seed%2), 200*time.Millisecond)
		s.run(time.Duration(seed) * time.Second)
		s.takeGiveBackAndPurge(300)
		if s.run(5 * time.Minute); s.discarded() > 0 {
			t.Errorf("seed %d: counted %d, want 0", seed, s.discarded())
		}
	}
}

func TestStopAndPurgeBetweenTwoPolls(t *testing.T) {
	for seed := range uint64(20) {
		for _, backlog := range []int{250, 4000} {
			for _, away := range []time.Duration{time.Second, never} {
				s := newSimulation(seed)
				w := s.brisk(250, 0)
				w.work = time.Second
				s.publish(backlog)
				s.run(22*time.Second + time.Duration(seed)*time.Second)
				s.disconnect(w, away)
				s.front, s.ready = nil, nil
				if s.run(5 * time.Minute); s.discarded() > 0 {
					t.Errorf("seed %d, a backlog of %d, away for %s: counted %d", seed, backlog, away, s.discarded())
				}
			}
		}
	}
}

func TestAPurgeOfReturnedMessagesAtTheBackIsNoLoss(t *testing.T) {
	for seed := range uint64(20) {
		s := newSimulation(seed)
		s.interval = 2 * time.Second
		s.withDeliveryLimit(-1)
		s.start(1, 0, failsOnce(3, requeue))
		s.run(time.Minute)
		s.publish(2000)
		s.run(8 * time.Second)
		s.ready = nil
		if s.run(2 * time.Minute); s.discarded() > 0 {
			t.Errorf("seed %d: counted %d, want 0", seed, s.discarded())
		}
	}
}

// Messages that failed once and then succeeded leave as many redeliveries as a delivery limit would.
func TestStopAfterRetriesIsNoLossToADeliveryLimit(t *testing.T) {
	for name, stage := range map[string]func(*simulation, *worker){
		"the consumer held more than any poll saw": func(s *simulation, w *worker) {
			s.perSecond = 18
			s.run(time.Minute)
			s.disconnect(w, never)
		},
		"what it gave back is purged": func(s *simulation, w *worker) {
			w.prefetch = 10
			s.publish(2000)
			s.run(2 * time.Minute)
			s.disconnect(w, never)
			s.run(time.Minute)
			s.front, s.ready = nil, nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(20) {
				s := newSimulation(seed)
				s.withDeliveryLimit(20)
				w := s.start(250, tick, failsOnce(3, requeue))
				s.run(time.Minute + time.Duration(seed)*time.Second)
				stage(s, w)
				if s.run(5 * time.Minute); s.discarded() > 0 {
					t.Errorf("seed %d: counted %d, want 0", seed, s.discarded())
				}
			}
		})
	}
}

func TestOnePurgedMessageAmidRetriesIsNoLossToADeliveryLimit(t *testing.T) {
	for seed := range uint64(20) {
		s := newSimulation(seed)
		s.withDeliveryLimit(20)
		s.start(1, time.Second, failsOnce(3, requeue))
		s.start(10, 0, always(ack))
		s.run(time.Minute)
		s.perSecond = 18
		s.run(150 * time.Second)
		s.takeGiveBackAndPurge(0)
		s.perSecond = 0
		s.run(10 * time.Second)
		s.workers[0].handle, s.perSecond = always(ack), 1
		if s.run(3 * time.Minute); s.discarded() > 0 {
			t.Errorf("seed %d: counted %d, want 0", seed, s.discarded())
		}
	}
}

func TestACrashLoopsBacklogIsLostOnlyAsItPassesTheDeliveryLimit(t *testing.T) {
	for seed := range uint64(3) {
		for name, c := range map[string]struct {
			stage func(*simulation, *worker)
			least float64
		}{
			"one message crashes it": {func(s *simulation, w *worker) { w.backOff = kubernetes; s.poison(w, crash) }, 1},
			"any message crashes it": {func(_ *simulation, w *worker) {
				w.work, w.handle, w.backOff = time.Second, always(crash), func(int) time.Duration { return 20 * time.Second }
			}, 0.85},
		} {
			s := newSimulation(seed + 1)
			s.withDeliveryLimit(20)
			c.stage(s, s.brisk(unlimited, 0.5))
			if s.run(110 * time.Minute); s.discarded() > s.gone || float64(s.discarded()) < c.least*float64(s.gone) {
				t.Errorf("%s, seed %d: counted %d of %d", name, seed, s.discarded(), s.gone)
			}
		}
	}
}
