package remedy

import (
	"fmt"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// landing is a message as it would arrive in a queue.
type landing struct {
	// keys are those by which the queue would dead-letter it.
	keys       []string
	expiration string
	// failsByDeadLettering is set if it is known that the queue's consumer leaves a failed message to the broker.
	failsByDeadLettering bool
	// unconsumed is set if it is only to be kept there, so that it cannot fail again.
	unconsumed bool
}

// harmIn says what, apart from a length limit, could delete a message in a queue. It is empty if nothing could.
func (v VHost) harmIn(q Queue, m landing) string {
	l := q.Limits
	kept := l.AtLeastOnce() && l.Exchange.IsSet() || slices.ContainsFunc(m.keys, func(key string) bool { return len(v.Route.DeadLetters(q.Name, key)) > 0 })
	const noRoute = "and no dead-letter route keeps it"
	switch {
	case q.Policy == nil:
		return fmt.Sprintf("the broker does not tell the policy of queue %q, so a limit that it sets may delete a message there", q.Name)
	case q.Type == snapshot.Stream:
		return ""
	case q.AutoDelete:
		return fmt.Sprintf("queue %q is deleted with its messages when its last consumer leaves", q.Name)
	case l.Expires.IsSet() && (q.Depth == nil || q.Depth.Consumers == 0):
		return fmt.Sprintf("queue %q has no consumer, and is deleted with its messages after %s without one", q.Name, millis(l.Expires.Value))
	case kept:
		return ""
	case l.MessageTTL.IsSet():
		return fmt.Sprintf("queue %q has a TTL: it deletes a message that has waited for %s, %s", q.Name, millis(l.MessageTTL.Value), noRoute)
	case m.expiration != "":
		return fmt.Sprintf("queue %q deletes a message whose own TTL, its expiration property, runs out, %s", q.Name, noRoute)
	case m.unconsumed:
		return ""
	case l.DeliveryLimit.IsSet():
		return fmt.Sprintf("queue %q deletes a message that passes its delivery limit of %d, %s", q.Name, l.DeliveryLimit.Value, noRoute)
	case l.Exchange.IsSet():
		return fmt.Sprintf("queue %q deletes a message that fails again if its routing key leads nowhere from the dead-letter exchange, "+
			"as that of one which came by BCC may", q.Name)
	case m.failsByDeadLettering:
		return fmt.Sprintf("queue %q has no dead-letter exchange, so it deletes a message that is rejected again", q.Name)
	}
	return ""
}

// anyMessage stands for a message that has not been seen, with whichever routing key has a route.
var anyMessage = landing{keys: []string{flood.AnyKey}}

const noRoomEver = "its target's length limit has no room for it even when empty"

// neverHolds reports whether a queue's length limit would drop a message even if it were the only one.
func (q Queue) neverHolds(m amqp.Publishing) bool {
	length, bytes := q.Limits.MaxLength, q.Limits.MaxLengthBytes
	return q.hasLengthLimit() && (length.IsSet() && length.Value < 1 || bytes.IsSet() && bytes.Value < weight(m))
}

func millis(n int64) time.Duration { return time.Duration(n) * time.Millisecond }
