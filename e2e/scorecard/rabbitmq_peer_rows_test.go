package scorecard

import (
	"bytes"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab/streamclient"
)

// rabbitMQPeerRows have a second consumer, which hides the incident from the first one's queue or seems to make one.
var rabbitMQPeerRows = []row{
	{
		name: "rabbitmq-stream-peer-hangs", story: "One of a stream's two Go consumers hangs at one offset, while the other acknowledges",
		want: page(20, queueStalled, "this stream", namesConsumer),
		stage: func(s *scene) {
			s.useStream()
			s.vhost.Consume(workQueue, 10, func(lab.Delivery) lab.Outcome { return lab.Ack })
			s.vhost.Consume(workQueue, 10, func(d lab.Delivery) lab.Outcome { s.hangOnBadOrder(d.Body); return lab.Ack })
			s.poisonStream()
		},
	},
	{
		name: "rabbitmq-stream-protocol-hangs", story: "RabbitMQ's Go client for the stream protocol hangs at one offset",
		want: page(20, queueStalled, "this stream", namesConsumer),
		stage: func(s *scene) {
			s.useStream()
			streamclient.Consume(s.t, s.clientsNode, s.vhost.Name, workQueue, s.hangOnBadOrder)
			s.poisonStream()
		},
	},
	{
		name: "rabbitmq-stream-protocol-slow-peers", story: "Two brisk consumers of a stream, one for each protocol, are joined by two that take 18 minutes for a message",
		want: nothing(22),
		stage: func(s *scene) {
			s.useStream()
			s.vhost.Consume(workQueue, 10, func(lab.Delivery) lab.Outcome { return lab.Ack })
			streamclient.Consume(s.t, s.clientsNode, s.vhost.Name, workQueue, func([]byte) {})
			s.warm()
			s.sleep(warmUp)
			s.begin()
			s.vhost.Consume(workQueue, 1, func(lab.Delivery) lab.Outcome { s.work(18 * time.Minute); return lab.Ack })
			streamclient.Consume(s.t, s.clientsNode, s.vhost.Name, workQueue, func([]byte) { s.work(18 * time.Minute) })
		},
	},
	{
		name: "rabbitmq-two-queue-loop", story: "Two queues dead-letter into each other, and both Go consumers reject one message after 5 s",
		want: page(10, loop, "go round through"),
		stage: func(s *scene) {
			s.deadLetterIntoEachOther()
			for _, queue := range []string{workQueue, otherQueue} {
				s.vhost.Consume(queue, 10, func(d lab.Delivery) lab.Outcome {
					if isBad(d) {
						s.work(5 * time.Second)
					}
					return onBadOrders(lab.Reject)(d)
				})
			}
			s.warm()()
			s.begin()
			s.publish(workQueue, lab.MistypedOrder)
		},
	},
	{
		name: "rabbitmq-two-queue-fallback", story: "Two queues dead-letter into each other. Each Go consumer rejects a third of its own messages, and handles the other's",
		want: noPage(15),
		stage: func(s *scene) {
			s.deadLetterIntoEachOther()
			s.begin()
			for _, queue := range []string{workQueue, otherQueue} {
				s.vhost.Consume(queue, 10, func(d lab.Delivery) lab.Outcome {
					return map[bool]lab.Outcome{true: lab.Reject, false: lab.Ack}[isBad(d) && d.Headers["x-death"] == nil]
				})
				s.publishSteadily(queue, 1, s.orders)
				s.publishSteadily(queue, 0.5, badOrders)
			}
		},
	},
}

const otherQueue = "orders.backup"

func (s *scene) deadLetterIntoEachOther() {
	for from, to := range map[string]string{workQueue: otherQueue, otherQueue: workQueue} {
		args := deadLettersTo(to)
		if s.rabbit != s.clientsNode { // or the node's restart can lose the message on its way, and so end the loop
			args["x-dead-letter-strategy"], args["x-overflow"] = "at-least-once", "reject-publish"
		}
		s.queue(from, args)
	}
}

func (s *scene) useStream() { s.queue(workQueue, lab.Table{"x-queue-type": "stream"}) }

// poisonStream lets the consumers show their habit, which takes a few looks, and then publishes a bad order.
func (s *scene) poisonStream() {
	s.warm()
	s.sleep(2 * warmUp)
	s.begin()
	s.publish(workQueue, lab.MistypedOrder)
}

func (s *scene) hangOnBadOrder(body []byte) {
	if bytes.Equal(body, lab.MistypedOrder) {
		<-s.ctx.Done()
	}
}

// work takes that long, or until the watch is over. Unlike sleep, it may be called by a client's own goroutine.
func (s *scene) work(d time.Duration) {
	select {
	case <-s.ctx.Done():
	case <-time.After(scaled(d)):
	}
}
