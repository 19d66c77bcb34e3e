package recovery

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

var peakMemory = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// peakMegabytes follows a command's resident memory until it ends. The peak that the kernel reports
// after the end would include that of the test, from which the command was forked.
func (p *process) peakMegabytes() (peak int) {
	for {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
		match := peakMemory.FindSubmatch(status)
		if match == nil {
			return peak
		}
		kibibytes, _ := strconv.Atoi(string(match[1]))
		peak = kibibytes * 1024 / 1_000_000
		time.Sleep(10 * time.Millisecond)
	}
}

// Each dead letter has 60 MB, and fits its topics only when compressed.
func hugeDeadLettersStayWithinMemory(w kafkaWorld) {
	const letters = 4
	producer, err := kgo.NewClient(kgo.SeedBrokers(w.kafka.Addr()), kgo.ProducerBatchCompression(kgo.GzipCompression()), kgo.ProducerBatchMaxBytes(64<<20))
	must(w.t, err)
	defer producer.Close()
	value := bytes.Repeat([]byte("a"), 60_000_000)
	for range letters {
		must(w.t, producer.ProduceSync(w.t.Context(), &kgo.Record{Topic: w.dlt, Value: value, Headers: []kgo.RecordHeader{
			{Key: "__connect.errors.topic", Value: []byte(w.topic)},
		}}).FirstErr())
	}
	for _, c := range []struct {
		line, says string
		megabytes  int
	}{
		{"explain --topic=" + w.dlt, "Read all 4 records", 200},
		{w.replay(), "4 records of 4", 200},
		{w.replay() + " --execute", "Sent 4 records", 200},
	} {
		running := w.start(c.line)
		peak := running.peakMegabytes()
		running.exits(0).says(c.says)
		if w.t.Logf("%s: %d MB", c.line, peak); peak == 0 || peak > c.megabytes {
			w.t.Errorf("%s takes %d MB, want at most %d", c.line, peak, c.megabytes)
		}
	}
	equal(w.t, "records sent", w.size(w.topic), letters)
}
