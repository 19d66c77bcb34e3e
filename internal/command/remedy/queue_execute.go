package remedy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/time/rate"

	"github.com/poisonwatch/poisonwatch/internal/command/remedy/dismissed"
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
	err = q.preparePublisher(writes, conn)
	if err == nil && q.Dismiss {
		if q.saved, err = dismissed.Append(q.Save); err == nil {
			defer q.saved.Close()
		}
	}
	if err != nil {
		return fmt.Errorf("no message was taken: %w", lacksPermission(q.user, err,
			fmt.Sprintf("write on the queues that get messages, which include a quorum error queue such as %q itself", q.queue.Name)))
	}

	q.Executed = true
	if !q.Dismiss && !q.OnlySurvey && len(q.known) == 1 && *q.Depth > 0 && q.queue.Limits.DeliveryLimit.IsSet() {
		q.lastRoom = q.roomOf(q.known[0]) // a run that is killed while it waits then spends no delivery
	}
	pace := rate.NewLimiter(rate.Limit(q.Rate), int(q.MayRepeat))
	pace.ReserveN(time.Now(), int(q.MayRepeat)) // the first batch is paid for too
	err = q.eachBatch(ctx, "Replaying", func() int { return q.nextBatch(ctx) }, func(batch []amqp.Delivery) (more bool, err error) {
		before := q.Sent
		batch, stop := q.unchanged(writes, batch)
		if err := cmp.Or(q.handle(ctx, writes, batch), stop); err != nil {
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
	err = cmp.Or(err, q.finish(writes))
	if q.queue.Limits.DeliveryLimit.IsSet() {
		failureMark{q.queue.Name}.note(spent && (q.nearsLimit || !errors.Is(err, errWouldChange)), err, taking, conn)
	}

	q.tell(err == nil && q.unreachedError() == nil)
	if err != nil {
		return errors.Join(fmt.Errorf("%w\n%s. Run the command again for the rest", err, returnedWords(q.queue, spent)), q.overflowError())
	}
	return errors.Join(q.stuckError("message"), q.unreachedError(), q.overflowError())
}

// preparePublisher opens none for a dismissal that need not publish, which then also works while a disk alarm blocks publishers.
func (q *queueReplay) preparePublisher(ctx context.Context, conn *connection) (err error) {
	copies := q.queue.Type == snapshot.Quorum && q.mayPassOver()
	if q.Dismiss && !copies {
		return nil
	}
	if q.publisher, err = openPublisher(ctx, conn); err == nil && copies {
		return q.publisher.bind(q.queue.Name)
	}
	return err
}

func (q *queueReplay) tell(isComplete bool) {
	if q.OnlySurvey {
		q.Survey.write(q.Options, isComplete)
		return
	}
	if q.write(q.Options, anyOutcome); !q.Dismiss {
		q.say("Sent %s back, of %s looked at.", phrase.Count(q.Sent, "message"), humanize.Comma(q.Examined))
		return
	}
	q.say("Dismissed %s, of %s looked at.", phrase.Count(q.Dismissed, "message"), humanize.Comma(q.Examined))
	if q.Dismissed > 0 {
		q.say("Only the file has them now. This puts them back:")
		q.say("  %s", replayCommand(q.ClusterFlags, "--file="+q.Save))
	}
}

func (q *queueReplay) reachedLimit() bool { return q.Limit > 0 && q.Sent+q.Dismissed >= q.Limit }

// finish closes the channel, which waits for the acknowledgements and gives a classic queue back what was passed over.
// It notes the messages that the run may have missed.
func (q *queueReplay) finish(ctx context.Context) error {
	if len(q.priorities) > 1 {
		state, err := q.source.conn.state(q.queue.Name)
		if err != nil {
			return errors.Join(err, q.source.channel.Close())
		}
		if q.overtaken = int64(state.Messages); q.queue.Type == snapshot.Quorum && !q.onlyReads() {
			q.overtaken -= q.Examined - q.Sent - q.Dismissed // the copies at its tail
		}
	}
	if err := q.source.channel.Close(); err != nil {
		return err
	}
	if d := q.queue.Depth; d != nil && q.source.shared {
		q.heldByOthers = d.Unacked
	} else if q.queue.Type == snapshot.Classic { // a quorum queue counts a client that has fetched as a consumer
		return q.countHeldByOthers(ctx)
	}
	return nil
}

// countHeldByOthers allows some seconds for the queue to take back what this run has held.
func (q *queueReplay) countHeldByOthers(ctx context.Context) (err error) {
	for start := time.Now(); ; time.Sleep(consumerPoll) {
		if q.heldByOthers, err = q.vhost.API.Unacked(ctx, q.queue.QueueID); err != nil {
			return fmt.Errorf("cannot tell whether another client holds messages of the queue: %w", err)
		}
		if q.heldByOthers == 0 || time.Since(start) > backlogWait {
			return nil
		}
	}
}

// unreachedError makes a run fail if it may not have seen every message, since those may have been selected.
func (q *queueReplay) unreachedError() error {
	switch unreached := max(0, *q.Depth-q.Examined) + q.heldByOthers; {
	case q.reachedLimit():
	case unreached > 0:
		return fmt.Errorf("%s could not be looked at: another client of the queue has them, or they have expired", phrase.Count(unreached, "message"))
	case q.overtaken > 0:
		return fmt.Errorf("%s in the queue may be older than the run, since new ones with a higher priority can have gone first. Run the command again",
			phrase.Count(q.overtaken, "message"))
	}
	return nil
}

// nextBatch returns how many messages to take. It waits for room first, so that the wait seldom finds messages in hand.
func (q *queueReplay) nextBatch(ctx context.Context) int {
	n := int(q.MayRepeat)
	if q.Limit > 0 {
		n = min(n, int(q.Limit-q.Sent-q.Dismissed))
	}
	if q.lastRoom != nil {
		if free, err := q.lastRoom.await(ctx); err == nil { // a failure comes again when there is something to send
			n = min(n, free)
		}
		q.lastRoom = nil
	}
	return n
}

// handle sends each message of a batch back, dismisses it, or passes it over.
func (q *queueReplay) handle(ctx, writes context.Context, batch []amqp.Delivery) error {
	var targets []string
	var staying, leaving []amqp.Delivery
	var leavingKinds []Kind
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
		if kind.Outcome == Dismiss {
			leaving, leavingKinds = append(leaving, d), append(leavingKinds, kind)
			continue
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
	if err := q.dismiss(leaving, leavingKinds); err != nil {
		return errors.Join(err, q.passOver(writes, staying))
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
	err := q.checkUserID(ctx, p)
	if isRefusal(err) {
		kind.Outcome, kind.Reason = Refused, err.Error()
		return kind, nil, nil
	}
	return kind, p, err
}
