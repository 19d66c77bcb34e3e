package queuewatch

import (
	"maps"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/flow"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// These stories have clients at their own defaults. For most, that is an unlimited prefetch, so that no message is ever ready.
const unlimited = 0

func joined[V any](a, b map[string]V) map[string]V {
	all := maps.Clone(a)
	maps.Copy(all, b)
	return all
}

// team runs some workers on healthy traffic for three minutes, and returns the last.
func (s *simulation) team(workers, prefetch int, perSecond float64, work time.Duration) (last *worker) {
	for range workers {
		last = s.start(prefetch, work, always(ack))
	}
	s.perSecond = perSecond
	s.run(3 * time.Minute)
	return last
}

// after does something once, after a time.
func (s *simulation) after(d time.Duration, do func()) {
	at, earlier := s.now+d, s.onTick
	s.onTick = func() {
		if earlier != nil {
			earlier()
		}
		if s.now == at {
			do()
		}
	}
}

// every does something again and again, until the test ends.
func (s *simulation) every(period time.Duration, do func()) {
	start := s.now
	s.onTick = func() {
		if (s.now-start)%period == period-tick {
			do()
		}
	}
}

// kills makes each worker's process die a while after it gets one message, and work on the others until then.
func (s *simulation) kills(after time.Duration) {
	id := s.publish(1)
	var doomed *worker
	var diesAt time.Duration
	for _, w := range s.workers {
		w.handle = func(m message) outcome {
			if m.id != id {
				return ack
			}
			doomed, diesAt = w, s.now+after
			return keep
		}
	}
	s.onTick = func() {
		if doomed != nil && s.now >= diesAt {
			doomed.crashes++
			s.disconnect(doomed, doomed.backOff(doomed.crashes))
			doomed = nil
		}
	}
}

// blocksEach publishes a message on which any worker hangs, until the broker drops it after a time. It is back in 5 s.
func (s *simulation) blocksEach(dropAfter time.Duration) {
	id := s.publish(1)
	for _, w := range s.workers {
		w.handle = failsOn(id, hang)
	}
	s.dropsBlocked(dropAfter, 5*time.Second)
}

// countsToAHundred starts a worker that acknowledges each hundred messages, and runs it on brisk traffic.
func (s *simulation) countsToAHundred() *worker {
	w := s.start(unlimited, 0, always(keep))
	s.perSecond, s.onTick = 2, func() {
		if len(w.kept) >= 100 {
			s.flush(w)
		}
	}
	s.run(10 * time.Minute)
	return w
}

// requeuesAfter makes a brisk worker give one message back again and again, while it goes on with the others.
func (s *simulation) requeuesAfter(turn time.Duration) {
	w := s.brisk(unlimited, 1)
	s.poison(w, keep)
	s.every(turn, func() { s.giveBack(w.kept); w.kept = nil })
}

// keepInHand publishes a message whenever a worker has finished one, and runs for ten minutes.
func (s *simulation) keepInHand(w *worker, n int) *worker {
	s.onTick = func() { s.publish(max(0, n-len(w.buffer)-len(s.ready))) }
	s.run(10 * time.Minute)
	return w
}

// dropsBlocked drops any worker that has been busy with one message for a time.
func (s *simulation) dropsBlocked(after, away time.Duration) {
	s.onTick = func() {
		for _, w := range s.workers {
			if w.busy && s.now-w.busyUntil >= after {
				s.disconnect(w, away)
			}
		}
	}
}

var incidentsAtDefaults = map[string]incident{
	"a hang with an unlimited prefetch": {func(s *simulation) { s.poison(s.brisk(unlimited, 2), hang) }, "blocked", 17 * time.Minute},
	"a hang with an unlimited prefetch, whose depth stands still for a minute": {func(s *simulation) {
		s.poison(s.brisk(unlimited, 2), hang)
		s.after(6*time.Minute, func() { s.depthStaleUntil = s.now + time.Minute })
	}, "blocked", 17 * time.Minute},
	"a hang with an unlimited prefetch, and no more traffic": {func(s *simulation) {
		s.poison(s.brisk(unlimited, 2), hang)
		s.perSecond = 0
	}, "blocked", 17 * time.Minute},
	"a hang with an unlimited prefetch, and a message a minute": {func(s *simulation) {
		w := s.brisk(unlimited, 1.0/60)
		s.run(5 * time.Minute)
		s.poison(w, hang)
	}, "blocked", 17 * time.Minute},
	"a hang with a prefetch of 1, and nothing behind it": {func(s *simulation) {
		s.poison(s.brisk(1, 2), hang)
		s.perSecond = 0
	}, "blocked", 17 * time.Minute},
	"a hang with a prefetch that takes 67 minutes to fill": {func(s *simulation) { s.poison(s.brisk(2000, 0.5), hang) }, "blocked", 73 * time.Minute},
	"one message blocks each of four workers in turn, until its heartbeats are missed": {func(s *simulation) {
		s.team(4, unlimited, 2, 0)
		s.blocksEach(150 * time.Second)
	}, "pages", 25 * time.Minute},
	"consumer_timeout hands the message on to the next of four workers": {func(s *simulation) {
		s.team(4, unlimited, 2, 0)
		s.blocksEach(22 * time.Minute)
	}, "blocked", 18 * time.Minute},
	"a consumer that acknowledges by count hangs": {func(s *simulation) { s.countsToAHundred().handle = always(hang) }, "blocked", 18 * time.Minute},
	"a worker hangs that has been given its messages twenty at a time": {func(s *simulation) {
		s.depthPhase, s.counterPhase = 16*tick, 4*time.Second // the depth meets it at work, and the counters when it is done
		w := s.start(unlimited, 2*tick, always(ack))
		s.every(10*time.Second, func() { s.publish(20) })
		s.run(5*time.Minute + 5*time.Second)
		s.onTick = nil
		s.poison(w, hang)
	}, "blocked", 17 * time.Minute},
	"a worker that always has five messages in hand hangs": {func(s *simulation) {
		s.keepInHand(s.start(unlimited, time.Second, always(ack)), 5).handle = always(hang)
	}, "blocked", 17 * time.Minute},
	"a worker that always has five slow messages in hand hangs": {func(s *simulation) {
		s.keepInHand(s.start(unlimited, 25*time.Second, always(ack)), 5).handle = always(hang)
	}, "blocked", 17 * time.Minute},
	"a prompt worker comes to have its prefetch always full, and hangs": {func(s *simulation) {
		w := s.brisk(2, 1)
		w.work, s.perSecond = time.Second, 0
		s.keepInHand(w, 2).handle = always(hang)
	}, "blocked", 17 * time.Minute},
	"one of four workers hangs, at a message a minute": {func(s *simulation) {
		w := s.team(4, unlimited, 1.0/60, 0)
		s.run(10 * time.Minute)
		w.handle = always(hang)
	}, "blocked", 22 * time.Minute},
	"a task gets its worker killed in six minutes": {func(s *simulation) { s.brisk(unlimited, 2); s.kills(6 * time.Minute) }, "crash_loop", 45 * time.Minute},
	"a blocked callback is dropped while the exporter is away": {func(s *simulation) {
		s.poison(s.brisk(unlimited, 0.5), hang)
		s.after(150*time.Second, func() { s.disconnect(s.workers[0], never) })
		s.run(45 * time.Second)
		s.restartExporter(2 * time.Minute)
	}, "blocked", 8 * time.Minute},
	"one message is requeued three times a second, amid one good one": {func(s *simulation) { s.requeuesAfter(300 * time.Millisecond) }, "loop", 11 * time.Minute},
	"one task kills its child process every 3 s, amid good ones":      {func(s *simulation) { s.requeuesAfter(3 * time.Second) }, "loop", 11 * time.Minute},
	"all of four workers hang": {func(s *simulation) {
		s.team(4, unlimited, 4, 0)
		for _, w := range s.workers {
			w.handle = always(hang)
		}
	}, "blocked", 17 * time.Minute},
	"one of four workers hangs":                        {func(s *simulation) { s.team(4, unlimited, 2, 0).handle = always(hang) }, "blocked", 18 * time.Minute},
	"one of two workers hangs":                         {func(s *simulation) { s.team(2, unlimited, 0.2, tick).handle = always(hang) }, "blocked", 18 * time.Minute},
	"one of four busy workers hangs":                   {func(s *simulation) { s.team(4, unlimited, 6, 400*time.Millisecond).handle = always(hang) }, "blocked", 18 * time.Minute},
	"one of twenty workers hangs":                      {func(s *simulation) { s.team(20, unlimited, 10, tick).handle = always(hang) }, "blocked", 18 * time.Minute},
	"one of four workers hangs, with a prefetch of 10": {func(s *simulation) { s.team(4, 10, 2, 0); s.workers[0].handle = always(hang) }, "stuck", 18 * time.Minute},
	"one of four workers hangs behind a backlog": {func(s *simulation) {
		w := s.team(4, 10, 0, time.Second)
		s.publish(20_000)
		s.run(20 * time.Minute)
		w.handle = always(hang)
	}, "stuck", 26 * time.Minute},
	"one message is never acknowledged": {func(s *simulation) { s.poison(s.brisk(unlimited, 2), keep) }, "stuck", 18 * time.Minute},
	"one message is never acknowledged by a busy worker": {func(s *simulation) {
		s.timeout = 30 * time.Minute
		w := s.team(1, unlimited, 2, 200*time.Millisecond)
		s.run(30 * time.Minute) // it takes that long to be sure that it comes down to holding nothing
		s.poison(w, keep)
	}, "stuck", 27 * time.Minute},
	"prefetched tasks near consumer_timeout": {func(s *simulation) {
		s.timeout = 30 * time.Minute
		s.start(100, 2*time.Minute, always(ack))
		s.publish(300)
	}, "stuck", 27 * time.Minute},
	"a blocked callback misses its heartbeats": {func(s *simulation) {
		w := s.brisk(unlimited, 0.5)
		s.poison(w, hang)
		s.after(2*time.Minute, func() { s.disconnect(w, never) })
	}, "blocked", 10 * time.Minute},
	"a blocked callback with room in its prefetch misses its heartbeats": {func(s *simulation) {
		w := s.brisk(250, 0.5)
		w.blocks = true
		s.poison(w, hang)
		s.after(2*time.Minute, func() { s.disconnect(w, never) })
	}, "blocked", 10 * time.Minute},
	"consumer_timeout evicts a hung consumer with room in its prefetch, and it comes back": {func(s *simulation) {
		s.timeout = 30 * time.Minute
		w := s.brisk(250, 0.05)
		s.poison(w, hang)
		s.after(30*time.Minute+20*time.Second, func() { s.disconnect(w, time.Second) })
	}, "blocked", 32 * time.Minute},
	"a blocked callback misses its heartbeats, again and again": {func(s *simulation) {
		w := s.brisk(unlimited, 0.5)
		s.poison(w, hang)
		s.every(3*time.Minute, func() { s.disconnect(w, 5*time.Second) })
	}, "pages", 17 * time.Minute},
	"consumer_timeout evicts a consumer whose habit is unknown": {func(s *simulation) {
		s.timeout, s.perSecond = 30*time.Minute, 0.5
		s.run(time.Minute)
		w := s.start(unlimited, 0, always(hang))
		s.after(30*time.Minute+20*time.Second, func() { s.disconnect(w, never) })
	}, "blocked", 33 * time.Minute},
	"consumer_timeout returns a hung consumer's messages, and a TTL drops them": {func(s *simulation) {
		ttl(s.work)
		w := s.brisk(unlimited, 0.5)
		s.poison(w, hang)
		s.after(20*time.Minute, func() { s.disconnect(w, never); s.front, s.perSecond = nil, 0 })
	}, "blocked", 17 * time.Minute},
	"a worker panics 2 s after each start": {func(s *simulation) { s.brisk(unlimited, 2); s.kills(2 * time.Second) }, "pages", 15 * time.Minute},
	"a worker panics 2 s after each start, with Kubernetes' back-off": {func(s *simulation) {
		w := s.brisk(unlimited, 0.5)
		w.backOff = kubernetes
		s.kills(2 * time.Second)
	}, "crash_loop", 16 * time.Minute},
	"a task gets each of three workers killed in turn": {func(s *simulation) {
		s.team(3, unlimited, 2, 0)
		s.kills(15 * time.Second)
	}, "crash_loop", 15 * time.Minute},
	"a task gets its worker killed in 15 s": {func(s *simulation) { s.brisk(4, 2); s.kills(15 * time.Second) }, "crash_loop", 15 * time.Minute},
	"a task gets its worker killed in 50 s": {func(s *simulation) { s.brisk(unlimited, 0.5); s.kills(50 * time.Second) }, "crash_loop", 15 * time.Minute},
}

var lookAlikesAtDefaults = map[string]func(*simulation){
	"a brisk Celery worker gets only delayed tasks for a night": func(s *simulation) {
		w := s.brisk(1000, 1)
		w.handle, w.widens, s.perSecond, s.timeout = always(keep), true, 0.1, 30*time.Minute
	},
	"a Celery worker gets its first delayed tasks, and is soon stopped": func(s *simulation) {
		w := s.brisk(1000, 1)
		w.handle, w.widens = always(keep), true
		s.after(80*time.Second, func() { s.disconnect(w, never) })
	},
	"a Celery worker holds delayed tasks, and works on others": func(s *simulation) {
		s.timeout = 30 * time.Minute
		w := s.brisk(1000, 1)
		w.handle, w.widens = rejectsOneIn(50, keep), true
	},
	"a message is requeued four times, 100 s apart": func(s *simulation) {
		w := s.brisk(1, 1)
		s.perSecond = 0
		s.run(time.Second)
		w.work, w.handle = 100*time.Second, func(m message) outcome { return map[bool]outcome{true: requeue, false: ack}[m.deliveries <= 4] }
		s.publish(1)
	},
	"a worker with room to spare holds delayed tasks": func(s *simulation) { s.brisk(8000, 0.2).handle = always(keep) },
	"that worker is stopped after two minutes": func(s *simulation) {
		w := s.brisk(8000, 0.2)
		w.handle = always(keep)
		s.after(2*time.Minute, func() { s.disconnect(w, never) })
	},
	"that worker is stopped after ten minutes": func(s *simulation) {
		w := s.brisk(8000, 0.2)
		w.handle = always(keep)
		s.after(10*time.Minute, func() { s.disconnect(w, never) })
	},
	"that worker has held such tasks before, and is stopped while the exporter is away": func(s *simulation) {
		w := s.brisk(8000, 0.2)
		w.handle = always(keep)
		s.run(200 * time.Second)
		s.flush(w)
		w.handle = always(ack)
		s.run(2 * time.Hour)
		w.handle = always(keep)
		s.run(40 * time.Second)
		s.restartExporter(5 * time.Minute)
		s.after(4*time.Minute, func() { s.disconnect(w, never) })
	},
	"a Celery worker holds a delayed task, and is deployed every six minutes": func(s *simulation) {
		w := s.brisk(1000, 1)
		w.widens = true
		s.poison(w, keep)
		s.every(6*time.Minute, func() { s.disconnect(w, 5*time.Second) })
	},
	"a worker that always has three in hand is deployed every five minutes": func(s *simulation) {
		w := s.keepInHand(s.start(unlimited, time.Second, always(ack)), 3)
		for i := range 9 {
			s.after(time.Duration(i+1)*(5*time.Minute+5*time.Second), func() { s.disconnect(w, 3*time.Second) })
		}
	},
	"one of four workers is stopped": func(s *simulation) { s.disconnect(s.team(4, unlimited, 2, 200*time.Millisecond), never) },
	"one of four workers is dropped in a long job, and comes back": func(s *simulation) {
		w := s.team(4, unlimited, 2, 0)
		w.handle = always(hang)
		s.after(150*time.Second, func() { w.handle = always(ack); s.disconnect(w, time.Minute) })
	},
	"a batch consumer with an unlimited prefetch": func(s *simulation) { s.batches(s.start(unlimited, 0, always(keep)), 20*time.Minute) },
	"four batch consumers": func(s *simulation) {
		for range 4 {
			s.start(unlimited, 0, always(keep))
		}
		s.perSecond = 2
		turn := 0
		s.every(4*time.Minute, func() { s.flush(s.workers[turn%4]); turn++ })
	},
	"a consumer that acknowledges by count, when traffic falls": func(s *simulation) { s.countsToAHundred(); s.perSecond = 0.06 },
	"that consumer is stopped": func(s *simulation) {
		w := s.countsToAHundred()
		s.perSecond = 0.02
		s.run(4 * time.Minute)
		s.disconnect(w, never)
	},
	"workers that are nearly always busy begin to be recycled": func(s *simulation) {
		s.team(2, unlimited, 7, 200*time.Millisecond)
		s.run(10 * time.Minute)
		turn := 0
		s.every(70*time.Second, func() { s.disconnect(s.workers[turn%2], 3*time.Second); turn++ })
	},
	"a busy worker is killed every five minutes, and is back in one": func(s *simulation) {
		w := s.team(1, unlimited, 1, 700*time.Millisecond)
		s.every(5*time.Minute, func() { s.disconnect(w, time.Minute) })
	},
	"a worker becomes slow, and three in ten fail once": func(s *simulation) {
		w := s.brisk(unlimited, 2)
		w.work, w.handle = 300*time.Millisecond, failsOnce(3, requeue)
	},
	"a clean stop":                func(s *simulation) { s.disconnect(s.team(1, unlimited, 2, 200*time.Millisecond), never) },
	"a clean stop amid a backlog": func(s *simulation) { s.disconnect(s.team(1, unlimited, 2, 2*time.Second), never) },
	"a slow worker is stopped mid-job": func(s *simulation) {
		w := s.team(1, unlimited, 0.02, 4*time.Minute)
		s.run(32 * time.Minute)
		s.disconnect(w, never)
	},
	"busy workers": func(s *simulation) { s.team(4, unlimited, 10, 300*time.Millisecond) },
	"a job of 10 minutes among quick ones": func(s *simulation) {
		w := s.team(4, unlimited, 2, 0)
		w.handle = always(hang)
		s.after(10*time.Minute, func() { w.handle = always(ack) })
	},
	"workers that are replaced every minute, and hand back nothing": func(s *simulation) {
		w := s.brisk(unlimited, 2)
		s.every(time.Minute, func() { s.disconnect(w, 5*time.Second) })
	},
	"busy workers that are replaced every 70 s": func(s *simulation) {
		w := s.team(1, 4, 1, 600*time.Millisecond)
		s.every(70*time.Second, func() { s.disconnect(w, 3*time.Second) })
	},
	"a script peeks at a queue that has never had a consumer": func(s *simulation) {
		s.publish(3)
		s.every(time.Second, func() { s.counters.Delivered++; s.counters.Fetched++; s.counters.Redelivered = s.counters.Fetched - 1 })
	},
	"jobs poll through a retry queue ten times each": func(s *simulation) {
		s.withRetryQueue(10 * time.Second)
		s.brisk(unlimited, 0.1).handle = func(m message) outcome { return map[bool]outcome{true: reject, false: ack}[m.deliveries <= 10] }
	},
	"those jobs begin while the retry queue has no statistics": func(s *simulation) {
		s.withRetryQueue(10 * time.Second)
		lobby := s.retry
		s.retry, lobby.Depth, lobby.Counters = &snapshot.Queue{Depth: &snapshot.Depth{}}, nil, nil
		s.after(80*time.Second, func() { lobby.Depth, lobby.Counters = s.retry.Depth, &snapshot.Counters{} })
		s.start(unlimited, 0, func(m message) outcome { return map[bool]outcome{true: reject, false: ack}[m.deliveries <= 10] })
		s.publish(20)
	},
	"one job polls through a retry queue ten times": func(s *simulation) {
		s.withRetryQueue(20 * time.Second)
		s.brisk(unlimited, 0).handle = func(m message) outcome { return map[bool]outcome{true: reject, false: ack}[m.deliveries <= 10] }
		s.publish(1)
	},
}

// batches gives a worker a message a second, and has it acknowledge them together.
func (s *simulation) batches(w *worker, every time.Duration) {
	s.perSecond = 1
	s.every(every, func() { s.flush(w) })
}

func (s *simulation) flush(w *worker) {
	s.counters.Settled, w.acks, w.kept = s.counters.Settled+int64(len(w.kept)), w.acks+int64(len(w.kept)), nil
}

func TestThePageNamesTheHungWorkerAndEndsWhenItIsReplaced(t *testing.T) {
	s := newSimulation(1)
	s.team(4, unlimited, 2, 0)
	hung := s.workers[2]
	hung.handle = always(hang)
	s.run(18 * time.Minute)
	if w := s.verdict("work").Stall(); w == nil || w.Sign != flow.OneConsumer || w.Suspect.Host != "worker-2" {
		t.Fatalf("the stall is %+v", w)
	}
	hung.handle = always(ack)
	s.disconnect(hung, 5*time.Second)
	if s.run(2 * time.Minute); s.verdict("work").Stall() != nil {
		t.Errorf("the stall goes on: %+v", s.verdict("work").Stall())
	}
}

func TestOneOfFourWorkersThatIsDroppedPagesUntilItIsReplaced(t *testing.T) {
	for seed := range uint64(4) {
		s := newSimulation(seed)
		w := s.team(4, unlimited, 2, 0)
		w.handle = always(hang)
		s.dropsBlocked(130*time.Second, never)
		if s.run(9 * time.Minute); page(s.verdict("work")) != "blocked" || s.verdict("work").Stall().Suspect.Host != "worker-3" {
			t.Fatalf("seed %d: the stall is %+v", seed, s.verdict("work").Stall())
		}
		w.handle, w.backAt = always(ack), 0
		if s.run(time.Minute); s.verdict("work").Stall() != nil {
			t.Errorf("seed %d: the stall goes on: %+v", seed, s.verdict("work").Stall())
		}
	}
}

func TestWhoeverPeeksAtAQuorumQueueIsNoConsumer(t *testing.T) {
	c := newCluster()
	q := c.queue("audit")
	for i := range int64(60) {
		*q.Depth, *q.Counters = snapshot.Depth{Messages: 3}, snapshot.Counters{Published: 3, Delivered: 1 + i, Fetched: 1 + i, Redelivered: i}
		if i == 5 {
			q.Depth.Consumers, q.Depth.Unacked = 1, 1
		}
		c.poll(15 * time.Second)
	}
	if wait := c.verdict("audit").Flow.Wait; wait != nil {
		t.Errorf("it waits: %+v", wait)
	}
}

func TestHealthyConsumersAreNotLookedAt(t *testing.T) {
	for name, stage := range map[string]func(*simulation){
		"prompt":    func(s *simulation) { s.team(4, unlimited, 8, 0) },
		"half busy": func(s *simulation) { s.team(4, unlimited, 8, 100*time.Millisecond) },
		"busy":      func(s *simulation) { s.team(4, unlimited, 8, 300*time.Millisecond) },
		"a backlog": func(s *simulation) { s.team(4, 10, 0, time.Second); s.publish(20_000) },
		"a slow line": func(s *simulation) {
			s.team(2, 1, 0.03, time.Minute)
			s.publish(30)
			s.run(10 * time.Minute)
			s.looks = 0
		},
		// Their first jobs are looked at, since nothing is known of them.
		"slow jobs": func(s *simulation) { s.team(4, 1, 0.015, 200*time.Second); s.run(10 * time.Minute); s.looks = 0 },
	} {
		for seed := range uint64(4) {
			s := newSimulation(seed)
			stage(s)
			if s.run(time.Hour); s.looks > 0 {
				t.Errorf("%s, seed %d: %d looks", name, seed, s.looks)
			}
		}
	}
}

func TestTheOldestMessageIsKnownToWithinTwoPolls(t *testing.T) {
	for name, c := range map[string]struct {
		stage func(*simulation)
		age   time.Duration
	}{
		"healthy":                       {func(s *simulation) { s.brisk(unlimited, 2) }, 0},
		"held":                          {func(s *simulation) { s.poison(s.brisk(unlimited, 2), hang) }, 10 * time.Minute},
		"ready":                         {func(s *simulation) { s.disconnect(s.brisk(10, 2), never) }, 10 * time.Minute},
		"passed over":                   {func(s *simulation) { s.poison(s.brisk(unlimited, 2), keep) }, 10 * time.Minute},
		"a consumer at half their pace": {func(s *simulation) { s.brisk(10, 2).work = time.Second - tick }, 5 * time.Minute},
	} {
		s := newSimulation(1)
		c.stage(s)
		s.run(10 * time.Minute)
		if got := s.at.Sub(s.verdict("work").Flow.Oldest); (got - c.age).Abs() > 35*time.Second {
			t.Errorf("%s: %s, want %s", name, got, c.age)
		}
	}
}
