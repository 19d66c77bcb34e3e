package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	promconfig "github.com/prometheus/common/config"

	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
)

// RabbitMQ is one RabbitMQ cluster.
type RabbitMQ struct {
	Name string `yaml:"name"`
	// URL is the management API's root: no credentials, no "/api" and no trailing slash.
	URL *url.URL
	// OtherURLs lead to more nodes of the same cluster. They are asked when one node does not answer.
	OtherURLs []*url.URL
	// MetricsURLs are the /metrics of rabbitmq_prometheus on each node. They are read only where the management statistics are off.
	MetricsURLs []*url.URL
	HTTP        promconfig.HTTPClientConfig `yaml:",inline"`
	// Flags are the arguments that make another poisonwatch command reach this cluster. They hold no secret.
	Flags []string
	// Timeout is for an answer that does not grow with the cluster. It is how soon a hung broker shows.
	Timeout time.Duration

	StallAfter    time.Duration     `yaml:"stall_after"`
	LoopAfter     time.Duration     `yaml:"loop_after"`
	SampleHeaders bool              `yaml:"sample_headers"`
	MaxSeries     int               `yaml:"max_series"`
	VHosts        pattern.Filter    `yaml:"vhosts"`
	Queues        pattern.Filter    `yaml:"queues"`
	ErrorQueues   pattern.Amendment `yaml:"error_queues"`
	// Overrides are searched in order, for each setting on its own.
	Overrides []QueueOverride `yaml:"overrides"`
}

// QueueOverride changes the settings of the queues that match both of its patterns. A pattern that is left out matches all.
// A nil field leaves the setting to later overrides.
type QueueOverride struct {
	VHost         pattern.Pattern `yaml:"vhost"`
	Queue         pattern.Pattern `yaml:"queue"`
	StallAfter    *time.Duration  `yaml:"stall_after"`
	AlwaysOn      *bool           `yaml:"always_on"`
	AlertSettings `yaml:",inline"`
}

func (o *QueueOverride) check() error {
	switch {
	case o.Queue.String() == "" && o.VHost.String() == "":
		return errors.New("needs a queue pattern, a vhost pattern or both")
	case o.StallAfter == nil && o.AlwaysOn == nil && o.isEmpty():
		return errors.New("changes nothing: add stall_after, always_on, labels or flood_per_minute")
	}
	return o.validate()
}

// matchesOrIsUnset is for a pattern that may be left out.
func matchesOrIsUnset(p pattern.Pattern, name string) bool { return p.String() == "" || p.Match(name) }

// OverridesFor returns what the overrides say about one queue. stallAfter is 0 if none sets it.
func (r RabbitMQ) OverridesFor(vhost, queue string) (stallAfter time.Duration, alwaysOn bool) {
	// Backwards, so that the first override to give a setting has the last word.
	for _, o := range slices.Backward(r.Overrides) {
		if matchesOrIsUnset(o.VHost, vhost) && matchesOrIsUnset(o.Queue, queue) {
			stallAfter, alwaysOn = *cmp.Or(o.StallAfter, &stallAfter), *cmp.Or(o.AlwaysOn, &alwaysOn)
		}
	}
	return stallAfter, alwaysOn
}

// IsAlwaysOnByName reports whether some override sets always_on for this very queue, with no wildcard.
func (r RabbitMQ) IsAlwaysOnByName(vhost, queue string) bool {
	return slices.ContainsFunc(r.Overrides, func(o QueueOverride) bool {
		name, isName := o.Queue.Literal()
		return isName && name == queue && matchesOrIsUnset(o.VHost, vhost) && o.AlwaysOn != nil && *o.AlwaysOn
	})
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
	RabbitMQ    `yaml:",inline"`
	Address     urlTexts     `yaml:"url"`
	Addresses   []string     `yaml:"urls"`
	Metrics     urlTexts     `yaml:"metrics_url"`
	MoreMetrics []string     `yaml:"metrics_urls"`
	AlwaysOn    pattern.List `yaml:"always_on"`
	startsAt    int
}

func (e *rabbitMQEntry) begin(line int) {
	e.startsAt = line
	e.RabbitMQ = RabbitMQ{HTTP: promconfig.DefaultHTTPClientConfig, Timeout: 8 * time.Second, StallAfter: 5 * time.Minute, LoopAfter: time.Minute, MaxSeries: defaultMaxSeries}
}

func (e *rabbitMQEntry) addressed() bool { return len(e.Address)+len(e.Addresses) > 0 }

func (e *rabbitMQEntry) name() string { return e.Name }

func (e *rabbitMQEntry) line() int { return e.startsAt }

func (e *rabbitMQEntry) finish() error {
	roots, user, err := parseManagementURLs(slices.Concat(e.Address, e.Addresses), e.HTTP.TLSConfig != promconfig.TLSConfig{})
	if err != nil {
		return fmt.Errorf("%w; give the management API's address, as in --rabbitmq.url=http://rabbitmq:15672", err)
	}
	e.URL, e.OtherURLs, e.Name = roots[0], append(e.OtherURLs, roots[1:]...), cmp.Or(e.Name, hostPort(roots[0]))
	if e.MetricsURLs, err = parseMetricsURLs(slices.Concat(e.Metrics, e.MoreMetrics)); err != nil {
		return fmt.Errorf("%w; give the address of rabbitmq_prometheus, as in --rabbitmq.metrics-url=http://rabbitmq:15692", err)
	}
	for _, queue := range e.AlwaysOn {
		e.Overrides = append(e.Overrides, QueueOverride{Queue: queue, AlwaysOn: new(true)})
	}
	isRemote := func(root *url.URL) bool { return !isLoopback(root.Hostname()) }
	if user == nil && !hasCredentials(e.HTTP) && !slices.ContainsFunc(roots, isRemote) {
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
