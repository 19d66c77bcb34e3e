package recovery

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// A dependency is down, so Spring republishes every order. Two replays come too early, and their orders fail again.
func springAMQPFromPageToDrained(w rabbitWorld) {
	w.Queue("orders", nil)
	w.Queue("orders.error", nil)
	app, err := w.clients.Start(lab.App{Framework: lab.SpringAMQPRepublish, Broker: w.broker.AMQPAddress(), VHost: w.Name, Queue: "orders"},
		lab.Behaviour{Fail: true})
	must(w.t, err)
	defer app.Stop() //nolint:errcheck // The host ends with the test anyway.
	must(w.t, w.Send("orders", lab.OrderMessages(append(lab.Orders(1, 60), lab.TruncatedOrder)...)...))
	w.awaitReady("orders.error", 61)
	explain := ""
	lab.Await(w.t, "a finding about the error queue", func() bool {
		p := w.start("check --watch=1s")
		// The broker's statistics may still call the queue empty, which is a finding too.
		if _ = p.cmd.Wait(); strings.Contains(p.text(), "--queue=orders.error") && !strings.Contains(p.text(), "It is empty") {
			explain = p.find(`poisonwatch explain .*--queue=orders.error.*`)
		}
		return explain != ""
	})

	replay := w.pasted(explain, "--since=1h").says(`60 +- +orders .*routing key "orders", message ID`).find(`poisonwatch replay .*`)
	w.pasted(replay).says("It would send 61 messages back", "dry run")
	for range 2 {
		equal(w.t, "sent too early", w.pasted(replay, "--execute", "--output=json").json().Sent, 61)
		w.awaitReady("orders.error", 61)
	}
	must(w.t, app.Behave(lab.Behaviour{}))
	w.pasted(replay, "--execute").says("Sent 61 messages")
	awaitHandled(w.t, app, ids(1, 60))
	w.awaitReady("orders.error", 1)
	equal(w.t, "what is left", w.drain("orders.error")[0].Body, lab.TruncatedOrder)
}

// Ten old time-outs lie ahead of the flood.
func explainSortsAWholeQueue(w rabbitWorld) {
	w.ErrorQueue("orders", "orders.dlq", nil)
	w.letters("mail", timeOut, ids(1, 10))
	w.letters("orders", badJSON, ids(11, 500))
	explain := "explain --queue=orders.dlq --vhost=" + w.Name
	lab.Await(w.t, "the statistics", func() bool { return strings.Contains(w.succeeds(explain).text(), "510 messages") })
	w.succeeds(explain).says("to sort them", "poisonwatch replay")
	sorted := w.succeeds(explain, "--rabbitmq.sample-headers", "--output=json").json()
	equal(w.t, "the groups", fmt.Sprint(sorted.Groups), fmt.Sprintf("[{%s orders 500} {%s mail 10}]", badJSON, timeOut))
	text := w.succeeds(explain, "--since=1h").says(badJSON+" from orders: .*release", timeOut+" from mail: .*dependency", "no time of failure").text()
	equal(w.t, "an exception's message is printed", strings.Contains(text, "secret"), false)
	equal(w.t, "the queue afterwards", w.drainOrders("orders.dlq"), ids(1, 510))
}

