package app

import (
	"fmt"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/watch"
)

// OpenSources makes a source for each cluster, and does not poll. The caller closes them.
func OpenSources(cfg config.Config, opts watch.Options) ([]*watch.Source, error) {
	var sources []*watch.Source
	for _, c := range clusters(cfg) {
		source, err := c.open(opts)
		if err != nil {
			for _, opened := range sources {
				opened.Close()
			}
			return nil, err
		}
		source.Tune(cfg)
		sources = append(sources, source)
	}
	return sources, nil
}

// cluster is the settings of one source. Two are the same cluster if they are deeply equal.
type cluster struct {
	// One of kafka and rabbitMQ is set.
	kafka    *config.Kafka
	registry config.Endpoint
	rabbitMQ *config.RabbitMQ
}

func clusters(cfg config.Config) []cluster {
	var all []cluster
	for _, k := range cfg.Kafka {
		all = append(all, cluster{kafka: &k, registry: cfg.SchemaRegistry})
	}
	for _, r := range cfg.RabbitMQ {
		all = append(all, cluster{rabbitMQ: &r})
	}
	return all
}

func (c cluster) open(opts watch.Options) (*watch.Source, error) {
	if c.kafka != nil {
		opts.SchemaRegistry = c.registry
		return watch.NewKafka(*c.kafka, opts)
	}
	cfg := *c.rabbitMQ
	if cfg.HTTP.OAuth2 != nil {
		cfg.HTTP.OAuth2 = new(*cfg.HTTP.OAuth2) // its client writes to it, and a reload would take that for a change
	}
	source, err := watch.NewRabbitMQ(cfg, opts)
	if err != nil {
		return nil, fmt.Errorf("the RabbitMQ cluster %q: %w", cfg.Name, err)
	}
	return source, nil
}
