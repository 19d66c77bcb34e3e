package collectors

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/poisonwatch/poisonwatch/internal/lab"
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
	t.Parallel()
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
