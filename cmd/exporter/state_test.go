package main

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

func TestAFolderThatCannotBeWrittenStopsNothing(t *testing.T) {
	t.Parallel()
	k, inTheWay := kafkaToServe(t), filepath.Join(t.TempDir(), "data")
	writeSettings(t, inTheWay, "a file where the folder should be")
	s := startServer(t, "--kafka.broker="+k.Addr(), "--poll.interval=1s", "--storage.path="+inTheWay+"/")
	s.await(1, "source_up")
	s.await(0, "source_state_saved")
	if _, page := s.get(http.DefaultClient, "http://"+s.Addr); !strings.Contains(page, "The state is not saved") || !strings.Contains(page, "not a directory") {
		t.Errorf("the page does not say why:\n%s", page)
	}
	s.must(os.Remove(inTheWay))
	s.await(1, "source_state_saved")
}

func TestAReloadThatReplacesASourceKeepsItsPage(t *testing.T) {
	t.Parallel()
	k, file := kafkaToServe(t), filepath.Join(t.TempDir(), "poisonwatch.yml")
	if _, err := k.StagePoison("billing", "orders"); err != nil {
		t.Fatal(err)
	}
	const settings = "poll_interval: 1s\nkafka: [{name: k, brokers: [%q], stall_after: 2s, detail: %s}]"
	writeSettings(t, file, settings, k.Addr(), "partition")
	s := startServer(t, "--config.file="+file)
	s.await(1, "finding_open", "finding", "KafkaPartitionStalled")

	k.Down(0)
	writeSettings(t, file, settings, k.Addr(), "topic")
	s.must(s.Signal(syscall.SIGHUP))
	lab.Await(t, "the new source", func() bool { return strings.Contains(string(s.Log()), "Read the saved state") })
	s.await(0, "source_up")
	s.await(1, "finding_open", "finding", "KafkaPartitionStalled")
}

func TestCheckStoresNothing(t *testing.T) {
	t.Parallel()
	check := exec.Command("poisonwatch", "check", "--kafka.broker="+kafkaToServe(t).Addr(), "--poll.interval=1s", "--watch=2s")
	check.Dir = t.TempDir()
	out, err := check.CombinedOutput()
	if files, _ := os.ReadDir(check.Dir); err != nil || len(files) > 0 {
		t.Errorf("check ended with %v, and left %v:\n%s", err, files, out)
	}
}
