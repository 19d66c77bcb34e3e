package main

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	promconfig "github.com/prometheus/common/config"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/read/rabbitmq"
)

// No connection is made here.
func TestWhichAMQPListenerAReplayTakes(t *testing.T) {
	both, plain := rabbitmq.Listeners{Host: "api", Port: 5000, TLSPort: 5001}, rabbitmq.Listeners{Host: "api", Port: 5000}
	for _, c := range []struct {
		scheme, given string
		found         rabbitmq.Listeners
		want          string
	}{
		{"http", "", both, "oncall:hush@api:5000 tls=false"},
		{"https", "", both, "oncall:hush@api:5001 tls=true"},
		{"https", "", plain, "give --rabbitmq.amqp-url"},
		{"http", "", rabbitmq.Listeners{Host: "api"}, "give --rabbitmq.amqp-url"},
		{"https", "amqp://broker/", plain, "oncall:hush@broker:5672 tls=false"},
		{"http", " AMQPS://other:p@ss@broker/%2F ", plain, "other:p@ss@broker:5671 tls=true vhost=/"},
		{"http", "broker:5671/shop", plain, "oncall:hush@broker:5671 tls=true vhost=shop"},
		{"http", "http://other:secret@broker", plain, "is not an address such as amqp://"},
	} {
		cluster := config.DefaultRabbitMQ(&url.URL{Scheme: c.scheme, Host: "api"})
		cluster.HTTP.BasicAuth = &promconfig.BasicAuth{Username: "oncall", Password: "hush"}
		if got := describeListener(t, cluster, c.given, c.found); !strings.Contains(got, c.want) || strings.Contains(got, "secret") {
			t.Errorf("%s and %q: got %q, want %q", c.scheme, c.given, got, c.want)
		}
	}
}

func describeListener(t *testing.T, cluster config.RabbitMQ, flag string, found rabbitmq.Listeners) string {
	given, err := config.ParseAMQPURL(flag)
	if err != nil && flag != "" {
		return err.Error()
	}
	broker, err := amqpListener(t.Context(), cluster, given, found)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%s:%s@%s:%d tls=%t vhost=%s", broker.Username, broker.Password, broker.Host, broker.Port, broker.TLS != nil, given.VHost)
}
