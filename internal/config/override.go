package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
)

// AlertSettings are the part of an override that changes alerts, and no verdict.
type AlertSettings struct {
	// Labels are added to the alerts, for Alertmanager to route by.
	Labels map[string]string `yaml:"labels"`
	// FloodPerMinute replaces that threshold for a dead-letter topic or an error queue.
	FloodPerMinute *int64 `yaml:"flood_per_minute"`
}

func (s AlertSettings) isEmpty() bool { return len(s.Labels) == 0 && s.FloodPerMinute == nil }

func (s AlertSettings) validate() error {
	if s.FloodPerMinute != nil && *s.FloodPerMinute == 0 {
		return errors.New("flood_per_minute must be above 0")
	}
	for _, name := range slices.Sorted(maps.Keys(s.Labels)) {
		if err := alerts.CheckLabelName(name); err != nil {
			return fmt.Errorf("labels: %w", err)
		}
		if s.Labels[name] == "" {
			return fmt.Errorf("labels: %s has no value", name)
		}
	}
	return nil
}

// AlertOverride is an override of any kind, as the rules and the findings need it.
type AlertOverride struct {
	// Label is the one whose value Pattern matches: consumergroup, topic or queue.
	Label   string
	Pattern pattern.Pattern
	// VHost narrows an override of queues to some virtual hosts. It is unset for all of them.
	VHost pattern.Pattern
	AlertSettings
}

// Applies reports whether the override is for a group, topic or queue of this name. vhost is empty for Kafka.
func (o AlertOverride) Applies(vhost, name string) bool {
	return o.Pattern.Match(name) && matchesOrIsUnset(o.VHost, vhost)
}

// Alerting is what the rules and the findings need to know about one cluster.
type Alerting struct {
	System, Cluster string
	// Address is the bootstrap address, or the URL of the management API.
	Address string
	// Flags are the arguments that make a poisonwatch command reach the cluster.
	Flags []string
	// Overrides are searched in order, for each setting and each label on its own.
	Overrides []AlertOverride
	Filters   Filters
	// NoProbe is set for a Kafka cluster whose records are never fetched.
	NoProbe bool
}

// Filters say what is watched in a cluster.
type Filters struct{ Groups, Topics, VHosts, Queues pattern.Filter }

var anyName = pattern.Must("*")[0]

// Alerting returns an entry for each cluster.
func (c Config) Alerting() []Alerting {
	var all []Alerting
	for _, k := range c.Kafka {
		cluster := Alerting{System: "kafka", Cluster: k.Name, Address: strings.Join(k.Brokers, ","), Flags: k.Flags}
		cluster.Filters, cluster.NoProbe = Filters{Groups: k.Groups, Topics: k.Topics}, !k.Probe
		for _, o := range k.Overrides {
			override := AlertOverride{Label: "consumergroup", Pattern: o.Group, AlertSettings: o.AlertSettings}
			if o.Topic.String() != "" {
				override.Label, override.Pattern = "topic", o.Topic
			}
			cluster.Overrides = append(cluster.Overrides, override)
		}
		all = append(all, cluster)
	}
	for _, r := range c.RabbitMQ {
		cluster := Alerting{System: "rabbitmq", Cluster: r.Name, Address: r.URL.String(), Flags: r.Flags}
		cluster.Filters = Filters{VHosts: r.VHosts, Queues: r.Queues}
		for _, o := range r.Overrides {
			cluster.Overrides = append(cluster.Overrides, AlertOverride{"queue", cmp.Or(o.Queue, anyName), o.VHost, o.AlertSettings})
		}
		all = append(all, cluster)
	}
	return all
}

// setThreshold reads one line of the file's "thresholds".
func setThreshold(into *alerts.Thresholds, key, value *yaml.Node) error {
	value = cmp.Or(value.Alias, value)
	var keys []string
	for _, t := range alerts.AllThresholds() {
		switch {
		case t.Key() != key.Value:
			keys = append(keys, t.Key())
		case isNull(value):
			return nil
		case value.Kind != yaml.ScalarNode:
			return errors.New("expected a single value")
		default:
			return into.Set(t, value.Value)
		}
	}
	slices.Sort(keys)
	return fmt.Errorf("unknown key; the keys here are %s", strings.Join(keys, ", "))
}
