package watch_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/dev/gather"
	"github.com/poisonwatch/poisonwatch/internal/watch"
)

func TestSlowPollsNeitherPileUpNorDelayOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := watch.NewSleeper("slow", 5*time.Second)
		quick := watch.NewSleeper("quick", time.Millisecond)
		ctx, stop := context.WithCancel(t.Context())
		var loops sync.WaitGroup
		for _, s := range []*watch.Source{slow, quick} {
			loops.Go(func() { s.Run(ctx, time.Second) })
		}
		time.Sleep(20*time.Second + 500*time.Millisecond)

		asked := time.Now()
		if gather.Families(slow.Latest(), quick.Latest()); time.Since(asked) != 0 {
			t.Error("a scrape waited for a poll")
		}
		stop()
		loops.Wait()
		if s, q := slow.Latest().Polls, quick.Latest().Polls; s != 4 || q != 21 {
			t.Errorf("%d slow and %d quick polls, want 4 and 21", s, q)
		}
	})
}
