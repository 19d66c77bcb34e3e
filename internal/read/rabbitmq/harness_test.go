package rabbitmq_test

import (
	"bytes"
	"flag"
	"log"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	promconfig "github.com/prometheus/common/config"
	"github.com/prometheus/common/expfmt"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/dev/gather"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/watch"
)

var shared struct {
	once   sync.Once
	broker *lab.RabbitMQ
	err    error
	// The exporter is built once too, into dir.
	build sync.Once
	dir   string
}

func TestMain(m *testing.M) {
	// These tests mostly wait for the broker's statistics, so more can run than there are cores.
	_ = flag.Set("test.parallel", "12")
	var err error
	if shared.dir, err = os.MkdirTemp("", "poisonwatch-test-"); err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	_ = os.RemoveAll(shared.dir)
	if shared.broker != nil {
		shared.broker.Close()
	}
	os.Exit(code)
}

// broker is shared by the tests. Each keeps to a virtual host of its own.
func broker(t testing.TB) *lab.RabbitMQ {
	t.Helper()
	lab.Need(t, "rabbitmq-server")
	shared.once.Do(func() { shared.broker, shared.err = lab.StartRabbitMQ() })
	if shared.err != nil {
		t.Fatal(shared.err)
	}
	return shared.broker
}

// configFor waits for any answer, since on a busy machine a broker can stand still for long. A test that stages a hang sets a timeout of its own.
func configFor(address, user, password string) config.RabbitMQ {
	cfg := config.DefaultRabbitMQ(&url.URL{Scheme: "http", Host: address})
	cfg.HTTP.BasicAuth = &promconfig.BasicAuth{Username: user, Password: promconfig.Secret(password)}
	cfg.Timeout = time.Hour
	return cfg
}

// stage is a virtual host, and the exporter that watches it as a user with the least permissions.
type stage struct {
	*lab.VHost
	*watcher
	user string
}

func newStage(t *testing.T) *stage {
	t.Helper()
	t.Parallel()
	b := broker(t)
	s := &stage{VHost: b.VHost(t, t.Name()), user: strings.ReplaceAll(t.Name(), "/", "-")}
	b.User(t, s.user, "secret", "monitoring")
	s.Allow(s.user, "^$")
	s.watcher = &watcher{t: t, cfg: configFor(b.Address, s.user, "secret")}
	s.cfg.VHosts.Include = pattern.Must(t.Name())
	return s
}

// watcher polls a source by hand. cfg may be changed until the first poll.
type watcher struct {
	t       testing.TB
	cfg     config.RabbitMQ
	audit   bool
	source  *watch.Source
	log     bytes.Buffer
	text    bytes.Buffer
	metrics lab.Metrics
}

func (w *watcher) poll() {
	w.t.Helper()
	var err error
	if w.source == nil {
		if w.source, err = watch.NewRabbitMQ(w.cfg, watch.Options{Logger: slog.New(slog.NewTextHandler(&w.log, nil)), Audit: w.audit}); err != nil {
			w.t.Fatal(err)
		}
		w.t.Cleanup(w.source.Close)
	}
	w.source.Poll(w.t.Context())
	w.text.Reset()
	for _, family := range gather.Families(w.source.Latest()) {
		if _, err := expfmt.MetricFamilyToText(&w.text, family); err != nil {
			w.t.Fatal(err)
		}
	}
	if w.metrics, err = lab.ParseMetrics(bytes.NewReader(w.text.Bytes())); err != nil {
		w.t.Fatal(err)
	}
}

// get returns a queue's value at the last poll, or NaN if there is none.
func (w *watcher) get(metric, queue string, labels ...string) float64 {
	return w.value("rabbitmq_"+metric, append(labels, "queue", queue)...)
}

func (w *watcher) value(metric string, labels ...string) float64 {
	found := w.metrics.Select("poisonwatch_"+metric, labels...)
	if len(found) != 1 {
		return math.NaN()
	}
	return float64(found[0].Value)
}

func (w *watcher) has(metric, queue string, labels ...string) bool {
	return len(w.metrics.Select("poisonwatch_rabbitmq_"+metric, append(labels, "queue", queue)...)) > 0
}

func (w *watcher) fail(format string, args ...any) {
	w.t.Helper()
	for line := range strings.Lines(w.text.String()) {
		if line[0] != '#' && !strings.Contains(line, "source_errors") {
			w.t.Log(strings.TrimSpace(line))
		}
	}
	w.t.Log(&w.log)
	w.t.Fatalf(format, args...)
}

const pollPause = 700 * time.Millisecond

func (w *watcher) await(what string, holds func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(90 * time.Second); ; time.Sleep(pollPause) {
		if w.poll(); holds() {
			return
		}
		if time.Now().After(deadline) {
			w.fail("gave up waiting for %s", what)
		}
	}
}

func (w *watcher) awaitValue(want float64, metric, queue string, labels ...string) {
	w.t.Helper()
	w.await(metric+" of "+queue, func() bool { return w.get(metric, queue, labels...) == want })
}

// awaitRead waits until the broker has statistics for every queue.
func (w *watcher) awaitRead() {
	w.t.Helper()
	w.await("every queue's statistics", func() bool {
		health := w.source.Report().Health
		return health.Up && len(health.Problems) == 0
	})
}

// during fails unless something holds at every poll for a time.
func (w *watcher) during(d time.Duration, what string, holds func() bool) {
	w.t.Helper()
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(pollPause) {
		if w.poll(); !holds() {
			w.fail("it did not hold that %s", what)
		}
	}
}

func (w *watcher) expect(want float64, metric, queue string, labels ...string) {
	w.t.Helper()
	if got := w.get(metric, queue, labels...); got != want {
		w.fail("%s of %q %q = %v, want %v", metric, queue, labels, got, want)
	}
}

func (w *watcher) expectLog(parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		if !strings.Contains(w.log.String(), part) {
			w.fail("the log lacks %q", part)
		}
	}
}

// proxy puts a handler between the exporter and the broker.
func (w *watcher) proxy(handle func(rw http.ResponseWriter, req *http.Request, broker http.Handler)) {
	forward := httputil.NewSingleHostReverseProxy(w.cfg.URL)
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, req *http.Request) { handle(rw, req, forward) }))
	w.t.Cleanup(server.Close)
	w.cfg.URL = &url.URL{Scheme: "http", Host: server.Listener.Addr().String()}
}

// atLeast4 reports whether the shared broker is 4.0 or later.
func atLeast4(t *testing.T) bool { return broker(t).AtLeast4(t) }

// args builds queue arguments from names without their "x-", and values.
func args(pairs ...any) lab.Table {
	table := lab.Table{}
	for i := 0; i < len(pairs); i += 2 {
		table["x-"+pairs[i].(string)] = pairs[i+1]
	}
	return table
}

func always(outcome lab.Outcome) func(lab.Delivery) lab.Outcome {
	return func(lab.Delivery) lab.Outcome { return outcome }
}

const dlx, dlk = "dead-letter-exchange", "dead-letter-routing-key"
