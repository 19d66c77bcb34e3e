package remedy

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/time/rate"

	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// execute takes no further message once ctx has ended. writes lasts a little longer, to finish with the messages in hand.
func (q *queueReplay) execute(ctx, writes context.Context, broker AMQP, taking *connection) error {
	if ok, err := q.proceed(q.Options); !ok {
		return err
	}
	conn, err := broker.connect(writes, q.vhost.Name)
	if err != nil {
		return err
	}
	defer conn.close()
	if q.publisher, err = openPublisher(writes, conn); err == nil && q.queue.Type == snapshot.Quorum {
		err = q.publisher.bind(q.queue.Name)
	}
	if err != nil {
		return fmt.Errorf("no message was taken: %w", lacksPermission(q.user, err,
			fmt.Sprintf("write on the queues that get messages, which include a quorum error queue such as %q itself", q.queue.Name)))
	}

	q.Executed = true
	if len(q.known) == 1 && *q.Depth > 0 && q.queue.Limits.DeliveryLimit.IsSet() {
		q.lastRoom = q.roomOf(q.known[0]) // a run that is killed while it waits then spends no delivery
	}
	pace := rate.NewLimiter(rate.Limit(q.Rate), int(q.MayRepeat))
	pace.ReserveN(time.Now(), int(q.MayRepeat)) // the first batch is paid for too
	err = q.eachBatch(ctx, "Replaying", func() int { return q.nextBatch(ctx) }, func(batch []amqp.Delivery) (more bool, err error) {
		before := q.Sent
		if err := q.handle(ctx, writes, batch); err != nil {
			return false, err
		}
		// The wait comes between two batches, so that a kill seldom finds one in hand.
		if more = !q.reachedLimit() && q.Examined < *q.Depth; more {
			_ = pause(ctx, pace.ReserveN(time.Now(), int(q.Sent-before)).Delay())
		}
		return more, nil
	})
	if len(q.tail.held) > 0 && !q.source.channel.IsClosed() {
		err = errors.Join(err, q.placeHeld(writes))
	}
	spent := q.source.hasSpentDeliveries()
	// Closing waits for the acknowledgements, and gives a classic queue back what was passed over.
	if closing := q.source.channel.Close(); err == nil {
		err = closing
	}
	if q.queue.Limits.DeliveryLimit.IsSet() {
		failureMark{q.queue.Name}.note(spent, err, taking, conn)
	}

	q.write(q.Options, anyOutcome)
	q.say("Sent %s back, of %s that were looked at.", phrase.Count(q.Sent, "message"), humanize.Comma(q.Examined))
	if err != nil {
		return errors.Join(fmt.Errorf("%w\n%s. Run the command again for the rest", err, returnedWords(q.queue, spent)), q.overflowError())
	}
	return errors.Join(q.stuckError("message"), q.unreachedError(), q.overflowError())
}

func (q *queueReplay) reachedLimit() bool { return q.Limit > 0 && q.Sent >= q.Limit }

// unreachedError makes a run fail if it has not seen every message, since those may have been selected.
func (q *queueReplay) unreachedError() error {
	unreached := max(0, *q.Depth-q.Examined)
	if d := q.queue.Depth; d != nil && q.source.shared {
		unreached += d.Unacked
	}
	if unreached == 0 || q.reachedLimit() {
		return nil
	}
	return fmt.Errorf("%s could not be looked at: a consumer of the queue has them, or they have expired", phrase.Count(unreached, "message"))
}

// nextBatch returns how many messages to take. It waits for room first, so that the wait seldom finds messages in hand.
func (q *queueReplay) nextBatch(ctx context.Context) int {
	n := int(q.MayRepeat)
	if q.Limit > 0 {
		n = min(n, int(q.Limit-q.Sent))
	}
	if q.lastRoom != nil {
		if free, err := q.lastRoom.await(ctx); err == nil { // a failure comes again when there is something to send
			n = min(n, free)
		}
		q.lastRoom = nil
	}
	return n
}

