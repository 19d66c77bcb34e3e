package lab

import (
	"crypto/rand"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Message is a RabbitMQ message to publish.
type Message = amqp.Publishing

// OrderMessages wraps each order as a Spring application would send it.
func OrderMessages(orders ...[]byte) []Message {
	messages := make([]Message, len(orders))
	for i, order := range orders {
		messages[i] = Message{Body: order, ContentType: "application/json", MessageId: rand.Text(), DeliveryMode: amqp.Persistent}
	}
	return messages
}

// CeleryTasks wraps each order in version 2 of Celery's protocol. A worker holds a task until eta, unless that is zero.
func CeleryTasks(eta time.Time, orders ...[]byte) []Message {
	messages := OrderMessages(orders...)
	for i := range messages {
		m := &messages[i]
		m.Body, m.ContentEncoding = fmt.Appendf(nil, "[[%s],{},{}]", m.Body), "utf-8"
		m.Headers = Table{"lang": "py", "task": "handle_order", "id": m.MessageId}
		if !eta.IsZero() {
			m.Headers["eta"] = eta.UTC().Format(time.RFC3339)
		}
	}
	return messages
}

// DramatiqTasks wraps each order as a message for the actor of a queue. A worker holds one in the delay queue until eta.
func DramatiqTasks(queue string, eta time.Time, orders ...[]byte) []Message {
	options := "{}"
	if !eta.IsZero() {
		options = fmt.Sprintf(`{"eta":%d}`, eta.UnixMilli())
	}
	messages := OrderMessages(orders...)
	for i := range messages {
		m := &messages[i]
		m.Body = fmt.Appendf(nil, `{"queue_name":%q,"actor_name":"handle_order","args":[%s],"kwargs":{},"options":%s,"message_id":%q,"message_timestamp":%d}`,
			queue, m.Body, options, m.MessageId, time.Now().UnixMilli())
	}
	return messages
}

// Send puts messages in a queue, and waits until the broker has answered for each.
func (v *VHost) Send(queue string, messages ...Message) error {
	sender := v.Sender(queue)
	defer sender.Close()
	return sender.Send(messages...)
}

// Sender publishes to one queue over a connection of its own, and connects again after the broker's restart.
type Sender struct {
	vhost   *VHost
	queue   string
	conn    *amqp.Connection
	channel *amqp.Channel
}

// Sender connects at its first Send. The caller closes it.
func (v *VHost) Sender(queue string) *Sender { return &Sender{vhost: v, queue: queue} }

// Send waits until the broker has answered for each message.
func (s *Sender) Send(messages ...Message) (err error) {
	if s.channel == nil || s.channel.IsClosed() {
		if err := s.connect(); err != nil {
			return err
		}
	}
	confirms := make([]*amqp.DeferredConfirmation, len(messages))
	for i, message := range messages {
		if confirms[i], err = s.channel.PublishWithDeferredConfirm("", s.queue, false, false, message); err != nil {
			return err
		}
	}
	for _, confirm := range confirms {
		if !confirm.Wait() {
			return fmt.Errorf("queue %q refused a message", s.queue)
		}
	}
	return nil
}

func (s *Sender) connect() (err error) {
	s.Close()
	if s.conn, err = s.vhost.broker.dial(s.vhost.Name); err != nil {
		return err
	}
	if s.channel, err = s.conn.Channel(); err != nil {
		return err
	}
	return s.channel.Confirm(false)
}

// Close ends the connection.
func (s *Sender) Close() {
	if s.conn != nil {
		_ = s.conn.Close() // it fails if the broker closed it first
	}
}
