package remedy

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/time/rate"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// execute takes no further message once ctx has ended. writes lasts a little longer, to finish with the message in hand.
func (q *queueReplay) execute(ctx, writes context.Context, broker AMQP) error {
	if ok, err := q.proceed(q.Options); !ok {
		return err
	}
	conn, err := broker.connect(writes, q.vhost.Name)
	if err != nil {
		return err
	}
	defer conn.close()
	q.publisher = newPublisher(conn)
	defer q.removeExchanges()
	if err := q.checkPublisher(writes); err != nil {
		return fmt.Errorf("no message was taken: %w", err)
	}

	q.Executed = true
	pace := rate.NewLimiter(rate.Limit(q.Rate), max(1, q.Rate/10))
	err = q.eachMessage(ctx, writes, "Replaying", func(d amqp.Delivery) (more bool, err error) {
		sent, err := q.handle(writes, d, observe(d))
		if sent && err == nil {
			// The wait comes between two messages, so that a kill seldom finds one in hand.
			_ = pause(ctx, pace.Reserve().DelayFrom(time.Now()))
		}
		return q.Limit == 0 || q.Sent < q.Limit, err
	})
	err = errors.Join(err, q.placeRefused(writes))
	// Closing waits for the acknowledgements, and gives a classic queue back what was passed over.
	if closing := q.source.Close(); err == nil {
		err = closing
	}

	q.write(q.Options, anyOutcome)
	q.say("Sent %s back, of %s that were looked at.", phrase.Count(q.Sent, "message"), humanize.Comma(q.Examined))
	if err != nil {
		return fmt.Errorf("%w\nNo message is lost. Run the command again for the rest", err)
	}
	return errors.Join(q.stuckError("message"), q.overflowError())
}

// checkPublisher finds a missing permission or an alarm while that still costs nothing.
func (q *queueReplay) checkPublisher(ctx context.Context) error {
	err := q.publisher.check(ctx)
	if err == nil && q.queue.Type == snapshot.Quorum {
		_, err = q.publisher.bind(q.name)
	}
	if refused, ok := errors.AsType[*refusal](err); ok && refused.code == amqp.AccessRefused {
		return fmt.Errorf("user %q lacks a permission: grant configure, write and read on names that start with %q, "+
			"and write on the queues that get messages, which include a quorum error queue itself (%w)", q.user, flood.ReplayPrefix, refused)
	}
	return err
}

func (q *queueReplay) removeExchanges() {
	if err := q.publisher.removeExchanges(q.vhost.Exchanges); err != nil && q.Executed {
		q.say("The next run will remove the temporary exchanges, which hold no message: %v", err)
	}
}

// handle sends a message back, or passes it over.
func (q *queueReplay) handle(ctx context.Context, d amqp.Delivery, seen snapshot.Peeked) (sent bool, err error) {
	kind, letter := q.judge(d, seen)
	if kind.Outcome == Send {
		err := q.sendBack(ctx, kind.Target, letter.Example.RoutingKey, freshCopyOf(d))
		refused, isRefusal := errors.AsType[*refusal](err)
		switch {
		case err == nil:
			kind.Outcome = Sent
			q.add(kind)
			return true, d.Ack(false)
		case !isRefusal:
			return false, err
		case refused.code == amqp.NotFound:
			kind.Outcome = TargetGone
		case refused.code == amqp.AccessRefused:
			kind.Outcome, kind.Reason = Refused, fmt.Sprintf("user %q lacks a permission: grant write on queue %q", q.user, kind.Target)
		case refused.isUserID():
			kind.Outcome, kind.Reason = Refused, "it has a user_id. "+userIDAdvice
		default:
			kind.Outcome, kind.Reason = Refused, refused.reason
		}
	}
	q.add(kind)
	return false, q.passOver(ctx, d)
}

func (q *queueReplay) sendBack(ctx context.Context, target, routingKey string, message amqp.Publishing) error {
	if err := q.checkRoom(target, int64(len(message.Body))); err != nil {
		return err
	}
	err := q.publisher.send(ctx, target, routingKey, message)
	if refused, ok := errors.AsType[*refusal](err); ok && refused.isUserID() && q.Force {
		err = q.publisher.send(ctx, target, routingKey, withoutUserID(message))
	}
	if err == nil {
		q.targetBytes[target] += int64(len(message.Body))
	}
	return err
}

// checkRoom refuses a target that is at its limit, where one more message would push out the oldest.
func (q *queueReplay) checkRoom(name string, size int64) error {
	target := q.vhost.Queues[name]
	maxLength, maxBytes := target.Limits.MaxLength, target.Limits.MaxLengthBytes
	if target.Type == snapshot.Stream || !maxLength.IsSet() && !maxBytes.IsSet() {
		return nil
	}
	ready, err := q.publisher.depth(name)
	if err != nil {
		return err
	}
	// AMQP does not tell a queue's bytes. So all that it held at the start and all that was sent count, until it is seen empty.
	if _, known := q.targetBytes[name]; !known && target.BodyBytes != nil {
		q.targetBytes[name] = *target.BodyBytes
	}
	if ready == 0 {
		q.targetBytes[name] = 0
	}
	if maxLength.IsSet() && ready >= maxLength.Value || maxBytes.IsSet() && q.targetBytes[name]+size > maxBytes.Value {
		return &refusal{reason: "its target is at its length limit, so run the command again once the consumer has caught up"}
	}
	return nil
}
