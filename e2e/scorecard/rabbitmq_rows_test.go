package scorecard

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

const (
	queueStalled = "RabbitMQQueueStalled"
	loop         = "RabbitMQRedeliveryLoop"
	messagesLost = "RabbitMQMessagesLost"
)

var (
	springAMQP    = lab.App{Framework: lab.SpringAMQP}
	springRejects = lab.App{Framework: lab.SpringAMQPRejects}
	celery        = lab.App{Framework: lab.Celery}
	// paced keeps a requeue loop from taking a whole core.
	paced = lab.Behaviour{Work: 100 * time.Millisecond}
)

var rabbitMQRows = slices.Concat(rabbitMQPageRows, rabbitMQTicketRows, rabbitMQHealthyRows, rabbitMQDefaultsRows, rabbitMQPeerRows)

var rabbitMQPageRows = []row{
	{
		name: "rabbitmq-requeue-loop", story: "A Spring listener requeues one message for ever. The depth is 1",
		want: page(3, loop).lasting(15),
		stage: func(s *scene) {
			s.queue(workQueue, nil)
			_, stopOrders := s.warmListener(springAMQP, paced)
			stopOrders()
			s.begin()
			s.publish(workQueue, lab.MistypedOrder)
		},
	},
	{
		name: "rabbitmq-retry-cycle", story: "A message goes round a retry queue with a TTL of a minute, from which somebody once fetched",
		want: page(15, loop),
		stage: func(s *scene) {
			s.queue(workQueue, deadLettersTo("orders.retry"))
			s.queue("orders.retry", expiresTo(workQueue, time.Minute))
			s.fetchOne("orders.retry")
			_, stopOrders := s.warmListener(springRejects, working)
			stopOrders()
			s.begin()
			s.publish(workQueue, lab.MistypedOrder)
		},
	},
	{
		name: "rabbitmq-slow-loop-in-traffic", story: "A Go consumer requeues one message each second, among 10 good ones",
		want: page(12, loop),
		stage: func(s *scene) {
			s.queue(workQueue, nil)
			s.vhost.Consume(workQueue, 10, func(d lab.Delivery) lab.Outcome {
				if isBad(d) {
					time.AfterFunc(scaled(time.Second), func() { _ = d.Nack(false, true) }) // fails once the row is over
				}
				return onBadOrders(lab.Hold)(d)
			})
			s.publishSteadily(workQueue, 10, s.orders)
			s.sleep(warmUp)
			s.begin()
			s.publish(workQueue, lab.MistypedOrder)
		},
	},
	{
		name: "rabbitmq-spring-hangs", story: "A Spring listener's dependency hangs",
		want: page(20, queueStalled),
		stage: func(s *scene) {
			s.queue(workQueue, nil)
			listener, _ := s.warmListener(springAMQP, working)
			s.begin()
			listener.behave(hanging)
		},
	},
	{
		name: "rabbitmq-celery-hangs", story: "A Celery task hangs",
		want: page(20, queueStalled),
		stage: func(s *scene) {
			s.useCelery()
			worker, _ := s.warmListener(celery, working)
			s.begin()
			worker.behave(hanging)
		},
	},
	{
		name: "rabbitmq-single-active-hangs", story: "The single active consumer hangs, while a second one stands by",
		want: page(20, queueStalled),
		stage: func(s *scene) {
			s.queue(workQueue, lab.Table{"x-single-active-consumer": true})
			active, _ := s.warmListener(springAMQP, working)
			s.listener(springAMQP, working)
			s.begin()
			active.behave(hanging)
		},
	},
	{
		name: "rabbitmq-prefetch-fills", story: "A Go consumer never acknowledges its failures, and ten of them fill its prefetch",
		want: page(20, queueStalled),
		stage: func(s *scene) {
			s.queue(workQueue, nil)
			s.vhost.Consume(workQueue, 10, onBadOrders(lab.Hold))
			s.warm()
			s.begin()
			s.publish(workQueue, badOrders(10)...)
		},
	},
	{
		name: "rabbitmq-crash-loop", story: "A Go consumer crashes with a message in hand, and restarts after 10 s to 5 minutes",
		want: page(20),
		stage: func(s *scene) {
			s.queue(workQueue, nil)
			crash := s.vhost.Consume(workQueue, 1, onBadOrders(lab.Hold))
			s.warm()
			s.begin()
			s.publish(workQueue, lab.MistypedOrder)
			s.sleep(2 * time.Second)
			crash()
			s.restartAsKubernetes(func() {
				defer s.vhost.Consume(workQueue, 1, holdEverything)()
				s.sleep(2 * time.Second)
			})
		},
	},
	{
		name: "rabbitmq-stream-stuck", story: "A Go consumer of a stream is stuck at one offset",
		want: page(20, queueStalled),
		stage: func(s *scene) {
			s.queue(workQueue, lab.Table{"x-queue-type": "stream"})
			s.vhost.Consume(workQueue, 1, onBadOrders(lab.Hold))
			s.warm()
			s.begin()
			s.publish(workQueue, lab.MistypedOrder)
		},
	},
	{
		name: "rabbitmq-flood", story: "A Go consumer rejects a burst of 1,500 bad messages amid good ones",
		want: page(3, "RabbitMQDeadLetterFlood"),
		stage: func(s *scene) {
			s.queue(workQueue, deadLettersTo("orders.dlq"))
			s.queue("orders.dlq", bounded)
			s.vhost.Consume(workQueue, 100, onBadOrders(lab.Reject))
			s.warm()
			s.begin()
			s.publish(workQueue, badOrders(1500)...)
		},
	},
	{
		name: "rabbitmq-all-failing", story: "A Spring listener dead-letters all of 2 messages a second",
		want: page(15, queueFailing),
		stage: func(s *scene) {
			s.queue(workQueue, deadLettersTo("orders.dlq"))
			s.queue("orders.dlq", bounded)
			listener, _ := s.warmListener(springRejects, working)
			s.begin()
			listener.behave(failing)
		},
	},
}

