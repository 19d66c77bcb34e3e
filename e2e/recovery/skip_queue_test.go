package recovery

import (
	"strings"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

func (w rabbitWorld) skip(queue string) string { return "skip --vhost=" + w.Name + " --queue=" + queue }

// A consumer hangs on order 1 of 6. After it has stopped, one more failed delivery would dead-letter that order from the quorum queues.
func skipParksAndReplayBringsBack(w rabbitWorld) {
	limited := func(single bool) lab.Table {
		return quorum(lab.Table{"x-delivery-limit": 1, "x-single-active-consumer": single, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "attic"})
	}
	w.Queue("attic", nil)
	w.Exchange("shop", "topic", nil)
	for queue, args := range map[string]lab.Table{"classic": nil, "quorum": limited(false), "single": limited(true)} {
		w.Queue(queue, args)
		w.Bind("shop", queue+".*", queue)
		poison := amqp.Publishing{Body: lab.Order(1), MessageId: "order-1", Expiration: "3600000", Headers: lab.Table{"NServiceBus.FailedQ": "attic"}}
		w.do(func(ch *amqp.Channel) { must(w.t, ch.Publish("shop", queue+".placed", false, false, poison)) })
		w.awaitReady(queue, 1)
		must(w.t, w.Send(queue, orderMessages(2, 5)...))
		skip := ""
		w.do(func(ch *amqp.Channel) {
			must(w.t, ch.Qos(1, 0, false))
			deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
			must(w.t, err)
			<-deliveries
			lab.Await(w.t, "explain to print the skip", func() bool {
				p := w.succeeds("explain --vhost=" + w.Name + " --queue=" + queue)
				if strings.Contains(p.text(), "poisonwatch skip") {
					skip = p.find("poisonwatch skip .*")
				}
				return skip != ""
			})
			w.fails(w.skip(queue), "--execute").says("nothing was changed", "1 consumer")
		})
		w.awaitReady(queue, 6)
		for range 2 {
			w.pasted(skip).says("6 messages ready", "dry run cannot check that user", "This was a dry run")
		}
		done := w.pasted(skip, "--execute", "--output=json")
		equal(w.t, "the message that it shows", done.json().Message.ID, "order-1")
		equal(w.t, "it prints the payload, or a doubt", strings.Contains(done.text(), "EUR") || strings.Contains(done.text(), "Warning"), false)
		equal(w.t, "what is parked, and left", []int{w.Ready(queue + ".parked"), w.Ready(queue)}, []int{1, 5})

		w.succeeds("explain --rabbitmq.sample-headers --vhost="+w.Name+" --queue="+queue+".parked").says("None in one reading", "max-length: 10000")
		w.pasted(done.find("poisonwatch replay [^\"]*$"), "--execute").says("Sent 1 message")
		var orders []int
		var last amqp.Delivery
		w.do(func(ch *amqp.Channel) {
			deliveries, err := ch.Consume(queue, "", true, false, false, false, nil)
			must(w.t, err)
			for range 6 {
				last = <-deliveries
				orders = append(orders, orderID(w.t, last.Body))
			}
		})
		equal(w.t, "the orders, and the last one's key", []any{orders, last.RoutingKey}, []any{[]int{2, 3, 4, 5, 6, 1}, queue + ".placed"})
	}
	equal(w.t, "dead letters", w.Ready("attic"), 0)
}

// The consumer dies on order 1, and is restarted after a second. Once past it, it handles the rest.
func queueSkipCatchesACrashLoop(w rabbitWorld) {
	w.Queue("orders", nil)
	must(w.t, w.Send("orders", orderMessages(1, 6)...))
	var handled []int
	var consumer sync.WaitGroup
	consumer.Go(func() {
		for ; len(handled) < 5 && w.t.Context().Err() == nil; time.Sleep(time.Second) {
			w.do(func(ch *amqp.Channel) {
				deliveries, _ := ch.Consume("orders", "", false, false, false, false, nil)
				for len(handled) < 5 {
					d := <-deliveries
					if orderID(w.t, d.Body) == 1 {
						time.Sleep(2 * time.Second)
						return
					}
					handled = append(handled, orderID(w.t, d.Body))
					_ = d.Ack(false)
				}
			})
		}
	})
	w.t.Cleanup(consumer.Wait)
	w.succeeds(w.skip("orders"), "--execute", "--wait=2m").says("Parked 1 message")
	consumer.Wait()
	equal(w.t, "handled, and parked", [][]int{handled, w.drainOrders("orders.parked")}, [][]int{ids(2, 5), {1}})
}

// A client that fetches is no consumer, and the first ready message is then an innocent one.
func skipRefusesWhileAClientHolds(w rabbitWorld) {
	w.Queue("orders", nil)
	must(w.t, w.Send("orders", orderMessages(1, 3)...))
	w.do(func(ch *amqp.Channel) {
		_, _, err := ch.Get("orders", false)
		must(w.t, err)
		w.fails(w.skip("orders"), "--execute").says("no message was taken", "a client holds 1 message")
	})
	w.awaitReady("orders", 3)
	equal(w.t, "the orders", w.drainOrders("orders"), ids(1, 3))
}

func skipNeedsASafeParkingQueue(w rabbitWorld) {
	w.Queue("attic", nil)
	w.Policy("house", "^orders", lab.Table{"message-ttl": 3_600_000, "dead-letter-exchange": "", "dead-letter-routing-key": "attic"})
	w.Queue("orders", nil)
	must(w.t, w.Send("orders", orderMessages(1, 3)...))
	w.fails(w.skip("orders"), "--execute").says("no message was taken", "needs --force", `"orders.parked" has a TTL`)
	w.succeeds(w.skip("orders")).says("Needs --force: .*has a TTL")
	// These are the permissions of the manual.
	const own = `^poisonwatch-replay\.`
	w.as("parker", own, own, own+"|^orders$").fails(w.skip("orders"), "--execute", "--force").says("no message was taken", `write on queue "orders.parked"`)
	w.as("parker", own+`|\.parked$`, own+`|\.parked$`, own+"|^orders$").succeeds(w.skip("orders"), "--execute", "--force").says("may not be the one at fault")
	equal(w.t, "parked, and left", [][]int{w.drainOrders("orders.parked"), w.drainOrders("orders")}, [][]int{{1}, {2, 3}})
	w.fails(w.skip("orders")).says("no message to park")
}