// Two queues get each order from a topic exchange. The error queue is bound by the original routing key.
func replayReachesOnlyTheQueueItDiedIn(w rabbitWorld) {
	w.Exchange("shop", "topic", nil)
	w.Exchange("failures", "direct", nil)
	w.Queue("orders", quorum(lab.Table{"x-dead-letter-exchange": "failures"}))
	w.Queue("audit", nil)
	w.Queue("orders.dlq", nil)
	w.Bind("shop", "order.*", "orders")
	w.Bind("shop", "#", "audit")
	w.Bind("failures", "order.placed", "orders.dlq")
	original := amqp.Publishing{
		Body: []byte{0xff, 0}, ContentType: "a/b", ContentEncoding: "gzip", DeliveryMode: amqp.Persistent, Priority: 3, CorrelationId: "c", ReplyTo: "r",
		MessageId: "m", Timestamp: time.Unix(1_700_000_000, 0), Type: "t", UserId: "guest", AppId: "a",
		Headers: lab.Table{"CC": []any{"audit"}, "retry_count": int32(1), "bytes": []byte{1}, "small": int16(2), "null": nil, "nested": lab.Table{"list": []any{true, 1.5}}},
	}
	w.do(func(ch *amqp.Channel) { must(w.t, ch.Publish("shop", "order.placed", false, false, original)) })
	for range 2 {
		w.reject("orders", 1)
		w.awaitReady("orders.dlq", 1)
		w.succeeds(w.replay(), "--execute", "--since=1h", "--source=orders", "--exception=rejected").says("Sent 1 message")
	}
	got := w.drain("orders")[0]
	wantHeaders := maps.Clone(original.Headers)
	wantHeaders["poisonwatch-replays"] = int64(2)
	delete(got.Headers, "x-delivery-count") // some versions add it to every delivery
	equal(w.t, "the routing key and headers", []any{got.RoutingKey, got.Headers}, []any{"order.placed", wantHeaders})
	equal(w.t, "the message", amqp.Publishing{
		Body: got.Body, ContentType: got.ContentType, ContentEncoding: got.ContentEncoding, DeliveryMode: got.DeliveryMode, Priority: got.Priority,
		CorrelationId: got.CorrelationId, ReplyTo: got.ReplyTo, MessageId: got.MessageId, Timestamp: got.Timestamp, Type: got.Type,
		UserId: got.UserId, AppId: got.AppId, Headers: original.Headers,
	}, original)
	equal(w.t, "copies in the other queues", []int{w.Ready("audit"), w.Ready("orders.dlq")}, []int{1, 0})
}

// The queue "doomed" is deleted during the run, and a policy offers every exchange an alternate.
func stuckMessagesStayAndBlockNothing(w rabbitWorld) {
	for _, queue := range []string{"orders", "orders.dlq", "doomed", "unrouted"} {
		w.Queue(queue, nil)
	}
	w.Exchange("alternate", "fanout", nil)
	w.Bind("alternate", "", "unrouted")
	w.Policy("alternate", ".*", lab.Table{"alternate-exchange": "alternate"})
	w.letters("doomed", timeOut, ids(1, 1))
	w.letters("gone", timeOut, ids(2, 2))
	must(w.t, w.Send("orders.dlq", lab.OrderMessages(lab.Order(4))...))
	w.letters("orders", timeOut, ids(5, 30))
	w.letters("doomed", timeOut, ids(35, 1))
	w.succeeds(w.replay()).says("would send 30", "origin is unknown", "does not exist", "only a header")
	w.succeeds(w.replay(), "--since=1h").says("would send 0", "carries no time")

	running := w.start("replay --rate=6 --execute --force --queue=orders.dlq --vhost=" + w.Name)
	w.awaitReady("doomed", 1)
	w.Delete("doomed")
	running.exits(1).says("Sent 31 messages", "4 messages could not be sent")
	w.fails(w.replay(), "--execute", "--to=orders").says("Sent 1 message")
	equal(w.t, "what stays, in order", w.drainOrders("orders.dlq"), []int{2, 3, 35})
	accountFor(w.t, w.drainOrders("orders"), ids(4, 31), 0)
	equal(w.t, "messages at the alternate exchange", w.Ready("unrouted"), 0)
}

// With a delivery limit of 1, the second return of a message would delete it.
func quorumQueueLosesNothing(w rabbitWorld) {
	w.ErrorQueue("orders", "orders.dlq", quorum(lab.Table{"x-delivery-limit": 1}))
	w.Queue("mail", nil)
	must(w.t, w.Send("orders", lab.OrderMessages(lab.Orders(1, 5)...)...))
	w.reject("orders", 5)
	w.awaitReady("orders.dlq", 5)
	w.letters("mail", timeOut, ids(6, 4))
	for range 3 {
		w.succeeds(w.replay()).says("holds 9 messages", `fed by "orders"`, "delivery limit", "dry run")
	}
	dry := w.succeeds(w.replay(), "--output=json").json()
	equal(w.t, "the depth and feeders", []any{string(dry.Depth), dry.Feeders}, []any{"9", []string{"orders"}})
	for range 4 {
		w.succeeds(w.replay(), "--execute", "--source=mail", "--limit=1").says("Sent 1 message")
	}
	for range 3 {
		w.succeeds(w.replay(), "--execute", "--source=mail").says("Sent 0 messages back, of 5")
	}
	w.succeeds(w.replay(), "--execute", "--since=1h").says("Sent 5 messages")
	accountFor(w.t, w.drainOrders("orders"), ids(1, 5), 0)
	accountFor(w.t, w.drainOrders("mail"), ids(6, 4), 0)
	equal(w.t, "what is left", w.Ready("orders.dlq"), 0)
}

