package recovery

import (
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// A consumer with no prefetch takes all that comes, and hangs. When it leaves, the queue drops what is past its limit.
func heldMessagesCountTowardsALimit(w rabbitWorld) {
	for kind, args := range map[string]lab.Table{"classic": {}, "quorum": quorum(lab.Table{"x-delivery-limit": -1})} {
		args["x-max-length"] = 200
		w.Queue(kind, args)
		w.Queue(kind+".dlq", nil)
		letters := orderMessages(1, 600)
		for i := range letters {
			letters[i].Headers = lab.Table{"x-original-exchange": "", "x-original-routingKey": kind}
		}
		must(w.t, w.Send(kind+".dlq", letters...))
		w.do(func(ch *amqp.Channel) {
			_, err := ch.Consume(kind, "", false, false, false, false, nil)
			must(w.t, err)
			run := w.start("replay --execute --rate=5000 --vhost=" + w.Name + " --queue=" + kind + ".dlq")
			run.awaitText("Waiting for room")
			run.interrupt()
		})
		lab.Await(w.t, "all to be back", func() bool { return w.Ready(kind)+w.Ready(kind+".dlq") == 600 })
		accountFor(w.t, append(w.drainOrders(kind), w.drainOrders(kind+".dlq")...), ids(1, 600), 0)
	}
}

// Each target has a TTL and a dead-letter route, but not one that would keep 50 expired messages.
func aRouteMustEndInAQueueThatHolds(w rabbitWorld) {
	expiresTo := func(exchange, key string) lab.Table {
		return lab.Table{"x-message-ttl": 3_600_000, "x-dead-letter-exchange": exchange, "x-dead-letter-routing-key": key}
	}
	w.Queue("cycle.retry", expiresTo("", "cycle"))
	w.Queue("small", lab.Table{"x-max-length": 10})
	w.Queue("roomy", lab.Table{"x-max-length": 1000})
	w.Exchange("by-header", "headers", nil)
	w.do(func(ch *amqp.Channel) {
		must(w.t, ch.QueueBind("roomy", "", "by-header", false, lab.Table{"region": "eu"}))
	})
	w.Queue("orders.dlq", nil)
	w.Queue("cycle", expiresTo("", "cycle.retry"))
	w.Queue("headers", expiresTo("by-header", ""))
	w.Queue("tight", expiresTo("", "small"))
	w.Queue("safe", expiresTo("", "roomy"))
	for i, source := range []string{"cycle", "headers", "tight", "safe"} {
		w.letters(source, timeOut, ids(50*i, 50))
	}
	w.letters("exclusive", timeOut, ids(200, 50))
	w.do(func(ch *amqp.Channel) {
		_, err := ch.QueueDeclare("exclusive", false, false, true, false, nil)
		must(w.t, err)
		for _, source := range []string{"cycle", "headers", "tight", "exclusive"} {
			w.fails(w.replay(), "--execute", "--source="+source).says("Sent 0 messages", "--force")
		}
	})
	w.succeeds(w.replay(), "--execute", "--source=safe").says("Sent 50 messages")
	accountFor(w.t, append(w.drainOrders("safe"), w.drainOrders("orders.dlq")...), ids(0, 250), 0)
}

func unseenMessagesFailTheRun(w rabbitWorld) {
	w.ErrorQueue("orders", "orders.dlq", lab.Table{"x-max-priority": 9})
	w.letters("orders", timeOut, ids(1, 10))
	w.do(func(ch *amqp.Channel) {
		for range 6 {
			_, _, err := ch.Get("orders.dlq", false)
			must(w.t, err)
		}
		w.fails(w.replay(), "--execute").says("Sent 4 messages", "6 messages could not be looked at")
	})

	w.letters("orders", timeOut, ids(11, 54))
	w.awaitReady("orders.dlq", 60)
	run := w.start("replay --execute --rate=10 --queue=orders.dlq --vhost=" + w.Name)
	run.awaitText("Sending to")
	urgent := orderMessages(65, 3)
	for i := range urgent {
		urgent[i].Priority, urgent[i].Headers = 9, lab.Table{"x-original-exchange": "", "x-original-routingKey": "orders"}
	}
	must(w.t, w.Send("orders.dlq", urgent...))
	run.exits(1).says("3 messages .*priority")
	w.succeeds(w.replay(), "--execute")
	accountFor(w.t, w.drainOrders("orders"), ids(1, 67), 0)
}

func aFullQueueTakesItsDismissedMessagesBackOnce(w rabbitWorld) {
	w.Queue("orders.dlq", lab.Table{"x-max-length": 100, "x-message-ttl": 3_600_000})
	must(w.t, w.Send("orders.dlq", orderMessages(1, 100)...))
	w.succeeds(w.replay(), "--dismiss", "--save=all.jsonl", "--execute")
	const back = "replay --rate=5000 --file=all.jsonl --execute"
	w.fails(back).says("has a TTL")
	w.succeeds(back, "--force").says("Put 100 messages back")
	w.fails(back, "--force").says("already put")
	equal(w.t, "the orders", w.drainOrders("orders.dlq"), ids(1, 100))
	w.succeeds(back, "--force", "--again").says("Put 100 messages back")
}
