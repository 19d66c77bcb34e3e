package deploy

import (
	"os/exec"
	"strings"
	"testing"
	"text/template"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

func TestChartRefusesWhatItWouldIgnore(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"serviceMonitor.enable=true": "enable",
		"replicas=2":                 "replicas",
		"ingress.enabled=true":       "ingress.host",
		"prometheusRule.enabled=true,config.thresholds.flood_per_minute=200":                               "prometheusRule.ruleFile",
		"prometheusRule.enabled=true,config.kafka[0].brokers=k,config.kafka[0].overrides[0].labels.team=a": "prometheusRule.ruleFile",
	} {
		out, err := exec.Command(lab.Need(t, "helm"), "template", chart, "--set="+values).CombinedOutput()
		if err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%s gave %v, want an error about %s:\n%.300s", values, err, want, out)
		}
	}
}

// The test stands in for kubectl and the pod: it runs what follows "--", with the rendered configuration.
func TestChartCommandReachesANamedCluster(t *testing.T) {
	t.Parallel()
	kafka, err := lab.StartKafka()
	if err != nil {
		t.Fatal(err)
	}
	defer kafka.Close()
	if _, err := kafka.StagePoison("billing", "orders"); err != nil {
		t.Fatal(err)
	}
	values := write(t, "values.yaml", "prometheusRule: {enabled: true}\n"+
		"extraArgs: [--kafka.broker, '"+kafka.Addr()+"', --kafka.name=it's ours, --rabbitmq.password=hunter2, --log.level=debug]")
	objects := render(t, "--namespace=watch", "--values="+values)
	var rules ruleFile
	decode(t, objects["PrometheusRule/poisonwatch"].spec(t), &rules)

	var command strings.Builder
	for _, rule := range rules.Groups[0].Rules {
		if rule.Alert != "KafkaPartitionStalled" {
			continue
		}
		functions := template.FuncMap{"reReplaceAll": func(old, with, text string) string { return strings.ReplaceAll(text, old, with) }}
		parsed := template.Must(template.New("").Funcs(functions).Parse("{{ $labels := . }}" + rule.Annotations["command"]))
		if err := parsed.Execute(&command, map[string]string{"broker_cluster": "it's ours", "consumergroup": "billing", "topic": "orders", "partition": "0"}); err != nil {
			t.Fatal(err)
		}
	}
	arguments, inPod := strings.CutPrefix(command.String(), "kubectl --namespace watch exec deploy/poisonwatch -- poisonwatch ")
	if !inPod || strings.Contains(arguments, "hunter2") {
		t.Fatalf("the command is %s", &command)
	}
	arguments = strings.Replace(arguments, "--config.file=/etc/poisonwatch/config/poisonwatch.yml", configFlag(t, objects), 1)
	if out := run(t, lab.Need(t, "sh"), "-c", lab.BuildExporter(t)+" "+arguments); !strings.Contains(out, "billing") {
		t.Errorf("%s printed:\n%s", &command, out)
	}
}
