package lab

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Table is the arguments of a queue or an exchange, a policy's definition, or a message's headers.
type Table = amqp.Table

// VHost is one test's virtual host. Its methods fail that test on any error.
type VHost struct {
	Name string

	t      testing.TB
	broker *RabbitMQ
	conn   *amqp.Connection
}

// VHost creates a virtual host that lasts as long as the test.
func (r *RabbitMQ) VHost(t testing.TB, name string) *VHost {
	t.Helper()
	v := &VHost{Name: name, t: t, broker: r}
	// A loaded cluster of RabbitMQ 3.10 may time out, and leave the virtual host half made.
	Await(t, "the virtual host "+name, func() bool {
		err := r.API(http.MethodPut, v.path("vhosts"), struct{}{}, nil)
		if err != nil {
			t.Log(err)
			v.call(http.MethodDelete, v.path("vhosts"), nil)
		}
		return err == nil
	})
	v.call(http.MethodPut, v.path("permissions", "guest"), permissions{".*", ".*", ".*"})
	t.Cleanup(func() {
		v.disconnect()
		_ = r.API(http.MethodDelete, v.path("vhosts"), nil, nil) // it fails if the test has stopped the broker
	})
	return v
}

// disconnect does not wait for long, because the test may have stopped or paused the broker.
func (v *VHost) disconnect() {
	if v.conn != nil {
		_ = v.conn.CloseDeadline(time.Now().Add(5 * time.Second))
	}
}

type permissions struct {
	Configure string `json:"configure"`
	Write     string `json:"write"`
	Read      string `json:"read"`
}

// Allow lets a user see the virtual host, and read the queues that match a regular expression.
func (v *VHost) Allow(user, read string) {
	v.t.Helper()
	v.call(http.MethodPut, v.path("permissions", user), permissions{"^$", "^$", read})
}

// Queue declares a durable queue. It is classic unless args has an x-queue-type.
func (v *VHost) Queue(name string, args Table) {
	v.t.Helper()
	v.with(func(ch *amqp.Channel) error {
		_, err := ch.QueueDeclare(name, true, false, false, false, args)
		return err
	})
}

// Exchange declares a durable exchange.
func (v *VHost) Exchange(name, kind string, args Table) {
	v.t.Helper()
	v.with(func(ch *amqp.Channel) error { return ch.ExchangeDeclare(name, kind, true, false, false, false, args) })
}

// Bind binds a queue to an exchange.
func (v *VHost) Bind(exchange, key, queue string) {
	v.t.Helper()
	v.with(func(ch *amqp.Channel) error { return ch.QueueBind(queue, key, exchange, false, nil) })
}

// BindExchange binds one exchange to another.
func (v *VHost) BindExchange(source, key, destination string) {
	v.t.Helper()
	v.with(func(ch *amqp.Channel) error { return ch.ExchangeBind(destination, key, source, false, nil) })
}

// Policy sets a policy on the queues and exchanges that match a regular expression.
func (v *VHost) Policy(name, pattern string, definition Table) {
	v.t.Helper()
	v.call(http.MethodPut, v.path("policies", name), Table{"pattern": pattern, "apply-to": "all", "definition": definition})
}

// OperatorPolicy sets an operator policy on the queues that match a regular expression.
func (v *VHost) OperatorPolicy(name, pattern string, definition Table) {
	v.t.Helper()
	v.call(http.MethodPut, v.path("operator-policies", name), Table{"pattern": pattern, "apply-to": "queues", "definition": definition})
}

// Purge empties a queue.
func (v *VHost) Purge(queue string) {
	v.t.Helper()
	v.call(http.MethodDelete, v.path("queues", queue, "contents"), nil)
}

// Delete deletes a queue.
func (v *VHost) Delete(queue string) {
	v.t.Helper()
	v.call(http.MethodDelete, v.path("queues", queue), nil)
}

// Ready asks the queue itself, not the statistics, how many messages wait.
func (v *VHost) Ready(queue string) (messages int) {
	v.t.Helper()
	v.with(func(ch *amqp.Channel) error {
		q, err := ch.QueueDeclarePassive(queue, true, false, false, false, nil)
		messages = q.Messages
		return err
	})
	return messages
}

func (v *VHost) path(kind string, names ...string) string {
	path := kind + "/" + url.PathEscape(v.Name)
	for _, name := range names {
		path += "/" + url.PathEscape(name)
	}
	return path
}

func (v *VHost) call(method, path string, body any) {
	v.t.Helper()
	v.must(v.broker.API(method, path, body, nil))
}

func (v *VHost) must(err error) {
	v.t.Helper()
	if err != nil {
		v.t.Fatal(err)
	}
}

func (r *RabbitMQ) dial(vhost string) (*amqp.Connection, error) {
	return amqp.DialConfig("amqp://guest:guest@"+r.AMQPAddress(), amqp.Config{Vhost: vhost, Heartbeat: time.Minute}) // a loaded machine misses the default of 10 s
}

func (v *VHost) channel() *amqp.Channel {
	v.t.Helper()
	var err error
	if v.conn == nil || v.conn.IsClosed() {
		v.conn, err = v.broker.dial(v.Name)
		v.must(err)
	}
	ch, err := v.conn.Channel()
	v.must(err)
	return ch
}

func (v *VHost) with(do func(*amqp.Channel) error) {
	v.t.Helper()
	ch := v.channel()
	v.must(do(ch))
	v.must(ch.Close())
}
