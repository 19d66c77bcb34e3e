package queuewatch

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// A consumer over AMQP 1.0 or MQTT moves no counter, and has no channel. This one is slower than the publisher.
func TestAnUncountedConsumerTakesOver(t *testing.T) {
	endsOnARequeue := simulate(rand.New(rand.NewPCG(3, 2780850750)))
	for seed, s := range []*simulation{newSimulation(0), newSimulation(1), newSimulation(2), newSimulation(3), newSimulation(4), endsOnARequeue} {
		s.team(1, 10, 2, tick).handle = failsOnce(1, requeue)
		s.run(time.Minute)
		s.workers, s.depthStaleUntil = nil, time.Duration(1<<62)
		start := s.now
		s.onTick = func() {
			*s.work.Depth = snapshot.Depth{Messages: 10 + int64((s.now - start).Seconds()), Unacked: 10, Consumers: 1}
		}
		s.onPoll = func(v *Verdict) {
			if w := v.Stall(); w != nil && w.Cause.Pages() {
				t.Fatalf("seed %d: %s after %v", seed, w.Cause, s.now-start)
			}
		}
		s.run(20 * time.Minute)
		s.restartExporter(time.Minute)
		s.run(20 * time.Minute)
	}
}
