package recovery

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// TestMain lets the Celery worker import the task in testdata.
func TestMain(m *testing.M) {
	tasks, _ := filepath.Abs("testdata")
	_ = os.Setenv("PYTHONPATH", tasks)
	_ = os.Setenv("PYTHONDONTWRITEBYTECODE", "1")
	m.Run()
}

// Celery publishes a retry to the exchange that the task came by. The worker starts only after the runs have ended.
// A user who may not write to the default exchange makes the first half come by poisonwatch's own.
func celeryRetriesAfterTheRun(w rabbitWorld) {
	w.Queue("orders", nil)
	w.Queue("orders.dlq", nil)
	w.Policy("dead-letters", "^orders$", lab.Table{"dead-letter-exchange": "", "dead-letter-routing-key": "orders.dlq"})
	tasks := lab.CeleryTasks(time.Time{}, lab.Orders(1, 20)...)
	for _, task := range tasks {
		task.Headers["task"] = "retry_once"
	}
	w.awaitPolicy("orders")
	w.fail("orders", tasks...)
	const own = `^poisonwatch-replay\.|^orders`
	w.as("celery-oncall", own, own, own).succeeds(w.replay(), "--execute", "--limit=10").says("Sent 10 messages")
	w.succeeds(w.replay(), "--execute").says("Sent 10 messages")

	app, err := w.clients.Start(lab.App{
		Framework: lab.Celery, Broker: w.broker.AMQPAddress(), VHost: w.Name, Queue: "orders", Properties: map[string]string{"include": "retrying_task"},
	}, lab.Behaviour{})
	must(w.t, err)
	defer app.Stop() //nolint:errcheck // The host ends with the test anyway.
	awaitHandled(w.t, app, ids(1, 20))
}

func (w rabbitWorld) awaitPolicy(queue string) {
	w.t.Helper()
	lab.Await(w.t, "the policy of "+queue, func() bool {
		var state struct {
			Definition map[string]any `json:"effective_policy_definition"`
		}
		return w.broker.API("GET", "queues/"+w.Name+"/"+queue, nil, &state) == nil && len(state.Definition) > 0
	})
}

func targetsThatDeleteNeedForce(w rabbitWorld) {
	for _, c := range []struct {
		queue, harm string
		args        lab.Table
	}{
		{"ttl", "has a TTL", lab.Table{"x-message-ttl": 3_600_000}},
		{"deliveries", "delivery limit of 5", quorum(lab.Table{"x-delivery-limit": 5})},
		{"unused", "deleted with its messages", lab.Table{"x-expires": 3_600_000}},
		{"expiration", "expiration property", nil},
	} {
		w.Queue(c.queue, c.args)
		w.Queue(c.queue+".dlq", nil)
		letters := orderMessages(1, 200)
		for i := range letters {
			letters[i].Headers = lab.Table{"x-original-exchange": "", "x-original-routingKey": c.queue}
			if c.args == nil {
				letters[i].Expiration = "3600000"
			}
		}
		must(w.t, w.Send(c.queue+".dlq", letters...))
		replay := "replay --rate=5000 --queue=" + c.queue + ".dlq --vhost=" + w.Name
		w.succeeds(replay).says("would send 0", "Needs --force: .*"+c.harm)
		w.fails(replay, "--execute").says("Sent 0 messages", c.harm)
		w.succeeds(replay, "--execute", "--force").says("Accepted with --force: .*" + c.harm)
		equal(w.t, "the orders in "+c.queue, w.drainOrders(c.queue), ids(1, 200))
	}

	// A quorum error queue is not read, so its dry run goes by the queue that it is named after.
	w.Delete("ttl.dlq")
	w.Queue("ttl.dlq", quorum(nil))
	w.succeeds("replay --queue=ttl.dlq --vhost=" + w.Name).says("Needs --force: .*has a TTL")

	// What expires into the error queue is not lost.
	w.Queue("orders.dlq", nil)
	w.Queue("orders", lab.Table{"x-message-ttl": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "orders.dlq"})
	must(w.t, w.Send("orders", orderMessages(1, 20)...))
	w.awaitReady("orders.dlq", 20)
	w.succeeds(w.replay(), "--execute").says("Sent 20 messages")
	w.awaitReady("orders.dlq", 20)
	accountFor(w.t, w.drainOrders("orders.dlq"), ids(1, 20), 0)
}

