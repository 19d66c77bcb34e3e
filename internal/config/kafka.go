package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	promconfig "github.com/prometheus/common/config"

	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
)

// Detail says which partitions get series of their own.
type Detail string

// The values of --kafka.detail.
const (
	DetailPartition Detail = "partition"
	DetailTopic     Detail = "topic"
)

// UnmarshalText accepts any letter case.
func (d *Detail) UnmarshalText(text []byte) error {
	*d = Detail(strings.ToLower(string(text)))
	if *d != DetailPartition && *d != DetailTopic {
		return fmt.Errorf("%q is neither partition nor topic", text)
	}
	return nil
}

// Kafka is one Kafka cluster.
type Kafka struct {
	Name    string   `yaml:"name"`
	Brokers []string `yaml:"brokers"` // host:port
	// TLS is nil for plaintext.
	TLS  *promconfig.TLSConfig `yaml:"tls_config"`
	SASL SASL                  `yaml:"sasl"`
	// Flags are the arguments that make another poisonwatch command reach this cluster. They hold no secret.
	Flags []string

	StallAfter time.Duration `yaml:"stall_after"`
	Detail     Detail        `yaml:"detail"`
	// ExporterMetrics adds kafka_exporter's series.
	ExporterMetrics bool `yaml:"exporter_metrics"`
	// Probe allows Fetch requests: to tell markers from records, and to count and sample dead letters.
	Probe       bool              `yaml:"probe"`
	MaxSeries   int               `yaml:"max_series"`
	Groups      pattern.Filter    `yaml:"groups"`
	Topics      pattern.Filter    `yaml:"topics"`
	DeadLetters pattern.Amendment `yaml:"dead_letter_topics"`
	// SamplePayloads compares the new records of the consumed PayloadTopics with their old ones. It needs Probe.
	SamplePayloads bool           `yaml:"sample_payloads"`
	PayloadTopics  pattern.Filter `yaml:"payload_topics"`
	// DeadLetterSources marks topics as dead-letter topics, and names where their records come from.
	DeadLetterSources []DeadLetterSource `yaml:"dead_letter_sources"`
	// Overrides are searched in order, for each setting on its own.
	Overrides []Override `yaml:"overrides"`
}

// WithGroups is for a command that reads these groups in all their topics, whatever the user's filters say.
// The overrides stay, since always_on names groups that a broker may not list.
func (k Kafka) WithGroups(groups pattern.Filter) Kafka {
	k.Groups, k.Topics = groups, pattern.Filter{}
	return k
}

// WithOnlyGroup is WithGroups for one name.
func (k Kafka) WithOnlyGroup(name string) Kafka {
	k.Overrides = nil
	// The conversion to runes reads bad UTF-8 as a regular expression does.
	return k.WithGroups(pattern.Filter{Include: pattern.Must("/" + regexp.QuoteMeta(string([]rune(name))) + "/")})
}

// WithNoGroup is WithGroups for a command that reads only topics.
func (k Kafka) WithNoGroup() Kafka {
	k.Overrides = nil
	return k.WithGroups(pattern.Filter{Exclude: pattern.Must("*")})
}

// DeadLetterSource pairs a dead-letter topic with one topic that feeds it.
type DeadLetterSource struct {
	Topic  string `yaml:"topic"`
	Source string `yaml:"source"`
}

func (s *DeadLetterSource) check() error {
	if s.Topic == "" || s.Source == "" {
		return errors.New("needs both topic and source")
	}
	return nil
}

// Override changes the verdicts or the alerts of some groups, of some topics, or of some groups in some topics.
// A nil field leaves the setting to later overrides.
type Override struct {
	Group         pattern.Pattern `yaml:"group"`
	Topic         pattern.Pattern `yaml:"topic"`
	StallAfter    *time.Duration  `yaml:"stall_after"`
	ToleratedLag  *int64          `yaml:"tolerated_lag"`
	AlwaysOn      *bool           `yaml:"always_on"`
	AlertSettings `yaml:",inline"`
}

func (o *Override) check() error {
	byGroup, byTopic := o.Group.String() != "", o.Topic.String() != ""
	changesVerdicts := o.StallAfter != nil || o.ToleratedLag != nil || o.AlwaysOn != nil
	switch {
	case !byGroup && !byTopic:
		return errors.New("needs a group pattern or a topic pattern")
	case byGroup && byTopic && !o.isEmpty():
		return errors.New("needs a group pattern or a topic pattern for labels and flood_per_minute, and not both")
	case byGroup && o.FloodPerMinute != nil:
		return errors.New("needs a topic pattern for flood_per_minute, which counts what reaches a dead-letter topic")
	case !changesVerdicts && o.isEmpty():
		return errors.New("changes nothing: add stall_after, tolerated_lag, always_on, labels or flood_per_minute")
	}
	return o.validate()
}

// Matches reports whether the override applies to a group's reading of a topic.
func (o *Override) Matches(group, topic string) bool {
	return matchesOrIsUnset(o.Group, group) && matchesOrIsUnset(o.Topic, topic)
}

var throwAwayGroups = pattern.Must("console-consumer-*", "perf-consumer-*", "_confluent-ksql-*transient_*", "anonymous.*")

// DefaultKafka returns the settings for a cluster of which only the addresses are known.
func DefaultKafka(brokers ...string) Kafka {
	var e kafkaEntry
	e.begin(0)
	e.Name, e.Brokers = brokers[0], brokers
	e.Flags = []string{"--kafka.broker=" + strings.Join(brokers, ",")}
	return e.Kafka
}

// kafkaEntry is a Kafka cluster as the user writes it.
type kafkaEntry struct {
	Kafka    `yaml:",inline"`
	UseTLS   *bool        `yaml:"tls"`
	AlwaysOn pattern.List `yaml:"always_on"`
	startsAt int
}

func (e *kafkaEntry) begin(line int) {
	e.startsAt = line
	e.Kafka = Kafka{
		StallAfter:     2 * time.Minute,
		Detail:         DetailPartition,
		Probe:          true,
		SamplePayloads: true,
		MaxSeries:      defaultMaxSeries,
		Groups:         pattern.Filter{Noise: throwAwayGroups},
	}
}

func (e *kafkaEntry) addressed() bool { return len(e.Brokers) > 0 }

func (e *kafkaEntry) name() string { return e.Name }

func (e *kafkaEntry) line() int { return e.startsAt }

func (e *kafkaEntry) finish() error {
	brokers, err := parseBrokers(e.Brokers)
	if err != nil {
		return err
	}
	e.Brokers, e.Name = brokers.addresses, cmp.Or(e.Name, brokers.addresses[0])
	implied := e.TLS != nil || brokers.tls || e.SASL.Mechanism == AWSMSKIAM
	if *cmp.Or(e.UseTLS, &implied) {
		e.TLS = cmp.Or(e.TLS, &promconfig.TLSConfig{})
		if err := e.TLS.Validate(); err != nil {
			return fmt.Errorf("TLS: %w", err)
		}
	} else {
		e.TLS = nil
	}
	if err := e.SASL.finish(e.Brokers[0]); err != nil {
		return fmt.Errorf("SASL: %w", err)
	}
	for _, group := range e.AlwaysOn {
		e.Overrides = append(e.Overrides, Override{Group: group, AlwaysOn: new(true)})
	}
	return nil
}
