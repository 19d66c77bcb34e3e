// Package streamclient reads a RabbitMQ stream with RabbitMQ's own Go client for the stream protocol, at its defaults.
// It stands apart from the lab, so that only the tests which need that client link it.
package streamclient

import (
	"bytes"
	"testing"

	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/amqp"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/stream"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// Consume hands the body of each new message to handle, until the test ends. The broker must run with lab.StreamProtocol.
func Consume(t testing.TB, broker *lab.RabbitMQ, vhost, name string, handle func(body []byte)) {
	t.Helper()
	env, err := stream.NewEnvironment(stream.NewEnvironmentOptions().SetUri("rabbitmq-stream://guest:guest@" + broker.StreamAddress + "/" + vhost))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = env.Close() })
	lab.Await(t, "the stream's replica", func() bool {
		_, err := env.NewConsumer(name, func(_ stream.ConsumerContext, m *amqp.Message) { handle(bytes.Join(m.Data, nil)) }, nil)
		return err == nil
	})
}
