package queuewatch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/dev/seeded"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// outcome is what a simulated consumer does with a message.
type outcome int

const (
	ack outcome = iota
	requeue
	reject
	hang  // it stays busy with the message
	keep  // it leaves the message unacknowledged, and takes the next
	crash // its connection closes
)

type message struct {
	id, deliveries int
	redelivered    bool
	expires        time.Duration
}

// worker is a simulated consumer.
type worker struct {
	// prefetch is 0 if it is unlimited. A worker that widens raises it for each message that it keeps, as Celery does.
	prefetch int
	widens   bool
	// blocks is set if it sends no heartbeats while it is busy with a message, as with pika.
	blocks bool
	work   time.Duration // for each message
	handle func(message) outcome
	// backOff is how long it stays away after its nth crash.
	backOff func(crashes int) time.Duration

	buffer, kept      []message
	busyUntil, backAt time.Duration
	busy              bool
	crashes, handled  int
	// connection counts its connections, and the counts after it are for the present one.
	connection                     int
	acks, deliveries, redeliveries int64
}

// simulation moves single messages through a queue named "work". Like a broker with default settings, it reports
// the depth and the counters every 5 s, each at a phase of its own. It is polled every 15 s, with jitter.
type simulation struct {
	*cluster
	random *rand.Rand
	now    time.Duration

	work, retry *snapshot.Queue
	// retryAfter is the TTL of the retry queue, if there is one. deliveryLimit is -1 if there is none.
	retryAfter    time.Duration
	deliveryLimit int
	requeueAtBack bool
	// timeout is the consumer_timeout that the broker names. A test enforces it by itself.
	timeout time.Duration
	// front holds the returned messages that come before ready, and waiting those in the retry queue.
	front, ready, waiting []message
	workers               []*worker
	counters              snapshot.Counters
	perSecond, due        float64
	// gone counts the messages that were rejected, or passed the delivery limit.
	gone int64

	depthPhase, counterPhase, interval, nextPoll time.Duration
	// channels is what a look at the consumers shows, and looks counts those.
	channels    []snapshot.Holder
	looks, turn int
	// The exporter is away, and the depth is not reported, until then.
	exporterBackAt, depthStaleUntil time.Duration
	// onTick runs at each tick, and onPoll sees each verdict on the work queue.
	onTick func()
	onPoll func(*Verdict)
}

const tick = 50 * time.Millisecond

func newSimulation(round uint64, options ...option) *simulation {
	return simulate(seeded.Rand(round), options...)
}

// drawnSimulation depends only on a seed that rapid has drawn, so that the seed which rapid prints repeats a failure.
func drawnSimulation(seed uint64) *simulation { return simulate(rand.New(rand.NewPCG(seed, 1))) }

func simulate(random *rand.Rand, options ...option) *simulation {
	s := &simulation{cluster: newCluster(), random: random, deliveryLimit: -1, interval: 15 * time.Second}
	s.work = s.queue("work", options...)
	s.depthPhase, s.counterPhase = tick*time.Duration(s.random.IntN(100)), tick*time.Duration(s.random.IntN(100))
	return s
}

func (s *simulation) withRetryQueue(after time.Duration) {
	to("lobby")(s.work)
	s.retry, s.retryAfter = s.queue("lobby", ttl, to("work")), after
}

func (s *simulation) withDeliveryLimit(limit int) {
	s.work.Type, s.work.Policy.DeliveryLimit, s.deliveryLimit, s.requeueAtBack = snapshot.Quorum, new(int64(limit)), limit, limit < 0
}

func (s *simulation) start(prefetch int, work time.Duration, handle func(message) outcome) *worker {
	w := &worker{prefetch: prefetch, work: work, handle: handle, backOff: func(int) time.Duration { return time.Second }}
	s.workers = append(s.workers, w)
	return w
}

// disconnect gives back all that a worker holds.
func (s *simulation) disconnect(w *worker, away time.Duration) {
	s.giveBack(append(w.kept, w.buffer...))
	w.buffer, w.kept, w.busy, w.backAt = nil, nil, false, s.now+away
	w.connection, w.acks, w.deliveries, w.redeliveries = w.connection+1, 0, 0, 0
}

func (s *simulation) giveBack(messages []message) {
	var back []message
	for _, m := range messages {
		if m.redelivered = true; s.deliveryLimit >= 0 && m.deliveries > s.deliveryLimit {
			s.gone++
		} else {
			back = append(back, m)
		}
	}
	if s.requeueAtBack {
		s.ready = append(s.ready, back...)
	} else {
		s.front = append(back, s.front...)
	}
}

// publish returns the ID of the first message.
func (s *simulation) publish(n int) int {
	for range n {
		s.ready = append(s.ready, message{id: int(s.counters.Published)})
		s.counters.Published++
	}
	return int(s.counters.Published) - n
}

func (s *simulation) run(d time.Duration) {
	for end := s.now + d; s.now < end; s.now += tick {
		s.due += s.perSecond * tick.Seconds() * 2 * s.random.Float64()
		s.publish(int(s.due))
		s.due -= float64(int(s.due))
		for ; len(s.waiting) > 0 && s.waiting[0].expires <= s.now; s.waiting = s.waiting[1:] {
			s.ready = append(s.ready, s.waiting[0])
		}
		if s.deal(); s.onTick != nil {
			s.onTick()
		}
		for _, w := range s.workers {
			if s.now >= w.backAt {
				s.process(w)
			}
		}
		s.report()
	}
}

