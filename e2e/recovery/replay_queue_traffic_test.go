package recovery

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/dev/seeded"
)

const firstLiveOrder = 1_000_000

// traffic is a queue's own publisher and its consumer.
type traffic struct {
	mu                 sync.Mutex
	published, handled []int
	stopPublishing     func()
}

// startTraffic publishes a burst of live orders whenever the last one has been handled, so that the queue alone would never overflow.
func (w rabbitWorld) startTraffic(queue string, burst int, work time.Duration) *traffic {
	conn, err := amqp.DialConfig("amqp://guest:guest@"+w.broker.AMQPAddress(), amqp.Config{Vhost: w.Name})
	must(w.t, err)
	ch, err := conn.Channel()
	must(w.t, err)
	must(w.t, ch.Qos(5, 0, false))
	deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
	must(w.t, err)

	var consuming, publishing sync.WaitGroup
	stop, burstHandled := make(chan struct{}), make(chan struct{}, 1)
	tr := &traffic{stopPublishing: sync.OnceFunc(func() { close(stop); publishing.Wait() })}
	w.t.Cleanup(func() { tr.stopPublishing(); _ = conn.Close(); consuming.Wait() })
	consuming.Go(func() {
		for d := range deliveries {
			var order struct{ ID int }
			_ = json.Unmarshal(d.Body, &order) // a wrong ID fails the test
			time.Sleep(work)
			tr.mu.Lock()
			tr.handled = append(tr.handled, order.ID)
			tr.mu.Unlock()
			if _ = d.Ack(false); order.ID >= firstLiveOrder && (order.ID-firstLiveOrder+1)%burst == 0 {
				burstHandled <- struct{}{}
			}
		}
	})
	publishing.Go(func() {
		sender := w.Sender(queue)
		defer sender.Close()
		for next := firstLiveOrder; burst > 0; next += burst {
			tr.published = append(tr.published, ids(next, burst)...)
			if err := sender.Send(orderMessages(next, burst)...); err != nil {
				w.t.Errorf("live traffic: %v", err)
			}
			select {
			case <-stop:
				return
			case <-burstHandled:
				time.Sleep(100 * time.Millisecond)
			}
		}
	})
	return tr
}

// finish returns all that the consumer has handled, once it has reached a last order that comes after all others.
func (tr *traffic) finish(w rabbitWorld, queue string) []int {
	const last = firstLiveOrder - 1
	tr.stopPublishing()
	w.awaitReady(queue, 0)
	must(w.t, w.Send(queue, orderMessages(last, 1)...))
	var handled []int
	lab.Await(w.t, "the consumer to finish", func() bool {
		tr.mu.Lock()
		defer tr.mu.Unlock()
		handled = slices.Clone(tr.handled)
		return slices.Contains(handled, last)
	})
	return slices.DeleteFunc(handled, func(id int) bool { return id == last })
}

func limitedTargetWithLiveTraffic(w rabbitWorld) {
	w.Queue("orders", lab.Table{"x-max-length": 200})
	w.Queue("orders.dlq", nil)
	w.letters("orders", timeOut, ids(1, 1500))
	live := w.startTraffic("orders", 90, time.Millisecond)
	w.succeeds(w.replay(), "--execute").says("Sent 1,500 messages")
	handled := live.finish(w, "orders")
	accountFor(w.t, handled, append(ids(1, 1500), live.published...), 0)
}

// randomReplaysLoseNothing draws the queues, their limits, the live traffic and the kills.
func randomReplaysLoseNothing(w rabbitWorld) {
	var rounds sync.WaitGroup
	for round := range uint64(3) {
		rounds.Go(func() {
			w.t.Run(fmt.Sprint(round), func(t *testing.T) {
				own := w
				own.t, own.VHost = t, w.broker.VHost(t, fmt.Sprint(w.Name, round))
				randomReplay(own, seeded.Rand(round))
			})
		})
	}
	rounds.Wait()
}

func oneOf[T any](draw *rand.Rand, choices ...T) T { return choices[draw.IntN(len(choices))] }

