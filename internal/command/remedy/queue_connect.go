package remedy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const connectTimeout = 15 * time.Second

// AMQP says how to reach a broker's AMQP listener.
type AMQP struct {
	Host               string
	Port               int
	Username, Password string
	// TLS is nil for plaintext.
	TLS *tls.Config
	// ClusterNames starts with what the management API calls its cluster, and has the names that its other nodes may use. It is empty if unknown.
	ClusterNames []string
}

func (a AMQP) address() string { return net.JoinHostPort(a.Host, strconv.Itoa(a.Port)) }

// connection keeps its socket, so that it can be cut when the broker no longer answers.
type connection struct {
	*amqp.Connection
	socket net.Conn
	// roundTrip is how long the broker takes over a request that involves no queue.
	roundTrip time.Duration
}

// do runs one step on a channel of its own, since the broker closes a channel with each refusal.
func (c *connection) do(step func(*amqp.Channel) error) error {
	channel, err := c.Channel()
	if err != nil {
		return err
	}
	defer channel.Close()
	return asRefusal(step(channel))
}

// leaderTimeout is a little less than the 250 ms that the broker gives a quorum queue to tell its depth, before it answers 0.
const leaderTimeout = 240 * time.Millisecond

// state asks the queue itself for its ready messages and its consumers.
func (c *connection) state(queue string) (state amqp.Queue, err error) {
	err = c.do(func(ch *amqp.Channel) error {
		state, err = believedState(c.roundTrip, func() (amqp.Queue, error) { return ch.QueueDeclarePassive(queue, false, false, false, false, nil) })
		return err
	})
	return state, err
}

// believedState believes a depth of 0 only if the broker says so twice running, and too soon to have given up on the queue.
func believedState(roundTrip time.Duration, ask func() (amqp.Queue, error)) (amqp.Queue, error) {
	promptZeros := 0
	for start := time.Now(); time.Since(start) < patience; {
		asked := time.Now()
		state, err := ask()
		if promptZeros++; time.Since(asked) >= roundTrip+leaderTimeout {
			promptZeros = 0
		}
		if err != nil || state.Messages > 0 || promptZeros == 2 {
			return state, err
		}
	}
	return amqp.Queue{}, errors.New("a queue is too slow to tell its depth")
}

// measureRoundTrip takes the best of a few, so that a busy moment does not count.
func (c *connection) measureRoundTrip() error {
	c.roundTrip = connectTimeout
	return c.do(func(ch *amqp.Channel) error {
		for range 3 {
			start := time.Now()
			if err := ch.Qos(0, 0, false); err != nil {
				return err
			}
			c.roundTrip = min(c.roundTrip, time.Since(start))
		}
		return nil
	})
}

func (c *connection) abandon() { _ = c.socket.Close() }

// close is polite for a few seconds. Whatever is unacknowledged returns to its queue either way.
func (c *connection) close() { _ = c.CloseDeadline(time.Now().Add(grace)) }

// connect returns a connection that is cut when ctx ends, since the library's calls cannot be cancelled.
func (a AMQP) connect(ctx context.Context, vhost string) (*connection, error) {
	c := &connection{}
	scheme := "amqp://"
	if a.TLS != nil {
		scheme = "amqps://"
	}
	properties := amqp.NewConnectionProperties()
	properties.SetClientConnectionName("poisonwatch")
	logins := []amqp.Authentication{&amqp.PlainAuth{Username: a.Username, Password: a.Password}}
	if a.Username == "" && a.Password == "" {
		logins = []amqp.Authentication{&amqp.ExternalAuth{}} // the client certificate names the user
	}
	var err error
	c.Connection, err = amqp.DialConfig(scheme+a.address(), amqp.Config{
		SASL: logins, Vhost: vhost, TLSClientConfig: a.TLS.Clone(), Properties: properties,
		FrameSize: amqp.FrameSizeUnlimited, // the broker's own, which is what limits a message's headers
		Dial: func(network, address string) (_ net.Conn, err error) {
			c.socket, err = amqp.DefaultDial(connectTimeout)(network, address)
			return c.socket, err
		},
	})
	if err != nil {
		return nil, a.connectError(vhost, err)
	}
	context.AfterFunc(ctx, c.abandon)
	// What is safe for a queue depends on its type, which only the management API tells. So both must be one cluster.
	if name, _ := c.Properties["cluster_name"].(string); name != "" && len(a.ClusterNames) > 0 && !slices.Contains(a.ClusterNames, name) {
		c.close()
		return nil, fmt.Errorf("AMQP at %s is the cluster %q, but the management API is that of %q: give the right listener with --rabbitmq.amqp-url. "+
			"If the two are one cluster, give it one name with rabbitmqctl set_cluster_name", a.address(), name, a.ClusterNames[0])
	}
	if err := c.measureRoundTrip(); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (a AMQP) connectError(vhost string, err error) error {
	switch {
	case errors.Is(err, amqp.ErrCredentials), errors.Is(err, amqp.ErrSASL):
		return fmt.Errorf("AMQP at %s refused the login of user %q: check the username and password", a.address(), a.Username)
	case errors.Is(err, amqp.ErrVhost):
		return fmt.Errorf("user %q has no permission on vhost %q", a.Username, vhost)
	default:
		return fmt.Errorf("cannot connect to AMQP at %s: %w. Give the listener with --rabbitmq.amqp-url, as in amqp://rabbitmq:5672", a.address(), err)
	}
}
