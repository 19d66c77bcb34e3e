//go:build unix

package watch_test

import (
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// The exporter runs as a process of its own here, so that its peak memory is not the broker's.
func TestKafkaHugeDeadLettersAreCountedInBoundedMemory(t *testing.T) {
	t.Parallel()
	w := watchKafka(t, kfake.BrokerConfigs(map[string]string{"message.max.bytes": "61000000"}))
	w.topic("orders.DLT", 1)
	exporter, url := w.startExporter()
	w.awaitDeadLetters(url, 0)
	// Writing this much can hold the mock broker up for longer than the exporter waits for an answer, so the two take turns.
	var written float64
	writeThenCount := func(records float64, write func()) {
		w.must(exporter.Signal(syscall.SIGSTOP))
		write()
		w.must(exporter.Signal(syscall.SIGCONT))
		written += records
		w.awaitDeadLetters(url, written)
	}
	for _, codec := range []kgo.CompressionCodec{kgo.ZstdCompression(), kgo.GzipCompression(), kgo.Lz4Compression(), kgo.SnappyCompression(), kgo.NoCompression()} {
		writeThenCount(3, func() { w.compressed("orders.DLT", codec, 3, 60_000_000, 61_000_000) })
	}
	writeThenCount(1, func() {
		manyHeaders := &kgo.Record{Topic: "orders.DLT", Headers: make([]kgo.RecordHeader, 1_000_000)}
		w.must(w.client(kgo.ProducerBatchMaxBytes(16<<20)).ProduceSync(t.Context(), manyHeaders).FirstErr())
	})
	w.want(16, "kafka_dead_letters_total")
	w.want(0, "kafka_dead_letters_approximate")

	peak := exporter.PeakMemory(t)
	if t.Logf("peak memory %d MB", peak/1e6); peak > 200e6 {
		t.Error("that is over 200 MB")
	}
}
