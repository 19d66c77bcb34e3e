package deploy

import (
	"maps"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

const (
	chart      = "helm/poisonwatch"
	everything = "--values=testdata/everything.yaml"
)

type object struct {
	Kind     string
	Metadata struct {
		Name   string
		Labels map[string]yaml.Node
	}
	Data map[string]string
	Spec yaml.Node
}

type ruleFile struct {
	Groups []struct {
		Name, Interval string
		Rules          []struct {
			Alert, Record, Expr, For string
			KeepFiringFor            string `yaml:"keep_firing_for"`
			Labels, Annotations      map[string]string
		}
	}
}

// render returns the chart's objects by "Kind/name".
func render(t *testing.T, args ...string) map[string]object {
	t.Helper()
	objects := map[string]object{}
	manifest := run(t, lab.Need(t, "helm"), append([]string{"template", "poisonwatch", chart}, args...)...)
	for _, document := range regexp.MustCompile(`(?m)^---$`).Split(manifest, -1)[1:] {
		var o object
		decode(t, document, &o)
		objects[o.Kind+"/"+o.Metadata.Name] = o
	}
	return objects
}

// configFlag writes the rendered configuration to a file, and returns the flag that names it.
func configFlag(t *testing.T, objects map[string]object) string {
	t.Helper()
	return "--config.file=" + write(t, "poisonwatch.yml", objects["ConfigMap/poisonwatch"].Data["poisonwatch.yml"])
}

func (o object) spec(t *testing.T) string {
	t.Helper()
	text, err := yaml.Marshal(&o.Spec)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// files returns the contents of the files that match, by base name.
func files(t *testing.T, pattern string) map[string]string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatalf("nothing matches %s: %v", pattern, err)
	}
	contents := map[string]string{}
	for _, path := range paths {
		contents[filepath.Base(path)] = read(t, path)
	}
	return contents
}

func TestChartCopiesAreCurrent(t *testing.T) {
	for source, copied := range map[string]string{"../alerts/*.rules.yml": "/rules/*", "../dashboards/*.json": "/dashboards/*"} {
		if !maps.Equal(files(t, source), files(t, chart+copied)) {
			t.Errorf("the chart's copy of %s is stale: run make generate", source)
		}
	}
}

func TestChartLints(t *testing.T) {
	t.Parallel()
	run(t, lab.Need(t, "helm"), "lint", "--strict", chart)
	run(t, lab.Need(t, "helm"), "lint", "--strict", chart, everything)
}

func TestChartConfiguration(t *testing.T) {
	t.Parallel()
	defaults, full := render(t), render(t, everything)
	asText := render(t, "--set-file=config="+write(t, "own.yml", "kafka:\r\n- brokers: a\r\n- brokers: b\r\n"))
	exporter := lab.BuildExporter(t)
	for want, objects := range map[string]map[string]object{
		"Kafka clusters: 1. RabbitMQ clusters: 0.": defaults,
		"Kafka clusters: 0. RabbitMQ clusters: 1.": full,
		"Kafka clusters: 2. RabbitMQ clusters: 0.": asText,
	} {
		if got := run(t, exporter, "--config.check", configFlag(t, objects)); !strings.Contains(got, want) {
			t.Errorf("--config.check printed %q, want %q", got, want)
		}
	}
	const byFlag = "--rabbitmq.url=rabbitmq"
	for _, value := range []string{"extraArgs[0]=" + byFlag, "env[0].name=POISONWATCH_RABBITMQ_URL", "envFrom[0].secretRef.name=flags"} {
		if got := run(t, exporter, "--config.check", configFlag(t, render(t, "--set="+value)), byFlag); !strings.Contains(got, "Kafka clusters: 0.") {
			t.Errorf("with %s, the default cluster is watched too: %s", value, got)
		}
	}
	checksum := regexp.MustCompile(`checksum/config: .*`)
	if checksum.FindString(defaults["StatefulSet/poisonwatch"].spec(t)) == checksum.FindString(full["StatefulSet/poisonwatch"].spec(t)) {
		t.Error("a new configuration does not replace the pods")
	}
}