func fullQuorumQueues(w rabbitWorld) {
	limits := func(overflow string) lab.Table {
		return quorum(lab.Table{"x-delivery-limit": 1, "x-max-length": 10, "x-overflow": overflow})
	}
	for _, overflow := range []string{"drop-head", "reject-publish"} {
		w.ErrorQueue("orders", "orders.dlq", limits(overflow))
		w.letters("orders", timeOut, ids(1, 9))
		w.letters("orders", badJSON, ids(10, 1))
		for range 3 {
			w.succeeds(w.replay(), "--execute", "--source=other").says("Sent 0 messages back, of 10")
		}
		w.succeeds(w.replay(), "--execute", "--exception="+badJSON).says("Sent 1 message")
		accountFor(w.t, append(w.drainOrders("orders.dlq"), w.drainOrders("orders")...), ids(1, 10), 0)
		w.Delete("orders.dlq")
	}

	// Dead letters pass the limit of reject-publish, so the tail has no room for most of these 30.
	w.ErrorQueue("orders", "orders.dlq", limits("reject-publish"))
	must(w.t, w.Send("orders", lab.OrderMessages(lab.Orders(1, 30)...)...))
	w.reject("orders", 30)
	w.awaitReady("orders.dlq", 30)
	w.fails(w.replay(), "--execute", "--source=other").says("needs --force", "over its max-length")
	w.fails(w.replay(), "--execute", "--source=other", "--force").says("None is lost")
	w.succeeds(w.replay(), "--execute")
	w.succeeds("replay --execute --queue=poisonwatch-replay.overflow.orders.dlq --vhost=" + w.Name)
	accountFor(w.t, w.drainOrders("orders"), ids(1, 30), 0)
}

func fullTargetLosesNothing(w rabbitWorld) {
	w.Queue("orders", lab.Table{"x-max-length": 10})
	w.Queue("orders.dlq", nil)
	must(w.t, w.Send("orders", lab.OrderMessages(lab.Orders(1, 2)...)...))
	w.letters("orders", timeOut, ids(3, 6))
	w.fails(w.replay(), "--execute").says("Sent 3 messages", "length limit")
	equal(w.t, "the target", w.drainOrders("orders"), ids(1, 5))
	equal(w.t, "the error queue", w.drainOrders("orders.dlq"), ids(6, 3))
}

// as returns a world whose commands log in as a new user with these permissions.
func (w rabbitWorld) as(user, configure, write, read string) rabbitWorld {
	w.broker.User(w.t, user, "secret", "monitoring")
	must(w.t, w.broker.API(http.MethodPut, "permissions/"+w.Name+"/"+user, map[string]string{"configure": configure, "write": write, "read": read}, nil))
	w.flags = []string{"--rabbitmq.url=http://" + user + ":secret@" + w.broker.Address}
	return w
}

// The broker takes a user_id only from that user, also at the tail of the error queue.
func anotherUsersMessages(w rabbitWorld) {
	w.ErrorQueue("orders", "orders.dlq", quorum(lab.Table{"x-delivery-limit": 1}))
	messages := lab.OrderMessages(lab.Orders(1, 2)...)
	messages[0].UserId = "guest"
	must(w.t, w.Send("orders", messages...))
	w.reject("orders", 2)
	w.awaitReady("orders.dlq", 2)
	oncall := w.as("stranger", ".*", ".*", ".*")
	oncall.fails(w.replay(), "--execute").says("Sent 1 message", "impersonator")
	for range 2 {
		oncall.fails(w.replay(), "--execute").says("Sent 0 messages", "--force")
	}
	oncall.succeeds(w.replay(), "--execute", "--force").says("Sent 1 message")
	equal(w.t, "the user's name", w.drain("orders")[1].Headers["poisonwatch-user-id"], any("guest"))
}

