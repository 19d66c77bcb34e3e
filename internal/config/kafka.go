package config

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/pattern"
)

// Detail says which partitions get series of their own.
type Detail string

// The values of --kafka.detail.
const (
	DetailPartition Detail = "partition"
	DetailTopic     Detail = "topic"
)

// Kafka is one Kafka cluster.
type Kafka struct {
	Name       string
	Brokers    []string // host:port
	StallAfter time.Duration
	Detail     Detail
	// Probe allows Fetch requests: to tell markers from records, and to count and sample dead letters.
	Probe       bool
	MaxSeries   int
	Groups      pattern.Filter
	Topics      pattern.Filter
	DeadLetters pattern.Amendment
	// DeadLetterSources marks topics as dead-letter topics, and names where their records come from.
	DeadLetterSources []DeadLetterSource
	// Overrides are searched in order, for each setting on its own.
	Overrides []Override
}

// DeadLetterSource pairs a dead-letter topic with one topic that feeds it.
type DeadLetterSource struct {
	Topic  string
	Source string
}

// Override changes how some groups are judged. A nil field leaves the setting to later overrides.
type Override struct {
	Group        pattern.Pattern
	StallAfter   *time.Duration
	ToleratedLag *int64
	AlwaysOn     *bool
}

// DefaultKafka returns the settings for a cluster of which only the addresses are known.
func DefaultKafka(brokers ...string) Kafka {
	return Kafka{
		Name:       brokers[0],
		Brokers:    brokers,
		StallAfter: 2 * time.Minute,
		Detail:     DetailPartition,
		Probe:      true,
		MaxSeries:  DefaultMaxSeries,
		Groups:     pattern.Filter{Exclude: pattern.Must("console-consumer-*", "perf-consumer-*", "_confluent-ksql-*transient_*", "anonymous.*")},
		Overrides:  []Override{{Group: pattern.Must("connect-*")[0], StallAfter: new(30 * time.Minute)}},
	}
}
