package lab

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/prometheus/common/model"
)

// PrometheusSetup says what a Prometheus scrapes, evaluates and notifies. Addresses are host:port.
type PrometheusSetup struct {
	Targets       []string // scraped as job="poisonwatch"
	RuleFiles     []string
	Alertmanagers []string
	// Interval is between two scrapes, and is a second if left out.
	Interval time.Duration
	// Flags go to Prometheus.
	Flags []string
}

// Prometheus is a real Prometheus on loopback.
type Prometheus struct {
	*Program
	targetsFile string
}

// StartPrometheus starts the Prometheus on the PATH, until the test ends.
func StartPrometheus(t testing.TB, setup PrometheusSetup) Prometheus {
	t.Helper()
	program, dir := Need(t, "prometheus"), t.TempDir()
	p := Prometheus{targetsFile: filepath.Join(dir, "targets.json")}
	if err := p.SetTargets(setup.Targets); err != nil {
		t.Fatal(err)
	}
	config := fmt.Appendf(nil, `
global: {scrape_interval: %[1]s, evaluation_interval: %[1]s}
rule_files: %s
alerting: {alertmanagers: [{static_configs: [{targets: %s}]}]}
scrape_configs: [{job_name: poisonwatch, file_sd_configs: [{files: %s}]}]
`, model.Duration(cmp.Or(setup.Interval, time.Second)), list(setup.RuleFiles), list(setup.Alertmanagers), list([]string{p.targetsFile}))
	file := filepath.Join(dir, "prometheus.yml")
	if err := os.WriteFile(file, config, 0o600); err != nil {
		t.Fatal(err)
	}
	flags := []string{"--config.file=" + file, "--storage.tsdb.path=" + filepath.Join(dir, "data"), "--web.listen-address=127.0.0.1:0"}
	p.Program = StartProgram(t, program, append(flags, setup.Flags...)...)
	return p
}

// DiscoveryDelay is how long Prometheus can take to follow SetTargets.
const DiscoveryDelay = 6 * time.Second

// SetTargets replaces the targets, as Kubernetes does when pods come and go.
func (p Prometheus) SetTargets(targets []string) error {
	const unfinished = ".new"
	if err := os.WriteFile(p.targetsFile+unfinished, fmt.Appendf(nil, `[{"targets": %s}]`, list(targets)), 0o600); err != nil {
		return err
	}
	return os.Rename(p.targetsFile+unfinished, p.targetsFile)
}

func list(items []string) []byte {
	out, _ := json.Marshal(items) // strings cannot fail, and JSON is YAML
	return out
}

// Query runs an instant query whose result is a vector. A query that Prometheus refuses fails the test.
func (p Prometheus) Query(t testing.TB, query string) model.Vector {
	t.Helper()
	resp, err := http.PostForm("http://"+p.Addr+"/api/v1/query", url.Values{"query": {query}})
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	var answer struct {
		Error string
		Data  struct{ Result model.Vector }
	}
	if err := json.NewDecoder(resp.Body).Decode(&answer); err != nil || answer.Error != "" {
		t.Fatalf("query %s: %s %s (decoding: %v)", query, resp.Status, answer.Error, err)
	}
	return answer.Data.Result
}

// Await repeats a query until it returns something.
func (p Prometheus) Await(t testing.TB, query string) model.Vector {
	t.Helper()
	var result model.Vector
	Await(t, "a result of "+query, func() bool {
		result = p.Query(t, query)
		return len(result) > 0
	})
	return result
}
