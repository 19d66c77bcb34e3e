package config

//go:generate go test -run=TestKeyReference . -write-reference

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	promconfig "github.com/prometheus/common/config"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/dev/reference"
)

// section is a table of the reference: the keys of one type, with or without a flag.
type section struct {
	title string
	of    reflect.Type
	keys  []flagSpec
}

func fileOnly(key, help string) flagSpec { return flagSpec{key: key, help: help} }

var alertKeys = []flagSpec{
	fileOnly("overrides.labels", "Labels for the matching alerts, for Alertmanager to route by."),
	fileOnly("overrides.flood_per_minute", "The flood threshold of a matching dead-letter topic or error queue."),
	fileOnly("overrides.stall_after", "An exact deadline: a consumer that stands still for so long pages, whatever its habit."),
	fileOnly("overrides.always_on", "Whether a stopped consumer is a page. It wins over the always_on list."),
}

var sections = []section{
	{"At the top", reflect.TypeFor[file](), slices.Concat(generalFlags, linkFlags, []flagSpec{
		fileOnly("kafka", "A list of Kafka clusters."),
		fileOnly("rabbitmq", "A list of RabbitMQ clusters."),
		fileOnly("schema_registry", "One Schema Registry."),
		fileOnly("thresholds", "The alerts' thresholds."),
	})},
	{"Each entry of `kafka`", reflect.TypeFor[kafkaEntry](), slices.Concat(kafkaConnectionFlags, kafkaTuningFlags, []flagSpec{
		fileOnly("sasl.oauth2.endpoint_params", "More parameters for the token server, such as an audience."),
		fileOnly("sasl.oauth2.tls_config", "TLS settings for the token server, such as its own CA."),
		fileOnly("dead_letter_topics.include", "Dead-letter topics besides those that were discovered."),
		fileOnly("dead_letter_topics.exclude", "Topics that hold no dead letters. It wins over include and over discovery."),
		fileOnly("dead_letter_sources.topic", "In each entry of this list: a dead-letter topic."),
		fileOnly("dead_letter_sources.source", "A topic that feeds it."),
		fileOnly("overrides.group", "In each entry of this list: a pattern of groups."),
		fileOnly("overrides.topic", "A pattern of topics, alone or with group."),
		fileOnly("overrides.tolerated_lag", "So many records may wait for ever."),
	}, alertKeys)},
	{"Each entry of `rabbitmq`", reflect.TypeFor[rabbitMQEntry](), slices.Concat(rabbitMQConnectionFlags, rabbitMQTuningFlags, []flagSpec{
		fileOnly("urls", "Several nodes of one cluster, as a list."),
		fileOnly("metrics_urls", "The rabbitmq_prometheus of each node, as a list."),
		fileOnly("vhosts.include", "Watch only these virtual hosts."),
		fileOnly("vhosts.exclude", "Leave out these virtual hosts."),
		fileOnly("queues.include", "Watch only these queues."),
		fileOnly("queues.exclude", "Leave out these queues."),
		fileOnly("error_queues.include", "Error queues besides those that were discovered."),
		fileOnly("error_queues.exclude", "Queues that are no error queues. It wins over include and over discovery."),
		fileOnly("overrides.queue", "In each entry of this list: a pattern of queues."),
		fileOnly("overrides.vhost", "A pattern of virtual hosts, alone or with queue."),
	}, alertKeys)},
	{"`schema_registry`", reflect.TypeFor[registryEntry](), registryFlags},
}

const keysPreface = "# Keys of the configuration file\n\n" +
	"A dot stands for nesting. A flag's value in lower case or in figures is the default. A duration needs a unit: `30s`, `1h30m`, `1d`.\n\n" +
	"`tls_config` is Prometheus's, so it also has `min_version`, `max_version`, and inline `ca`, `cert` and `key`.\n" +
	"`rabbitmq` entries and `schema_registry` take all the keys of Prometheus's HTTP client, such as `oauth2`, `http_headers` and `proxy_url`.\n"

func TestKeyReferenceIsCurrent(t *testing.T) {
	var page strings.Builder
	for _, s := range sections {
		page.WriteString("\n## " + s.title + "\n" + reference.Head("Key", "Flag", "Meaning"))
		for _, spec := range s.keys {
			flag := ""
			if spec.name != "" {
				flag = "`--" + strings.TrimSuffix(spec.name+"="+spec.value, "=") + "`"
			}
			page.WriteString(reference.Row("`"+spec.key+"`", flag, reference.Text(spec.help)))
		}
	}
	page.WriteString("\n## `thresholds`\n" + reference.Head("Key", "Default", "Meaning"))
	for _, threshold := range alerts.AllThresholds() {
		page.WriteString(reference.Row("`"+threshold.Key()+"`", "`"+threshold.Default+"`", reference.Text(threshold.Help)))
	}
	reference.Keep(t, "../../docs/reference/config.md", "internal/config and alerts/catalogue*.go", keysPreface+page.String())
}

func TestKeyReferenceLacksNoKey(t *testing.T) {
	httpKeys := fields(reflect.ValueOf(promconfig.HTTPClientConfig{}))
	for _, s := range sections {
		for _, key := range ownKeys(s.of) {
			first, _, _ := strings.Cut(key, ".")
			_, isPrometheuses := httpKeys[first]
			isListed := slices.ContainsFunc(s.keys, func(spec flagSpec) bool {
				return spec.key == key || strings.HasPrefix(spec.key, key+".") || s.of == reflect.TypeFor[file]() && spec.key == first
			})
			if !isListed && !isPrometheuses {
				t.Errorf("%s: %s is missing from the reference", s.title, key)
			}
		}
	}
}

// ownKeys returns the dotted keys of a type, and does not descend into the types of other modules.
func ownKeys(of reflect.Type) (keys []string) {
	for of.Kind() == reflect.Pointer || of.Kind() == reflect.Slice {
		of = of.Elem()
	}
	if of.Kind() != reflect.Struct || !strings.Contains(of.PkgPath(), "poisonwatch") {
		return nil
	}
	for key, value := range fields(reflect.New(of).Elem()) {
		keys = append(keys, key)
		for _, inner := range ownKeys(value.Type()) {
			keys = append(keys, key+"."+inner)
		}
	}
	return keys
}
