package collectors

import (
	"log/slog"
	"testing"
	"time"
)

func TestOnlyAFailingQueueGivesItsDepth(t *testing.T) {
	const series = `poisonwatch_rabbitmq_failing_queue_messages{broker_cluster="shop",queue="orders",vhost="/"}`
	for name, c := range map[string]struct {
		stage   func(shop)
		isGiven bool
	}{
		"healthy":     {func(s shop) { s.handle(600, 0) }, false},
		"all failing": {func(s shop) { s.handle(0, 100) }, true},
		"loop": {func(s shop) {
			s.work.Depth.Unacked, s.work.Counters.Delivered, s.work.Counters.Redelivered = 1, 1+s.count(6000), s.count(6000)
		}, true},
	} {
		poller := &scripted{play: rabbitSnapshots(func(s shop) { s.work.Depth.Messages = 7; c.stage(s) })}
		source := newSource("rabbitmq", "shop", 1000, poller, Options{Logger: slog.New(slog.DiscardHandler)})
		for ; poller.elapsed < 10*time.Minute; poller.elapsed += 15 * time.Second {
			source.Poll(t.Context())
		}
		if depth, isGiven := samples(source)[series]; isGiven != c.isGiven || isGiven && depth != 7 {
			t.Errorf("%s: depth %v, given %v", name, depth, isGiven)
		}
	}
}
