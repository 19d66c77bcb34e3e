package collectors

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// sleeper is a cluster whose polls take a fixed time.
type sleeper time.Duration

func (s sleeper) close() {}

func (s sleeper) poll(ctx context.Context) result {
	select {
	case <-ctx.Done():
	case <-time.After(time.Duration(s)):
	}
	return &kafkaResult{polled: snapshot.Health{At: time.Now(), Up: true}}
}

func TestSlowPollsNeitherPileUpNorDelayOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := Options{Logger: slog.New(slog.DiscardHandler)}
		slow := newSource("kafka", "slow", 100, sleeper(5*time.Second), opts)
		quick := newSource("kafka", "quick", 100, sleeper(time.Millisecond), opts)
		ctx, stop := context.WithCancel(t.Context())
		var loops sync.WaitGroup
		for _, s := range []*Source{slow, quick} {
			loops.Go(func() { s.Run(ctx, time.Second) })
		}
		time.Sleep(20*time.Second + 500*time.Millisecond)

		asked := time.Now()
		if Gather([]*Source{slow, quick}); time.Since(asked) != 0 {
			t.Error("a scrape waited for a poll")
		}
		stop()
		loops.Wait()
		if s, q := slow.latest.Load().polls, quick.latest.Load().polls; s != 4 || q != 21 {
			t.Errorf("%d slow and %d quick polls, want 4 and 21", s, q)
		}
	})
}
