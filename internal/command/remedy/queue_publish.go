package remedy

import (
	"context"
	"errors"
	"fmt"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
)

// refusal is a no to one message or one queue. The connection is still good, so the run goes on.
type refusal struct {
	code   int // AMQP's, or 0
	reason string
}

func (r *refusal) Error() string { return r.reason }

func asRefusal(err error) error {
	answer, ok := errors.AsType[*amqp.Error](err)
	if !ok || !answer.Server || !answer.Recover {
		return err
	}
	return &refusal{code: answer.Code, reason: answer.Reason}
}

func isRefusal(err error) bool {
	_, ok := errors.AsType[*refusal](err)
	return ok
}

func refusedWith(err error, code int) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && refused.code == code
}

// envelope is the copy of a message on its way to a queue.
type envelope struct {
	original   amqp.Delivery
	routingKey string
	message    amqp.Publishing
	// err is nil once the queue has the copy.
	err error
}

// errInDoubt is an envelope's state until the broker has answered for it.
var errInDoubt = errors.New("the broker has not answered")

func newEnvelope(original amqp.Delivery, routingKey string, message amqp.Publishing) *envelope {
	return &envelope{original, routingKey, message, errInDoubt}
}

// publisher puts messages into exactly one queue, each with its own routing key, by which it finds the error queue if it fails again.
//
// A consumer may publish to the exchange that a message came by, as Celery does to retry a task. So that exchange must lead
// to the queue for good. It is the default exchange where the key is the queue's name, and otherwise a durable fanout
// that is bound to the queue alone, and that the broker deletes with the queue.
type publisher struct {
	conn *connection
	// bound holds the outcome of binding each queue so far, and userIDs whether the broker takes each user_id from this user.
	bound   map[string]error
	userIDs map[string]bool
	// mayUseDefault is set if this user may write to the default exchange.
	mayUseDefault bool

	channel *amqp.Channel
	returns chan amqp.Return
	closed  chan *amqp.Error
}

// nowhere is an exchange with no binding. A message to it shows what the broker would accept.
const nowhere = flood.ReplayPrefix + "nowhere"

// openPublisher proves, before any message is taken, that this user can publish and that no alarm blocks publishers.
func openPublisher(ctx context.Context, conn *connection) (*publisher, error) {
	p := &publisher{conn: conn, bound: map[string]error{}, userIDs: map[string]bool{"": true}}
	if err := conn.do(func(ch *amqp.Channel) error { return declareExchange(ch, nowhere) }); err != nil {
		return nil, err
	}
	if err := p.probe(ctx, nowhere, amqp.Publishing{}); err != nil {
		return nil, err
	}
	err := p.probe(ctx, "", amqp.Publishing{})
	if p.mayUseDefault = err == nil; isRefusal(err) {
		err = nil
	}
	return p, err
}

// probe publishes a message that reaches no queue, since none has an empty name.
func (p *publisher) probe(ctx context.Context, exchange string, message amqp.Publishing) error {
	err := p.publish(ctx, func(*envelope) string { return exchange }, []*envelope{{message: message}})
	if refusedWith(err, amqp.NoRoute) {
		return nil
	}
	return err
}

// acceptsUserID reports whether the broker takes this user_id property from this user.
func (p *publisher) acceptsUserID(ctx context.Context, name string) (bool, error) {
	if _, known := p.userIDs[name]; !known {
		err := p.probe(ctx, nowhere, amqp.Publishing{UserId: name})
		if err != nil && !isRefusal(err) {
			return false, err
		}
		p.userIDs[name] = err == nil
	}
	return p.userIDs[name], nil
}

// keepable is copyOf, with a user_id that the broker would refuse moved to a header.
func (p *publisher) keepable(ctx context.Context, d amqp.Delivery) (amqp.Publishing, error) {
	accepted, err := p.acceptsUserID(ctx, d.UserId)
	if !accepted {
		return withoutUserID(copyOf(d)), err
	}
	return copyOf(d), nil
}

// declareExchange names the exchange as its own alternate, so that no policy can give it another,
// which would take a message in place of a queue that has just been deleted.
func declareExchange(ch *amqp.Channel, name string) error {
	return ch.ExchangeDeclare(name, amqp.ExchangeFanout, true, true, false, false, amqp.Table{"alternate-exchange": name})
}

// bind makes the exchange that leads to a queue.
func (p *publisher) bind(queue string) error {
	if _, tried := p.bound[queue]; !tried {
		p.bound[queue] = p.conn.do(func(ch *amqp.Channel) error {
			if _, err := ch.QueueDeclarePassive(queue, false, false, false, false, nil); err != nil {
				return err
			}
			if err := declareExchange(ch, flood.ReplayExchange(queue)); err != nil {
				return err
			}
			return ch.QueueBind(queue, "", flood.ReplayExchange(queue), false, nil)
		})
	}
	return p.bound[queue]
}

