package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

func TestAHundredRequestsForTenThousandFindingsNeedLittleMoreThanOne(t *testing.T) {
	t.Parallel()
	kafka, err := lab.StartKafka()
	if err != nil {
		t.Fatal(err)
	}
	defer kafka.Close()
	estate := &lab.Estate{Groups: 500, Topics: 50, Lag: 3}
	if err := kafka.StageEstate(estate); err != nil {
		t.Fatal(err)
	}
	// The memory is that of the real program, also where this test runs under the race detector.
	s := server{lab.StartProgram(t, lab.BuildExporter(t),
		"--kafka.broker="+kafka.Addr(), "--kafka.always-on=*", "--poll.interval=2s", "--kafka.stall-after=4s", "--web.listen-address=127.0.0.1:0"), t}
	// Each answer is read whole and parsed only once: the server gives up on a client that parses for minutes while it reads.
	const stalled = "poisonwatch_kafka_partition_stalled"
	var text string
	lab.Await(t, "all partitions to stall", func() bool {
		_, text = s.get(http.DefaultClient, "http://"+s.Addr+"/metrics")
		ones := 0
		for line := range strings.Lines(text) {
			if strings.HasPrefix(line, stalled+"{") && strings.HasSuffix(line, " 1\n") {
				ones++
			}
		}
		return ones == estate.Groups*lab.PartitionsPerGroup
	})
	// Parsing the answer also shows that a metric that is written in many blocks has one header.
	metrics, err := lab.ParseMetrics(strings.NewReader(text))
	if s.must(err); metrics.Sum(stalled) != float64(estate.Groups*lab.PartitionsPerGroup) {
		t.Fatalf("%v partitions are stalled", metrics.Sum(stalled))
	}

	paths, sizes := []string{"/metrics", "/", "/api/v1/findings"}, map[string]int{}
	for _, path := range paths {
		_, body := s.get(http.DefaultClient, "http://"+s.Addr+path)
		if sizes[path] = len(body); !strings.Contains(body, "group-10") {
			t.Fatalf("%s names no stalled group", path)
		}
	}
	afterOne := s.PeakMemory(t)
	var requests errgroup.Group
	for i := range 100 {
		// An answer's memory is taken before its first bytes are sent, so most clients can spare the machine and leave early.
		path := paths[i%len(paths)]
		wanted := sizes[path] / 2
		if i >= 2*len(paths) {
			wanted = min(wanted, 64<<10)
		}
		requests.Go(func() error { return download("http://"+s.Addr+path, i%2 == 0, wanted) })
	}
	s.must(requests.Wait())
	afterAll := s.PeakMemory(t)
	if t.Logf("the peak is %d MB after one request of each kind, and %d MB after a hundred at once", afterOne/1e6, afterAll/1e6); afterAll >= 3*afterOne {
		t.Error("that is three times as much, or more")
	}
}

func download(url string, compressed bool, leastBytes int) error {
	client := &http.Client{Transport: &http.Transport{DisableCompression: !compressed, DisableKeepAlives: true}}
	resp, err := client.Get(url)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if size, err := io.CopyN(io.Discard, resp.Body, int64(leastBytes)); err != nil || resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s, with %d bytes (reading: %w)", url, resp.Status, size, err)
	}
	return nil
}
