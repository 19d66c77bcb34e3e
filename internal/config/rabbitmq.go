package config

import (
	"net/url"
	"time"

	promconfig "github.com/prometheus/common/config"

	"github.com/poisonwatch/poisonwatch/internal/pattern"
)

// RabbitMQ is one RabbitMQ cluster.
type RabbitMQ struct {
	Name string
	// URL is the management API's root: no credentials, no "/api" and no trailing slash.
	URL           *url.URL
	HTTP          promconfig.HTTPClientConfig
	LoopAfter     time.Duration
	SampleHeaders bool
	MaxSeries     int
	VHosts        pattern.Filter
	Queues        pattern.Filter
	ErrorQueues   pattern.Amendment
}

// DefaultRabbitMQ returns the settings for a cluster of which only the address is known.
func DefaultRabbitMQ(root *url.URL) RabbitMQ {
	return RabbitMQ{
		Name:      root.Host,
		URL:       root,
		HTTP:      promconfig.DefaultHTTPClientConfig,
		LoopAfter: time.Minute,
		MaxSeries: DefaultMaxSeries,
	}
}