// fits reports whether the broker would take a message's headers. It answers a frame that is too large by closing the connection.
func (p *publisher) fits(message amqp.Publishing) bool {
	return p.conn.Config.FrameSize == 0 || propertiesSize(message) <= p.conn.Config.FrameSize
}

// send publishes at most maxInHand envelopes in one go, and notes in each what became of it. An error ends the run.
func (p *publisher) send(ctx context.Context, queue string, envelopes ...*envelope) error {
	var fitting []*envelope
	for _, each := range envelopes {
		if each.err = errInDoubt; p.fits(each.message) {
			fitting = append(fitting, each)
		} else {
			each.err = &refusal{reason: "its headers are larger than the broker's frame_max"}
		}
	}
	err := p.route(ctx, queue, fitting)
	if !isRefusal(err) {
		return err
	}
	// The broker does not say which message it has refused, so each one that is in doubt goes alone.
	// Binding again mends an exchange that somebody has deleted, and shows whether the queue is gone.
	delete(p.bound, queue)
	for _, each := range fitting {
		if !errors.Is(each.err, errInDoubt) {
			continue
		}
		if err := p.route(ctx, queue, []*envelope{each}); isRefusal(err) {
			each.err = err
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (p *publisher) route(ctx context.Context, queue string, envelopes []*envelope) error {
	exchangeOf := func(each *envelope) string {
		if p.mayUseDefault && each.routingKey == queue && each.message.Headers["CC"] == nil && each.message.Headers["BCC"] == nil {
			return ""
		}
		return flood.ReplayExchange(queue)
	}
	for _, each := range envelopes {
		if exchangeOf(each) != "" {
			if err := p.bind(queue); err != nil {
				return err
			}
		}
	}
	return p.publish(ctx, exchangeOf, envelopes)
}

var errNotConfirmed = errors.New("the broker did not confirm a message in time, as happens while a disk or memory alarm blocks publishers")

// publish waits for all confirmations together. If it returns an error, some envelopes are still in doubt.
func (p *publisher) publish(ctx context.Context, exchangeOf func(*envelope) string, envelopes []*envelope) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	// A blocked broker stops reading, so a large message would hang in the write itself.
	defer context.AfterFunc(ctx, p.conn.abandon)()
	err := p.openChannel()
	if err == nil {
		err = p.publishAndWait(exchangeOf, envelopes)
	}
	if err != nil && ctx.Err() != nil {
		return errNotConfirmed
	}
	return asRefusal(err)
}

// openChannel replaces a channel that the broker has closed with a refusal.
func (p *publisher) openChannel() error {
	if p.channel != nil && !p.channel.IsClosed() {
		return nil
	}
	channel, err := p.conn.Channel()
	if err != nil {
		return err
	}
	p.channel = channel
	p.returns, p.closed = channel.NotifyReturn(make(chan amqp.Return, maxInHand)), channel.NotifyClose(make(chan *amqp.Error, 1))
	return channel.Confirm(false)
}

func (p *publisher) publishAndWait(exchangeOf func(*envelope) string, envelopes []*envelope) (failure error) {
	var confirmations []*amqp.DeferredConfirmation
	for _, each := range envelopes {
		confirmation, err := p.channel.PublishWithDeferredConfirm(exchangeOf(each), each.routingKey, true, false, each.message)
		if failure = err; err != nil {
			break
		}
		confirmations = append(confirmations, confirmation)
	}
	for _, confirmation := range confirmations {
		confirmation.Wait()
	}
	// The broker returns a message before it confirms it, and the library reports a closing before it ends the wait.
	if len(p.returns) > 0 {
		for len(p.returns) > 0 {
			<-p.returns
		}
		return &refusal{code: amqp.NoRoute, reason: "the broker could not route it to the queue"}
	}
	closed := p.channel.IsClosed()
	for i, confirmation := range confirmations {
		if confirmation.Acked() {
			envelopes[i].err = nil
		} else if !closed {
			envelopes[i].err = &refusal{reason: "the queue rejected it, as a full queue does"}
		}
	}
	if !closed {
		return failure
	}
	if cause := <-p.closed; cause != nil {
		return cause
	}
	return amqp.ErrClosed
}

// lacksPermission words the broker's refusal of a step that prepares a run.
func lacksPermission(user string, err error, onQueues ...string) error {
	if !refusedWith(err, amqp.AccessRefused) {
		return err
	}
	grants := append([]string{fmt.Sprintf("configure, write and read on names that start with %q", flood.ReplayPrefix)}, onQueues...)
	return fmt.Errorf("user %q lacks a permission: grant %s (%w)", user, strings.Join(grants, ", and "), err)
}
