package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// BenchmarkRules gives the CPU time that Prometheus spends on one evaluation of the pack, with 10,000 partitions stalled in 500 groups.
// A second Prometheus scrapes the same series and has no rules, and its time is taken off. Run it with -benchtime=3x.
func BenchmarkRules(b *testing.B) {
	const interval, stalls = 30 * time.Second, 10_000
	binary := lab.BuildExporter(b)
	target := frozenScrape(b, binary, stalls)
	pack, err := exec.Command(binary, "rules", "--stall-for=1s").Output()
	if err != nil {
		b.Fatal(err)
	}
	file := filepath.Join(b.TempDir(), "rules.yml")
	if err := os.WriteFile(file, regexp.MustCompile(`(?m)^  interval: .*\n`).ReplaceAll(pack, nil), 0o600); err != nil {
		b.Fatal(err)
	}
	ruled := lab.StartPrometheus(b, lab.PrometheusSetup{Targets: []string{target}, Interval: interval, RuleFiles: []string{file}})
	bare := lab.StartPrometheus(b, lab.PrometheusSetup{Targets: []string{target}, Interval: interval})
	time.Sleep(2 * interval)
	ruled.Await(b, fmt.Sprint(`count(count by (consumergroup) (ALERTS{alertname="KafkaPartitionStalled", alertstate="firing"})) == `, stalls/lab.PartitionsPerGroup))

	ruledBefore, bareBefore := cpuSeconds(b, ruled), cpuSeconds(b, bare)
	for b.Loop() {
		time.Sleep(interval)
	}
	scrapes := cpuSeconds(b, bare) - bareBefore
	evaluations := cpuSeconds(b, ruled) - ruledBefore - scrapes
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(evaluations/float64(b.N), "cpu-s/evaluation")
	b.ReportMetric(evaluations/scrapes, "scrapes/evaluation")
}

// frozenScrape serves, for ever, what the exporter says of a mock cluster with that many stalls.
func frozenScrape(b *testing.B, binary string, stalls int) (address string) {
	kafka, err := lab.StartKafka(lab.ThreeBrokers)
	if err != nil {
		b.Fatal(err)
	}
	defer kafka.Close()
	if err := kafka.StageEstate(&lab.Estate{Groups: stalls / lab.PartitionsPerGroup, Topics: 100, Lag: 6}); err != nil {
		b.Fatal(err)
	}
	exporter := lab.StartProgram(b, binary, "--kafka.broker="+kafka.Addr(), "--kafka.always-on=*", "--kafka.stall-after=10s", "--poll.interval=5s", "--web.listen-address=127.0.0.1:0")
	defer exporter.Stop()
	var scrape []byte
	paging := regexp.MustCompile(`(?m)^poisonwatch_kafka_stall_info\{.*cause="down"`)
	lab.Await(b, "the stalls", func() bool {
		time.Sleep(5 * time.Second)
		scrape = lab.Get(b, "http://"+exporter.Addr+"/metrics")
		return len(paging.FindAllIndex(scrape, -1)) == stalls
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(scrape) }))
	b.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func cpuSeconds(b *testing.B, p lab.Prometheus) float64 {
	process, err := procfs.NewProc(p.PID())
	if err != nil {
		b.Fatal(err)
	}
	stat, err := process.Stat()
	if err != nil {
		b.Fatal(err)
	}
	return stat.CPUTime()
}