// With its x-death, the first message's headers are larger than a frame. A second failed try would delete it.
func unreadableMessageIsNotTriedAgain(w rabbitWorld) {
	w.ErrorQueue("orders", "orders.dlq", quorum(lab.Table{"x-delivery-limit": 1}))
	huge := orderMessages(1, 1)[0]
	huge.Headers = lab.Table{"trace": strings.Repeat("x", 130_900)}
	must(w.t, w.Send("orders", huge))
	must(w.t, w.broker.API("POST", "queues/"+w.Name+"/orders/get", lab.Table{"count": 1, "ackmode": "reject_requeue_false", "encoding": "auto"}, nil))
	w.awaitReady("orders.dlq", 1)
	w.fail("orders", orderMessages(2, 2)...)
	first := w.fails(w.replay(), "--execute").says("counts towards the delivery limit of 1")
	equal(w.t, "it says that nothing is lost", strings.Contains(first.text(), "is lost"), false)
	for range 3 {
		w.fails(w.replay(), "--execute").says("nothing was changed", "the last run failed")
	}

	var taken []struct{ Payload string }
	w.awaitReady("orders.dlq", 3)
	must(w.t, w.broker.API("POST", "queues/"+w.Name+"/orders.dlq/get", lab.Table{"count": 1, "ackmode": "ack_requeue_false", "encoding": "auto"}, &taken))
	equal(w.t, "the first order", orderID(w.t, []byte(taken[0].Payload)), 1)
	w.succeeds(w.replay(), "--execute", "--force").says("Sent 2 messages")
	w.succeeds(w.replay(), "--execute").says("Sent 0 messages")
	equal(w.t, "the others", w.drainOrders("orders"), ids(2, 2))
}

// Only the BCC key, which no delivery shows, led order 1 to its queue and on to the error queue.
func bccMessageStays(w rabbitWorld) {
	w.Exchange("shop", "direct", nil)
	w.Exchange("failures", "direct", nil)
	w.Queue("orders", lab.Table{"x-dead-letter-exchange": "failures"})
	w.Queue("orders.dlq", nil)
	w.Bind("shop", "order", "orders")
	w.Bind("failures", "order", "orders.dlq")
	w.do(func(ch *amqp.Channel) {
		must(w.t, ch.Publish("shop", "mail", false, false, amqp.Publishing{Body: lab.Order(1), Headers: lab.Table{"BCC": []any{"order"}}}))
		must(w.t, ch.Publish("shop", "order", false, false, amqp.Publishing{Body: lab.Order(2)}))
	})
	w.reject("orders", 2)
	w.awaitReady("orders.dlq", 2)
	w.succeeds(w.replay()).says("would send 1 ", "Needs --force: .*BCC")
	w.fails(w.replay(), "--execute").says("Sent 1 message", "BCC")
	w.reject("orders", 1)
	w.awaitReady("orders.dlq", 2)
	equal(w.t, "the error queue", w.drainOrders("orders.dlq"), ids(1, 2))

	// The exchange that the replay has left does not make the queue a feeder of all that shares its dead-letter exchange.
	w.Queue("mail", lab.Table{"x-dead-letter-exchange": "failures", "x-dead-letter-routing-key": "letter"})
	w.Queue("mail.dlq", nil)
	w.Bind("failures", "letter", "mail.dlq")
	equal(w.t, "the feeders", w.succeeds("replay --output=json --queue=mail.dlq --vhost="+w.Name).json().Feeders, []string{"mail"})
}

func publisherDoesNotChooseTheTarget(w rabbitWorld) {
	w.ErrorQueue("orders", "orders.dlq", quorum(nil))
	w.Queue("payouts", nil)
	forged := orderMessages(1, 4)
	for i := range forged {
		forged[i].Headers = lab.Table{"NServiceBus.FailedQ": "payouts"}
	}
	forged[1].Headers = lab.Table{"x-death": []any{lab.Table{"queue": "payouts", "reason": "rejected"}}}
	must(w.t, w.Send("orders.dlq", forged[:2]...))
	w.fail("orders", forged[2:]...)
	w.fails(w.replay(), "--execute").says(`fed by "orders"`, "Sent 2 messages", "only a header names its source")
	equal(w.t, "orders, and payouts", [][]int{w.drainOrders("orders"), w.drainOrders("payouts")}, [][]int{{3, 4}, nil})
	w.fails(w.replay(), "--execute", "--source=payouts").says("Sent 1 message", "no dead-letter exchange")
	w.succeeds(w.replay(), "--execute", "--force")
	equal(w.t, "payouts, once confirmed", w.drainOrders("payouts"), ids(1, 2))
}

