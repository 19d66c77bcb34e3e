package deploy

import (
	"os/exec"
	"strings"
	"testing"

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

// An alert's command is the exporter's own. The test stands in for kubectl and the pod: it runs what follows "--".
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
	const prefix = "kubectl --namespace watch exec pod/poisonwatch-0 -- poisonwatch"
	objects, program := render(t, "--namespace=watch"), lab.BuildExporter(t)
	if out := run(t, lab.Need(t, "helm"), "template", "poisonwatch", chart, "--namespace=watch"); !strings.Contains(out, "--web.command-prefix="+prefix) {
		t.Fatalf("the exporter is not told how its commands start:\n%s", out)
	}
	exporter := lab.StartProgram(t, program, configFlag(t, objects), "--web.listen-address=127.0.0.1:0", "--web.command-prefix="+prefix,
		"--kafka.broker", kafka.Addr(), "--kafka.name=it's ours", "--rabbitmq.password=hunter2", "--poll.interval=1s", "--kafka.stall-after=1s")
	var texts lab.Metrics
	lab.Await(t, "a finding's text", func() bool {
		all, _ := lab.Scrape(t.Context(), "http://"+exporter.Addr+"/metrics")
		texts = all.Select("poisonwatch_finding_info", "program", prefix)
		return len(texts) > 0
	})
	arguments := string(texts[0].Metric["arguments"])
	if out := run(t, lab.Need(t, "sh"), "-c", program+" "+arguments); !strings.Contains(out, "billing") || strings.Contains(arguments, "hunter2") {
		t.Errorf("%s printed:\n%s", arguments, out)
	}
}