func TestChartObjects(t *testing.T) {
	t.Parallel()
	if objects := render(t); len(objects) != 4 {
		t.Errorf("the defaults give %d objects, want a StatefulSet, a Service, a ServiceAccount and a ConfigMap", len(objects))
	}
	objects := render(t, everything, "--set=existingConfigSecret=settings")
	if _, found := objects["ConfigMap/poisonwatch"]; found {
		t.Error("the configuration is rendered although a Secret holds it")
	}
	for name, wants := range map[string][]string{
		"StatefulSet/poisonwatch": {
			"runAsNonRoot: true", "readOnlyRootFilesystem: true", "allowPrivilegeEscalation: false", "type: RuntimeDefault", "- ALL",
			`secretName: "settings"`, "mountPath: /etc/poisonwatch/secrets/kafka.tls", "name: passwords",
			"--web.config.file=", "tcpSocket:", "--log.level=debug", "pool: infra", `retries: "3"`, "poisonwatch:20260101",
			"--web.external-url=https://ops.example.com/poisonwatch", "workingDir: /saved", "mountPath: /saved",
		},
		"Ingress/poisonwatch":        {`host: "ops.example.com"`, `secretName: "ops-tls"`, `path: "/poisonwatch/"`},
		"ServiceMonitor/poisonwatch": {"port: http", "scheme: https", "interval: 30s"},
	} {
		for _, want := range wants {
			if !strings.Contains(objects[name].spec(t), want) {
				t.Errorf("%s lacks %q", name, want)
			}
		}
	}
	if strings.Contains(objects["ServiceMonitor/poisonwatch"].spec(t), "scrapeTimeout") {
		t.Error("the ServiceMonitor has a time-out of its own, which a shorter interval would make invalid")
	}
	if label := objects["ServiceMonitor/poisonwatch"].Metadata.Labels["release"]; label.Value != "7" || label.Tag != "!!str" {
		t.Errorf("the label release is %s %q, want the string 7", label.Tag, label.Value)
	}
	for name, want := range files(t, chart+"/dashboards/*") {
		got := objects["ConfigMap/poisonwatch-dashboard-"+strings.TrimSuffix(strings.TrimPrefix(name, "poisonwatch-"), ".json")]
		want = strings.ReplaceAll(want, "http://localhost:10073", "https://ops.example.com/poisonwatch")
		if got.Data[name] != want || got.Metadata.Labels["grafana_dashboard"].Value != "1" {
			t.Errorf("no labelled ConfigMap holds %s with the release's address", name)
		}
	}
}

func TestChartRules(t *testing.T) {
	t.Parallel()
	rendered := render(t, everything)["PrometheusRule/poisonwatch"].spec(t)
	run(t, lab.Need(t, "promtool"), "check", "rules", write(t, "rules.yml", rendered))

	var got, want ruleFile
	decode(t, rendered, &got)
	paths, _ := filepath.Glob(chart + "/rules/*")
	for _, path := range paths {
		var file ruleFile
		decode(t, read(t, path), &file)
		want.Groups = append(want.Groups, file.Groups...)
	}
	for i, group := range want.Groups {
		for j, rule := range group.Rules {
			if rule.Alert != "" {
				command := got.Groups[i].Rules[j].Annotations["command"]
				if regexp.MustCompile(`^poisonwatch|ADDRESS|URL`).MatchString(command) {
					t.Errorf("the command of %s would not run as it stands: %s", rule.Alert, command)
				}
				rule.Annotations["command"] = command
				rule.Annotations["finding_url"] = strings.Replace(rule.Annotations["finding_url"], "http://localhost:10073", "https://ops.example.com/poisonwatch", 1)
				rule.Labels["team"] = "streams"
				rule.Annotations["runbook_url"] = "https://wiki.example.com/runbooks/" + rule.Alert
			}
		}
	}
	if len(got.Groups) == 0 || !reflect.DeepEqual(got, want) {
		t.Errorf("the PrometheusRule is not the pack with the label and the links:\n%s", rendered)
	}
}

func TestChartTakesAnotherRuleFile(t *testing.T) {
	t.Parallel()
	const flag = "--set-file=prometheusRule.ruleFile="
	own := write(t, "own.yml", "groups: [{name: own, rules: [{alert: Own, expr: vector(1)}]}]")
	var got ruleFile
	decode(t, render(t, everything, flag+own)["PrometheusRule/poisonwatch"].spec(t), &got)
	if len(got.Groups) != 1 || got.Groups[0].Rules[0].Labels["team"] != "streams" {
		t.Errorf("got %+v, want only the file's rule, labelled", got)
	}
	out, err := exec.Command(lab.Need(t, "helm"), "template", chart, everything, flag+write(t, "wrong.yml", "kind: PrometheusRule")).CombinedOutput()
	if err == nil || !strings.Contains(string(out), "must be a Prometheus rule file") {
		t.Errorf("a file with no groups gave %v:\n%.300s", err, out)
	}
}
