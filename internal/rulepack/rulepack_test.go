package rulepack

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

func TestSelectorReachesEverySeries(t *testing.T) {
	pack, err := Render(alerts.Groups(), Options{Selector: ` {job=exporters, env=~'prod|a\.b',} `})
	if err != nil {
		t.Fatal(err)
	}
	var resource struct {
		Spec struct {
			Groups []struct{ Rules []struct{ Expr string } }
		}
	}
	if err := yaml.Unmarshal([]byte(pack.PrometheusRule("pack", nil)), &resource); err != nil || len(resource.Spec.Groups) == 0 {
		t.Fatalf("no groups in the resource: %v", err)
	}
	selected := regexp.MustCompile(`#.*|[\w:]+` + regexp.QuoteMeta(`{job="exporters", env=~"prod|a\\.b"`))
	for _, group := range resource.Spec.Groups {
		for _, rule := range group.Rules {
			if rest := selected.ReplaceAllString(rule.Expr, ""); rest == rule.Expr || regexp.MustCompile(`poisonwatch|\bup\b`).MatchString(rest) {
				t.Errorf("a series is not selected in:\n%s", rule.Expr)
			}
		}
	}
}

// promtool runs a file of testdata against packs, which it knows by their file names.
func promtool(t *testing.T, timeline string, packs map[string]Options) {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	for name, options := range packs {
		pack, err := Render(alerts.Groups(), options)
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), []byte(pack.RuleFile()), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if out, err := exec.Command(lab.Need(t, "promtool"), "test", "rules", filepath.Join(dir, timeline)).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func thresholds(t *testing.T, typed map[*alerts.Threshold]string) (values alerts.Thresholds) {
	t.Helper()
	for threshold, text := range typed {
		if err := values.Set(threshold, text); err != nil {
			t.Fatal(err)
		}
	}
	return values
}

func TestTunedRulesBehave(t *testing.T) {
	promtool(t, "tuned.yml", map[string]Options{"rules.yml": {
		Thresholds:    thresholds(t, map[*alerts.Threshold]string{alerts.FloodPerMinute: "50", alerts.DownFor: "2M", alerts.TransactionAge: "90s"}),
		Labels:        map[string]string{"team": `pay: "$1" {{ x`},
		Selector:      `job="mine"`,
		ReplicaLabels: []string{"node"},
		RunbookURL:    "https://wiki.example.com/on-call/",
	}})
}

func TestTwoPacksSideBySide(t *testing.T) {
	strict := Options{Thresholds: thresholds(t, map[*alerts.Threshold]string{alerts.FloodPerMinute: "200"}), Labels: map[string]string{"pack": "strict"}}
	promtool(t, "two_packs.yml", map[string]Options{"rules.yml": {}, "strict.yml": strict})
}

func TestOverridesReachTheRules(t *testing.T) {
	override := func(label, glob string, settings config.AlertSettings) config.AlertOverride {
		return config.AlertOverride{Label: label, Pattern: pattern.Must(glob)[0], AlertSettings: settings}
	}
	promtool(t, "teams.yml", map[string]Options{"rules.yml": {
		Labels: map[string]string{"team": "platform"},
		Clusters: []config.Alerting{{System: "kafka", Cluster: "eu", Overrides: []config.AlertOverride{
			override("consumergroup", "bill*", config.AlertSettings{Labels: map[string]string{"team": `bill "{{`}}),
			override("topic", "pay-bulk.*", config.AlertSettings{FloodPerMinute: new(int64(5000))}),
			override("topic", "pay*", config.AlertSettings{FloodPerMinute: new(int64(50)), Labels: map[string]string{"team": "payments"}}),
		}}},
	}})
}
