package explain

import (
	"encoding/json"
	"fmt"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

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

// parkSteps say how to move one message out of the way, with no release and no loss.
func (q Queue) parkSteps() (heading string, steps []step) {
	if !q.IsRead() || q.Exclusive || q.AutoDelete || q.Type != snapshot.Classic && q.Type != snapshot.Quorum {
		return "", nil
	}
	skip := phrase.ShellCommand(findings.SkipQueueCommand(q.ClusterFlags, q.QueueID))
	const dryRun = "It is a dry run until you add --execute:"
	switch {
	case q.Role.Kind != topology.Work && q.Type == snapshot.Quorum && q.Depth.Ready() > 0 && q.WhyNoPeek() != "":
		return "To read the oldest message, park it in a classic queue", []step{{fmt.Sprintf("Explain %q afterwards. %s", q.Name+flood.ParkedSuffix, dryRun), skip}}
	case !q.mayBeStuck():
		return q.routeSteps()
	}
	return "To park the message at fault, without a release", []step{q.stopConsumers(), {"This parks the first message. " + dryRun, skip}}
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
	keys.setText("dead-letter-exchange", "")
	keys.setText("dead-letter-routing-key", q.newErrorQueue())
	return toKeep, []step{
		q.declareErrorQueue(),
		{"Send its dead letters there, and then bound that queue:", phrase.ShellCommand(q.policyCommand("dead-letter-"+q.Name, keys))},
	}
}

func (q Queue) newErrorQueue() string { return q.Name + ".dlq" }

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

func (q Queue) declareErrorQueue() step {
	type queue struct {
		Name       string `json:"name"`
		VHost      string `json:"vhost"`
		Durable    bool   `json:"durable"`
		AutoDelete bool   `json:"auto_delete"`
		Arguments  struct {
			Type snapshot.QueueType `json:"x-queue-type"`
		} `json:"arguments"`
	}
	wanted := queue{Name: q.newErrorQueue(), VHost: q.VHost, Durable: true}
	wanted.Arguments.Type = snapshot.Classic
	definitions, _ := json.Marshal(struct { // strings and booleans always encode
		Queues []queue `json:"queues"`
	}{[]queue{wanted}})
	// RabbitMQ 3.13's rabbitmqctl hangs on a pipe. Packages run it as the user rabbitmq, who must be able to read the file.
	return step{
		fmt.Sprintf("Declare the classic queue %q, unless it exists:", wanted.Name),
		`f=$(mktemp) && ` + phrase.ShellCommand([]string{"printf", "%s", string(definitions)}) + ` >"$f" && chmod a+r "$f" && rabbitmqctl import_definitions "$f"`,
	}
}
