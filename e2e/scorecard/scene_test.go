package scorecard

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// scene is what a row stages its story with. All its durations and rates are those of the story, whatever the speed.
type scene struct {
	t     *testing.T
	world *world
	*site
	id string

	kafkaScene
	rabbitMQScene

	ctx        context.Context
	end        context.CancelFunc
	background sync.WaitGroup
	beganAt    atomic.Pointer[time.Time]
	// sent counts the orders so far.
	sent atomic.Int64
}

func newScene(t *testing.T, w *world, r row, id string) *scene {
	s := &scene{t: t, world: w, site: w.sites[r.site], id: id}
	s.ctx, s.end = context.WithCancel(context.Background())
	if s.kafka != nil {
		s.setUpKafka()
	} else {
		s.setUpRabbitMQ()
	}
	return s
}

// begin marks the moment at which the incident, or the look-alike, starts.
func (s *scene) begin() { s.beganAt.Store(new(time.Now())) }

func (s *scene) began() time.Time { return *s.beganAt.Load() }

func (s *scene) watchedFor(d time.Duration) bool {
	return s.beganAt.Load() != nil && time.Since(s.began()) >= scaled(d)
}

// sleep waits. Once the watch is over it ends the calling goroutine, so a story may loop for ever.
func (s *scene) sleep(d time.Duration) {
	select {
	case <-s.ctx.Done():
		runtime.Goexit()
	case <-time.After(scaled(d)):
	}
}

// sleepUntil waits for a time that is counted from the start of the site's rows.
func (s *scene) sleepUntil(when time.Duration) { s.sleep(when - unscaled(time.Since(s.started))) }

// meanwhile plays a part of the story beside the rest.
func (s *scene) meanwhile(part func()) { s.background.Go(part) }

func (s *scene) must(err error) {
	s.t.Helper()
	must(s.t, err)
}

// orders returns the next n good orders.
func (s *scene) orders(n int) [][]byte { return lab.Orders(int(s.sent.Add(int64(n)))-n+1, n) }

// pace calls send once a second with the number of messages that are due, until stop or the end of the watch.
func (s *scene) pace(perSecond float64, send func(n int)) (stop func()) {
	tick := time.Second
	if s.kafka != nil {
		// A fast run would spend its CPU on small batches. Unlike RabbitMQ's counters, Kafka's offsets do not show their size.
		tick = max(tick, unscaled(500*time.Millisecond))
	}
	var stopped atomic.Bool
	done := make(chan struct{})
	s.meanwhile(func() {
		defer close(done)
		for start, sent := time.Now(), 0; !stopped.Load(); s.sleep(tick) {
			if due := int(unscaled(time.Since(start)).Seconds()*perSecond) - sent; due > 0 {
				send(due)
				sent += due
			}
		}
	})
	return func() {
		stopped.Store(true)
		<-done
	}
}

// application is an instance of a real client.
type application struct {
	*lab.RunningApp
	scene *scene
	stop  func()
}

// run starts an application, which stops with the row at the latest.
func (s *scene) run(app lab.App, behaviour lab.Behaviour) *application {
	behaviour.Work = scaled(behaviour.Work)
	running, err := s.world.clients.Start(app, behaviour)
	s.must(err)
	a := &application{running, s, sync.OnceFunc(func() { s.must(running.Stop()) })}
	s.t.Cleanup(a.stop)
	return a
}

func (a *application) behave(behaviour lab.Behaviour) {
	behaviour.Work = scaled(behaviour.Work)
	a.scene.must(a.Behave(behaviour))
}

// awaitWork returns once the application has handled a message.
func (a *application) awaitWork() {
	for len(a.Handled()) == 0 {
		a.scene.sleep(time.Second)
	}
}

// awaitDeath returns once an exception has ended the application.
func (a *application) awaitDeath() {
	select {
	case <-a.scene.ctx.Done():
		runtime.Goexit()
	case <-a.Died():
	}
}

// restartAsKubernetes calls runUntilDeath again and again, after 10 s, 20 s and so on up to five minutes.
func (s *scene) restartAsKubernetes(runUntilDeath func()) {
	for backOff := 10 * time.Second; ; backOff = min(2*backOff, 5*time.Minute) {
		s.sleep(backOff)
		runUntilDeath()
	}
}

// warmUp is how long a consumer works before its incident, so that its habit can be seen.
const warmUp = 2 * time.Minute

// The states of a handler's dependency.
var (
	working = lab.Behaviour{}
	hanging = lab.Behaviour{Hang: true}
	failing = lab.Behaviour{Fail: true}
)
