package remedy

import (
	"context"
	"errors"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// maxRefusedBytes bounds the memory of the messages that wait for room at the tail.
const maxRefusedBytes = 64 << 20

// tail tracks the messages that are passed over in a quorum queue. Such a queue counts every return towards its
// delivery limit, so none is returned: a copy goes to the queue's tail, and the original is acknowledged after that.
type tail struct {
	// refused holds the messages that a full queue would not take back, and those set aside. They stay unacknowledged,
	// and are offered at the end, when the replay has made room.
	refused      []amqp.Delivery
	refusedBytes int
	// overflowed counts those that found no room even then, and went to the overflow queue.
	overflowed int64
}

func (q *queueReplay) overflowQueue() string { return flood.ReplayPrefix + "overflow." + q.name }

func (q *queueReplay) noteQuorumRisks() {
	q.say("A message that is not sent goes unchanged to the tail of this quorum queue.")
	if limit := q.queue.Limits.DeliveryLimit; limit.IsSet() && limit.Value < 1 {
		q.harm("the queue's delivery limit is %d, so if the command is killed, the queue drops or dead-letters the 1 message in hand.", limit.Value)
	}
	// The limit of a quorum queue is soft: it holds one more, and dead letters can take it far beyond.
	rejects := q.queue.Limits.Overflow.Value == topology.RejectPublish
	if limit := q.queue.Limits.MaxLength; limit.IsSet() && rejects && *q.Depth > limit.Value+1 && q.filters() {
		q.harm("the queue is over its max-length of %d, and rejects publishes. Up to %s that the filters pass over may find no room "+
			"at its tail, and would be kept in a new queue, %q. Raising the limit first avoids that.",
			limit.Value, phrase.Count(*q.Depth, "message"), q.overflowQueue())
	}
}

// passOver leaves a message in the error queue.
func (q *queueReplay) passOver(ctx context.Context, d amqp.Delivery) error {
	if q.queue.Type == snapshot.Classic {
		return nil // it stays unacknowledged, and gets its place back when the channel closes
	}
	err := q.move(ctx, d, q.name)
	if _, refused := errors.AsType[*refusal](err); !refused {
		return err
	}
	return q.holdForTail(ctx, d)
}

// setAside is passOver for a message that its priority would bring straight back: it goes to the tail only at the end.
// Where a kill would drop what is held, it goes there at once all the same.
func (q *queueReplay) setAside(ctx context.Context, d amqp.Delivery) error {
	if limit := q.queue.Limits.DeliveryLimit; q.queue.Type == snapshot.Classic || limit.IsSet() && limit.Value < 1 {
		return q.passOver(ctx, d)
	}
	return q.holdForTail(ctx, d)
}

func (q *queueReplay) holdForTail(ctx context.Context, d amqp.Delivery) error {
	q.tail.refused = append(q.tail.refused, d)
	if q.tail.refusedBytes += len(d.Body) + observedSize(d); q.tail.refusedBytes > maxRefusedBytes {
		return q.placeRefused(ctx)
	}
	return nil
}

// observedSize is about the memory of a delivery's headers, which may hold a stack trace.
func observedSize(d amqp.Delivery) int {
	size := 512
	for _, h := range observe(d).Headers {
		size += len(h.Value)
	}
	return size
}

// placeRefused offers the refused messages to the tail once more, and keeps in the overflow queue those that it still refuses.
func (q *queueReplay) placeRefused(ctx context.Context) error {
	waiting := q.tail.refused
	q.tail.refused, q.tail.refusedBytes = nil, 0
	for _, d := range waiting {
		err := q.move(ctx, d, q.name)
		if _, refused := errors.AsType[*refusal](err); refused {
			err = q.overflow(ctx, d)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (q *queueReplay) overflow(ctx context.Context, d amqp.Delivery) error {
	if q.tail.overflowed == 0 {
		if err := q.publisher.declareQuorumQueue(q.overflowQueue()); err != nil {
			return err
		}
	}
	if err := q.move(ctx, d, q.overflowQueue()); err != nil {
		return err
	}
	q.tail.overflowed++
	return nil
}

func (q *queueReplay) overflowError() error {
	if q.tail.overflowed == 0 {
		return nil
	}
	return fmt.Errorf("queue %q is full, and had no room for %s that it was to keep. None is lost: queue %q has them, and replay works on that too",
		q.name, phrase.Count(q.tail.overflowed, "message"), q.overflowQueue())
}

// move puts an unchanged copy into a queue, and then acknowledges the original.
func (q *queueReplay) move(ctx context.Context, d amqp.Delivery, queue string) error {
	if q.source.IsClosed() {
		return amqp.ErrClosed // the broker has taken the original back
	}
	message := copyOf(d)
	err := q.publisher.send(ctx, queue, d.RoutingKey, message)
	if refused, ok := errors.AsType[*refusal](err); ok && refused.isUserID() {
		err = q.publisher.send(ctx, queue, d.RoutingKey, withoutUserID(message))
	}
	if err != nil {
		return err
	}
	return d.Ack(false)
}
