package recovery

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	amqp10 "github.com/Azure/go-amqp"
	"github.com/dustin/go-humanize"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// content is what a consumer could tell apart in a message, less how it was delivered.
func content(d amqp.Delivery) amqp.Delivery {
	d.Acknowledger, d.DeliveryTag, d.MessageCount, d.Redelivered, d.Exchange = nil, 0, 0, false, ""
	delete(d.Headers, "x-delivery-count")
	return d
}

// richOrder has every property, and headers of every type.
func richOrder(id int) lab.Message {
	when := time.Unix(1_700_000_000, 0)
	return lab.Message{
		Body: lab.Order(id), DeliveryMode: amqp.Persistent, ContentType: "application/json", ContentEncoding: "utf-8", CorrelationId: "\xff\x01", ReplyTo: "replies",
		MessageId: "order", Timestamp: when, Type: "OrderPlaced", UserId: "guest", AppId: "shop", Headers: lab.Table{
			"numbers": []any{int8(1), int16(2), int32(3), int64(4), float32(0.5), 0.25, amqp.Decimal{Scale: 2, Value: 199}},
			"nested":  lab.Table{"flag": true, "none": nil, "at": when, "raw": []byte{255}},
		},
	}
}

func dismissedMessagesComeBack(w rabbitWorld) {
	for kind, args := range map[string]lab.Table{"classic": nil, "quorum": quorum(lab.Table{"x-delivery-limit": 1})} {
		dlq, file := kind+".dlq", kind+".jsonl"
		w.Queue(dlq, args)
		w.Queue(kind, lab.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": dlq})
		w.fail(kind, richOrder(1))
		original := content(w.drain(dlq)[0])
		for id := 1; id <= 30; id += 10 {
			w.fail(kind, richOrder(id))
			must(w.t, w.Send(dlq, orderMessages(id+1, 9)...)) // these have no class
		}
		dismiss := "replay --dismiss --exception=rejected --vhost=" + w.Name + " --queue=" + dlq
		w.fails(dismiss, "--execute").says("needs --save")
		w.fails(dismiss, "--execute", "--save=missing/"+file).says("cannot save")
		w.succeeds(dismiss, "--save="+file).says("dry run")
		_, err := os.Stat(filepath.Join(w.dir, file))
		equal(w.t, "a dry run leaves no file", os.IsNotExist(err), true)

		w.succeeds(dismiss, "--save="+file, "--execute", "--limit=1").says("Dismissed 1 message")
		back := w.succeeds(dismiss, "--save="+file, "--execute").says("Dismissed 2 messages").find("poisonwatch replay .*--file.*")
		w.awaitReady(dlq, 27)
		equal(w.t, "the work queue", w.Ready(kind), 0)
		w.pasted(back).says("would put 3 messages back", "dry run")
		onward := w.pasted(back, "--execute").says("Put 3 messages back").find("poisonwatch replay .*--queue.*")
		w.fails("replay --execute --file="+file).says("nothing was changed", "already put the 3 messages back")
		w.pasted(onward, "--execute", "--exception=rejected").says("Sent 3 messages")
		accountFor(w.t, append(w.drainOrders(kind), w.drainOrders(dlq)...), ids(1, 30), 0)

		w.succeeds("replay --execute --force --limit=1 --file=" + file)
		got := content(w.drain(dlq)[0])
		for _, d := range []amqp.Delivery{got, original} {
			delete(d.Headers["x-death"].([]any)[0].(amqp.Table), "time")
		}
		equal(w.t, "the message", got, original)
	}
}

func killedDismissalLosesNothing(w rabbitWorld) {
	w.ErrorQueue("orders", "orders.dlq", quorum(nil))
	w.letters("orders", timeOut, ids(1, 1000))
	dismiss := "replay --dismiss --execute --save=all.jsonl --queue=orders.dlq --vhost=" + w.Name
	run := w.start(dismiss, "--rate=20")
	lab.Await(w.t, "the first lines", func() bool {
		saved, _ := os.ReadFile(filepath.Join(w.dir, "all.jsonl"))
		return strings.Count(string(saved), "\n") > 10
	})
	_ = run.cmd.Process.Kill() // it may have ended
	_ = run.cmd.Wait()
	w.succeeds(dismiss, "--rate=5000")
	w.awaitReady("orders.dlq", 0)
	w.succeeds("replay --execute --rate=5000 --file=all.jsonl")
	accountFor(w.t, w.drainOrders("orders.dlq"), ids(1, 1000), 2)
}

// The first queue has a delivery limit that a second look would pass.
func quorumErrorQueuesAreWeighed(w rabbitWorld) {
	const messages = 300
	w.Queue("orders", nil)
	var bytes float64
	for queue, limit := range map[string]int{"limited.dlq": 1, "unlimited.dlq": -1} {
		w.Queue(queue, quorum(lab.Table{"x-delivery-limit": limit}))
		letters := orderMessages(1, messages)
		bytes = 0
		for i := range letters {
			trace := timeOut + ": secret" + strings.Repeat("\n\tat com.example.Listener.listen(Listener.java:42)", 10+i/3) // the oldest are the lightest
			letters[i].Headers = lab.Table{"x-original-exchange": "", "x-original-routingKey": "orders", "x-exception-stacktrace": trace}
			letters[i].Timestamp = time.Now().Add(-3 * time.Hour)
			bytes += float64(len(trace) + len(letters[i].Body))
		}
		must(w.t, w.Send(queue, letters...))
		survey := "replay --survey --vhost=" + w.Name + " --queue=" + queue
		w.succeeds(survey)
		w.succeeds(survey, "--execute").says("300 +"+timeOut+" +orders +3h[^ ]* ago", "holds 300 messages of 9[0-9]{2} kB")
		got := w.succeeds(survey, "--execute", "--output=json").json().Survey
		equal(w.t, "the count, and the weight within 10%", []any{got.Messages, math.Abs(got.Bytes/bytes-1) < 0.1}, []any{messages, true})
		if limit < 0 {
			w.succeeds("replay --vhost=" + w.Name + " --queue=" + queue).says("300 +" + timeOut)
		}
		all := w.drain(queue)
		var orders []int
		for _, d := range all {
			orders = append(orders, orderID(w.t, d.Body))
			equal(w.t, "the headers", content(d).Headers, letters[orderID(w.t, d.Body)-1].Headers)
		}
		if limit < 0 {
			slices.Sort(orders) // the broker takes them back in an order of its own
		}
		equal(w.t, "the orders in "+queue, orders, ids(1, messages))
		must(w.t, w.Send(queue, letters...))
	}
	equal(w.t, "the work queue", w.Ready("orders"), 0)

	explain := func(queue, want string) (p *process) {
		lab.Await(w.t, "the depth of "+queue, func() bool {
			p = w.succeeds("explain --rabbitmq.sample-headers --vhost=" + w.Name + " --queue=" + queue)
			return strings.Contains(p.text(), "300 messages, 0 of them")
		})
		return p.says(want)
	}
	explain("unlimited.dlq", `300 +`+timeOut).says(`About 1\.[01] MB on disk`)
	equal(w.t, "it shows a weight without headers", strings.Contains(explain("limited.dlq", "replay .*--survey").text(), "on disk\n"), false)
	for _, queue := range []string{"limited.dlq", "unlimited.dlq"} {
		accountFor(w.t, w.drainOrders(queue), ids(1, messages), 0)
	}
}

func surveyChangesNothingUnasked(w rabbitWorld) {
	w.Queue("ttl.dlq", quorum(lab.Table{"x-message-ttl": 3_600_000}))
	must(w.t, w.Send("ttl.dlq", orderMessages(1, 3)...))
	survey := "replay --survey --execute --vhost=" + w.Name
	w.fails(survey, "--queue=ttl.dlq").says("nothing was changed", "would start anew")
	w.succeeds(survey, "--queue=ttl.dlq", "--force").says("holds 3 messages")

	// However often it is tried, the message with a TTL of its own does not reach the delivery limit.
	w.Queue("own.dlq", quorum(lab.Table{"x-delivery-limit": 3}))
	letters := orderMessages(1, 5)
	letters[1].Expiration, letters[3].Priority = "3600000", 9
	must(w.t, w.Send("own.dlq", letters...))
	w.fails(survey, "--queue=own.dlq").says("not complete", "own TTL would start anew", "needs --force")
	for range 4 {
		w.fails(survey, "--queue=own.dlq").says("needs --force")
	}
	w.succeeds(survey, "--queue=own.dlq", "--force").says("holds 5 messages")
	equal(w.t, "the orders", slices.Sorted(slices.Values(w.drainOrders("own.dlq"))), ids(1, 5))
}

// The weight is checked against the bytes that a client gets for the same messages.
func springsStackTracesAreWeighed(w rabbitWorld) {
	const messages = 200
	w.Queue("orders", nil)
	w.Queue("orders.error", quorum(nil))
	app, err := w.clients.Start(lab.App{
		Framework: lab.SpringAMQPRepublish, Broker: w.broker.AMQPAddress(), VHost: w.Name, Queue: "orders", Properties: map[string]string{"app.stack-traces": "true"},
	}, lab.Behaviour{TimeOut: true})
	must(w.t, err)
	must(w.t, w.Send("orders", append(orderMessages(1, messages-20), lab.OrderMessages(slices.Repeat([][]byte{lab.TruncatedOrder}, 20)...)...)...))
	w.awaitReady("orders.error", messages)
	must(w.t, app.Stop())

	survey := "replay --survey --execute --queue=orders.error --vhost=" + w.Name
	w.succeeds(survey).says(`180 +java\.[\w.]+Exception +orders`, `20 +com.google.gson.JsonSyntaxException +orders`, "holds 200 messages")
	surveyed := w.succeeds(survey, "--output=json").json().Survey.Bytes

	w.Policy("look", "error", lab.Table{"delivery-limit": -1})
	var sampled uint64
	lab.Await(w.t, "a look", func() bool {
		text := w.succeeds("explain --rabbitmq.sample-headers --queue=orders.error --vhost=" + w.Name).text()
		if found := regexp.MustCompile(`About (.*) on disk`).FindStringSubmatch(text); found != nil && strings.Contains(text, "200 messages, 0 of them") {
			sampled, err = humanize.ParseBytes(found[1])
		}
		return sampled > 0 || err != nil
	})
	var bytes, bodies float64
	for _, d := range w.drain("orders.error") {
		bodies += float64(len(d.Body))
		for name, value := range content(d).Headers {
			bytes += float64(len(name) + len(fmt.Sprint(value)))
		}
	}
	bytes += bodies
	w.t.Logf("%.0f bytes, of which %.0f are bodies. The survey says %.0f, and explain %d on disk", bytes, bodies, surveyed, sampled)
	equal(w.t, "stack traces outweigh the bodies", bytes > 20*bodies, true)
	equal(w.t, "the survey and explain are within 10%", []bool{math.Abs(surveyed/bytes-1) < 0.1, math.Abs(float64(sampled)/bytes-1) < 0.1}, []bool{true, true})
}

func messagesOfAMQP10KeepTheirFields(w rabbitWorld) {
	if !w.broker.AtLeast4(w.t) {
		w.t.Skip("AMQP 1.0 is a plugin before 4.0")
	}
	ctx, subject := w.t.Context(), &amqp10.MessageProperties{Subject: new("refund")}
	w.Queue("classic.dlq", nil)
	w.Queue("quorum.dlq", quorum(nil))
	session, disconnect := w.AMQP10()
	for _, queue := range []string{"classic.dlq", "quorum.dlq"} {
		must(w.t, w.Send(queue, orderMessages(1, 1)...))
		sender, err := session.NewSender(ctx, "/queues/"+queue, nil)
		must(w.t, err)
		for _, m := range []*amqp10.Message{
			{Value: "text", Properties: subject},
			{Data: [][]byte{{1}}, Properties: subject, Annotations: amqp10.Annotations{"x-opt-jms-msg-type": int8(3)}},
			{Data: [][]byte{{1}}, Properties: &amqp10.MessageProperties{Subject: subject.Subject, MessageID: amqp10.UUID{1}}},
			{Data: [][]byte{{1}}, Properties: &amqp10.MessageProperties{Subject: subject.Subject, CorrelationID: []byte{1}}},
		} {
			must(w.t, sender.Send(ctx, m, nil))
		}
	}
	survey, dismiss := "replay --survey --queue=quorum.dlq --vhost="+w.Name, "replay --dismiss --save=saved.jsonl --vhost="+w.Name
	awaitClient := func(isListed bool) {
		lab.Await(w.t, "the list of connections", func() bool { return strings.Contains(w.succeeds(survey).text(), "speaks AMQP 1.0") == isListed })
	}
	awaitClient(true)
	w.fails(survey, "--execute").says("nothing was changed")
	w.fails(dismiss, "--execute", "--queue=classic.dlq").says("nothing was changed")

	disconnect()
	awaitClient(false)
	w.succeeds(dismiss, "--queue=classic.dlq").says("would dismiss 1 message", "Needs --force: .*AMQP 1.0")
	w.fails(dismiss, "--execute", "--queue=classic.dlq").says("Dismissed 1 message", "AMQP 1.0")
	w.fails(survey, "--execute").says("not complete", "signs of AMQP 1.0.*needs --force")
	w.fails(dismiss, "--execute", "--queue=quorum.dlq").says("signs of AMQP 1.0.*needs --force")

	session, disconnect = w.AMQP10()
	for _, queue := range []string{"classic.dlq", "quorum.dlq"} {
		receiver, err := session.NewReceiver(ctx, "/queues/"+queue, &amqp10.ReceiverOptions{Credit: 4})
		must(w.t, err)
		for range 4 {
			m, err := receiver.Receive(ctx, nil)
			must(w.t, err)
			equal(w.t, "the subject in "+queue, m.Properties.Subject, subject.Subject)
		}
	}
	disconnect()
	w.awaitReady("classic.dlq", 4)
	w.awaitReady("quorum.dlq", 5)
	w.succeeds(survey, "--execute", "--force").says("holds 5 messages")
	w.succeeds(dismiss, "--execute", "--force", "--queue=classic.dlq").says("Dismissed 4 messages")
}
