package watch

import (
	"context"
	"errors"
	"sync"
	"time"
)

// minPause is the shortest silence that counts as a pause. A loaded machine causes shorter ones all the time.
const minPause = 3 * time.Second

var errPaused = errors.New("the process was paused")

// pauseWatch notices that the whole process stood still, as under SIGSTOP, in a frozen container or on a suspended machine.
//
// What was read before a pause must not be served after it. Say 600 dead letters arrive a minute, and the
// process stands for 135 s. If a waiting scrape got the old count, the next would show 1,500 more within 15 s: a flood.
type pauseWatch struct {
	mu        sync.Mutex
	threshold time.Duration // 0 while nothing is watching
	lastBeat  time.Time
	pauses    int
	abortPoll context.CancelCauseFunc
}

// run beats until ctx ends. A pause is a gap between beats of over a third of the poll interval.
func (w *pauseWatch) run(ctx context.Context, interval time.Duration) {
	threshold := max(minPause, interval/3)
	w.setThreshold(threshold)
	defer w.setThreshold(0)
	beats := time.NewTicker(threshold / 6)
	defer beats.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-beats.C:
			w.count()
		}
	}
}

func (w *pauseWatch) setThreshold(threshold time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.threshold, w.lastBeat = threshold, wallClock()
}

// count returns the number of pauses so far. Every call is a beat, so whoever wakes first after a pause notices it.
func (w *pauseWatch) count() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := wallClock()
	if w.threshold > 0 && now.Sub(w.lastBeat) > w.threshold {
		w.pauses++
		if w.abortPoll != nil {
			w.abortPoll(errPaused)
		}
	}
	w.lastBeat = now
	return w.pauses
}

// guard returns a context for one poll, which a pause cancels, and the number of pauses before it.
func (w *pauseWatch) guard(ctx context.Context) (_ context.Context, cancel context.CancelCauseFunc, pauses int) {
	pauses = w.count()
	w.mu.Lock()
	defer w.mu.Unlock()
	ctx, w.abortPoll = context.WithCancelCause(ctx)
	return ctx, w.abortPoll, pauses
}

// wallClock drops the monotonic reading, which does not advance while a machine is suspended.
func wallClock() time.Time { return time.Now().Round(0) }
