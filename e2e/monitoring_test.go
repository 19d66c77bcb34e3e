// Package e2e runs the built binary between real servers.
package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// monitoring is everything between the brokers and the person on call.
type monitoring struct {
	dir          string // holds the binary
	flags        []string
	exporter     *lab.Program
	prometheus   lab.Prometheus
	alertmanager lab.Alertmanager
	pagerDuty    *lab.Inbox[lab.Page]
	slack        *lab.Inbox[lab.SlackMessage]
}

// startMonitoring uses the shipped rules and routing, with only their durations and addresses changed.
func startMonitoring(t *testing.T, flags ...string) *monitoring {
	m := &monitoring{dir: filepath.Dir(lab.BuildExporter(t)), flags: flags}
	// The exporter restarts on this port. An outgoing connection could take one that the kernel chose.
	port, err := lab.FreePort()
	must(t, err)
	m.startExporter(t, "127.0.0.1:"+port)

	onCall := lab.StartOnCall(t, setDurations(setDurations(read(t, "../alerts/alertmanager.yml"), "group_wait", "5s"), "group_interval", "1s"))
	m.alertmanager, m.pagerDuty, m.slack = onCall.Alertmanager, onCall.PagerDuty, onCall.Slack

	setup := lab.PrometheusSetup{Targets: []string{m.exporter.Addr}, Alertmanagers: []string{m.alertmanager.Addr}}
	rules, err := exec.Command(filepath.Join(m.dir, "poisonwatch"), "rules", "--web.external-url="+m.exporter.Addr).Output()
	must(t, err)
	setup.RuleFiles = []string{m.write(t, "rules.yml", setDurations(string(rules), "for|interval", "2s"))}
	m.prometheus = lab.StartPrometheus(t, setup)
	return m
}

func (m *monitoring) startExporter(t *testing.T, address string) {
	m.exporter = lab.StartProgram(t, filepath.Join(m.dir, "poisonwatch"), append(slices.Clone(m.flags), "--web.listen-address="+address)...)
}

func setDurations(yaml, keys, duration string) string {
	return regexp.MustCompile(`(?m)^( +(?:`+keys+`)): \w+`).ReplaceAllString(yaml, "${1}: "+duration)
}

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	must(t, err)
	return string(text)
}

func (m *monitoring) write(t *testing.T, name, text string) string {
	t.Helper()
	file := filepath.Join(m.dir, name)
	must(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func containsAll(text string, parts ...string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

// awaitPage waits for a page whose summary has all these parts.
func (m *monitoring) awaitPage(t *testing.T, parts ...string) lab.Page {
	t.Helper()
	return m.pagerDuty.Await(t, "a page with "+strings.Join(parts, ", "), func(p lab.Page) bool {
		return p.Action == "trigger" && containsAll(p.Payload.Summary, parts...)
	})
}

func (m *monitoring) awaitResolution(t *testing.T, page lab.Page) {
	t.Helper()
	m.pagerDuty.Await(t, "the end of "+page.Payload.Summary, func(p lab.Page) bool { return p.Action == "resolve" && p.Incident == page.Incident })
}

// expectEvents fails unless PagerDuty has had exactly n events that mention a name.
func (m *monitoring) expectEvents(t *testing.T, n int, name string) {
	t.Helper()
	events := m.pagerDuty.Matching(func(p lab.Page) bool { return strings.Contains(p.Payload.Summary+p.Payload.Details.Firing, name) })
	if len(events) != n {
		t.Errorf("%d events about %s, want %d: %+v", len(events), name, n, events)
	}
}

// paste runs the command at the end of a notification in a shell, as the person on call would.
func (m *monitoring) paste(t *testing.T, notification string) string {
	t.Helper()
	_, command, _ := strings.Cut(notification, "Next:\n")
	return m.shell(t, command)
}

func (m *monitoring) shell(t *testing.T, command string) string {
	t.Helper()
	shell := exec.Command("sh", "-c", command)
	shell.Dir = t.TempDir()
	shell.Env = []string{"PATH=" + m.dir, "POISONWATCH_RABBITMQ_USERNAME=guest", "POISONWATCH_RABBITMQ_PASSWORD=guest"}
	out, err := shell.CombinedOutput()
	if err != nil {
		t.Errorf("%s: %v\n%s", command, err, out)
	}
	return string(out)
}
