package lab

import (
	"context"
	"strings"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Poison is the body on which the staged consumers fail. Like Healthy, it has 8 bytes.
const (
	Poison  = "poisoned"
	Healthy = "all well"
)

// StackTrace returns the headers with which Spring AMQP republishes a failed message.
func StackTrace() Table {
	return Table{
		"x-exception-message": "no such customer",
		"x-exception-stacktrace": "java.lang.IllegalStateException: no such customer\n" +
			strings.Repeat("\tat com.example.shop.OrderListener.onMessage(OrderListener.java:42)\n", 22),
		"x-original-exchange":   "shop",
		"x-original-routingKey": "orders",
	}
}

// Publish puts n persistent messages in a queue, and waits until the broker has answered for each.
func (v *VHost) Publish(queue string, n int, body string, headers Table) {
	v.t.Helper()
	v.with(func(ch *amqp.Channel) (err error) {
		if err = ch.Confirm(false); err != nil {
			return err
		}
		confirms := make([]*amqp.DeferredConfirmation, n)
		for i := range confirms {
			message := amqp.Publishing{Body: []byte(body), Headers: headers, DeliveryMode: amqp.Persistent}
			if confirms[i], err = ch.PublishWithDeferredConfirm("", queue, false, false, message); err != nil {
				return err
			}
		}
		for _, c := range confirms {
			c.Wait()
		}
		return nil
	})
}

// ErrorQueue declares a work queue that dead-letters into an error queue with the given arguments.
func (v *VHost) ErrorQueue(work, errorQueue string, args Table) {
	v.t.Helper()
	v.Exchange(work+".failures", "fanout", nil)
	v.Queue(errorQueue, args)
	v.Bind(work+".failures", "", errorQueue)
	v.Queue(work, Table{"x-dead-letter-exchange": work + ".failures"})
}

// Flood publishes n messages to an empty work queue and rejects each, so that they are dead-lettered.
func (v *VHost) Flood(work string, n int) {
	v.t.Helper()
	v.Publish(work, n, Poison, nil)
	v.with(func(ch *amqp.Channel) error {
		deliveries, err := ch.Consume(work, "", false, false, false, false, nil)
		for ; n > 0 && err == nil; n-- {
			err = (<-deliveries).Reject(false)
		}
		return err
	})
}

// Bodies reads a queue's first n messages, as a consumer with these arguments. It gives up after a minute.
func (v *VHost) Bodies(queue string, n int, args Table) (bodies []string) {
	v.t.Helper()
	ctx, cancel := context.WithTimeout(v.t.Context(), time.Minute)
	defer cancel()
	ch := v.channel()
	defer ch.Close()
	v.must(ch.Qos(n, 0, false))
	deliveries, err := ch.ConsumeWithContext(ctx, queue, "", false, false, false, false, args)
	v.must(err)
	for d := range deliveries {
		if bodies = append(bodies, string(d.Body)); len(bodies) == n {
			break
		}
	}
	return bodies
}

// RequeueLoop puts a poison message in a queue, with a consumer that requeues it until stop or the test's end.
func (v *VHost) RequeueLoop(queue string) (stop func()) {
	v.t.Helper()
	v.Publish(queue, 1, Poison, nil)
	return v.Consume(queue, 10, func(d Delivery) Outcome {
		if string(d.Body) != Poison {
			return Ack
		}
		time.Sleep(20 * time.Millisecond)
		return Requeue
	})
}

// Delivery is a message as a consumer gets it.
type Delivery = amqp.Delivery

// Outcome is what a consumer does with a message.
type Outcome int

// The outcomes.
const (
	Ack     Outcome = iota
	Requeue         // nack and requeue
	Reject          // reject without requeue, which dead-letters
	Hold            // leave it unacknowledged
)

// Consume runs a consumer until stop or the test's end. Stopping requeues what it holds.
func (v *VHost) Consume(queue string, prefetch int, handle func(Delivery) Outcome) (stop func()) {
	v.t.Helper()
	var ch *amqp.Channel
	var deliveries <-chan amqp.Delivery
	var err error
	// A new stream is listed as online a moment before each node's replica can be read.
	Await(v.t, "the queue's replica", func() bool {
		ch = v.channel()
		v.must(ch.Qos(prefetch, 0, false))
		deliveries, err = ch.Consume(queue, "", false, false, false, false, nil)
		return err == nil || !strings.Contains(err.Error(), "does not have a running replica")
	})
	v.must(err)
	var running sync.WaitGroup
	running.Go(func() {
		// An error means that the channel has closed, which also ends the deliveries.
		for d := range deliveries {
			switch handle(d) {
			case Ack:
				_ = d.Ack(false)
			case Requeue:
				_ = d.Nack(false, true)
			case Reject:
				_ = d.Reject(false)
			case Hold:
			}
		}
	})
	stop = func() {
		_ = ch.Close()
		running.Wait()
	}
	v.t.Cleanup(stop)
	return stop
}

// CrashLoop runs a consumer that connects, takes a message and disconnects, twice a second.
func (v *VHost) CrashLoop(queue string) (stop func()) {
	return v.every(500*time.Millisecond, func() {
		conn, err := v.broker.dial(v.Name)
		if err != nil {
			return
		}
		defer conn.Close()
		ch, err := conn.Channel()
		if err != nil || ch.Qos(1, 0, false) != nil {
			return
		}
		deliveries, _ := ch.Consume(queue, "", false, false, false, false, nil)
		select {
		case <-deliveries:
		case <-time.After(time.Second):
		}
	})
}

// Traffic publishes about perSecond healthy messages a second to a queue, until stop or the test's end.
func (v *VHost) Traffic(queue string, perSecond int) (stop func()) {
	v.t.Helper()
	ch := v.channel()
	return v.every(time.Second/time.Duration(perSecond), func() {
		_ = ch.Publish("", queue, false, false, amqp.Publishing{Body: []byte(Healthy)})
	})
}

func (v *VHost) every(period time.Duration, do func()) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for tick := time.Tick(period); ; do() {
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	v.t.Cleanup(stop)
	return stop
}
