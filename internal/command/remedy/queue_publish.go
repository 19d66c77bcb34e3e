package remedy

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
)

// refusal is the broker's no to one message or one queue. The connection is still good, so the replay goes on.
type refusal struct {
	code   int // AMQP's; 0 for a negative confirmation
	reason string
}

func (r *refusal) Error() string { return r.reason }

// isUserID reports whether the broker refused a message because its user_id property names another user.
func (r *refusal) isUserID() bool {
	return r.code == amqp.PreconditionFailed && strings.Contains(r.reason, "user_id")
}

// publisher puts a message into exactly one queue, with any routing key, and waits until the broker confirms it.
//
// Each queue gets a temporary fanout exchange that is bound to it alone. The default exchange would not do: it would
// replace the routing key, by which a message that fails again finds its error queue, and it would follow CC headers.
type publisher struct {
	conn *connection
	// run makes the exchanges' names this run's own.
	run string
	// exchanges holds those declared so far, by queue.
	exchanges map[string]string
	// barred holds the queues that could not be bound.
	barred map[string]*refusal

	channel *amqp.Channel
	returns chan amqp.Return
	closed  chan *amqp.Error
}

func newPublisher(conn *connection) *publisher {
	return &publisher{conn: conn, run: strings.ToLower(rand.Text()[:flood.RunIDLength]), exchanges: map[string]string{}, barred: map[string]*refusal{}}
}

// use runs one step on the channel. The broker closes a channel with each refusal, so the next step opens another.
func (p *publisher) use(step func(*amqp.Channel) error) error {
	if p.channel == nil || p.channel.IsClosed() {
		channel, err := p.conn.Channel()
		if err != nil {
			return err
		}
		p.channel = channel
		p.returns, p.closed = channel.NotifyReturn(make(chan amqp.Return, 1)), channel.NotifyClose(make(chan *amqp.Error, 1))
		if err := channel.Confirm(false); err != nil {
			return err
		}
	}
	return asRefusal(step(p.channel))
}

func asRefusal(err error) error {
	answer, ok := errors.AsType[*amqp.Error](err)
	if !ok || !answer.Server || !answer.Recover {
		return err
	}
	return &refusal{code: answer.Code, reason: answer.Reason}
}

// declare makes an exchange with no binding. It names itself as its alternate, so that no policy can give it another,
// which would take a message in place of a queue that has just been deleted.
func (p *publisher) declare(exchange string) error {
	return p.use(func(ch *amqp.Channel) error {
		return ch.ExchangeDeclare(exchange, amqp.ExchangeFanout, false, true, false, false, amqp.Table{"alternate-exchange": exchange})
	})
}

// check proves, before any message is taken, that this user can publish and that no alarm blocks publishers.
func (p *publisher) check(ctx context.Context) error {
	exchange := flood.ReplayPrefix + p.run
	if err := p.declare(exchange); err != nil {
		return err
	}
	p.exchanges[""] = exchange
	err := p.publish(ctx, exchange, "", amqp.Publishing{})
	if refused, ok := errors.AsType[*refusal](err); ok && refused.code == amqp.NoRoute {
		return nil
	}
	return err
}

// bind returns the exchange that leads to the queue.
func (p *publisher) bind(queue string) (string, error) {
	if refused := p.barred[queue]; refused != nil {
		return "", refused
	}
	if exchange, ok := p.exchanges[queue]; ok {
		return exchange, nil
	}
	exchange := flood.ReplayExchange(p.run, queue)
	if err := p.declare(exchange); err != nil {
		return "", err
	}
	p.exchanges[queue] = exchange
	err := p.use(func(ch *amqp.Channel) error { return ch.QueueBind(queue, "", exchange, false, nil) })
	if refused, ok := errors.AsType[*refusal](err); ok {
		p.barred[queue] = refused
	}
	return exchange, err
}

// send returns nil only if the queue has the message.
func (p *publisher) send(ctx context.Context, queue, routingKey string, message amqp.Publishing) error {
	exchange, err := p.bind(queue)
	if err != nil {
		return err
	}
	err = p.publish(ctx, exchange, routingKey, message)
	if refused, ok := errors.AsType[*refusal](err); !ok || refused.code != amqp.NotFound && refused.code != amqp.NoRoute {
		return err
	}
	// Either the queue is gone, or another run took our exchange for a leftover. Binding it again tells which.
	delete(p.exchanges, queue)
	if exchange, err = p.bind(queue); err != nil {
		return err
	}
	return p.publish(ctx, exchange, routingKey, message)
}

var errNotConfirmed = errors.New("the broker did not confirm a message in time, as happens while a disk or memory alarm blocks publishers")

func (p *publisher) publish(ctx context.Context, exchange, routingKey string, message amqp.Publishing) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	// A blocked broker stops reading, so a large message would hang in the write itself.
	defer context.AfterFunc(ctx, p.conn.abandon)()
	err := p.use(func(ch *amqp.Channel) error {
		confirmation, err := ch.PublishWithDeferredConfirm(exchange, routingKey, true, false, message)
		if err != nil {
			return err
		}
		confirmed := confirmation.Wait()
		// The broker returns a message before it confirms it, and the library reports a closing before it ends the wait.
		select {
		case _, returned := <-p.returns:
			if returned {
				return &refusal{code: amqp.NoRoute, reason: "the broker could not route it to the queue"}
			}
		default:
		}
		switch {
		case confirmed:
			return nil
		case !ch.IsClosed():
			return &refusal{reason: "the queue rejected it, as a full queue does"}
		}
		if cause := <-p.closed; cause != nil {
			return cause
		}
		return amqp.ErrClosed
	})
	if err != nil && ctx.Err() != nil {
		return errNotConfirmed
	}
	return err
}

// depth asks the queue itself how many messages are ready.
func (p *publisher) depth(queue string) (ready int64, err error) {
	err = p.use(func(ch *amqp.Channel) error {
		q, err := ch.QueueDeclarePassive(queue, false, false, false, false, nil)
		ready = int64(q.Messages)
		return err
	})
	return ready, err
}

// declareQuorumQueue makes a queue with no limits of its own, unless it exists.
func (p *publisher) declareQuorumQueue(name string) error {
	return p.use(func(ch *amqp.Channel) error {
		_, err := ch.QueueDeclare(name, true, false, false, false, amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum})
		return err
	})
}

// removeExchanges deletes this run's exchanges, and those that a killed run left. They hold no message.
func (p *publisher) removeExchanges(known []string) error {
	var doomed []string
	for _, exchange := range known {
		if flood.IsReplayExchange(exchange) {
			doomed = append(doomed, exchange)
		}
	}
	for _, exchange := range p.exchanges {
		doomed = append(doomed, exchange)
	}
	for _, exchange := range doomed {
		if err := p.use(func(ch *amqp.Channel) error { return ch.ExchangeDelete(exchange, false, false) }); err != nil {
			return fmt.Errorf("exchange %q: %w", exchange, err)
		}
	}
	return nil
}
