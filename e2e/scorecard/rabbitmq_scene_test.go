package scorecard

import (
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// workQueue is the queue that a row's consumer reads.
const workQueue = "orders"

// rabbitMQScene is a row's own virtual host.
type rabbitMQScene struct {
	// declarer reaches it through the node that is to lead its queues, and vhost through the clients' node.
	declarer, vhost *lab.VHost
	// wrap makes messages of orders, in the form that the row's consumer reads.
	wrap func(orders ...[]byte) []lab.Message
}

// onNode returns the rows, on one node.
func onNode(rows []row) []row {
	rows = slices.Clone(rows)
	for i := range rows {
		rows[i].site = rabbitMQSite
	}
	return rows
}

// onCluster returns the rows again, on three nodes and with quorum queues.
func onCluster(rows []row) (again []row) {
	for _, r := range rows {
		if strings.HasPrefix(r.name, "rabbitmq-stream-protocol") {
			continue // at its defaults, that client does not subscribe again after the node's restart
		}
		r.name, r.story, r.note, r.site = r.name+"@cluster", "As on one node", "", clusterSite
		again = append(again, r)
	}
	return again
}

// withoutStatistics returns the rows that match again, at a site without the management statistics.
func withoutStatistics(rows []row, site siteKind, names string) (again []row) {
	chosen := regexp.MustCompile(`^rabbitmq-(` + names + `)(@cluster)?$`)
	for _, r := range rows {
		if chosen.MatchString(r.name) {
			r.name, r.story, r.note, r.site = r.name+"@plain", "As above, with the management statistics off", "", site
			// Without them, the broker does not say which connection a channel belongs to.
			r.want.mentions = slices.DeleteFunc(slices.Clone(r.want.mentions), func(words string) bool { return words == namesConsumer })
			again = append(again, r)
		}
	}
	return again
}

// The stalls, loops and floods that run without statistics, with some healthy systems that look like them.
const (
	plainRows = `(spring|amqplib|celery)-hangs|crash-loop|requeue-loop|retry-cycle|flood|celery-eta|batch-consumer|` +
		`single-active-hangs|prefetch-fills|amqplib-one-of-four-hangs|pika-blocks|pika-keeps-dying|amqplib-dies-amid-traffic|slow-loop-in-traffic|` +
		`all-failing|dead-letters-held|amqp10-takes-over`
	plainClusterRows = `amqplib-hangs|requeue-loop|flood`
)

func (s *scene) setUpRabbitMQ() {
	s.declarer = s.rabbit.VHost(s.t, "shop-"+s.id)
	s.vhost, s.wrap = s.declarer.Through(s.clientsNode), lab.OrderMessages
}

// queue declares a classic queue on one node. On a cluster it is a quorum queue without a delivery limit, unless args say otherwise.
func (s *scene) queue(name string, args lab.Table) {
	all := lab.Table{}
	if s.rabbit != s.clientsNode && args["x-queue-type"] == nil {
		all = lab.Table{"x-queue-type": "quorum", "x-delivery-limit": -1}
	}
	maps.Copy(all, args)
	s.declarer.Queue(name, all)
}

// deadLettersTo returns a queue's arguments for sending its dead letters to another queue.
func deadLettersTo(queue string) lab.Table {
	return lab.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}
}

// expiresTo is deadLettersTo for a queue whose messages expire.
func expiresTo(queue string, ttl time.Duration) lab.Table {
	args := deadLettersTo(queue)
	args["x-message-ttl"] = scaled(ttl).Milliseconds()
	return args
}

// bounded is the arguments of an error queue that is no cause for a ticket.
var bounded = lab.Table{"x-max-length": 100_000}

// listener starts an application on the work queue.
func (s *scene) listener(app lab.App, behaviour lab.Behaviour) *application {
	app.Broker, app.VHost, app.Queue = s.clientsNode.AMQPAddress(), s.vhost.Name, workQueue
	return s.run(app, behaviour)
}

// useCelery declares the work queue as Celery does, on the clients' node, and makes tasks of the orders.
func (s *scene) useCelery() {
	s.vhost.Queue(workQueue, nil)
	s.wrap = func(orders ...[]byte) []lab.Message { return lab.CeleryTasks(time.Time{}, orders...) }
}

func (s *scene) publish(queue string, orders ...[]byte) {
	s.must(s.vhost.Send(queue, s.wrap(orders...)...))
}

// publishSteadily publishes to a queue until stop. next returns n orders.
func (s *scene) publishSteadily(queue string, perSecond float64, next func(n int) [][]byte) (stop func()) {
	sender := s.vhost.Sender(queue)
	s.t.Cleanup(sender.Close)
	return s.pace(perSecond, func(n int) {
		// Like any producer, it goes on when a node's restart costs it some messages.
		if err := sender.Send(s.wrap(next(n)...)...); err != nil && s.rabbit == s.clientsNode {
			s.must(err)
		}
	})
}

func badOrders(n int) [][]byte { return slices.Repeat([][]byte{lab.MistypedOrder}, n) }

// warm publishes two good orders a second to the work queue, and returns when its consumers have had their warm-up.
func (s *scene) warm() (stopOrders func()) {
	stopOrders = s.publishSteadily(workQueue, 2, s.orders)
	s.sleep(warmUp)
	return stopOrders
}

// warmListener is warm, for a listener that it starts.
func (s *scene) warmListener(app lab.App, behaviour lab.Behaviour) (listener *application, stopOrders func()) {
	listener = s.listener(app, behaviour)
	s.publish(workQueue, s.orders(1)...)
	listener.awaitWork()
	return listener, s.warm()
}

// onBadOrders is a handler that acknowledges good orders.
func onBadOrders(outcome lab.Outcome) func(lab.Delivery) lab.Outcome {
	return func(d lab.Delivery) lab.Outcome {
		if isBad(d) {
			return outcome
		}
		return lab.Ack
	}
}

func isBad(d lab.Delivery) bool {
	var order struct{ Amount int }
	return json.Unmarshal(d.Body, &order) != nil
}

// holdEverything is the handler of a consumer that crashes before it acknowledges.
func holdEverything(lab.Delivery) lab.Outcome { return lab.Hold }

// fetchOne puts a message in a queue, and after two polls takes it out as the management page's "Get messages" does.
func (s *scene) fetchOne(queue string) {
	s.publish(queue, s.orders(1)...)
	s.sleep(30 * time.Second)
	s.must(s.get(queue, "ack_requeue_false"))
}

// get fetches one message through the management API.
func (s *scene) get(queue, ackMode string) error {
	request := struct {
		Count    int    `json:"count"`
		AckMode  string `json:"ackmode"`
		Encoding string `json:"encoding"`
	}{1, ackMode, "auto"}
	return s.clientsNode.API(http.MethodPost, "queues/"+s.vhost.Name+"/"+queue+"/get", request, nil)
}
