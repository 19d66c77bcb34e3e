package kafka

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/poisonwatch/poisonwatch/internal/config"
)

const (
	requestTimeout   = 5 * time.Second
	maxResponseBytes = 256 << 20
	maxBatchBytes    = 64 << 20 // once decompressed
)

// connections holds one client for each address, so that a failed one can be dropped alone.
type connections struct {
	options []kgo.Opt
	mu      sync.Mutex
	clients map[string]*kgo.Client
	// decompressor is the first client's, because only a client can make one with a bound.
	decompressor kgo.Decompressor
}

func newConnections(cfg config.Kafka) (*connections, error) {
	options, err := ClientOptions(cfg)
	if err != nil {
		return nil, err
	}
	// Later versions name topics only by ID, which brokers and old commits do not always have.
	versions := kversion.Tip()
	versions.SetMaxKeyVersion(kmsg.OffsetFetch.Int16(), 9)
	versions.SetMaxKeyVersion(kmsg.Fetch.Int16(), 12)
	versions.SetMaxKeyVersion(kmsg.StreamsGroupDescribe.Int16(), 0) // the library does not list it yet
	options = append(options,
		kgo.ClientID("poisonwatch"),
		kgo.MaxVersions(versions),
		kgo.DisableClientMetrics(),
		kgo.BrokerMaxReadBytes(maxResponseBytes),
		kgo.MaxDecompressBatchBytes(maxBatchBytes),
		kgo.ConnIdleTimeout(5*time.Minute),
	)
	return &connections{options: options, clients: map[string]*kgo.Client{}}, nil
}

// request sends one request to one address, and waits at most requestTimeout.
func (c *connections) request(ctx context.Context, address string, req kmsg.Request) (kmsg.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for {
		client, reused, err := c.client(address)
		if err != nil {
			return nil, err
		}
		resp, err := client.SeedBrokers()[0].Request(ctx, req)
		if err == nil {
			return resp, nil
		}
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		if !errors.Is(err, context.Canceled) {
			c.drop(address, client)
		}
		// The broker may have closed a kept connection since the last poll. That deserves a second try.
		if !reused || ctx.Err() != nil || !kgo.IsRetryableBrokerErr(err) {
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
	if c.decompressor == nil {
		c.decompressor, _ = client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
	}
	return client, false, nil
}

func (c *connections) drop(address string, client *kgo.Client) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.clients[address] == client {
		delete(c.clients, address)
		client.Close()
	}
}

func (c *connections) keepOnly(addresses []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for address, client := range c.clients {
		if !slices.Contains(addresses, address) {
			delete(c.clients, address)
			client.Close()
		}
	}
}

// endpoint lets kmsg's typed RequestWith methods talk to one address.
type endpoint struct {
	conns   *connections
	address string
}

func (e endpoint) Request(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	return e.conns.request(ctx, e.address, req)
}
