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
}

// DefaultMaxSeries is the series cap of one source.
const DefaultMaxSeries = 1_000_000
