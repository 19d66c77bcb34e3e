package recovery

import (
	"path"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// rabbitWorld is one scenario's virtual host on the shared broker.
type rabbitWorld struct {
	cli
	*lab.VHost
	broker  *lab.RabbitMQ
	clients *lab.Clients
}

func TestRabbitMQ(t *testing.T) {
	t.Parallel()
	broker, clients, binary := lab.NewRabbitMQ(t), lab.NewClients(t), lab.BuildExporter(t)
	world := func(t *testing.T) rabbitWorld {
		vhost := broker.VHost(t, path.Base(t.Name()))
		return rabbitWorld{cli{t: t, binary: binary, dir: t.TempDir(), flags: []string{"--rabbitmq.url=" + broker.URL()}}, vhost, broker, clients}
	}
	sideBySide(t, world,
		springAMQPFromPageToDrained, explainSortsAWholeQueue, replayReachesOnlyTheQueueItDiedIn, stuckMessagesStayAndBlockNothing, quorumQueueLosesNothing,
		fullQuorumQueues, fullTargetLosesNothing, anotherUsersMessages, missingRabbitMQPermissions, queueReplayKilledAndInterrupted,
	)
	sideBySide(t, world,
		celeryRetriesAfterTheRun, targetsThatDeleteNeedForce, unreadableMessageIsNotTriedAgain, bccMessageStays, publisherDoesNotChooseTheTarget,
		prioritiesHideNoMessage, runsDoNotDisturbEachOther, workQueueIsRefused, whatIsPassedOverKeepsItsOrigin,
	)
	sideBySide(t, world,
		limitedTargetWithLiveTraffic, randomReplaysLoseNothing,
		skipParksAndReplayBringsBack, queueSkipCatchesACrashLoop, skipRefusesWhileAClientHolds, skipNeedsASafeParkingQueue,
		dismissedMessagesComeBack, killedDismissalLosesNothing, quorumErrorQueuesAreWeighed, surveyChangesNothingUnasked,
		heldMessagesCountTowardsALimit, aRouteMustEndInAQueueThatHolds, unseenMessagesFailTheRun, aFullQueueTakesItsDismissedMessagesBackOnce,
		springsStackTracesAreWeighed, messagesOfAMQP10KeepTheirFields,
	)
	sideBySide(t, world, queueReplayCutByABrokerRestart)
}

// replay is the command line for the error queue orders.dlq.
func (w rabbitWorld) replay() string {
	return "replay --rate=5000 --queue=orders.dlq --vhost=" + w.Name
}

func quorum(args lab.Table) lab.Table {
	if args == nil {
		args = lab.Table{}
	}
	args["x-queue-type"] = "quorum"
	return args
}

// do runs a step on a connection of its own.
func (w rabbitWorld) do(step func(*amqp.Channel)) {
	w.t.Helper()
	conn, err := amqp.DialConfig("amqp://guest:guest@"+w.broker.AMQPAddress(), amqp.Config{Vhost: w.Name})
	must(w.t, err)
	defer conn.Close()
	ch, err := conn.Channel()
	must(w.t, err)
	step(ch)
}

func (w rabbitWorld) awaitReady(queue string, n int) {
	w.t.Helper()
	lab.Await(w.t, "the depth of "+queue, func() bool { return w.Ready(queue) == n })
}

// reject rejects the n messages that a queue is about to hold, so that the broker dead-letters them.
func (w rabbitWorld) reject(queue string, n int) {
	w.t.Helper()
	w.do(func(ch *amqp.Channel) {
		deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
		must(w.t, err)
		for range n {
			must(w.t, (<-deliveries).Reject(false))
		}
		must(w.t, ch.Close())
	})
}

// letters puts orders into orders.dlq as Spring would after a failure in the source queue.
func (w rabbitWorld) letters(source, class string, orders []int) {
	w.t.Helper()
	var messages []lab.Message
	for _, id := range orders {
		messages = append(messages, lab.Message{Body: lab.Order(id), DeliveryMode: amqp.Persistent, Headers: lab.Table{
			"x-original-exchange": "", "x-original-routingKey": source, "x-exception-stacktrace": class + ": secret\n\tat Listener.listen",
		}})
	}
	must(w.t, w.Send("orders.dlq", messages...))
}

// drain takes all that a queue holds.
func (w rabbitWorld) drain(queue string) (all []amqp.Delivery) {
	w.t.Helper()
	w.do(func(ch *amqp.Channel) {
		for {
			d, found, err := ch.Get(queue, true)
			must(w.t, err)
			if !found {
				return
			}
			all = append(all, d)
		}
	})
	return all
}

func (w rabbitWorld) drainOrders(queue string) (orders []int) {
	w.t.Helper()
	for _, d := range w.drain(queue) {
		orders = append(orders, orderID(w.t, d.Body))
	}
	return orders
}

// fail sends messages to a queue and rejects them, so that they are the dead letters of its error queue QUEUE.dlq.
func (w rabbitWorld) fail(queue string, messages ...lab.Message) {
	w.t.Helper()
	before := w.Ready(queue + ".dlq")
	must(w.t, w.Send(queue, messages...))
	w.reject(queue, len(messages))
	w.awaitReady(queue+".dlq", before+len(messages))
}

func orderMessages(first, n int) []lab.Message { return lab.OrderMessages(lab.Orders(first, n)...) }
