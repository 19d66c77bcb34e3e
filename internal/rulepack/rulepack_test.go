package rulepack

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/lab"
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

func TestTunedRulesBehave(t *testing.T) {
	var thresholds alerts.Thresholds
	for threshold, typed := range map[*alerts.Threshold]string{alerts.FloodPerMinute: "50", alerts.DownFor: "2M", alerts.TransactionAge: "90s"} {
		if err := thresholds.Set(threshold, typed); err != nil {
			t.Fatal(err)
		}
	}
	pack, err := Render(alerts.Groups(), Options{
		Thresholds:    thresholds,
		Labels:        map[string]string{"team": `pay: "$1" {{ x`},
		Selector:      `job="mine"`,
		ReplicaLabels: []string{"node"},
		RunbookURL:    "https://wiki.example.com/on-call/",
	})
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "rules.yml"), []byte(pack.RuleFile()), 0o600); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.Command(lab.Need(t, "promtool"), "test", "rules", filepath.Join(dir, "tuned.yml")).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
