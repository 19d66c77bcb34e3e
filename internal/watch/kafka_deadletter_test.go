package watch_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/watch"
)

func TestKafkaDeadLettersAreExact(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.topic("orders", 1, lab.Integers(4)...)
	w.topic("orders.DLT", 1, lab.Integers(4)...)
	w.topic("orders-retry-0", 1)
	w.poll()
	w.want(0, "kafka_dead_letters_total")
	w.want(1, "kafka_dead_letter_source_info", "topic", "orders.DLT", "source_topic", "orders")

	w.must(w.Produce("orders", 0, lab.Integers(7)...))
	w.must(w.DeadLetters("orders.DLT", "orders", "a.BadDate", 3))
	w.transact("orders.DLT", true, lab.BadRecord)
	w.transact("orders.DLT", false, lab.BadRecord, lab.BadRecord)
	w.poll()
	w.want(4, "kafka_dead_letters_total")
	w.want(3, "kafka_dead_letter_exceptions_total", "exception", "a.BadDate")
	w.want(7, "kafka_source_records_total", "topic", "orders")
	if text := w.text().String() + w.logged.String(); strings.Contains(text, string(lab.BadRecord)) {
		t.Errorf("a payload or an exception's message got out:\n%s", text)
	}

	w.must(w.Recreate("orders.DLT", 1))
	w.must(w.AddPartition("orders.DLT"))
	w.must(w.Produce("orders.DLT", 1, lab.Integers(20)...))
	w.topic("later-dlq", 1, lab.Integers(5000)...)
	w.poll()
	w.want(24, "kafka_dead_letters_total", "topic", "orders.DLT")
	w.want(0, "kafka_dead_letters_approximate", "topic", "orders.DLT")
	w.want(5000, "kafka_dead_letters_total", "topic", "later-dlq")
	w.want(0, "kafka_dead_letters_approximate", "topic", "later-dlq")
}

func TestKafkaDeadLettersInMorePartitionsThanFetches(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	const partitions = maxFetches + 50
	w.must(w.CreateTopic("wide-dlq", partitions, nil))
	w.poll()
	var records []*kgo.Record
	for partition := range int32(partitions) {
		records = append(records, &kgo.Record{Topic: "wide-dlq", Partition: partition, Value: fmt.Append(nil, partition)})
	}
	w.must(w.ProduceRecords(records...))
	w.poll()
	w.want(partitions, "kafka_dead_letters_total")
	w.want(0, "kafka_dead_letters_approximate")
}

// compressed writes n zero-filled values, which take next to no room on the wire, in batches of up to batchBytes.
func (w *kafkaWatch) compressed(topic string, codec kgo.CompressionCodec, n, size int, batchBytes int32) {
	w.Helper()
	client, err := kgo.NewClient(slices.Concat(w.ClientOptions, []kgo.Opt{
		kgo.DefaultProduceTopic(topic), kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(batchBytes),
	})...)
	w.must(err)
	defer client.Close()
	value, records := make([]byte, size), make([]*kgo.Record, n)
	for i := range records {
		records[i] = kgo.SliceRecord(value)
	}
	w.must(client.ProduceSync(w.Context(), records...).FirstErr())
}

func TestKafkaCompressedDeadLetters(t *testing.T) {
	watch.BoundDeadLettersOnlyBySize(t)
	w := watchKafka(t)
	w.topic("orders.DLT", 1)
	w.poll()
	for _, codec := range []kgo.CompressionCodec{kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		w.compressed("orders.DLT", codec, 20, 100_000, 1<<20)
	}
	w.poll()
	w.want(80, "kafka_dead_letters_total")
	w.want(0, "kafka_dead_letters_approximate")

	w.compressed("orders.DLT", kgo.ZstdCompression(), 1000, 100_000, 1<<20) // one small answer, but more than the budget
	w.poll()
	w.want(1080, "kafka_dead_letters_total")
	w.want(0, "kafka_dead_letters_approximate")
}

func TestKafkaBatchThatIsTooLargeToDecompress(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.topic("orders.DLT", 1)
	w.poll()
	w.compressed("orders.DLT", kgo.ZstdCompression(), 1, 65<<20, 80<<20)
	w.poll()
	w.poll()
	w.want(1, "kafka_dead_letters_total")
	w.want(1, "source_complete")
	w.wantLogged("over 64 MiB once decompressed", 1)
}

// startExporter runs the real program on the cluster, and returns it with the address of its metrics.
func (w *kafkaWatch) startExporter() (*lab.Program, string) {
	port, err := lab.FreePort()
	w.must(err)
	listen := "127.0.0.1:" + port
	return lab.StartProgram(w, lab.BuildExporter(w), "--kafka.broker="+w.Addr(), "--poll.interval=1s", "--web.listen-address="+listen), "http://" + listen + "/metrics"
}

func (w *kafkaWatch) awaitDeadLetters(url string, atLeast float64) {
	lab.Await(w, fmt.Sprint(atLeast, " dead letters"), func() bool {
		w.last, _ = lab.Scrape(w.Context(), url)
		got := w.series("kafka_dead_letters_total")
		return len(got) == 1 && float64(got[0].Value) >= atLeast
	})
}

// The flood's dead letters are Connect's, so the first has the timestamp of a record that had waited for ten minutes.
func TestAFloodsCommandsLeaveOlderDeadLettersOut(t *testing.T) {
	t.Parallel()
	w := watchKafka(t)
	w.topic("orders.DLT", 1)
	w.produceAged("orders.DLT", slices.Repeat([]time.Duration{time.Hour}, 300)...)
	w.poll()
	w.poll()
	first := w.produceAged("orders.DLT", append([]time.Duration{10 * time.Minute}, make([]time.Duration, 1499)...)...)
	w.poll()
	w.must(w.Produce("orders.DLT", 0, lab.Integers(20_000)...))
	w.poll()
	flood, want := w.finding("KafkaDeadLetterFlood"), "--since="+time.Unix(int64(first), 0).UTC().Format(time.RFC3339)
	for _, command := range [][]string{flood.Command, flood.WayOut[1].Command} {
		if got := strings.Join(command, " "); !strings.HasSuffix(got, "--topic=orders.DLT "+want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