func missingRabbitMQPermissions(w rabbitWorld) {
	w.ErrorQueue("orders", "orders.dlq", quorum(lab.Table{"x-delivery-limit": 1}))
	w.letters("orders", timeOut, ids(1, 3))
	const own = `^poisonwatch-replay\.`
	w.as("oncall", "^$", "^$", "^$").fails(w.replay(), "--execute").says("lacks a permission")
	w.as("oncall", "^$", "^$", "^orders").fails(w.replay(), "--execute").says("no message was taken", "grant configure, write and read on names that start with")
	w.as("oncall", own, own, own+"|^orders").fails(w.replay(), "--execute").says("no message was taken", "orders.dlq")
	for range 2 {
		w.as("oncall", own, own+`|^orders\.dlq$`, own+`|^orders\.dlq$`).fails(w.replay(), "--execute").says(`grant write on queue "orders"`)
	}
	// These are the permissions of the manual.
	w.as("oncall", own, own+`|^orders(\.dlq)?$`, own+`|^orders\.dlq$`).succeeds(w.replay(), "--execute")
	accountFor(w.t, w.drainOrders("orders"), ids(1, 3), 0)

	wrong := w.fails(w.replay(), "--rabbitmq.amqp-url=amqp://oncall:hush@"+w.broker.AMQPAddress()).says("refused the login")
	if strings.Contains(wrong.text(), "hush") {
		w.t.Fatalf("the password is printed:\n%s", wrong.text())
	}
}

// Every other message is passed over, so a kill may also find one on its way to the tail.
func queueReplayKilledAndInterrupted(w rabbitWorld) {
	w.ErrorQueue("orders", "orders.dlq", quorum(nil))
	var wanted, others []int
	for id := 0; id < 600; id += 20 {
		w.letters("orders", timeOut, ids(id, 10))
		w.letters("orders", badJSON, ids(id+10, 10))
		wanted, others = append(wanted, ids(id, 10)...), append(others, ids(id+10, 10)...)
	}
	midway := func() *process {
		before := w.Ready("orders")
		running := w.start("replay --rate=40 --execute --exception=*Timeout* --queue=orders.dlq --vhost=" + w.Name)
		lab.Await(w.t, "the replay to be under way", func() bool { return w.Ready("orders") > before+5 })
		return running
	}
	midway().interrupt()
	lab.Await(w.t, "Ctrl-C to have repeated nothing", func() bool { return w.Ready("orders")+w.Ready("orders.dlq") == 600 })
	const kills = 3
	for range kills {
		midway().kill()
	}
	const mayRepeat = 4 // a tenth of the rate
	lab.Await(w.t, "the broker to notice the kill", func() bool { return w.Ready("orders")+w.Ready("orders.dlq") >= 600 })
	w.succeeds(w.replay(), "--execute", "--exception=*Timeout*")
	accountFor(w.t, w.drainOrders("orders"), wanted, kills*mayRepeat)
	accountFor(w.t, w.drainOrders("orders.dlq"), others, kills*mayRepeat)
}

func queueReplayCutByABrokerRestart(w rabbitWorld) {
	var commands []*process
	for _, kind := range []string{"classic", "quorum"} {
		w.ErrorQueue(kind, kind+".dlq", lab.Table{"x-queue-type": kind})
		must(w.t, w.Send(kind, lab.OrderMessages(lab.Orders(1, 400)...)...))
		w.reject(kind, 400)
		w.awaitReady(kind+".dlq", 400)
	}
	// Dead-lettering has no confirmations, so only a later confirmed message shows that the others are on disk.
	for _, kind := range []string{"classic", "quorum"} {
		must(w.t, w.Send(kind+".dlq", lab.OrderMessages(lab.Order(401))...))
		commands = append(commands, w.start("replay --rate=30 --execute --to="+kind+" --queue="+kind+".dlq --vhost="+w.Name))
	}
	lab.Await(w.t, "both replays to be under way", func() bool { return min(w.Ready("classic"), w.Ready("quorum")) > 30 })
	w.broker.Stop()
	for _, command := range commands {
		command.exits(1).says("No message is lost|counts towards the delivery limit", "again")
	}
	must(w.t, w.broker.Start())
	for i, kind := range []string{"classic", "quorum"} {
		sentBefore := w.Ready(kind)
		w.succeeds("replay --rate=5000 --execute", slices.Clone(commands[i].cmd.Args[4:7])...)
		// A broker that is killed may forget acknowledgements, and so repeat any that were sent before.
		accountFor(w.t, w.drainOrders(kind), ids(1, 401), sentBefore)
		equal(w.t, "what is left", w.Ready(kind+".dlq"), 0)
	}
}
