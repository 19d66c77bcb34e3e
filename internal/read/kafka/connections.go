package kafka

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/poisonwatch/poisonwatch/internal/config"
)

const (
	// answerTimeout is how long a broker may take for one answer.
	answerTimeout = 5 * time.Second
	// requestTimeout also allows for a new connection: the dial, TLS, the versions and up to three steps of a login.
	requestTimeout = 7 * answerTimeout

	maxResponseBytes = 256 << 20
)

// connections holds one client for each address, so that a failed one can be dropped alone.
type connections struct {
	options []kgo.Opt
	mu      sync.Mutex
	clients map[string]*kgo.Client
	wanted  []string // the addresses of the last layout; none after Close
}

func newConnections(cfg config.Kafka) (*connections, error) {
	options, err := ClientOptions(cfg)
	if err != nil {
		return nil, err
	}
	// Later versions name topics only by ID, which brokers and old commits do not always have.
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.OffsetFetch.Int16(), 9)
	versions.SetMaxKeyVersion(kmsg.Fetch.Int16(), 12)
	options = append(options,
		kgo.ClientID("poisonwatch"),
		kgo.MaxVersions(versions),
		kgo.DisableClientMetrics(),
		kgo.RequestTimeoutOverhead(answerTimeout),
		kgo.BrokerMaxReadBytes(maxResponseBytes),
		kgo.RequestRetries(1), // for kadm: the next poll tries again anyway
		kgo.ConnIdleTimeout(5*time.Minute),
	)
	return &connections{options: options, clients: map[string]*kgo.Client{}}, nil
}

// request sends one request to one address. Each answer on the way may take answerTimeout.
func (c *connections) request(ctx context.Context, address string, req kmsg.Request) (kmsg.Response, error) {
	bounded, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for attempt := 1; ; attempt++ {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		client, reused, err := c.client(address)
		if err != nil {
			return nil, err
		}
		resp, err := client.SeedBrokers()[0].Request(bounded, req)
		switch {
		case err == nil:
			return resp, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		}
		// The broker may have closed a kept connection since the last poll, or the failure
		// of another request may have closed the client under this one. That deserves a second try.
		stillOpen := c.drop(address, client)
		closedUnderUs := c.isWanted(address) && (!stillOpen || reused && kgo.IsRetryableBrokerErr(err))
		if attempt > 1 || !closedUnderUs || timedOut(err) {
			return nil, err
		}
	}
}

func (c *connections) client(address string) (client *kgo.Client, reused bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if client = c.clients[address]; client != nil {
		return client, true, nil
	}
	if client, err = kgo.NewClient(append(slices.Clip(c.options), kgo.SeedBrokers(address))...); err != nil {
		return nil, false, err
	}
	c.clients[address] = client
	return client, false, nil
}

// drop closes a client, and reports whether it was still open.
func (c *connections) drop(address string, client *kgo.Client) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.clients[address] != client {
		return false
	}
	delete(c.clients, address)
	client.Close()
	return true
}

func (c *connections) isWanted(address string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Contains(c.wanted, address)
}

func (c *connections) keepOnly(addresses []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wanted = addresses
	for address, client := range c.clients {
		if !slices.Contains(addresses, address) {
			delete(c.clients, address)
			client.Close()
		}
	}
}

// admin runs a call that is not a bulk read. kadm finds the right brokers itself, starting from one that has just answered.
func (r *Reader) admin(ctx context.Context, call func(context.Context, *kadm.Client) error) error {
	client, _, err := r.conns.client(r.currentLayout().askFirst)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 3*answerTimeout)
	defer cancel()
	return call(ctx, kadm.NewClient(client))
}

// endpoint lets kmsg's typed RequestWith methods talk to one address.
type endpoint struct {
	conns   *connections
	address string
}

func (e endpoint) Request(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	return e.conns.request(ctx, e.address, req)
}
