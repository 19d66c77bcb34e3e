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

// Send puts messages in a queue, and waits until the broker has answered for each. Unlike the other methods of
// VHost it returns its error, so that steady traffic can go on through a broker's restart.
func (v *VHost) Send(queue string, messages ...Message) error {
	conn, err := v.broker.dial(v.Name)
	if err != nil {
		return err
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	if err := ch.Confirm(false); err != nil {
		return err
	}
	confirms := make([]*amqp.DeferredConfirmation, len(messages))
	for i, message := range messages {
		if confirms[i], err = ch.PublishWithDeferredConfirm("", queue, false, false, message); err != nil {
			return err
		}
	}
	for _, confirm := range confirms {
		if !confirm.Wait() {
			return fmt.Errorf("queue %q refused a message", queue)
		}
	}
	return nil
}
