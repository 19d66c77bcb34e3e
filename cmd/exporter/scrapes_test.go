package main

import (
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"

	"github.com/poisonwatch/poisonwatch/internal/lab"
)

func TestAHundredScrapesShareOneAnswer(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it reads the peak memory from /proc")
	}
	t.Parallel()
	kafka, err := lab.StartKafka()
	if err != nil {
		t.Fatal(err)
	}
	defer kafka.Close()
	estate := &lab.Estate{Groups: 1000, Topics: 100, Lag: 3}
	if err := kafka.StageEstate(estate); err != nil {
		t.Fatal(err)
	}
	s := startServer(t, "--kafka.broker="+kafka.Addr())
	// Parsing the answer also shows that a metric that is written in many blocks has one header.
	s.await(float64(3*estate.Groups*lab.PartitionsPerGroup), "kafka_lag_records")
	peak := func() uint64 {
		process, err := procfs.NewProc(s.PID())
		s.must(err)
		status, err := process.NewStatus()
		s.must(err)
		return status.VmHWM
	}
	afterOne := peak()

	var scrapes errgroup.Group
	for i := range 100 {
		client := &http.Client{Transport: &http.Transport{DisableCompression: i%2 == 0, DisableKeepAlives: true}}
		scrapes.Go(func() error {
			resp, err := client.Get("http://" + s.Addr + "/metrics")
			if err != nil {
				return err
			}
			defer resp.Body.Close()
			body, err := io.ReadAll(resp.Body)
			if err == nil && !strings.Contains(string(body), `consumergroup="group-999"`) {
				err = fmt.Errorf("%s, with %d bytes", resp.Status, len(body))
			}
			return err
		})
	}
	s.must(scrapes.Wait())
	if afterAll := peak(); afterAll > 2*afterOne {
		t.Errorf("the peak memory is %d bytes after one scrape, and %d after a hundred at once", afterOne, afterAll)
	}
}
