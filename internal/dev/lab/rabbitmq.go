package lab

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// RabbitMQ is a throw-away broker whose statistics move every second. Its administrator is guest:guest.
type RabbitMQ struct {
	// Address is the management API's host:port.
	Address string
	// Name is the node's name, as the API gives it.
	Name string
	// MetricsAddress is the host:port of rabbitmq_prometheus, which runs only with NoStatistics.
	MetricsAddress string
	// StreamAddress is the host:port of the stream protocol, which runs only with StreamProtocol.
	StreamAddress string

	clusterConf                  []string // the lines of rabbitmq.conf that all nodes of its cluster keep
	dir, sbin                    string
	amqpPort, epmdPort, distPort string
	epmd, server                 *tether
}

// DefaultStatistics is the line of conf that leaves a broker's statistics as shipped, in steps of 5 s.
const DefaultStatistics = "collect_statistics_interval = 5000"

// NoStatistics is the line of conf that makes a broker as RabbitMQ's plain image is: no management statistics, and rabbitmq_prometheus on.
const NoStatistics = "management_agent.disable_metrics_collector = true"

// StreamProtocol is the line of conf that switches on the stream protocol, with its part of the management API.
const StreamProtocol = "stream.advertised_host = 127.0.0.1"

// NewRabbitMQ starts a broker for one test. Each conf is a line of rabbitmq.conf.
func NewRabbitMQ(t testing.TB, conf ...string) *RabbitMQ {
	t.Helper()
	Need(t, "rabbitmq-server")
	r, err := StartRabbitMQ(conf...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

// StartRabbitMQ starts the rabbitmq-server on the PATH, for tests that share it. The caller closes it.
func StartRabbitMQ(conf ...string) (*RabbitMQ, error) {
	r, err := prepareRabbitMQ("rabbit@localhost")
	if err != nil {
		return nil, err
	}
	if err = r.startEPMD(); err == nil {
		err = r.Start(conf...)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// prepareRabbitMQ gives a node its ports and its folder, and starts nothing.
func prepareRabbitMQ(name string) (_ *RabbitMQ, err error) {
	r := &RabbitMQ{Name: name}
	if r.sbin, err = rabbitScripts(); err != nil {
		return nil, err
	}
	var managementPort, metricsPort, streamPort string
	for _, port := range []*string{&managementPort, &metricsPort, &streamPort, &r.amqpPort, &r.epmdPort, &r.distPort} {
		if *port, err = FreePort(); err != nil {
			return nil, err
		}
	}
	r.Address, r.MetricsAddress, r.StreamAddress = "127.0.0.1:"+managementPort, "127.0.0.1:"+metricsPort, "127.0.0.1:"+streamPort
	r.dir, err = os.MkdirTemp("", "poisonwatch-rabbitmq-")
	return r, err
}

// startEPMD starts Erlang's name server. We run our own, because one that Erlang starts outlives the broker.
func (r *RabbitMQ) startEPMD() (err error) {
	r.epmd, err = startTethered(r.env(), "epmd", "-address", "127.0.0.1", "-port", r.epmdPort)
	return err
}

// rabbitScripts finds the real scripts. Debian's wrapper changes user, and conda's changes directory.
func rabbitScripts() (string, error) {
	path, err := exec.LookPath("rabbitmq-server")
	if err != nil {
		return "", err
	}
	for _, dir := range []string{"../lib/rabbitmq/sbin", "../lib/rabbitmq/bin"} {
		dir = filepath.Join(filepath.Dir(path), dir)
		if _, err := os.Stat(filepath.Join(dir, "rabbitmq-server")); err == nil {
			return dir, nil
		}
	}
	return filepath.Dir(path), nil
}

func (r *RabbitMQ) env() []string {
	return append(os.Environ(),
		"HOME="+r.dir,
		"LC_ALL=C.UTF-8",
		"ERL_EPMD_ADDRESS=127.0.0.1",
		"ERL_EPMD_PORT="+r.epmdPort,
		"ERL_CRASH_DUMP_SECONDS=0",
		"RABBITMQ_NODENAME="+r.Name,
		"RABBITMQ_DIST_PORT="+r.distPort,
		"RABBITMQ_CONF_ENV_FILE="+filepath.Join(r.dir, "rabbitmq-env.conf"),
		"RABBITMQ_CONFIG_FILE="+filepath.Join(r.dir, "rabbitmq.conf"),
		"RABBITMQ_ADVANCED_CONFIG_FILE="+filepath.Join(r.dir, "advanced.config"),
		"RABBITMQ_ENABLED_PLUGINS_FILE="+filepath.Join(r.dir, "enabled_plugins"),
		"RABBITMQ_MNESIA_BASE="+filepath.Join(r.dir, "data"),
		"RABBITMQ_LOG_BASE="+r.dir,
		"RABBITMQ_LOGS=-",
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS="+erlangArgs,
		"RABBITMQ_CTL_ERL_ARGS="+erlangArgs,
		// This makes the script exec the VM, so that ending one process ends the broker.
		"RUNNING_UNDER_SYSTEMD=true",
	)
}

// Loopback only, time to connect on a loaded machine, and no busy waiting on cores that the tests need.
const erlangArgs = "-kernel inet_dist_use_interface {127,0,0,1} -kernel net_setuptime 60 -start_epmd false +sbwt none +sbwtdcpu none +sbwtdio none"

// Start starts a stopped broker again, with its data and ports, and with conf in place of the earlier one.
func (r *RabbitMQ) Start(conf ...string) error {
	_, managementPort, _ := net.SplitHostPort(r.Address)
	defaults := []string{
		"listeners.tcp.1 = " + r.AMQPAddress(),
		"management.tcp.ip = 127.0.0.1",
		"management.tcp.port = " + managementPort,
		"log.console.level = warning",
	}
	conf = slices.Concat(r.clusterConf, conf)
	if !slices.Contains(conf, DefaultStatistics) {
		defaults = append(defaults,
			"collect_statistics_interval = 1000",
			"management.sample_retention_policies.global.minute = 1",
			"management.sample_retention_policies.basic.minute = 1",
			"management.sample_retention_policies.detailed.10 = 1",
		)
	}
	plugins := "rabbitmq_management,rabbitmq_auth_backend_oauth2"
	if slices.Contains(conf, NoStatistics) {
		_, metricsPort, _ := net.SplitHostPort(r.MetricsAddress)
		plugins += ",rabbitmq_prometheus"
		defaults = append(defaults, "prometheus.tcp.ip = 127.0.0.1", "prometheus.tcp.port = "+metricsPort)
	}
	if slices.Contains(conf, StreamProtocol) {
		_, streamPort, _ := net.SplitHostPort(r.StreamAddress)
		plugins += ",rabbitmq_stream_management"
		defaults = append(defaults, "stream.listeners.tcp.1 = "+r.StreamAddress, "stream.advertised_port = "+streamPort)
	}
	conf = slices.Concat(defaults, conf) // a later line wins
	err := errors.Join(
		os.WriteFile(filepath.Join(r.dir, "rabbitmq.conf"), []byte(strings.Join(conf, "\n")+"\n"), 0o600),
		os.WriteFile(filepath.Join(r.dir, "enabled_plugins"), []byte("["+plugins+"].\n"), 0o600),
	)
	if err != nil {
		return err
	}
	if r.server, err = startTethered(r.env(), filepath.Join(r.sbin, "rabbitmq-server")); err != nil {
		return err
	}
	return r.awaitReady()
}

func (r *RabbitMQ) awaitReady() error {
	deadline := time.After(5 * time.Minute)
	for {
		if conn, err := r.dial("/"); err == nil {
			_ = conn.Close()
			if r.API(http.MethodGet, "overview", nil, nil) == nil {
				return nil
			}
		}
		select {
		case <-r.server.done:
			return fmt.Errorf("RabbitMQ ended while starting:\n%s", &r.server.output)
		case <-deadline:
			r.Stop()
			return fmt.Errorf("RabbitMQ did not start in time:\n%s", &r.server.output)
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// Stop kills the broker and keeps its data.
func (r *RabbitMQ) Stop() { r.server.stop() }

// Shutdown stops the broker gracefully, as a rolling restart does, and keeps its data.
func (r *RabbitMQ) Shutdown() {
	r.server.signal("TERM")
	<-r.server.done
	r.server.stop()
}

// Pause freezes the broker's process, as a long pause of its virtual machine would. Its connections stay open.
func (r *RabbitMQ) Pause() { r.server.signal("STOP") }

// Resume thaws a paused broker.
func (r *RabbitMQ) Resume() { r.server.signal("CONT") }

// Close ends the broker and removes its data.
func (r *RabbitMQ) Close() {
	r.server.stop()
	r.epmd.stop()
	_ = os.RemoveAll(r.dir)
}

// URL is the management API's address, with the administrator's credentials.
func (r *RabbitMQ) URL() string { return "http://guest:guest@" + r.Address }

// AMQPAddress is the AMQP listener's host:port.
func (r *RabbitMQ) AMQPAddress() string { return "127.0.0.1:" + r.amqpPort }

// Shell runs a command line in which rabbitmqctl and its siblings reach this broker.
func (r *RabbitMQ) Shell(ctx context.Context, line string) (string, error) {
	cmd := exec.CommandContext(ctx, "sh", "-c", line)
	cmd.Env = append(r.env(), "PATH="+r.sbin+string(os.PathListSeparator)+os.Getenv("PATH"))
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", line, err, out)
	}
	return string(out), nil
}

// API calls the management API as the administrator. The body and the reply are JSON, and may be nil.
func (r *RabbitMQ) API(method, path string, body, reply any) error {
	var payload bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&payload).Encode(body); err != nil {
			return err
		}
	}
	req, err := http.NewRequest(method, r.URL()+"/api/"+path, &payload)
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Close = true
	res, err := (&http.Client{Timeout: 5 * time.Minute}).Do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	if res.StatusCode >= http.StatusBadRequest {
		text, _ := io.ReadAll(res.Body)
		return fmt.Errorf("%s %s: %s: %s", method, path, res.Status, text)
	}
	if reply == nil {
		return nil
	}
	return json.NewDecoder(res.Body).Decode(reply)
}

// User adds a user with one tag, such as monitoring, and no virtual host.
func (r *RabbitMQ) User(t testing.TB, name, password, tag string) {
	t.Helper()
	if err := r.API(http.MethodPut, "users/"+url.PathEscape(name), map[string]string{"password": password, "tags": tag}, nil); err != nil {
		t.Fatal(err)
	}
}
