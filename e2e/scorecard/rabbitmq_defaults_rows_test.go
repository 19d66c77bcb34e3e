package scorecard

import (
	"maps"
	"strconv"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

const (
	consumerStuck = "RabbitMQConsumerStuck"
	queueFailing  = "RabbitMQAllMessagesFailing"
	// namesConsumer is how a page begins to name one.
	namesConsumer = "The consumer is connection"
)

var amqplib = lab.App{Framework: lab.Amqplib}

// pika has the broker's heartbeat of a minute.
func pika(properties settings) lab.App {
	app := lab.App{Framework: lab.Pika, Properties: settings{"heartbeat": strconv.Itoa(int(scaled(time.Minute).Seconds()))}}
	maps.Copy(app.Properties, properties)
	return app
}

// useDramatiq makes tasks of the orders, and returns a worker with Dramatiq's default back-off and time limit. It declares its own queues.
func (s *scene) useDramatiq() lab.App {
	s.wrap = func(orders ...[]byte) []lab.Message { return lab.DramatiqTasks(workQueue, time.Time{}, orders...) }
	return lab.App{Framework: lab.Dramatiq, Properties: settings{"min_backoff": millis(15 * time.Second), "time_limit": millis(10 * time.Minute)}}
}

// rabbitMQDefaultsRows have clients at their own defaults. For pika and amqplib, that is an unlimited prefetch.
var rabbitMQDefaultsRows = []row{
	{
		name: "rabbitmq-amqplib-hangs", story: "An amqplib consumer's dependency hangs. It takes every message, so none is ever ready",
		want: page(20, queueStalled, namesConsumer),
		stage: func(s *scene) {
			s.queue(workQueue, nil)
			consumer, _ := s.warmListener(amqplib, working)
			s.begin()
			consumer.behave(hanging)
		},
	},
	{
		name: "rabbitmq-amqplib-one-of-four-hangs", story: "One of four amqplib consumers hangs, and goes on taking a quarter of the messages",
		want: page(20, queueStalled, "One consumer", namesConsumer),
		stage: func(s *scene) {
			s.queue(workQueue, nil)
			consumer, _ := s.warmListener(amqplib, working)
			for range 3 {
				s.listener(amqplib, working)
			}
			s.begin()
			consumer.behave(hanging)
		},
	},
	{
		name: "rabbitmq-amqplib-sits-on-one", story: "An amqplib consumer logs an exception and never settles that message, while the rest flow",
		want: ticket(27, consumerStuck),
		stage: func(s *scene) {
			s.queue(workQueue, nil)
			s.warmListener(amqplib, working)
			s.begin()
			s.publish(workQueue, lab.MistypedOrder)
		},
	},
	{
		name: "rabbitmq-amqplib-stopped", story: "Somebody stops an amqplib consumer that has messages in hand",
		want: ticket(25, "RabbitMQConsumerStopped"),
		stage: func(s *scene) {
			s.queue(workQueue, nil)
			consumer, _ := s.warmListener(amqplib, lab.Behaviour{Work: 3 * time.Second})
			s.begin()
			consumer.stop()
		},
	},
	{
		name: "rabbitmq-pika-blocks", story: "A pika callback blocks, so that its heartbeats stop and the broker drops it",
		want: page(20, queueStalled),
		stage: func(s *scene) {
			s.queue(workQueue, nil)
			consumer, _ := s.warmListener(pika(nil), working)
			s.begin()
			consumer.behave(hanging)
		},
	},
	{
		name: "rabbitmq-pika-keeps-dying", story: "An exception ends a pika consumer on one message, and it is restarted after 10 s to 5 minutes",
		want: page(20),
		stage: func(s *scene) {
			s.queue(workQueue, nil)
			consumer, _ := s.warmListener(pika(nil), working)
			s.begin()
			s.publish(workQueue, lab.MistypedOrder)
			consumer.awaitDeath()
			s.restartAsKubernetes(func() { s.listener(pika(nil), working).awaitDeath() })
		},
	},
	{
		name: "rabbitmq-amqplib-dies-amid-traffic", story: "One message gets an amqplib consumer killed 15 s after each start. Meanwhile it handles the others",
		want: page(20, queueStalled, "keep dying"),
		stage: func(s *scene) {
			s.queue(workQueue, nil)
			consumer, _ := s.warmListener(amqplib, working)
			s.begin()
			for s.publish(workQueue, lab.MistypedOrder); ; consumer = s.listener(amqplib, working) {
				s.sleep(15 * time.Second)
				consumer.stop()
				s.sleep(2 * time.Second)
			}
		},
	},
	{
		name: "rabbitmq-pika-shared-error-queue", story: "A pika consumer copies all of its messages to the shared queue `error`, while another queue is healthy",
		want: page(15, queueFailing, "gets a copy"),
		stage: func(s *scene) {
			s.queue(workQueue, nil)
			s.queue("error", bounded)
			s.queue("invoices", nil)
			s.vhost.Consume("invoices", 0, onBadOrders(lab.Reject))
			s.publishSteadily("invoices", 3, s.orders)
			consumer, _ := s.warmListener(pika(settings{"failures": "error"}), working)
			s.begin()
			consumer.behave(failing)
		},
	},
	{
		name: "rabbitmq-pika-rejects-astray", story: "A pika consumer rejects one message in five into a direct exchange, whose only binding has another key",
		want: ticket(25, messagesLost),
		stage: func(s *scene) {
			s.vhost.Exchange("failures", "direct", nil)
			s.queue("orders.dlq", bounded)
			s.vhost.Bind("failures", "dead", "orders.dlq")
			s.queue(workQueue, lab.Table{"x-dead-letter-exchange": "failures"})
			s.warmListener(pika(settings{"failures": "reject"}), working)
			s.begin()
			s.publishSteadily(workQueue, 0.5, badOrders)
		},
	},
	{
		name: "rabbitmq-pika-always-discards", story: "A pika subscriber has always discarded 95% of its messages with a nack",
		want: noPage(15),
		stage: func(s *scene) {
			s.queue(workQueue, nil)
			s.listener(pika(settings{"failures": "reject"}), working)
			s.begin()
			s.publishSteadily(workQueue, 0.2, s.orders)
			s.publishSteadily(workQueue, 3.8, badOrders)
		},
	},
	{
		name: "rabbitmq-dramatiq-all-failing", story: "Every Dramatiq task fails, and goes round the delay queue",
		want: page(15, queueFailing, "orders.DQ"),
		stage: func(s *scene) {
			worker := s.listener(s.useDramatiq(), working)
			s.publishSteadily(workQueue, 0.5, s.orders)
			s.sleep(warmUp)
			s.begin()
			worker.behave(failing)
		},
	},
	{
		name: "rabbitmq-dramatiq-hangs", story: "Every Dramatiq task hangs, until the time limit ends it after ten minutes",
		want: page(20, queueStalled),
		stage: func(s *scene) {
			worker, _ := s.warmListener(s.useDramatiq(), working)
			s.begin()
			worker.behave(hanging)
		},
	},
	{
		name: "rabbitmq-dramatiq-delayed", story: "A brisk Dramatiq worker begins to get only tasks that are due tomorrow",
		want: nothing(22),
		stage: func(s *scene) {
			_, stopOrders := s.warmListener(s.useDramatiq(), working)
			stopOrders()
			s.wrap = func(orders ...[]byte) []lab.Message {
				return lab.DramatiqTasks(workQueue+".DQ", time.Now().Add(24*time.Hour), orders...)
			}
			s.begin()
			s.publishSteadily(workQueue+".DQ", 0.3, s.orders)
		},
	},
	{
		name: "rabbitmq-celery-night", story: "A brisk Celery worker begins to get only tasks that are due tomorrow",
		want: noPage(25),
		stage: func(s *scene) {
			s.useCelery()
			_, stopOrders := s.warmListener(celery, working)
			stopOrders()
			s.wrap = func(orders ...[]byte) []lab.Message { return lab.CeleryTasks(time.Now().Add(24*time.Hour), orders...) }
			s.begin()
			s.publishSteadily(workQueue, 0.1, s.orders)
		},
	},
	{
		name: "rabbitmq-amqp10-takes-over", story: "A brisk consumer is replaced by a slower one that speaks AMQP 1.0, and so moves no counter",
		want: noPage(20),
		stage: func(s *scene) {
			s.queue(workQueue, nil)
			stop := s.vhost.Consume(workQueue, 10, func(d lab.Delivery) lab.Outcome {
				return map[bool]lab.Outcome{true: lab.Requeue, false: lab.Ack}[d.DeliveryTag == 1]
			})
			s.warm()
			stop()
			s.vhost.ConsumeOverAMQP10(workQueue, 10, func() { time.Sleep(scaled(time.Second)) })
			s.begin()
		},
	},
	{
		name: "rabbitmq-script-peeks", story: "A script peeks every 3 s at a queue that has never had a consumer",
		want: nothing(15),
		stage: func(s *scene) {
			s.queue("audit", nil)
			s.publish("audit", s.orders(3)...)
			for s.begin(); ; s.sleep(3 * time.Second) {
				_ = s.get("audit", "ack_requeue_true") // it fails while a node restarts
			}
		},
	},
	{
		name: "rabbitmq-jobs-poll", story: "A Go consumer sends each job round a retry queue ten times, and then finishes it",
		want: noPage(15),
		stage: func(s *scene) {
			s.queue(workQueue, deadLettersTo("orders.retry"))
			s.queue("orders.retry", expiresTo(workQueue, 10*time.Second))
			turns := map[string]int{}
			s.vhost.Consume(workQueue, 0, func(d lab.Delivery) lab.Outcome {
				if turns[d.MessageId]++; turns[d.MessageId] <= 10 {
					return lab.Reject
				}
				return lab.Ack
			})
			s.begin()
			s.publishSteadily(workQueue, 0.1, s.orders)
		},
	},
}
