package rabbitmq_test

import (
	"flag"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

var secondCluster = flag.Bool("second-cluster", false, "also start three nodes without the management statistics")

// The first node answers the API, the second leads the queues, and the clients use the second and the third.
func TestClusterWithoutStatistics(t *testing.T) {
	if !*secondCluster {
		t.Skip("`make test-compat` runs this")
	}
	t.Parallel()
	cluster := lab.NewRabbitMQCluster(t, lab.NoStatistics, lab.DefaultStatistics, "net_ticktime = 20")
	polled, leader, third := cluster.Nodes[0], cluster.Nodes[1], cluster.Nodes[2]
	shop := polled.VHost(t, "shop").Through(leader)
	throughThird := shop.Through(third)
	shop.Queue("work.dlq", args("queue-type", "quorum"))
	shop.Queue("work", args("queue-type", "quorum", dlx, "", dlk, "work.dlq"))
	shop.Queue("looping", nil)

	w := &watcher{t: t, cfg: configFor(polled.Address, "guest", "guest")}
	w.cfg.Timeout = 8 * time.Second
	says := func(words string) func() bool {
		return func() bool {
			return slices.ContainsFunc(w.source.Report().Health.Problems, func(p snapshot.Problem) bool { return strings.Contains(p.Cause+p.Fix, words) })
		}
	}
	w.await("the two nodes that were not given to be named", says("was not read on "+leader.Name+", "+third.Name))
	w.expectLog("--rabbitmq.metrics-url")
	var endpoints []string
	for _, node := range cluster.Nodes {
		endpoints = append(endpoints, "--rabbitmq.metrics-url="+node.MetricsAddress)
	}
	stopLoop := throughThird.RequeueLoop("looping")
	run(t, "a likely loop", append([]string{"explain", "--vhost=shop", "--queue=looping", "--rabbitmq.url=" + polled.URL()}, endpoints...)...)
	stopLoop()

	w = &watcher{t: t, cfg: w.cfg}
	w.cfg.OtherURLs = []*url.URL{{Scheme: "http", Host: leader.Address}, {Scheme: "http", Host: third.Address}}
	w.awaitRead()
	w.during(settling, "all is read", func() bool { return w.value("source_complete") == 1 })
	reject := func(through *lab.VHost, n int) {
		want := through.Ready("work.dlq") + n
		defer through.Consume("work", 10, always(lab.Reject))()
		through.Publish("work", n, lab.Poison, nil)
		lab.Await(t, "the rejects", func() bool { return through.Ready("work.dlq") == want })
	}
	reject(shop, 100)
	reject(throughThird, 200)
	w.awaitValue(300, "failed_total", "work")
	w.awaitArrivals("work.dlq", 300)

	steady := func(also func() bool) func() bool {
		return func() bool {
			isAlarm := func(f findings.Finding) bool {
				return f.Severity == findings.Critical || f.Alert == "RabbitMQMessagesLost"
			}
			failed, arrived := w.get("failed_total", "work"), w.get("dead_letters_total", "work.dlq")
			if failed > 300 || failed < 300 || arrived > 300 || arrived < 300 || slices.ContainsFunc(w.source.Report().Findings, isAlarm) { // NaN is unknown
				w.fail("a node's absence moved a count, or raised an alarm")
			}
			return also()
		}
	}
	isComplete := func() bool { return w.value("source_complete") == 1 }
	third.Pause()
	t.Cleanup(third.Resume)
	w.await("the poll to be incomplete", steady(func() bool { return !isComplete() }))
	w.await("the others to go on without the paused node", steady(func() bool { return w.has("failed_total", "work") }))
	third.Resume()
	w.during(settling, "nothing moves", steady(func() bool { return true }))

	leader.Shutdown()
	w.await("the new leader's figures", steady(says("bring back "+leader.Name)))
	w.awaitValue(300, "error_queue_messages", "work.dlq")
	if err := leader.Start(); err != nil {
		t.Fatal(err)
	}
	w.await("all to be read again", steady(isComplete))
	w.during(settling, "nothing moves", steady(func() bool { return true }))
	reject(shop, 50)
	w.awaitValue(350, "failed_total", "work")
	w.awaitArrivals("work.dlq", 350)

	run(t, "Sent 350 messages", "replay", "--vhost=shop", "--queue=work.dlq", "--rate=5000", "--execute",
		"--rabbitmq.url="+polled.URL(), "--rabbitmq.amqp-url=amqp://"+third.AMQPAddress())
}