var rabbitMQTicketRows = []row{
	{
		name: "rabbitmq-stack-traces", story: "Spring's `RepublishMessageRecoverer` fills an unbounded queue with stack traces",
		want: ticket(29, "RabbitMQErrorQueueUnbounded"),
		stage: func(s *scene) {
			s.queue(workQueue, nil)
			s.queue(workQueue+".error", nil)
			s.listener(lab.App{Framework: lab.SpringAMQPRepublish, Properties: map[string]string{"app.stack-traces": "true"}}, working)
			s.begin()
			s.publishSteadily(workQueue, 2, s.orders)
			s.publishSteadily(workQueue, 0.2, badOrders)
		},
	},
	{
		name: "rabbitmq-rejects-into-nothing", story: "A Spring listener rejects one message in five, and the queue has no dead-letter exchange",
		want: ticket(25, messagesLost),
		stage: func(s *scene) {
			s.queue(workQueue, nil)
			s.warmListener(springRejects, working)
			s.begin()
			s.publishSteadily(workQueue, 0.5, badOrders)
		},
	},
	{
		name: "rabbitmq-delivery-limit", story: "A Go consumer's 21 quick crashes take 1 bad and 9 good messages past a quorum queue's delivery limit",
		want: ticket(25, messagesLost),
		stage: func(s *scene) {
			s.queue(workQueue, lab.Table{"x-queue-type": "quorum", "x-delivery-limit": 20}) // the default from RabbitMQ 4.0
			stop := s.vhost.Consume(workQueue, 10, onBadOrders(lab.Hold))
			s.warm()()
			s.sleep(5 * time.Second)
			stop()
			s.begin()
			s.publish(workQueue, append(badOrders(1), s.orders(9)...)...)
			for range 21 {
				crash := s.vhost.Consume(workQueue, 10, holdEverything)
				s.sleep(time.Second)
				crash()
			}
			s.vhost.Consume(workQueue, 10, onBadOrders(lab.Hold))
		},
	},
	{
		name: "rabbitmq-dead-letters-held", story: "At-least-once dead letters cannot be forwarded, because their exchange is missing",
		want: ticket(25, "RabbitMQDeadLettersHeld"),
		stage: func(s *scene) {
			s.queue(workQueue, lab.Table{
				"x-queue-type": "quorum", "x-dead-letter-exchange": "gone", "x-dead-letter-strategy": "at-least-once", "x-overflow": "reject-publish",
			})
			s.warmListener(springRejects, working)
			s.begin()
			s.publish(workQueue, badOrders(50)...)
		},
	},
	{
		name: "rabbitmq-stopped", story: "Somebody stops a Spring listener, and good messages pile up",
		want: ticket(25, "RabbitMQConsumerStopped"),
		stage: func(s *scene) {
			s.queue(workQueue, nil)
			listener, _ := s.warmListener(springAMQP, working)
			s.begin()
			listener.stop()
		},
	},
}

