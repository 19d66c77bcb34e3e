package main

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"golang.org/x/crypto/bcrypt"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// server is the exporter in a process of its own.
type server struct {
	*lab.Program
	t *testing.T
}

func startServer(t *testing.T, args ...string) server {
	t.Helper()
	return server{lab.StartProgram(t, "poisonwatch", append(args, "--web.listen-address=127.0.0.1:0")...), t}
}

func (s server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s server) scrape() lab.Metrics {
	s.t.Helper()
	metrics, err := lab.Scrape(s.t.Context(), "http://"+s.Addr+"/metrics")
	s.must(err)
	return metrics
}

// await waits until a metric is there and adds up to want.
func (s server) await(want float64, name string, labels ...string) {
	s.t.Helper()
	lab.Await(s.t, fmt.Sprint(name, labels, " = ", want), func() bool {
		series := s.scrape().Select("poisonwatch_"+name, labels...)
		return len(series) > 0 && series.Sum("poisonwatch_"+name) == want
	})
}

func (s server) awaitMorePolls(cluster string) {
	s.t.Helper()
	polls := func() float64 { return s.scrape().Sum("poisonwatch_source_polls_total", "broker_cluster", cluster) }
	before := polls()
	lab.Await(s.t, "more polls", func() bool { return polls() >= before+2 })
}

func (s server) get(client *http.Client, url string) (int, string) {
	s.t.Helper()
	resp, err := client.Get(url)
	s.must(err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	s.must(err)
	return resp.StatusCode, string(body)
}

func kafkaToServe(t *testing.T) *lab.Kafka {
	t.Helper()
	k, err := lab.StartKafka(kfake.SeedTopics(1, "orders.DLT"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(k.Close)
	return k
}

func writeSettings(t *testing.T, path, format string, args ...any) {
	t.Helper()
	if err := os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o600); err != nil {
		t.Fatal(err)
	}
}

var allRoutes = []string{"/metrics", "/", "/api/v1/findings", "/runbooks/", "/-/healthy", "/-/ready"}

func TestServeOutlivesItsBrokers(t *testing.T) {
	t.Parallel()
	k := kafkaToServe(t)
	k.Down(0)
	rabbit := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	t.Cleanup(rabbit.Close)
	s := startServer(t, "--kafka.broker="+k.Addr(), "--kafka.name=k", "--poll.interval=1s", "--log.level=debug",
		"--rabbitmq.url="+strings.Replace(rabbit.URL, "//", "//app:hunter2@/#?@", 1))

	s.await(0, "source_up", "system", "kafka")
	s.await(0, "source_up", "system", "rabbitmq")
	s.await(1, "build_info")
	s.awaitMorePolls("k")
	for _, route := range allRoutes {
		if status, body := s.get(http.DefaultClient, "http://"+s.Addr+route); status != http.StatusOK || strings.Contains(body, "hunter2") {
			t.Errorf("%s: status %d, want 200 and no password:\n%s", route, status, body)
		}
	}
	if log := s.Log(); bytes.Count(log, []byte("Source is down")) != 2 || bytes.Contains(log, []byte("hunter2")) {
		t.Error("want one line for each source that is down, and no password")
	}

	k.Heal(0)
	s.await(1, "source_up", "system", "kafka")
}

func TestSIGHUPReloads(t *testing.T) {
	t.Parallel()
	k := kafkaToServe(t)
	if _, err := k.StagePoison("billing", "orders"); err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "poisonwatch.yml")
	const settings = "poll_interval: %[2]s\nkafka:\n- {name: kept, brokers: '%[1]s', stall_after: 1s, topics: {exclude: ['x*']}}\n- {brokers: '%[1]s', %[3]s}\n"
	writeSettings(t, file, settings, k.Addr(), "1s", "name: old")
	s := startServer(t, "--config.file="+file)
	s.await(2, "source_up")
	s.await(1, "kafka_partition_stalled", "broker_cluster", "kept")
	s.must(k.DeadLetters("orders.DLT", "orders", "java.lang.Exception", 3))
	s.await(3, "kafka_dead_letters_total", "broker_cluster", "kept")

	reload := func(interval, other, logged string) lab.Metrics {
		writeSettings(t, file, settings, k.Addr(), interval, other)
		s.must(s.Signal(syscall.SIGHUP))
		lab.Await(t, logged, func() bool { return bytes.Contains(s.Log(), []byte(logged)) })
		return s.scrape()
	}
	check := func(m lab.Metrics, successful float64, present, absent string) {
		t.Helper()
		got := []float64{
			m.Sum("poisonwatch_config_last_reload_successful"),
			m.Sum("poisonwatch_kafka_partition_stalled", "broker_cluster", "kept"),
			m.Sum("poisonwatch_kafka_dead_letters_total", "broker_cluster", "kept"),
			float64(len(m.Select("poisonwatch_source_polls_total", "broker_cluster", present))),
			float64(len(m.Select("poisonwatch_source_polls_total", "broker_cluster", absent))),
		}
		if want := []float64{successful, 1, 3, 1, 0}; fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("reloaded, stalled, dead letters, has %s, has %s: got %v, want %v", present, absent, got, want)
		}
	}
	check(reload("1s", "title: new", "line 4: kafka[1].title: unknown key"), 0, "old", "new")
	check(reload("1s", "name: new, tls_config: {ca_file: missing.pem}", "missing.pem"), 0, "old", "new")
	check(reload("1100ms", "name: new", "Reloaded"), 1, "new", "old")
	s.awaitMorePolls("kept")
	s.await(2, "source_up")
	check(s.scrape(), 1, "new", "old")
}

func TestSIGTERMWithHungBrokers(t *testing.T) {
	t.Parallel()
	k := kafkaToServe(t)
	k.Hang(0)
	asked := make(chan struct{}, 100)
	rabbit := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		asked <- struct{}{}
		<-r.Context().Done()
	}))
	t.Cleanup(rabbit.Close)
	s := startServer(t, "--kafka.broker="+k.Addr(), "--rabbitmq.url="+rabbit.URL)
	<-asked
	s.must(s.Signal(syscall.SIGTERM))
	s.must(s.Wait())
	if !bytes.Contains(s.Log(), []byte("Shutting down")) {
		t.Error("want a line about the shutdown")
	}
}

func TestListenerSecurityCoversEveryRoute(t *testing.T) {
	t.Parallel()
	ca := lab.NewCA(t)
	certificate := ca.Issue(t)
	hash, err := bcrypt.GenerateFromPassword([]byte("hunter2"), bcrypt.MinCost)
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "web.yml")
	writeSettings(t, file, "tls_server_config: {cert_file: %q, key_file: %q}\nbasic_auth_users: {prometheus: %q}", certificate.CertFile, certificate.KeyFile, hash)
	s := startServer(t, "--kafka.broker="+kafkaToServe(t).Addr(), "--web.config.file="+file)

	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.Pool()}}}
	for _, route := range allRoutes {
		for prefix, want := range map[string]int{"http://": 400, "https://": 401, "https://prometheus:wrong@": 401, "https://prometheus:hunter2@": 200} {
			if status, _ := s.get(client, prefix+s.Addr+route); status != want {
				t.Errorf("%s%s: status %d, want %d", prefix, route, status, want)
			}
		}
	}
}
