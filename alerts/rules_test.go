package alerts_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/collectors"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

type rule struct {
	Record, Alert, Expr string
	Labels, Annotations map[string]string
}

func allRules(t *testing.T) (rules []rule) {
	t.Helper()
	for _, name := range glob(t, "*.rules.yml") {
		var file struct{ Groups []struct{ Rules []rule } }
		if err := yaml.Unmarshal([]byte(read(t, name)), &file); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		for _, group := range file.Groups {
			rules = append(rules, group.Rules...)
		}
	}
	return rules
}

func allAlerts(t *testing.T) []rule {
	return slices.DeleteFunc(allRules(t), func(r rule) bool { return r.Alert == "" })
}

func entry(t *testing.T, name string) *alerts.Alert {
	t.Helper()
	if alerts.Named(name) == nil {
		t.Fatalf("the catalogue has no %s", name)
	}
	return alerts.Named(name)
}

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	names, _ := filepath.Glob(pattern)
	if len(names) == 0 {
		t.Fatalf("no file matches %s", pattern)
	}
	return names
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func run(t *testing.T, program string, args ...string) {
	t.Helper()
	if out, err := exec.Command(lab.Need(t, program), args...).CombinedOutput(); err != nil {
		t.Errorf("%s %s: %v\n%s", program, strings.Join(args, " "), err, out)
	}
}

func TestTimelines(t *testing.T) {
	t.Parallel()
	run(t, "promtool", append([]string{"check", "rules", "--lint-fatal"}, glob(t, "*.rules.yml")...)...)
	run(t, "promtool", append([]string{"test", "rules"}, glob(t, "tests/*.yml")...)...)
}

func TestRulesUseOnlyWhatIsExported(t *testing.T) {
	schema := lab.Schema{"up": nil}
	schema["poisonwatch_rules_version"] = nil
	for _, r := range allRules(t) {
		if r.Record != "" {
			schema[r.Record] = []string{"consumergroup", "topic", "partition", "vhost", "queue", "finding_address"}
		}
	}
	for _, m := range collectors.Metrics() {
		schema[m.Name] = m.Labels
	}
	templateQuery, verb := regexp.MustCompile(`printf "([^"]*poisonwatch[_:][^"]*)"`), regexp.MustCompile(`%(\[\d])?q`)
	for _, r := range allRules(t) {
		var labels []string
		if r.Alert != "" {
			labels = slices.Clone(entry(t, r.Alert).Subject)
		}
		if err := schema.Check(r.Expr, labels...); err != nil {
			t.Errorf("%s%s: %v", r.Record, r.Alert, err)
		}
		for _, m := range templateQuery.FindAllStringSubmatch(r.Annotations["description"]+r.Annotations["command"], -1) {
			if err := schema.Check(verb.ReplaceAllString(m[1], `""`)); err != nil {
				t.Errorf("%s's description: %v", r.Alert, err)
			}
		}
	}
}

func TestRulesStayPlain(t *testing.T) {
	for _, r := range allRules(t) {
		if queries := strings.Count(fmt.Sprint(r.Annotations), "| query"); queries > 2 {
			t.Errorf("the text of %s makes %d queries", r.Alert, queries)
		}
		if r.Record != "" && r.Record != "poisonwatch:kafka_stall:paged" && r.Record != "poisonwatch:rabbitmq_stall:paged" {
			t.Errorf("only a stall's page may be recorded, not %s", r.Record)
		}
	}
}

func TestEachAlertIsTestedAndDocumented(t *testing.T) {
	var tests string
	for _, name := range glob(t, "tests/*.yml") {
		tests += read(t, name)
	}
	manual := read(t, "../docs/reference/alerts.md")
	sections := regexp.MustCompile(`(?s)^# \w+\n\n\*\*What to do:\*\* .+## Meaning\n.+## Impact\n.+## Diagnosis\n.+## Mitigation\n.+## Prevention\n.+`)
	for _, a := range allAlerts(t) {
		isTested := strings.Contains(tests, "alertname: "+a.Alert+"}") && strings.Contains(tests, "/runbooks/"+a.Alert+"\n")
		if entry(t, a.Alert).HasTemplate && !isTested {
			t.Errorf("%s needs a test of its silence and one of its text", a.Alert)
		}
		if row := "(../../alerts/runbooks/" + a.Alert + ".md) | " + a.Labels["severity"] + " |"; !strings.Contains(manual, row) {
			t.Errorf("docs/reference/alerts.md has no row with %s", row)
		}
		if runbook, err := fs.ReadFile(alerts.Runbooks(), a.Alert+".md"); !sections.Match(runbook) {
			t.Errorf("%s needs a runbook that opens with what to do, and has the five sections (reading: %v)", a.Alert, err)
		}
	}
	if runbooks, want := len(glob(t, "runbooks/*")), len(allAlerts(t)); runbooks != want {
		t.Errorf("%d runbooks for %d alerts", runbooks, want)
	}
}

// A link with the file's name works in the repository as well as on the exporter.
func TestRunbookLinksLeadToFiles(t *testing.T) {
	link := regexp.MustCompile(`]\(([^)]+)\)`)
	for _, name := range glob(t, "runbooks/*") {
		for _, m := range link.FindAllStringSubmatch(read(t, name), -1) {
			if _, err := fs.Stat(alerts.Runbooks(), m[1]); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestRouting(t *testing.T) {
	t.Parallel()
	run(t, "amtool", "check-config", "alertmanager.yml")
	receivers := map[alerts.Severity]string{alerts.Critical: "pagerduty", alerts.Warning: "slack", alerts.Info: "nobody"}
	for _, a := range allAlerts(t) {
		receiver := receivers[entry(t, a.Alert).Severity]
		run(t, "amtool", "config", "routes", "test", "--config.file=alertmanager.yml", "--verify.receivers="+receiver,
			"alertname="+a.Alert, "severity="+a.Labels["severity"])
	}
}
