//go:build unix

package watch_test

import (
	"context"
	"slices"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	dto "github.com/prometheus/client_model/go"

	"github.com/poisonwatch/poisonwatch/internal/dev/gather"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/watch"
)

func TestNothingFromBeforeAPauseIsServedAfterIt(t *testing.T) {
	for name, pauseAt := range map[string]time.Duration{"between polls": 20 * time.Second, "during a poll": 16 * time.Second} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := watch.NewSleeper("main", 2*time.Second)
				ctx, stop := context.WithCancel(t.Context())
				var loop sync.WaitGroup
				defer loop.Wait()
				defer stop()
				loop.Go(func() { s.Run(ctx, 15*time.Second) })
				wantFresh := func(when string, want bool) {
					t.Helper()
					served := slices.ContainsFunc(gather.Families(s.Latest()), func(f *dto.MetricFamily) bool { return f.GetName() == "poisonwatch_source_series_dropped" })
					if complete := s.Report().Health.Complete(); served != want || complete != want {
						t.Errorf("%s: verdicts served %v and report complete %v, want %v", when, served, complete, want)
					}
				}
				time.Sleep(pauseAt)
				wantFresh("before the pause", true)
				s.Pause()
				wantFresh("at the waiting scrape", false)
				time.Sleep(1500 * time.Millisecond)
				wantFresh("when the interrupted poll would have ended", false)
				time.Sleep(12 * time.Second)
				wantFresh("after the next poll", true)
			})
		})
	}
}

func TestAScrapeThatWaitedForAStoppedProcessGetsNoOldCount(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.topic("orders.DLT", 1)
	exporter, url := w.startExporter()
	w.awaitDeadLetters(url, 0)

	w.must(exporter.Signal(syscall.SIGSTOP))
	w.must(w.DeadLetters("orders.DLT", "orders", "a.BadDate", 1350))
	time.AfterFunc(watch.MinPause+time.Second, func() { _ = exporter.Signal(syscall.SIGCONT) })
	waiting, err := lab.Scrape(t.Context(), url)
	w.must(err)
	if got := waiting.Select("poisonwatch_kafka_dead_letters_total"); len(got) > 0 && got[0].Value != 1350 {
		t.Errorf("the waiting scrape got %v", got)
	}
	w.awaitDeadLetters(url, 1350)
}
