package rabbitmq_test

import (
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// TestCluster takes three nodes through a pause and two failures. Nothing arrives in any error queue meanwhile.
func TestCluster(t *testing.T) {
	t.Parallel()
	cluster := lab.NewRabbitMQCluster(t, "net_ticktime = 20") // how soon the others give up on a paused node
	polled, paused, last := cluster.Nodes[0], cluster.Nodes[1], cluster.Nodes[2]
	shop := polled.VHost(t, "shop")
	throughPaused, throughLast := shop.Through(paused), shop.Through(last)
	throughPaused.Queue("idle.dlq", args("queue-type", "quorum"))
	shop.Publish("idle.dlq", 3000, lab.Poison, nil)
	throughLast.Queue("drained.dlq", nil)
	throughPaused.Publish("drained.dlq", 5000, lab.Poison, nil)
	throughLast.Purge("drained.dlq")
	throughPaused.Queue("local", nil)

	w := &watcher{t: t, cfg: configFor(polled.Address, "guest", "guest")}
	w.cfg.Timeout = 30 * time.Second
	w.cfg.OtherURLs = []*url.URL{{Scheme: "http", Host: last.Address}}
	w.awaitRead()
	w.awaitValue(3000, "error_queue_messages", "idle.dlq")
	w.awaitValue(0, "error_queue_messages", "drained.dlq")
	lab.Await(t, "the publish counters", func() bool {
		var queues []struct {
			Stats struct{ Publish int } `json:"message_stats"`
		}
		return polled.API("GET", "queues/shop?sort=name", nil, &queues) == nil && queues[0].Stats.Publish == 5000 && queues[1].Stats.Publish == 3000
	})
	w.source = nil // an exporter that starts now
	w.awaitRead()

	noArrivals := func() bool {
		if w.get("dead_letters_total", "idle.dlq") > 0 || w.get("dead_letters_total", "drained.dlq") > 0 {
			w.fail("an odd reading was counted as arrivals")
		}
		return true
	}
	advises := func(fix string) func() bool {
		return func() bool {
			return noArrivals() && slices.ContainsFunc(w.source.Report().Health.Problems, func(p snapshot.Problem) bool { return p.Fix == fix })
		}
	}
	paused.Pause()
	t.Cleanup(paused.Resume)
	w.await("the paused node to be named", advises("bring back "+paused.Name))
	paused.Resume()
	w.during(settling, "nothing arrives", noArrivals)

	polled.Stop()
	w.await("another node to be asked", func() bool { return noArrivals() && w.has("error_queue_messages", "drained.dlq") })
	if log := w.log.String(); w.value("source_up") != 1 || !strings.Contains(log, "at "+polled.Address) {
		w.fail("want the source up, and the dead node named")
	}
	throughLast.Publish("drained.dlq", 7, lab.Poison, nil)
	w.awaitArrivals("drained.dlq", 7)

	paused.Stop()
	w.await("both stopped nodes to be named", func() bool {
		return slices.ContainsFunc(w.source.Report().Health.Problems, func(p snapshot.Problem) bool { return p.Fix == "bring back "+polled.Name+" or "+paused.Name })
	})
	w.expectHealth(1, 0)
}
