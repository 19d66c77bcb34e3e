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
	// home is the error queue that it comes from, and provenRoute is set if the broker has dead-lettered it there before.
	home        string
	provenRoute bool
	// company is how many messages may go the same way.
	company int64
}

// harmIn says what, apart from a length limit, could delete a message in a queue. It is empty if nothing could.
func (v VHost) harmIn(q Queue, m landing) string {
	l := q.Limits
	const noRoute = "and no dead-letter route keeps it"
	switch {
	case q.Policy == nil:
		return fmt.Sprintf("the broker does not tell the policy of queue %q, so a limit that it sets may delete a message there", q.Name)
	case q.Type == snapshot.Stream:
		return ""
	case q.Exclusive:
		return fmt.Sprintf("queue %q is deleted with its messages when the connection that owns it closes", q.Name)
	case q.AutoDelete:
		return fmt.Sprintf("queue %q is deleted with its messages when its last consumer leaves", q.Name)
	case l.Expires.IsSet() && (q.Depth == nil || q.Depth.Consumers == 0):
		return fmt.Sprintf("queue %q has no consumer, and is deleted with its messages after %s without one", q.Name, millis(l.Expires.Value))
	case l.MessageTTL.IsSet() && !v.keeps(q, m, []string{q.Name}):
		return fmt.Sprintf("queue %q has a TTL: it deletes a message that has waited for %s, %s", q.Name, millis(l.MessageTTL.Value), noRoute)
	case m.expiration != "" && !v.keeps(q, m, []string{q.Name}):
		return fmt.Sprintf("queue %q deletes a message whose own TTL, its expiration property, runs out, %s", q.Name, noRoute)
	case m.unconsumed, v.keeps(q, m, nil):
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

// keeps reports whether a message that q dead-letters is sure to end in a queue that holds it. expiredIn lists the queues that it has
// left by a TTL. The broker drops a message that comes back to one of those, unless a consumer has rejected it on the way.
func (v VHost) keeps(q Queue, m landing, expiredIn []string) bool {
	if q.Limits.Key.IsSet() {
		m.keys = []string{q.Limits.Key.Value}
	}
	for _, key := range m.keys {
		isSure := key == flood.AnyKey || v.Route.IsSure(q.Name, key)
		for _, name := range v.Route.DeadLetters(q.Name, key) {
			switch next := v.Queues[name]; {
			case name == m.home && (isSure || m.provenRoute):
				return true
			case !isSure || next.Queue == nil || slices.Contains(expiredIn, name) || next.Exclusive || next.AutoDelete:
			case !q.Limits.AtLeastOnce() && !next.hasRoomFor(m.company):
			case !next.Limits.MessageTTL.IsSet() || expiredIn == nil && slices.Contains(v.Route.DeadLetters(name, key), q.Name):
				return true
			case v.keeps(next, m, append(slices.Clip(expiredIn), name)):
				return true
			}
		}
	}
	// With at-least-once dead-lettering, a message that has nowhere to go stays.
	return q.Limits.AtLeastOnce() && q.Limits.Exchange.IsSet() && !slices.ContainsFunc(m.keys, func(key string) bool { return len(v.Route.DeadLetters(q.Name, key)) > 0 })
}

func (q Queue) hasRoomFor(messages int64) bool {
	return !q.hasLengthLimit() || q.Depth != nil && q.Depth.Messages+max(1, messages) <= newRoom(q, nil, false, nil, nil).limit()
}

const noRoomEver = "its target's length limit has no room for it even when empty"

// neverHolds reports whether a queue's length limit would drop a message even if it were the only one.
func (q Queue) neverHolds(m amqp.Publishing) bool {
	length, bytes := q.Limits.MaxLength, q.Limits.MaxLengthBytes
	return q.hasLengthLimit() && (length.IsSet() && length.Value < 1 || bytes.IsSet() && bytes.Value < weight(m))
}

func millis(n int64) time.Duration { return time.Duration(n) * time.Millisecond }
