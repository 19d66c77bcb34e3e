package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"time"

	promconfig "github.com/prometheus/common/config"

	"github.com/poisonwatch/poisonwatch/internal/pattern"
)

// RabbitMQ is one RabbitMQ cluster.
type RabbitMQ struct {
	Name string `yaml:"name"`
	// URL is the management API's root: no credentials, no "/api" and no trailing slash.
	URL  *url.URL
	HTTP promconfig.HTTPClientConfig `yaml:",inline"`
	// Flags are the arguments that make another poisonwatch command reach this cluster. They hold no secret.
	Flags []string

	LoopAfter     time.Duration     `yaml:"loop_after"`
	SampleHeaders bool              `yaml:"sample_headers"`
	MaxSeries     int               `yaml:"max_series"`
	VHosts        pattern.Filter    `yaml:"vhosts"`
	Queues        pattern.Filter    `yaml:"queues"`
	ErrorQueues   pattern.Amendment `yaml:"error_queues"`
	// Overrides are searched in order, for each setting on its own.
	Overrides []QueueOverride `yaml:"overrides"`
}

// QueueOverride changes the settings of some queues, in any virtual host.
type QueueOverride struct {
	Queue         pattern.Pattern `yaml:"queue"`
	AlertSettings `yaml:",inline"`
}

func (o *QueueOverride) check() error {
	switch {
	case o.Queue.String() == "":
		return errors.New("needs a queue pattern")
	case o.isEmpty():
		return errors.New("changes nothing: add labels or flood_per_minute")
	}
	return o.validate()
}

// DefaultRabbitMQ returns the settings for a cluster of which only the address is known.
func DefaultRabbitMQ(root *url.URL) RabbitMQ {
	var e rabbitMQEntry
	e.begin(0)
	e.Name, e.URL, e.Flags = root.Host, root, []string{"--rabbitmq.url=" + root.String()}
	return e.RabbitMQ
}

// rabbitMQEntry is a RabbitMQ cluster as the user writes it.
type rabbitMQEntry struct {
	RabbitMQ `yaml:",inline"`
	Address  string `yaml:"url"`
	startsAt int
}

func (e *rabbitMQEntry) begin(line int) {
	e.startsAt = line
	e.RabbitMQ = RabbitMQ{HTTP: promconfig.DefaultHTTPClientConfig, LoopAfter: time.Minute, MaxSeries: defaultMaxSeries}
}

func (e *rabbitMQEntry) addressed() bool { return e.Address != "" }

func (e *rabbitMQEntry) name() string { return e.Name }

func (e *rabbitMQEntry) line() int { return e.startsAt }

func (e *rabbitMQEntry) finish() error {
	root, user, err := parseManagementURL(e.Address, e.HTTP.TLSConfig != promconfig.TLSConfig{})
	if err != nil {
		return fmt.Errorf("%w; give the management API's address, as in --rabbitmq.url=http://rabbitmq:15672", err)
	}
	e.URL, e.Name = root, cmp.Or(e.Name, hostPort(root))
	if user == nil && !hasCredentials(e.HTTP) && isLoopback(root.Hostname()) {
		user = url.UserPassword("guest", "guest") // RabbitMQ's own default, which it accepts only on loopback
	}
	return finishHTTP(&e.HTTP, user)
}

// apiPath is what follows the root in a URL copied from curl or from the browser.
var apiPath = regexp.MustCompile(`(/api(/(overview|queues|vhosts|exchanges|nodes|whoami)(/.*)?)?)?(/index\.html)?/*$`)

// parseManagementURL takes a bare host for https if there are TLS settings, or the password would go out in plaintext.
func parseManagementURL(text string, hasTLS bool) (*url.URL, *url.Userinfo, error) {
	u, user, err := parseURL(text)
	if err != nil {
		return nil, nil, err
	}
	switch {
	case u.Scheme == "amqps" || u.Port() == "5671" && u.Scheme != "amqp":
		return nil, nil, fmt.Errorf("that is the AMQP listener, and the management port is 15671 with TLS or 15672 without: try https://%s", withPort(u, "15671"))
	case u.Scheme == "amqp" || u.Port() == "5672":
		return nil, nil, fmt.Errorf("that is the AMQP listener, and the management port is 15672: try http://%s", withPort(u, "15672"))
	case u.Scheme == "" && (hasTLS || u.Port() == "15671" || u.Port() == "443"):
		u.Scheme, u.Host = "https", withPort(u, cmp.Or(u.Port(), "15671"))
	case u.Scheme == "" && u.Port() == "":
		u.Host = withPort(u, "15672")
	}
	u.Path = strings.TrimRight(apiPath.ReplaceAllString(u.Path, ""), "/")
	return u, user, finishScheme(u)
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}
