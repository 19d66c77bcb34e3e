package remedy

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
)

const (
	// A run has at most so many messages in hand, and about so many bytes.
	maxInHand      = 500
	maxInHandBytes = 16 << 20
	// deliveryWait is how long to wait for a message that was ready a moment ago. It may have expired since.
	deliveryWait = 10 * time.Second
)

// taker takes messages from a queue, and leaves them unacknowledged.
type taker struct {
	channel *amqp.Channel
	closed  chan *amqp.Error
	queue   Queue
	// shared is set if the queue has consumers of its own.
	shared bool
	// inHand counts those that the queue would get back if the channel closed now.
	inHand int64
	conn   *connection
}

func openTaker(conn *connection, queue Queue, shared bool) (*taker, error) {
	channel, err := conn.Channel()
	if err != nil {
		return nil, err
	}
	return &taker{channel: channel, closed: channel.NotifyClose(make(chan *amqp.Error, 1)), queue: queue, shared: shared, conn: conn}, nil
}

// take returns the first n messages, or as many as are ready. It is given no more than that, which a quorum queue would count as failed.
func (t *taker) take(n int) (batch []amqp.Delivery, err error) {
	// To consume costs three round trips. It would also compete with other consumers, and its end deletes an auto-delete queue.
	mayConsume := !t.queue.AutoDelete && !t.queue.SingleActiveConsumer && !t.shared
	for len(batch) < n {
		d, found, err := t.channel.Get(t.queue.Name, false)
		if err != nil || !found {
			return batch, t.cause(err)
		}
		t.inHand++
		batch = append(batch, d)
		if more := min(n-len(batch), int(d.MessageCount)); mayConsume && more > 3 {
			rest, err := t.consume(more)
			return append(batch, rest...), err
		}
	}
	return batch, nil
}

// consume takes n messages as a consumer with a prefetch of n, which leaves before it acknowledges any.
func (t *taker) consume(n int) (batch []amqp.Delivery, err error) {
	tag := "poisonwatch-" + rand.Text()
	if err := t.channel.Qos(n, 0, false); err != nil {
		return nil, t.cause(err)
	}
	deliveries, err := t.channel.Consume(t.queue.Name, tag, false, false, false, false, nil)
	if err != nil {
		return nil, t.cause(err)
	}
	for more := true; more && len(batch) < n; {
		select {
		case d, open := <-deliveries:
			if more = open; open {
				batch = append(batch, d)
			}
		case <-time.After(deliveryWait):
			more = false
		}
	}
	err = t.channel.Cancel(tag, false)
	for d := range deliveries {
		batch = append(batch, d)
	}
	t.inHand += int64(len(batch))
	return batch, t.cause(err)
}

// hasSpentDeliveries reports whether the queue gets messages back. One that broke the connection counts, though it never arrived.
func (t *taker) hasSpentDeliveries() bool { return t.inHand > 0 || t.conn.IsClosed() }

// cause replaces the library's "channel is not open" with the reason for that.
func (t *taker) cause(err error) error {
	if err == nil {
		return nil
	}
	select {
	case closing := <-t.closed:
		if closing != nil {
			err = closing
		}
	default:
	}
	return asRefusal(err)
}

// acknowledge gives up messages whose copies are confirmed.
func (t *taker) acknowledge(done []amqp.Delivery) error {
	if len(done) > 0 && int64(len(done)) == t.inHand {
		var last uint64
		for _, d := range done {
			last = max(last, d.DeliveryTag)
		}
		if err := t.channel.Ack(last, true); err != nil {
			return t.cause(err)
		}
		t.inHand = 0
		return nil
	}
	for _, d := range done {
		if err := d.Ack(false); err != nil {
			return t.cause(err)
		}
		t.inHand--
	}
	return nil
}

func takeError(user, queue string, err error) error {
	if refusedWith(err, amqp.AccessRefused) {
		return fmt.Errorf("user %q lacks a permission: grant read on queue %q (%w)", user, queue, err)
	}
	return fmt.Errorf("cannot take messages from queue %q: %w", queue, err)
}

// ownName names something that stands for a queue on the broker. The queue's own name could be too long, or read like an error queue's.
func ownName(purpose, queue string) string {
	sum := sha256.Sum256([]byte(queue))
	return fmt.Sprintf("%s%s.%x", flood.ReplayPrefix, purpose, sum[:16])
}

// lock waits until no other run takes from the queue. The lock is an exclusive queue, which ends with the connection.
func (o Options) lock(ctx context.Context, conn *connection, queue string) error {
	for start, told := time.Now(), false; ; told = true {
		err := conn.do(func(ch *amqp.Channel) error {
			_, err := ch.QueueDeclare(ownName("lock", queue), false, false, true, false, amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeClassic})
			return err
		})
		switch {
		case !refusedWith(err, amqp.ResourceLocked):
			return err
		case time.Since(start) > patience:
			return fmt.Errorf("another run is still taking messages from queue %q", queue)
		case !told:
			o.say("Another run is taking messages from queue %q. This one waits for up to %s.", queue, patience)
		}
		if err := pause(ctx, 500*time.Millisecond); err != nil {
			return err
		}
	}
}

// A run that fails with a quorum queue's messages in hand has spent one delivery of each. The same failure may well come again,
// so it leaves a mark on the broker, an empty exchange, and the next run goes on only with --force.
type failureMark struct{ queue string }

func (m failureMark) name() string { return ownName("failed", m.queue) }

func (m failureMark) isSet(conn *connection) (bool, error) {
	err := conn.do(func(ch *amqp.Channel) error {
		return ch.ExchangeDeclarePassive(m.name(), amqp.ExchangeFanout, true, false, false, false, nil)
	})
	if isRefusal(err) { // there is none, or this user may not even look, and so can change nothing
		return false, nil
	}
	return err == nil, err
}

// note sets or clears the mark by how a run has ended, on the first connection that is still open.
// If none is, the broker or the network has failed, and no message is to blame. Nor is one to blame for an alarm.
func (m failureMark) note(spentDeliveries bool, failure error, connections ...*connection) {
	for _, conn := range connections {
		err := conn.do(func(ch *amqp.Channel) error {
			switch {
			case failure == nil:
				return ch.ExchangeDelete(m.name(), false, false)
			case spentDeliveries && !errors.Is(failure, errNotConfirmed):
				return declareExchange(ch, m.name())
			}
			return nil
		})
		if err == nil {
			return
		}
	}
}

// noteDeliveryLimit names the harms of taking from a queue that has one, and reports whether there are any.
func (n *Notices) noteDeliveryLimit(conn *connection, queue Queue) (risky bool, err error) {
	limit := queue.Limits.DeliveryLimit.Value
	if limit < 1 {
		n.harm("the queue's delivery limit is %d, so if the command is killed, the queue drops or dead-letters the 1 message in hand.", limit)
	}
	failed, err := failureMark{queue.Name}.isSet(conn)
	if failed {
		n.harm("the last run failed with messages of this quorum queue in hand, as it does on a message that AMQP 0-9-1 cannot carry. "+
			"Each try counts towards their delivery limit of %d, past which the queue drops or dead-letters them. With --force, it takes 1 at a time.", limit)
	}
	return failed || limit < 1, err
}

// returnedWords says what a failure has done to the messages that were in hand.
func returnedWords(queue Queue, inHand bool) string {
	if limit := queue.Limits.DeliveryLimit; inHand && limit.IsSet() {
		return fmt.Sprintf("What was in hand is back in the queue. Each such try counts towards the delivery limit of %d, "+
			"and the queue drops or dead-letters a message that passes it", limit.Value)
	}
	return "No message is lost"
}
