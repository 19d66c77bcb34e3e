package remedy

import (
	"context"
	"errors"
	"fmt"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// maxHeldBytes bounds the memory of the messages that wait to go to the tail.
	maxHeldBytes   = 64 << 20
	overflowPrefix = flood.ReplayPrefix + "overflow."
)

// tail tracks the messages that are passed over in a quorum queue. Such a queue counts every return towards its
// delivery limit, so none is returned: a copy goes to the queue's tail, and the original is acknowledged after that.
type tail struct {
	// held are the messages that a full queue would not take back, and those that their priority would bring straight back.
	// They stay unacknowledged, and are offered at the end, when the replay has made room.
	held      []amqp.Delivery
	heldBytes int64
	// overflowed counts those that found no room even then, and went to the overflow queue.
	overflowed int64
}

func (q *queueReplay) overflowQueue() string { return overflowPrefix + q.queue.Name }

func (q *queueReplay) noteQuorumRisks(conn *connection) error {
	// The limit of a quorum queue is soft: it holds one more, and dead letters can take it far beyond.
	rejects := q.queue.Limits.Overflow.Value == topology.RejectPublish
	if limit := q.queue.Limits.MaxLength; limit.IsSet() && rejects && *q.Depth > limit.Value+1 && (q.filters() || q.OnlySurvey && !q.queue.returnsFreely()) {
		q.harm("the queue is over its max-length of %d, and rejects publishes. Up to %s that are to stay may find no room "+
			"at its tail, and would be kept in a new queue, %q. Raising the limit first avoids that.",
			limit.Value, phrase.Count(*q.Depth, "message"), q.overflowQueue())
	}
	limit := q.queue.Limits.DeliveryLimit
	if !limit.IsSet() {
		return nil
	}
	if limit.Value >= 1 {
		q.warn("a kill counts once towards the delivery limit, %d, of the messages in hand. Ctrl-C does not.", limit.Value)
	}
	risky, err := q.noteDeliveryLimit(conn, q.queue)
	if risky {
		q.MayRepeat = 1
	}
	return err
}

// hold keeps a message unacknowledged until the run ends. A classic queue then gives it its place back.
func (q *queueReplay) hold(d amqp.Delivery) {
	if q.queue.Type == snapshot.Quorum {
		q.tail.held = append(q.tail.held, d)
		q.tail.heldBytes += weight(copyOf(d))
	}
}

// passOver leaves messages in the error queue.
func (q *queueReplay) passOver(ctx context.Context, messages []amqp.Delivery) error {
	if q.queue.Type == snapshot.Classic {
		return nil
	}
	refused, err := q.move(ctx, messages, q.queue.Name)
	for _, p := range refused {
		q.hold(p.original)
	}
	// Where a kill would drop what is held, nothing is held for long.
	if limit := q.queue.Limits.DeliveryLimit; err == nil && (q.tail.heldBytes > maxHeldBytes || limit.IsSet() && limit.Value < 1) {
		return q.placeHeld(ctx)
	}
	return err
}

// placeHeld offers the held messages to the tail, and keeps in the overflow queue those that it refuses.
func (q *queueReplay) placeHeld(ctx context.Context) error {
	held := q.tail.held
	q.tail.held, q.tail.heldBytes = nil, 0
	for batch := range slices.Chunk(held, int(q.MayRepeat)) {
		refused, err := q.move(ctx, batch, q.queue.Name)
		if err == nil && len(refused) > 0 {
			err = q.overflow(ctx, refused)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (q *queueReplay) overflow(ctx context.Context, envelopes []*envelope) error {
	err := q.publisher.conn.do(func(ch *amqp.Channel) error {
		_, err := ch.QueueDeclare(q.overflowQueue(), true, false, false, false, amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum})
		return err
	})
	if err != nil {
		return err
	}
	refused, err := q.deliver(ctx, envelopes, q.overflowQueue())
	if q.tail.overflowed += int64(len(envelopes) - len(refused)); err == nil && len(refused) > 0 {
		return fmt.Errorf("a message that was to stay could not be copied: %w", refused[0].err)
	}
	return err
}

func (q *queueReplay) overflowError() error {
	if q.tail.overflowed == 0 {
		return nil
	}
	return fmt.Errorf("queue %q is full, and had no room for %s that it was to keep. None is lost: queue %q has them, and replay works on that too",
		q.queue.Name, phrase.Count(q.tail.overflowed, "message"), q.overflowQueue())
}

// move puts copies into a queue, with all their headers, and then acknowledges the originals.
func (q *queueReplay) move(ctx context.Context, messages []amqp.Delivery, queue string) (refused []*envelope, err error) {
	// A survey marks its copies only if one could overtake an original. From 4.3, no priority outranks a low one.
	marks := !q.OnlySurvey || len(q.priorities) > 1 || !q.priorities[0] || q.vhost.Broker.AtLeast(4, 3)
	var envelopes []*envelope
	for _, d := range messages {
		message, err := q.publisher.keepable(ctx, d)
		if err != nil {
			return nil, err
		}
		if message.Headers[passedHeader] = q.run; !marks || !q.publisher.fits(message) {
			delete(message.Headers, passedHeader)
		}
		envelopes = append(envelopes, newEnvelope(d, d.RoutingKey, message))
	}
	return q.deliver(ctx, envelopes, queue)
}

func (q *queueReplay) deliver(ctx context.Context, envelopes []*envelope, queue string) (refused []*envelope, err error) {
	if len(envelopes) == 0 {
		return nil, nil
	}
	if q.source.channel.IsClosed() {
		return envelopes, q.source.cause(amqp.ErrClosed) // the broker has taken the originals back
	}
	err = q.publisher.send(ctx, queue, envelopes...)
	var moved []amqp.Delivery
	for _, p := range envelopes {
		if p.err == nil {
			moved = append(moved, p.original)
		} else {
			refused = append(refused, p)
		}
	}
	return refused, errors.Join(err, q.source.acknowledge(moved))
}