// deal gives all messages to the workers in turn, if their prefetch is unlimited.
func (s *simulation) deal() {
	if len(s.front)+len(s.ready) == 0 || s.workers == nil || s.workers[0].prefetch > 0 {
		return
	}
	takers := slices.DeleteFunc(slices.Clone(s.workers), func(w *worker) bool { return s.now < w.backAt })
	for ; len(takers) > 0 && len(s.front)+len(s.ready) > 0; s.turn++ {
		s.deliverOne(takers[s.turn%len(takers)])
	}
}

func (s *simulation) deliver(w *worker) {
	for len(s.front)+len(s.ready) > 0 && len(w.buffer)+len(w.kept) < w.prefetch {
		s.deliverOne(w)
	}
}

func (s *simulation) deliverOne(w *worker) {
	from := &s.ready
	if len(s.front) > 0 {
		from = &s.front
	}
	m := (*from)[0]
	*from = (*from)[1:]
	m.deliveries++
	w.deliveries++
	s.counters.Delivered++
	if m.redelivered {
		s.counters.Redelivered++
		w.redeliveries++
	}
	w.buffer = append(w.buffer, m)
}

// process lets a worker handle up to ten messages in a tick.
func (s *simulation) process(w *worker) {
	defer func() {
		if s.now >= w.backAt {
			s.deliver(w)
		}
	}()
	for range 10 {
		if s.deliver(w); len(w.buffer) == 0 {
			return
		}
		if !w.busy {
			w.busy, w.busyUntil = true, s.now+w.work
		}
		if s.now < w.busyUntil {
			return
		}
		m := w.buffer[0]
		result := w.handle(m)
		if result == hang {
			return
		}
		if result == crash {
			w.crashes++
			s.disconnect(w, w.backOff(w.crashes))
			return
		}
		w.buffer, w.busy, w.handled = w.buffer[1:], false, w.handled+1
		s.finish(w, m, result)
	}
}

func (s *simulation) finish(w *worker, m message, result outcome) {
	switch {
	case result == ack:
		s.counters.Settled++
		w.acks++
	case result == keep:
		w.kept = append(w.kept, m)
	case result == requeue:
		s.giveBack([]message{m})
	case s.retry != nil:
		s.waiting = append(s.waiting, message{id: m.id, deliveries: m.deliveries, expires: s.now + s.retryAfter})
	default:
		s.gone++
	}
}

func (s *simulation) report() {
	if s.now%(5*time.Second) == s.depthPhase && s.now >= s.depthStaleUntil {
		depth := snapshot.Depth{}
		for _, w := range s.workers {
			if s.now >= w.backAt {
				depth.Consumers++
				depth.Unacked += int64(len(w.buffer) + len(w.kept))
			}
		}
		depth.Messages = depth.Unacked + int64(len(s.front)+len(s.ready))
		if *s.work.Depth = depth; s.retry != nil {
			s.retry.Depth.Messages = int64(len(s.waiting))
		}
	}
	if s.now%(5*time.Second) == s.counterPhase {
		*s.work.Counters = s.counters
		s.reportChannels()
	}
	if s.now >= s.nextPoll {
		s.nextPoll = s.now.Truncate(s.interval) + s.interval + time.Duration(s.random.Int64N(int64(s.interval/20)))
		s.at = time.Unix(1_800_000_000, 0).Add(s.now)
		if s.now >= s.exporterBackAt {
			s.pollAndLook()
		}
	}
}

func (s *simulation) reportChannels() {
	s.channels = nil
	for i, w := range s.workers {
		if s.now < w.backAt {
			continue
		}
		figures := &snapshot.ChannelFigures{Held: int64(len(w.buffer) + len(w.kept)), Delivered: w.deliveries, Redelivered: w.redeliveries, Settled: w.acks}
		if figures.Silent = w.blocks && w.busy && s.now-w.busyUntil > time.Minute; w.widens {
			figures.Widened = int64(len(w.kept))
		}
		s.channels = append(s.channels, snapshot.Holder{
			Channel: fmt.Sprint(i, "/", w.connection), Host: fmt.Sprint("worker-", i), Prefetch: int64(w.prefetch), Timeout: s.timeout, Figures: figures,
		})
	}
}

func (s *simulation) pollAndLook() {
	s.poll(0)
	for _, v := range s.DueLooks(s.verdicts) {
		if s.looks++; v.Name == "work" {
			s.Looked(v.QueueID, s.channels, true)
		} else {
			s.Looked(v.QueueID, nil, false)
		}
	}
	if s.onPoll != nil {
		s.onPoll(s.verdict("work"))
	}
}

// restartExporter hands the tracker's memory, as JSON, to a new one that begins to poll after a time.
func (s *simulation) restartExporter(away time.Duration) {
	text, err := json.Marshal(s.Memory())
	var memory Memory
	if err = cmp.Or(err, json.Unmarshal(text, &memory)); err != nil {
		panic(err)
	}
	s.Tracker, s.exporterBackAt = NewTracker(s.settings), s.now+away
	s.Recall(memory)
}

func always(result outcome) func(message) outcome { return func(message) outcome { return result } }

// failsOn acknowledges every message but one.
func failsOn(id int, result outcome) func(message) outcome {
	return func(m message) outcome {
		if m.id == id {
			return result
		}
		return ack
	}
}

// failsOnce fails on the first delivery of some messages in every ten.
func failsOnce(inTen int, result outcome) func(message) outcome {
	return func(m message) outcome {
		if m.id%10 < inTen && m.deliveries == 1 {
			return result
		}
		return ack
	}
}

// kubernetes is the back-off of a pod that keeps crashing.
func kubernetes(crashes int) time.Duration {
	return min(10*time.Second<<min(crashes-1, 5), 5*time.Minute)
}