// Whatever a target's settings, each order must end up handled or in the error queue.
func randomReplay(w rabbitWorld, draw *rand.Rand) {
	w.Queue("orders.dlq", lab.Table{"x-queue-type": oneOf(draw, "classic", "quorum")})
	live, mustStay := map[string]*traffic{}, map[string]bool{}
	targets := []string{"orders", "mail", "billing"}[:1+draw.IntN(3)]
	for _, name := range targets {
		args := lab.Table{"x-queue-type": oneOf(draw, "classic", "quorum"), "x-overflow": oneOf(draw, "drop-head", "reject-publish")}
		args["x-dead-letter-exchange"], args["x-dead-letter-routing-key"] = "", "orders.dlq"
		switch oneOf(draw, "length", "bytes", "no route", "none") {
		case "length":
			args["x-max-length"] = 40 + draw.IntN(200)
		case "bytes":
			args["x-max-length-bytes"] = 10_000 + draw.IntN(20_000)
		case "no route":
			args["x-message-ttl"], args["x-dead-letter-routing-key"], mustStay[name] = 1, "nowhere", true
		}
		if w.Queue(name, args); !mustStay[name] {
			live[name] = w.startTraffic(name, oneOf(draw, 0, 5, 15), time.Duration(draw.IntN(2000))*time.Microsecond)
		}
	}
	want := map[string][]int{}
	for id := 0; id < 400; id += 20 {
		source, class := oneOf(draw, targets...), oneOf(draw, timeOut, timeOut, badJSON)
		if w.letters(source, class, ids(id, 20)); class == badJSON || mustStay[source] {
			source = "orders.dlq"
		}
		want[source] = append(want[source], ids(id, 20)...)
	}

	rate, kills := oneOf(draw, 100, 400, 2000), 1+draw.IntN(3)
	replay := fmt.Sprintf("replay --execute --rate=%d --exception=%s --queue=orders.dlq --vhost=%s", rate, timeOut, w.Name)
	for range kills {
		run := w.start(replay)
		run.awaitText("Each goes back")
		time.Sleep(time.Duration(draw.IntN(500)) * time.Millisecond)
		_ = run.cmd.Process.Signal(oneOf(draw, os.Kill, os.Kill, os.Interrupt)) // it may have ended
		_ = run.cmd.Wait()
	}
	last := w.start(replay)
	_ = last.cmd.Wait() // it fails if a target could delete its messages
	last.says("Sent .* back")
	for name, tr := range live {
		handled := tr.finish(w, name)
		accountFor(w.t, handled, append(want[name], tr.published...), kills*rate/10)
	}
	accountFor(w.t, w.drainOrders("orders.dlq"), want["orders.dlq"], kills*rate/10)
}

// BenchmarkReplayQueue times the whole command, with an error queue and a target of the same type.
func BenchmarkReplayQueue(b *testing.B) {
	broker, binary := lab.NewRabbitMQ(b), lab.BuildExporter(b)
	const messages = 20_000
	for _, kind := range []string{"classic", "quorum"} {
		b.Run(kind, func(b *testing.B) {
			vhost := broker.VHost(b, kind)
			vhost.Queue("orders.dlq", lab.Table{"x-queue-type": kind})
			vhost.Queue("orders", lab.Table{"x-queue-type": kind, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "orders.dlq"})
			for b.Loop() {
				b.StopTimer()
				vhost.Publish("orders.dlq", messages, string(lab.Order(1)), lab.Table{"x-original-exchange": "", "x-original-routingKey": "orders"})
				b.StartTimer()
				replay := exec.Command(binary, "replay", "--rabbitmq.url="+broker.URL(), "--vhost="+kind, "--queue=orders.dlq", "--rate=100000", "--execute")
				if output, err := replay.CombinedOutput(); err != nil {
					b.Fatalf("%v: %s", err, output)
				}
			}
			if got := vhost.Ready("orders"); got != b.N*messages {
				b.Fatalf("%d of %d arrived", got, b.N*messages)
			}
			b.ReportMetric(float64(b.N*messages)/b.Elapsed().Seconds(), "messages/s")
		})
	}
}