var rabbitMQHealthyRows = []row{
	{
		name: "rabbitmq-rolling-deploy", story: "Ten Spring listeners in turn each return a prefetch of 250, ahead of a backlog",
		want: noPage(12),
		stage: func(s *scene) {
			app := lab.App{Framework: lab.SpringAMQP, Properties: settings{"spring.rabbitmq.listener.simple.force-stop": "true"}}
			slow := lab.Behaviour{Work: 500 * time.Millisecond}
			s.queue(workQueue, nil)
			s.publish(workQueue, s.orders(3000)...)
			listener := s.listener(app, slow)
			s.sleep(warmUp)
			s.begin()
			for range 10 {
				listener.stop()
				listener = s.listener(app, slow)
				s.sleep(20 * time.Second)
			}
		},
	},
	{
		name: "rabbitmq-celery-eta", story: "A Celery worker holds 200 tasks that are due tomorrow, and is replaced four times. Then the queue goes quiet",
		note: "its prefetch is raised to 250", want: noPage(25),
		stage: func(s *scene) {
			// From RabbitMQ 4.0 on, Celery no longer widens its prefetch for such tasks. With the default of 4, the worker is really stuck.
			roomy := lab.App{Framework: lab.Celery, Properties: map[string]string{"prefetch-multiplier": "250"}}
			s.useCelery()
			s.must(s.vhost.Send(workQueue, lab.CeleryTasks(time.Now().Add(24*time.Hour), s.orders(200)...)...))
			worker := s.listener(roomy, working)
			stopOrders := s.publishSteadily(workQueue, 0.3, s.orders)
			s.sleep(warmUp)
			s.begin()
			for range 4 {
				worker.stop()
				worker = s.listener(roomy, working)
				s.sleep(30 * time.Second)
			}
			stopOrders()
		},
	},
	{
		name: "rabbitmq-fail-once", story: "30% of a Spring listener's messages fail once, and then succeed",
		want: noPage(15),
		stage: func(s *scene) {
			s.queue(workQueue, nil)
			s.begin()
			s.warmListener(springAMQP, lab.Behaviour{FailOncePercent: 30})
		},
	},
	{
		name: "rabbitmq-timer-queue", story: "A timer queue's TTL feeds 1,500 messages a minute to `order.dead.queue`, which is consumed",
		want: noPage(6),
		stage: func(s *scene) {
			s.queue("order.timer", expiresTo("order.dead.queue", 30*time.Second))
			s.queue("order.dead.queue", nil)
			s.vhost.Consume("order.dead.queue", 100, onBadOrders(lab.Reject))
			s.begin()
			s.publishSteadily("order.timer", 25, s.orders)
		},
	},
	{
		name: "rabbitmq-delay-queue-fetched", story: "Somebody fetches one message from a delay queue. Then 1,500 healthy messages pass through it",
		want: nothing(10),
		stage: func(s *scene) {
			s.queue("orders.wait", expiresTo(workQueue, time.Minute))
			s.queue(workQueue, nil)
			s.listener(springAMQP, working)
			s.fetchOne("orders.wait")
			s.sleep(warmUp)
			s.begin()
			s.publish("orders.wait", s.orders(1500)...)
		},
	},
	{
		name: "rabbitmq-batch-consumer", story: "A Go consumer acknowledges all that it holds once in seven minutes",
		want: nothing(27),
		stage: func(s *scene) {
			s.queue(workQueue, nil)
			var last atomic.Pointer[lab.Delivery]
			s.vhost.Consume(workQueue, 1000, func(d lab.Delivery) lab.Outcome {
				last.Store(&d)
				return lab.Hold
			})
			s.publishSteadily(workQueue, 1, s.orders)
			for s.begin(); ; s.must(last.Load().Ack(true)) {
				s.sleep(7 * time.Minute)
			}
		},
	},
	{
		name: "rabbitmq-no-acknowledgements", story: "A Spring listener consumes without acknowledgements",
		want: nothing(22),
		stage: func(s *scene) {
			s.queue(workQueue, nil)
			s.begin()
			s.warmListener(lab.App{Framework: lab.SpringAMQP, Properties: settings{"spring.rabbitmq.listener.simple.acknowledge-mode": "none"}}, working)
		},
	},
	{
		name: "rabbitmq-never-consumed", story: "An audit queue grows, and has never had a consumer",
		want: nothing(22),
		stage: func(s *scene) {
			s.queue("audit", nil)
			s.begin()
			s.publishSteadily("audit", 1, s.orders)
		},
	},
	{
		name: "rabbitmq-stream-read", story: "A Go consumer has read a stream to its end, and the stream keeps its messages",
		want: nothing(22),
		stage: func(s *scene) {
			s.queue(workQueue, lab.Table{"x-queue-type": "stream"})
			s.vhost.Consume(workQueue, 10, onBadOrders(lab.Hold))
			s.warm()()
			s.begin()
		},
	},
}
