// Package released holds today's code to the first release's promises: what users wrote against it, and what they stored
// with it, keeps working. testdata was taken from that release, commit 22759f8. Add to it, and take from it only
// what CHANGELOG.md names.
package released

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/collectors"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/serve/report"
)

// entries returns the words of each line of a file in testdata.
func entries(t *testing.T, name string) (all [][]string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		all = append(all, strings.Fields(line))
	}
	return all
}

// poisonwatch is the built program.
type poisonwatch string

func (p poisonwatch) run(args ...string) (out string, exitCode int) {
	cmd := exec.Command(string(p), args...)
	cmd.Env = append(os.Environ(), "RABBITMQ_PASSWORD=secret", "AWS_EC2_METADATA_DISABLED=true")
	text, _ := cmd.CombinedOutput() // the caller checks the exit code
	return string(text), cmd.ProcessState.ExitCode()
}

func TestProgram(t *testing.T) {
	p := poisonwatch(lab.BuildExporter(t))
	t.Run("flags", p.flags)
	t.Run("configuration files", p.configs)
	t.Run("alerts", p.rules)
	t.Run("metrics, routes and JSON fields", p.served)
}

func (p poisonwatch) flags(t *testing.T) {
	help := map[string]string{}
	for _, entry := range entries(t, "flags.txt") {
		command, flag := entry[0], strings.TrimPrefix(entry[1], "--")
		if flag == "help" || flag == "version" {
			if out, code := p.run(command, "--"+flag); code != 0 || out == "" {
				t.Errorf("%s --%s exits with %d: %s", command, flag, code, out)
			}
			continue
		}
		if help[command] == "" {
			help[command], _ = p.run(command, "--help-long")
		}
		if !regexp.MustCompile(`(?m)^ +(-\w, )?--(\[no-\])?` + regexp.QuoteMeta(flag) + `[= \n]`).MatchString(help[command]) {
			t.Errorf("%s has lost --%s", command, flag)
		}
	}
}

// configs only validates the files, which connects to nothing.
func (p poisonwatch) configs(t *testing.T) {
	files, _ := filepath.Glob("testdata/configs/*.yml")
	if len(files) == 0 {
		t.Fatal("no configuration files")
	}
	for _, file := range files {
		if out, code := p.run("--config.check", "--config.file="+file); code != 0 {
			t.Errorf("%s: %s", file, out)
		}
	}
}

func (p poisonwatch) rules(t *testing.T) {
	rules, _ := p.run("rules")
	for _, entry := range entries(t, "rules.txt") {
		if !regexp.MustCompile(`(?m)- alert: ` + entry[0] + `$`).MatchString(rules) {
			t.Errorf("the rules have lost %s", entry[0])
		}
	}
}

// served runs the exporter on a stall, on dead letters, and on a RabbitMQ that is down.
func (p poisonwatch) served(t *testing.T) {
	kafka, err := lab.StartKafka()
	must(t, err)
	defer kafka.Close()
	_, err = kafka.StagePoison("billing", "orders")
	must(t, err)
	must(t, kafka.CreateTopic("orders.DLT", 1, nil))
	closedPort, err := lab.FreePort()
	must(t, err)
	exporter := lab.StartProgram(t, string(p), "--web.listen-address=127.0.0.1:0", "--poll.interval=1s", "--kafka.stall-after=2s",
		"--kafka.broker="+kafka.Addr(), "--rabbitmq.url=http://127.0.0.1:"+closedPort)
	lab.Await(t, "a critical finding", func() bool {
		return strings.Contains(string(get(t, exporter, "/api/v1/findings")), `"status":"critical"`)
	})

	for _, route := range []string{"/", "/-/healthy", "/-/ready", "/runbooks/", "/runbooks/KafkaPartitionStalled", "/static/style.css"} {
		get(t, exporter, route)
	}
	expectMetrics(t, get(t, exporter, "/metrics"))

	// A queue's fields need a real broker to be served, so they are taken from a finding that is written directly.
	queue := findings.Subject{VHost: "/", Queue: "orders.dlq"}
	var written strings.Builder
	must(t, report.Summarize(time.Now(), []findings.Source{{
		Findings: []findings.Finding{{Subject: queue}}, Discovered: []findings.Discovered{{Subject: queue}},
	}}).WriteJSON(&written))
	fields := slices.Concat(fieldPaths("", get(t, exporter, "/api/v1/findings")), fieldPaths("", []byte(written.String())))
	for _, entry := range entries(t, "json-fields.txt") {
		if !slices.Contains(fields, entry[0]) {
			t.Errorf("the JSON has lost %s", entry[0])
		}
	}
}

// expectMetrics looks for the sources' metrics in their table, and for the exporter's own in a scrape.
func expectMetrics(t *testing.T, scrape []byte) {
	labels := map[string][]string{}
	scraped, err := lab.ParseMetrics(strings.NewReader(string(scrape)))
	must(t, err)
	for _, sample := range scraped {
		name := string(sample.Metric["__name__"])
		for label := range sample.Metric {
			labels[name] = append(labels[name], string(label))
		}
	}
	for _, m := range collectors.Metrics() {
		labels[m.Name] = append(m.Labels, "__name__")
	}
	for _, entry := range entries(t, "metrics.txt") {
		for _, label := range append(entry[1:], "__name__") {
			if !slices.Contains(labels[entry[0]], label) {
				t.Errorf("%s has lost %s", entry[0], label)
			}
		}
	}
}

// fieldPaths names every field in a JSON value, such as ".findings.history.label".
func fieldPaths(prefix string, value json.RawMessage) (paths []string) {
	var object map[string]json.RawMessage
	var list []json.RawMessage
	switch {
	case json.Unmarshal(value, &object) == nil:
		for name, field := range object {
			paths = append(append(paths, prefix+"."+name), fieldPaths(prefix+"."+name, field)...)
		}
	case json.Unmarshal(value, &list) == nil:
		for _, item := range list {
			paths = append(paths, fieldPaths(prefix, item)...)
		}
	}
	return paths
}

func get(t *testing.T, exporter *lab.Program, route string) []byte {
	t.Helper()
	return lab.Get(t, "http://"+exporter.Addr+route)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