// An urgent message comes back ahead of the others: from the tail of a quorum queue, or by failing again at once.
func prioritiesHideNoMessage(w rabbitWorld) {
	for kind, args := range map[string]lab.Table{"quorum": quorum(nil), "classic": {"x-max-priority": 9}} {
		w.Queue(kind+".dlq", args)
		w.Queue(kind, lab.Table{"x-message-ttl": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": kind + ".dlq"})
		messages := orderMessages(1, 12)
		messages[0].Priority, messages[1].Priority = 9, 9
		must(w.t, w.Send(kind+".dlq", messages[0])) // it has no origin, and stays
		must(w.t, w.Send(kind, messages[1:]...))
		w.awaitReady(kind+".dlq", 12)
		w.fails("replay --execute --rate=20 --queue="+kind+".dlq --vhost="+w.Name).says("Sent 11 messages back, of 12", "1 message could not be sent")
		w.awaitReady(kind+".dlq", 12)
		var replayedOnce []int
		for _, d := range w.drain(kind + ".dlq") {
			if d.Headers["poisonwatch-replays"] == int64(1) {
				replayedOnce = append(replayedOnce, orderID(w.t, d.Body))
			}
		}
		accountFor(w.t, replayedOnce, ids(2, 11), 0)
	}
}

// Three runs share one error queue, and a fourth works on another in the same virtual host.
func runsDoNotDisturbEachOther(w rabbitWorld) {
	w.ErrorQueue("orders", "orders.dlq", nil)
	w.ErrorQueue("mail", "mail.dlq", nil)
	for id := 0; id < 600; id += 100 {
		w.letters("orders", timeOut, ids(id, 50))
		w.letters("orders", badJSON, ids(id+50, 50))
	}
	w.fail("mail", orderMessages(1, 600)...)
	const own = `^poisonwatch-replay\.|^orders|^mail`
	oncall := w.as("busy-oncall", own, own, own)
	replay := "replay --execute --rate=300 --vhost=" + w.Name
	for _, run := range []*process{
		oncall.start(replay, "--queue=orders.dlq", "--exception="+timeOut), oncall.start(replay, "--queue=orders.dlq", "--exception="+badJSON),
		oncall.start(replay, "--queue=orders.dlq", "--exception=Other"), oncall.start(replay, "--queue=mail.dlq"),
	} {
		run.exits(0)
	}
	accountFor(w.t, w.drainOrders("orders"), ids(0, 600), 0)
	accountFor(w.t, w.drainOrders("mail"), ids(1, 600), 0)
}

func workQueueIsRefused(w rabbitWorld) {
	w.ErrorQueue("orders", "orders.dlq", nil)
	must(w.t, w.Send("orders", orderMessages(1, 3)...))
	w.fails("replay --queue=orders --vhost="+w.Name).says("is a work queue", "none was read")
	all := w.drain("orders")
	equal(w.t, "the messages, and any mark", []any{len(all), slices.ContainsFunc(all, func(d amqp.Delivery) bool { return d.Redelivered })}, []any{3, false})
}

func whatIsPassedOverKeepsItsOrigin(w rabbitWorld) {
	w.ErrorQueue("orders", "orders.dlq", quorum(nil))
	w.Exchange("shop", "topic", nil)
	w.Bind("shop", "#", "orders")
	w.do(func(ch *amqp.Channel) {
		must(w.t, ch.Publish("shop", "order.placed", false, false, amqp.Publishing{Body: lab.Order(1), Headers: lab.Table{"retry_count": "2"}}))
	})
	w.reject("orders", 1)
	w.awaitReady("orders.dlq", 1)
	plan := w.succeeds(w.replay(), "--execute", "--source=other").says("AMQP 1.0", "poisonwatch-passed", "another exchange", "user_id")
	equal(w.t, "it says unchanged", strings.Contains(plan.text(), "unchanged"), false)
	w.succeeds(w.replay(), "--execute").says("Sent 1 message")
	got := w.drain("orders")[0]
	equal(w.t, "the message", []any{orderID(w.t, got.Body), got.RoutingKey, got.Headers},
		[]any{1, "order.placed", lab.Table{"retry_count": "2", "poisonwatch-replays": int64(1)}})
}
