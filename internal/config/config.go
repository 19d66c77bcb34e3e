// Package config holds the settings from flags and from the file, with their defaults and validation.
package config

import (
	"time"
)

// Config is everything that the exporter watches.
type Config struct {
	PollInterval time.Duration
	Kafka        []Kafka
	RabbitMQ     []RabbitMQ
	// SchemaRegistry has a nil URL if there is none.
	SchemaRegistry Endpoint
}

const (
	defaultPollInterval = pollInterval(15 * time.Second)
	defaultMaxSeries    = 1_000_000
)
