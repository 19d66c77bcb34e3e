package kafka

import (
	"context"
	"slices"
	"sync"
	"time"
)

// maxHoldUp is how long, over a whole poll, the other brokers wait for one that lags behind them.
const maxHoldUp = 5 * time.Second

// broker is one broker's part in one poll.
type broker struct {
	endpoint
	id       int32
	answered bool
	err      error // once set, the poll asks this broker nothing more
	heldUp   time.Duration
}

func (p *poll) healthyBrokers() []*broker {
	return slices.DeleteFunc(slices.Clone(p.brokers), func(b *broker) bool { return b.err != nil })
}

// onEach runs work on the brokers that have not failed, side by side. When half of them are
// done, the rest are holding the poll up, and fail once they have done so for maxHoldUp.
// A cluster that is slow all over is bound only by the time-out of each request.
func onEach(ctx context.Context, brokers []*broker, work func(context.Context, *broker) error) {
	var running, watching sync.WaitGroup
	finished, halfDone := make(chan struct{}, len(brokers)), make(chan struct{})
	started := 0
	for _, b := range brokers {
		if b.err != nil {
			continue
		}
		started++
		ctx, cancel := context.WithCancelCause(ctx)
		running.Go(func() {
			b.err = work(ctx, b)
			cancel(nil)
			finished <- struct{}{}
		})
		watching.Go(func() {
			<-halfDone
			since := time.Now()
			select {
			case <-ctx.Done():
			case <-time.After(maxHoldUp - b.heldUp):
				cancel(context.DeadlineExceeded)
			}
			b.heldUp += time.Since(since)
		})
	}
	for range (started + 1) / 2 {
		<-finished
	}
	close(halfDone)
	running.Wait()
	watching.Wait()
}
