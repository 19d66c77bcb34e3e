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
type cluster interface {
	open(watch.Options) (*watch.Source, error)
}

func clusters(cfg config.Config) []cluster {
	var all []cluster
	for _, k := range cfg.Kafka {
		all = append(all, kafkaCluster{k, cfg.SchemaRegistry})
	}
	for _, r := range cfg.RabbitMQ {
		all = append(all, rabbitMQCluster(r))
	}
	return all
}

type kafkaCluster struct {
	config.Kafka
	registry config.Endpoint
}

func (c kafkaCluster) open(opts watch.Options) (*watch.Source, error) {
	opts.SchemaRegistry = c.registry
	return watch.NewKafka(c.Kafka, opts)
}

type rabbitMQCluster config.RabbitMQ

func (c rabbitMQCluster) open(opts watch.Options) (*watch.Source, error) {
	if c.HTTP.OAuth2 != nil {
		c.HTTP.OAuth2 = new(*c.HTTP.OAuth2) // its client writes to it, and a reload would take that for a change
	}
	source, err := watch.NewRabbitMQ(config.RabbitMQ(c), opts)
	if err != nil {
		return nil, fmt.Errorf("the RabbitMQ cluster %q: %w", c.Name, err)
	}
	return source, nil
}
