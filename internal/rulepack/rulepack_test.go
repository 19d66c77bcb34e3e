package rulepack

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/poisonwatch/poisonwatch/internal/lab"
)

func TestDefaultsGiveTheCommittedFiles(t *testing.T) {
	defaults := map[string]string{}
	for _, threshold := range Thresholds {
		defaults[threshold.Flag] = threshold.Default()
	}
	got, err := RuleFile(Options{Thresholds: defaults})
	if err != nil {
		t.Fatal(err)
	}
	files, _ := filepath.Glob("../../alerts/*.rules.yml")
	rest := got
	for _, file := range files {
		text, _ := os.ReadFile(file)
		rest = strings.Replace(rest, strings.TrimPrefix(string(text), "groups:\n"), "", 1)
	}
	if strings.TrimSpace(rest) != "groups:" {
		t.Errorf("not from the committed files:\n%s", rest)
	}
	for _, marker := range regexp.MustCompile(`(?m)# --(\S+)$`).FindAllStringSubmatch(got, -1) {
		if defaults[marker[1]] == "" {
			t.Errorf("the rules mark --%s, which is no threshold", marker[1])
		}
	}
}

func TestSelectorReachesEverySeries(t *testing.T) {
	text, err := RuleFile(Options{Selector: ` {job=exporters, env=~'prod|a\.b',} `})
	if err != nil {
		t.Fatal(err)
	}
	var resource struct {
		Spec struct {
			Groups []struct{ Rules []struct{ Expr string } }
		}
	}
	if err := yaml.Unmarshal([]byte(PrometheusRule(text, "pack", nil)), &resource); err != nil || len(resource.Spec.Groups) == 0 {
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
	text, err := RuleFile(Options{
		Thresholds:    map[string]string{"flood-per-minute": "50", "down-for": "2M", "transaction-age": "90s"},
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
	if err := os.WriteFile(filepath.Join(dir, "rules.yml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.Command(lab.Need(t, "promtool"), "test", "rules", filepath.Join(dir, "tuned.yml")).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
