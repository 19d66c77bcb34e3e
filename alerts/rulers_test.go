package alerts_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/rulepack"
)

// promtoolFile is the part of a promtool test file that says when alerts fire.
type promtoolFile struct {
	RuleFiles []string       `yaml:"rule_files"`
	Interval  string         `yaml:"evaluation_interval,omitempty"`
	Tests     []promtoolTest `yaml:"tests"`
}

type promtoolTest struct {
	Name     string
	Interval string                            `yaml:",omitempty"`
	Series   []struct{ Series, Values string } `yaml:"input_series"`
	Alerts   []struct {
		Time   string      `yaml:"eval_time"`
		Name   string      `yaml:"alertname"`
		Firing []yaml.Node `yaml:"exp_alerts"`
	} `yaml:"alert_rule_test,omitempty"`
	Queries []promtoolQuery `yaml:"promql_expr_test"`
}

type promtoolQuery struct {
	Time    string `yaml:"eval_time"`
	Expr    string
	Samples []promtoolSample `yaml:"exp_samples"`
}

type promtoolSample struct {
	Labels string
	Value  int
}

// replayPages runs the timelines of tests/ against changed rules, and checks only how many of each page fire.
// keep chooses among the expectations, in the order of the files.
func replayPages(t *testing.T, change func([]rulepack.Rule) []rulepack.Rule, keep func(file, page string, firing int) bool) {
	pack, err := rulepack.Render(alerts.Groups(), rulepack.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for i := range pack.Groups {
		pack.Groups[i].Rules = change(pack.Groups[i].Rules)
	}
	dir := t.TempDir()
	save := func(name string, text []byte) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, text, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	rules := save("pack.rules.yml", []byte(pack.RuleFile()))
	arguments := []string{"test", "rules"}
	for _, name := range glob(t, "tests/*.yml") {
		var file promtoolFile
		if err := yaml.Unmarshal([]byte(read(t, name)), &file); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		for i := range file.Tests {
			file.Tests[i].countPages(t, func(page string, firing int) bool { return keep(name, page, firing) })
		}
		file.RuleFiles = []string{rules}
		file.Tests = slices.DeleteFunc(file.Tests, func(test promtoolTest) bool { return len(test.Queries) == 0 })
		text, err := yaml.Marshal(file)
		if err != nil {
			t.Fatal(err)
		}
		arguments = append(arguments, save(filepath.Base(name), text))
	}
	run(t, "promtool", arguments...)
}

// countPages replaces the test's expectations by counts of its pages, which a ruler's labels do not change.
func (test *promtoolTest) countPages(t *testing.T, keep func(page string, firing int) bool) {
	test.Queries = nil
	for _, expected := range test.Alerts {
		if entry(t, expected.Name).Severity == alerts.Critical && keep(expected.Name, len(expected.Firing)) {
			count := fmt.Sprintf(`count(ALERTS{alertname=%q, alertstate="firing"}) or vector(0)`, expected.Name)
			test.Queries = append(test.Queries, promtoolQuery{expected.Time, count, []promtoolSample{{"{}", len(expected.Firing)}}})
		}
	}
	test.Alerts = nil
}

// Thanos Ruler and vmalert add their own labels to every series that they record.
func TestPagesUnderARulerThatAddsLabels(t *testing.T) {
	t.Parallel()
	label := func(rules []rulepack.Rule) []rulepack.Rule {
		for i := range rules {
			if rules[i].Record != "" {
				rules[i].Labels = map[string]string{"ruler": "eu-1"}
			}
		}
		return rules
	}
	replayPages(t, label, func(string, string, int) bool { return true })
}

// Recording rules only carry a page through a restart. So without them, each page must still fire in its first
// timeline outside the *_hold.yml files.
func TestPagesFireWithNothingRecorded(t *testing.T) {
	t.Parallel()
	tried := map[string]bool{}
	replayPages(t,
		func(rules []rulepack.Rule) []rulepack.Rule {
			return slices.DeleteFunc(rules, func(r rulepack.Rule) bool { return r.Record != "" })
		},
		func(file, page string, firing int) bool {
			first := firing > 0 && !strings.HasSuffix(file, "_hold.yml") && !tried[page]
			tried[page] = tried[page] || first
			return first
		})
	for _, alert := range alerts.All() {
		if alert.Severity == alerts.Critical && !tried[alert.Name] {
			t.Errorf("no timeline fires %s", alert.Name)
		}
	}
}
