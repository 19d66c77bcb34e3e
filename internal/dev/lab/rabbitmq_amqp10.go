package lab

import (
	"context"
	"net/http"
	"strings"
	"testing"

	amqp10 "github.com/Azure/go-amqp"
)

// AtLeast4 reports whether the broker is RabbitMQ 4.0 or later.
func (r *RabbitMQ) AtLeast4(t testing.TB) bool {
	t.Helper()
	var overview struct {
		Version string `json:"rabbitmq_version"`
	}
	if err := r.API(http.MethodGet, "overview", nil, &overview); err != nil {
		t.Fatal(err)
	}
	return !strings.HasPrefix(overview.Version, "3.")
}

// AMQP10 connects over AMQP 1.0, until disconnect or the test's end. A queue's address is /queues/NAME.
func (v *VHost) AMQP10() (_ *amqp10.Session, disconnect func()) {
	v.t.Helper()
	conn, err := amqp10.Dial(v.t.Context(), "amqp://guest:guest@"+v.broker.AMQPAddress(), &amqp10.ConnOptions{HostName: "vhost:" + v.Name})
	v.must(err)
	disconnect = func() { _ = conn.Close() }
	v.t.Cleanup(disconnect)
	session, err := conn.NewSession(v.t.Context(), nil)
	v.must(err)
	return session, disconnect
}

// ConsumeOverAMQP10 accepts each message once work has returned, until the test ends.
func (v *VHost) ConsumeOverAMQP10(queue string, credit int32, work func()) {
	v.t.Helper()
	session, _ := v.AMQP10()
	receiver, err := session.NewReceiver(v.t.Context(), "/queues/"+queue, &amqp10.ReceiverOptions{Credit: credit})
	v.must(err)
	go func() {
		for ctx := context.Background(); err == nil; { // an error means that the connection has closed
			var message *amqp10.Message
			if message, err = receiver.Receive(ctx, nil); err == nil {
				work()
				err = receiver.AcceptMessage(ctx, message)
			}
		}
	}()
}
