// Package config holds the settings from flags and from the file, with their defaults and validation.
package config

import (
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
)

// Config is everything that the exporter watches.
type Config struct {
	PollInterval time.Duration
	// StoragePath is the folder of the state files. If it is empty, nothing is stored.
	StoragePath string
	Kafka       []Kafka
	RabbitMQ    []RabbitMQ
	// SchemaRegistry has a nil URL if there is none.
	SchemaRegistry Endpoint
	// Thresholds are shared by the alert rules and the findings.
	Thresholds alerts.Thresholds
	Links      Links
}

const (
	defaultPollInterval = pollInterval(15 * time.Second)
	defaultStoragePath  = "data"
	defaultMaxSeries    = 1_000_000
)
