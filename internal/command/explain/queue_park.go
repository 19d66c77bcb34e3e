package explain

import (
	"encoding/json"
	"fmt"
	"net/url"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// parkAfter is the delivery limit that ends a loop. A good message that shares a crash or two with the bad one survives it.
const parkAfter = 3

// isReturning reports whether, right now, more messages come back than are acknowledged.
func (q Queue) isReturning() bool {
	d := q.Detail
	return min(d.RedeliverRate, d.DeliverRate-d.AckRate) > d.AckRate
}

// mayBeStuck reports whether one reading fits a loop or a stall.
func (q Queue) mayBeStuck() bool {
	hasMessages := q.Depth.Messages > q.Depth.Withheld || q.AwaitingRetry > 0
	return q.Role.Kind == topology.Work && (q.isReturning() || q.Detail.RedeliverRate > 0 && hasMessages || q.Detail.AckRate == 0 && hasMessages)
}

// parkSteps say how to move one message out of the way, with no release and no loss. There are three ways:
//
//   - A quorum queue whose consumer gives the message back parks it by itself, given a delivery limit and a route.
//   - Otherwise a person stops the consumers and rejects the first message, given a route.
//   - Where no policy can give the queue a route, or the API cannot reject, a shovel moves the first message.
func (q Queue) parkSteps() (heading string, steps []step) {
	if !q.IsRead() || q.Exclusive || q.Type != snapshot.Classic && q.Type != snapshot.Quorum {
		return "", nil
	}
	const toPark = "To park the message at fault, without a release"
	canRoute := q.HasSafeRoute || q.Arguments.DeadLetterExchange == nil
	isHung := q.Depth.Unacked > 0 && q.Detail.RedeliverRate == 0
	switch {
	case q.Role.Kind != topology.Work && q.Type == snapshot.Quorum && q.Depth.Ready() > 0:
		return "To read the oldest message, park it in a classic queue", append(q.shovelSteps(), q.whereToRead(false))
	case !q.mayBeStuck():
		return q.routeSteps()
	case canRoute && q.Type == snapshot.Quorum && !isHung && !q.Retries && !q.Broker.AtLeast(4, 3): // from 4.3 a nack does not count
		return toPark, q.limitSteps()
	case canRoute && !q.SingleActiveConsumer:
		return toPark, q.rejectSteps()
	}
	return toPark, append(append([]step{q.stopConsumers()}, q.shovelSteps()...), q.whereToRead(false))
}

// routeSteps give a dead-letter route to a queue that is not stuck, but would lose what fails.
func (q Queue) routeSteps() (heading string, steps []step) {
	const toKeep = "To keep the messages that fail"
	switch {
	case q.Role.Kind != topology.Work || !q.RejectsVanish():
		return "", nil
	case q.Arguments.DeadLetterExchange != nil:
		return toKeep, []step{{Text: "The queue's argument x-dead-letter-exchange outranks any policy. " +
			"Declare the exchange that it names, and bind a durable queue to it with the dead-letter routing key in effect."}}
	}
	keys := q.definition()
	q.addRoute(keys)
	return toKeep, []step{
		q.declareParking(),
		{"Send its dead letters there:", phrase.ShellCommand(q.policyCommand("dead-letter-"+q.Name, keys))},
	}
}

func (q Queue) parkingQueue() string { return q.Name + ".parked" }

func (q Queue) addRoute(keys policyKeys) {
	keys.setText("dead-letter-exchange", "")
	keys.setText("dead-letter-routing-key", q.parkingQueue())
}

func (q Queue) limitSteps() (steps []step) {
	keys := q.definition()
	text := fmt.Sprintf("Dead-letter each message that has come back more than %d times.", parkAfter)
	if !q.HasSafeRoute {
		steps = append(steps, q.declareParking())
		q.addRoute(keys)
		text += " If the command above failed, stop here: this would delete every such message."
	}
	keys.setNumber("delivery-limit", parkAfter)
	return append(steps, step{
		text + " Leave the consumer running. If it crashes, the good messages of its prefetch are parked too:",
		phrase.ShellCommand(q.policyCommand("park-"+q.Name, keys)),
	}, q.whereToRead(q.HasSafeRoute), q.undoPolicy())
}

func (q Queue) rejectSteps() []step {
	steps := []step{q.stopConsumers()}
	if !q.HasSafeRoute {
		keys := q.definition()
		q.addRoute(keys)
		steps = append(steps, q.declareParking(), step{"Send the queue's dead letters there:", phrase.ShellCommand(q.policyCommand("park-"+q.Name, keys))})
	}
	address := q.API + "/api/queues/" + url.PathEscape(q.VHost) + "/" + url.PathEscape(q.Name) + "/get"
	// The answer holds the message, so it is not printed.
	reject := []string{
		"--silent", "--show-error", "--fail", "--output", "/dev/null", "--header", "content-type: application/json",
		"--data", `{"count":1,"ackmode":"reject_requeue_false","encoding":"auto","truncate":1}`, address,
	}
	text := "Reject the first message, as a user who may read the queue."
	if !q.HasSafeRoute {
		text += " If a command above failed, stop here: this would delete 1 message."
	}
	steps = append(steps, step{
		text + " Set RABBITMQ_USER to the name, or to name:password:",
		`curl --user "${RABBITMQ_USER:?}" ` + phrase.ShellCommand(reject),
	}, q.whereToRead(q.HasSafeRoute))
	if !q.HasSafeRoute {
		steps = append(steps, q.undoPolicy())
	}
	return steps
}

func (q Queue) shovelSteps() []step {
	uri := "amqp:///" + url.PathEscape(q.VHost)
	shovel, _ := json.Marshal(struct { // strings and numbers always encode
		SourceURI   string `json:"src-uri"`
		Source      string `json:"src-queue"`
		Prefetch    int    `json:"src-prefetch-count"`
		DeleteAfter int    `json:"src-delete-after"`
		TargetURI   string `json:"dest-uri"`
		Target      string `json:"dest-queue"`
	}{uri, q.Name, 1, 1, uri, q.parkingQueue()})
	text := "Move the first message with a shovel, which then removes itself."
	if q.Limits.DeliveryLimit.IsSet() {
		text += " It may also take the second and give it back, which counts as one failed delivery: if that one is at the delivery limit, it is dead-lettered or, with no route, lost."
	}
	return []step{
		q.declareParking(),
		{"Switch the shovel plugin on, on every node:", "rabbitmq-plugins enable rabbitmq_shovel"},
		{text, phrase.ShellCommand([]string{"rabbitmqctl", "set_parameter", "--vhost=" + q.VHost, "shovel", "park-" + q.Name, string(shovel)})},
	}
}

func (q Queue) stopConsumers() step {
	text := "Stop the consumers. The broker puts what they hold back at the front, oldest first. With a prefetch above 1, check in their log that the oldest is the one at fault."
	if q.Limits.DeliveryLimit.IsSet() && q.Depth.Unacked > 0 && !q.HasSafeRoute && !q.Retries {
		text += fmt.Sprintf(" Warning: the stop counts as a failed delivery, so it can delete up to %s: those that have already come back %d times.",
			phrase.Count(q.Depth.Unacked, "held message"), q.Limits.DeliveryLimit.Value)
	}
	if q.Retries {
		text += " Wait until the message is back from its retry queue."
	}
	return step{Text: text}
}

func (q Queue) declareParking() step {
	type queue struct {
		Name       string `json:"name"`
		VHost      string `json:"vhost"`
		Durable    bool   `json:"durable"`
		AutoDelete bool   `json:"auto_delete"`
		Arguments  struct {
			Type snapshot.QueueType `json:"x-queue-type"`
		} `json:"arguments"`
	}
	parking := queue{Name: q.parkingQueue(), VHost: q.VHost, Durable: true}
	parking.Arguments.Type = snapshot.Classic
	definitions, _ := json.Marshal(struct { // strings and booleans always encode
		Queues []queue `json:"queues"`
	}{[]queue{parking}})
	// RabbitMQ 3.13's rabbitmqctl hangs on a pipe. Packages run it as the user rabbitmq, who must be able to read the file.
	return step{
		fmt.Sprintf("Declare the classic queue %q:", parking.Name),
		`f=$(mktemp) && ` + phrase.ShellCommand([]string{"printf", "%s", string(definitions)}) + ` >"$f" && chmod a+r "$f" && rabbitmqctl import_definitions "$f"`,
	}
}

func (q Queue) whereToRead(byOwnRoute bool) step {
	place := fmt.Sprintf("%q", q.parkingQueue())
	if byOwnRoute {
		place = quotedList(q.Targets)
	}
	return step{Text: "The message is then in " + place + ". Explain that queue to read it, and start any consumer that you stopped."}
}

func (q Queue) undoPolicy() step {
	undo := phrase.ShellCommand([]string{"rabbitmqctl", "clear_policy", "--vhost=" + q.VHost, "park-" + q.Name})
	return step{Text: "The policy stays in force, and outranks the others, until you run: " + undo}
}