// handle sends each message of a batch back, or passes it over.
func (q *queueReplay) handle(ctx, writes context.Context, batch []amqp.Delivery) error {
	var targets []string
	var staying []amqp.Delivery
	byTarget, kinds := map[string][]*envelope{}, map[*envelope]Kind{}
	for _, d := range batch {
		if q.hasMet(d) {
			q.cameBack++
			q.hold(d)
			continue
		}
		kind, p, err := q.admit(writes, d)
		if err != nil {
			return err
		}
		if p == nil {
			q.add(kind)
			staying = append(staying, d)
			continue
		}
		if byTarget[kind.Target] == nil {
			targets = append(targets, kind.Target)
		}
		byTarget[kind.Target], kinds[p] = append(byTarget[kind.Target], p), kind
	}
	for _, target := range targets {
		failure := q.sendBack(ctx, writes, target, byTarget[target])
		var sent []amqp.Delivery
		for _, p := range byTarget[target] {
			if q.add(q.outcomeOf(p, kinds[p])); p.err == nil {
				sent, q.sent[fingerprint(p.message)] = append(sent, p.original), struct{}{}
			} else {
				staying = append(staying, p.original)
			}
		}
		if err := errors.Join(failure, q.source.acknowledge(sent)); err != nil {
			return err
		}
	}
	if q.cameBack > 2**q.Depth {
		return errors.Join(errors.New("messages with a higher priority keep coming back ahead of the others"), q.passOver(writes, staying))
	}
	return q.passOver(writes, staying)
}

// hasMet reports whether this run has handled a message already. A priority can put such a one ahead of older ones.
func (q *queueReplay) hasMet(d amqp.Delivery) bool {
	if d.Headers[passedHeader] == q.run {
		return true
	}
	if d.Headers[ReplaysHeader] == nil {
		return false
	}
	_, failedAgain := q.sent[fingerprint(copyOf(d))]
	return failedAgain
}

// admit is judge, and asks the broker about a user_id.
func (q *queueReplay) admit(ctx context.Context, d amqp.Delivery) (Kind, *envelope, error) {
	kind, p := q.judge(d)
	if p == nil {
		return kind, nil, nil
	}
	accepted, err := q.publisher.acceptsUserID(ctx, d.UserId)
	switch {
	case accepted:
	case q.Force:
		p.message = withoutUserID(p.message)
	default:
		kind.Outcome, kind.Reason, p = Refused, "it has a user_id. "+userIDAdvice, nil
	}
	return kind, p, err
}

// sendBack publishes as fast as the target has room, and notes in each envelope what became of it.
func (q *queueReplay) sendBack(ctx, writes context.Context, target string, envelopes []*envelope) error {
	room := q.roomOf(target)
	for _, p := range envelopes {
		room.weigh(weight(p.message))
	}
	for len(envelopes) > 0 {
		free, err := room.await(ctx)
		if isRefusal(err) {
			for _, p := range envelopes {
				p.err = err
			}
			return nil
		}
		if err == nil && q.source.channel.IsClosed() {
			err = q.source.cause(amqp.ErrClosed) // the broker has taken the originals back
		}
		if err != nil {
			return err
		}
		n := min(free, len(envelopes))
		if err := q.publisher.send(writes, target, envelopes[:n]...); err != nil {
			return err
		}
		room.took(n)
		q.lastRoom, envelopes = room, envelopes[n:]
	}
	return nil
}

func (q *queueReplay) roomOf(target string) *room {
	if q.rooms[target] == nil {
		q.say("Sending to queue %q.", target)
		q.rooms[target] = newRoom(q.vhost.Queues[target], q.Force,
			func() (amqp.Queue, error) { return q.publisher.conn.state(target) },
			func() { q.say("Waiting for room in queue %q, to stay well below its length limit.", target) })
	}
	return q.rooms[target]
}

func (q *queueReplay) outcomeOf(p *envelope, kind Kind) Kind {
	switch {
	case p.err == nil:
		kind.Outcome = Sent
	case refusedWith(p.err, amqp.NotFound), refusedWith(p.err, amqp.NoRoute):
		kind.Outcome = TargetGone
	case refusedWith(p.err, amqp.AccessRefused):
		kind.Outcome, kind.Reason = Refused, fmt.Sprintf("user %q lacks a permission: grant write on queue %q", q.user, kind.Target)
	default:
		kind.Outcome, kind.Reason = Refused, p.err.Error()
	}
	return kind
}
