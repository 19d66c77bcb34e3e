package recovery

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

func recordHeaders(pairs ...string) (all []kgo.RecordHeader) {
	for pair := range slices.Chunk(pairs, 2) {
		all = append(all, kgo.RecordHeader{Key: pair[0], Value: []byte(pair[1])})
	}
	return all
}

// failedAt returns the headers with which most frameworks name a record of partition 2.
func failedAt(prefix, topic string, offset int, more ...string) []kgo.RecordHeader {
	return append(recordHeaders(prefix+"topic", topic, prefix+"partition", "2", prefix+"offset", strconv.Itoa(offset)), recordHeaders(more...)...)
}

const connectHeaders = "__connect.errors."

func (w kafkaWorld) deadLetter(letters ...*kgo.Record) {
	w.t.Helper()
	for _, letter := range letters {
		letter.Topic = w.dlt
	}
	must(w.t, w.kafka.ProduceRecords(letters...))
}

// Spring dead-letters an order that came with the header of another topic.
func aPublisherNamesAnotherTopic(w kafkaWorld) {
	payouts := w.topic + "-payouts"
	w.create(payouts, nil)
	app := w.run(lab.App{Framework: lab.SpringKafkaDeadLetters, Properties: map[string]string{"app.retries": "0"}}, lab.Behaviour{Fail: true})
	must(w.t, w.kafka.AwaitOwner(w.group))
	must(w.t, w.kafka.ProduceRecords(&kgo.Record{Topic: w.topic, Partition: 1, Value: lab.Order(7), Headers: recordHeaders("kafka_dlt-original-topic", payouts)}))
	w.awaitSize(w.dlt, 1)
	must(w.t, app.Behave(lab.Behaviour{}))
	w.succeeds(w.replay(), "--execute").says("Sent 1 record", "No other group")
	awaitHandled(w.t, app, []int{7})
	equal(w.t, "the payouts", w.size(payouts), 0)
}

// The dead-letter topic is named after the orders, and invoices fail into it too.
func sourcesAreKnownOrStay(w kafkaWorld) {
	invoices, payouts := w.topic+"-invoices", w.topic+"-payouts"
	w.create(invoices, nil)
	w.create(payouts, nil)
	w.produce(invoices, 2, lab.Orders(0, 6000)...)
	w.produce(payouts, 2, lab.Order(9000))
	upstream := recordHeaders("kafka_dlt-original-topic", w.topic, "kafka_dlt-exception-fqcn", timeOut)
	w.deadLetter(
		&kgo.Record{Value: lab.Order(9001), Headers: failedAt(connectHeaders, payouts, 0)},  // another record lies there
		&kgo.Record{Value: lab.Order(9002), Headers: failedAt(connectHeaders, invoices, 1)}, // and there
		&kgo.Record{Value: lab.Order(9003), Headers: failedAt(connectHeaders, w.topic, 77)},
		&kgo.Record{Value: lab.Order(5999), Headers: append(upstream, failedAt(connectHeaders, invoices, 5999)...)},
		&kgo.Record{Value: lab.Order(2), Headers: failedAt(connectHeaders, invoices, 2)},
	)
	printed := w.succeeds("explain --topic=" + w.dlt).find(`replay .*=` + payouts)
	cli{t: w.t, binary: w.binary, dir: w.dir}.fails(printed, "--execute").says("Sent 0 records", "1 record could not be sent")
	w.fails(w.replay(), "--execute").says("Sent 3 records", "2 records could not be sent", "only a header names its target").saysNo("SocketTimeout")
	accountFor(w.t, w.orders(w.topic), []int{9003}, 0)
	accountFor(w.t, w.orders(invoices)[6000:], []int{2, 5999}, 0)
	accountFor(w.t, w.orders(payouts), []int{9000}, 0)

	w.succeeds(w.replay(), "--execute", "--source="+invoices).says("Warning: only a header says that 1 record failed in", "Sent 1 record")
	accountFor(w.t, w.orders(invoices)[6000:], []int{2, 5999, 9002}, 0)
	w.succeeds(w.replay(), "--execute", "--force").says("Accepted with --force: only a header", "Sent 1 record")
	accountFor(w.t, w.orders(payouts), []int{9000, 9001}, 0)
}

// The broker's dead letters for a share group have no headers of the record, and by default no key or value.
func shareGroupLetters(w kafkaWorld) {
	const share = "__dlq.errors."
	payouts := w.topic + "-payouts"
	w.create(payouts, nil)
	w.produce(payouts, 2, lab.Order(9))
	for id := range 2 {
		must(w.t, w.kafka.ProduceRecords(&kgo.Record{Topic: w.topic, Partition: 2, Key: []byte("k"), Value: lab.Order(id), Headers: recordHeaders("trace", "t")}))
	}
	w.deadLetter(
		&kgo.Record{Headers: failedAt(share, w.topic, 50)}, // which the log does not have
		&kgo.Record{Headers: failedAt(share, payouts, 0)},
		&kgo.Record{Headers: failedAt(share, w.topic, 0)},
		&kgo.Record{Key: []byte("k"), Value: lab.Order(1), Headers: failedAt(share, w.topic, 1)},
	)
	w.fails(w.replay(), "--execute").says("Sent 2 records", "it lacks the key or the value", "only a header")
	w.fails(w.replay(), "--execute", "--force", "--source="+w.topic).says("Sent 0 records")
	accountFor(w.t, w.orders(w.topic)[2:], ids(0, 2), 0)
	for _, record := range w.records(w.topic)[2:] {
		equal(w.t, "the key and headers", []any{string(record.Key), record.Headers}, []any{"k", recordHeaders("trace", "t", "poisonwatch-replays", "1")})
	}
	accountFor(w.t, w.orders(payouts), []int{9}, 0)
}

// Before 2.5, Karafka gives a dead letter the number of its partition as the key.
func karafkaLetters(w kafkaWorld) {
	must(w.t, w.kafka.ProduceRecords(&kgo.Record{Topic: w.topic, Partition: 2, Key: []byte("from the log"), Value: lab.Order(3)}))
	letter := func(id, offset int, more ...string) *kgo.Record {
		return &kgo.Record{Key: []byte("2"), Value: lab.Order(id), Headers: failedAt("original_", w.topic, offset, append(more, "original_attempts", "3")...)}
	}
	w.deadLetter(letter(1, 70, "original_key", "customer-9"), letter(2, 71, "original_key", ""), letter(3, 0))
	w.succeeds(w.replay(), "--execute")
	keys := map[int][]byte{}
	for _, record := range w.records(w.topic)[1:] {
		keys[orderID(w.t, record.Value)] = record.Key
	}
	equal(w.t, "the keys", keys, map[int][]byte{1: []byte("customer-9"), 2: nil, 3: []byte("from the log")})
}

// Connect's default dead letters are bare copies. The topic is named after a connector that reads orders and refunds.
func lettersWithoutHeaders(w kafkaWorld) {
	refunds := w.topic + "-refunds"
	w.dlt, w.group = "dlq-"+w.topic+"Sink", "connect-"+w.topic+"Sink"
	w.create(refunds, nil)
	w.create(w.dlt, nil)
	w.produce(w.topic, 2, lab.Orders(0, 100)...)
	w.produce(refunds, 1, lab.Orders(99, 50)...) // order 99 is in both
	must(w.t, w.kafka.Commit(w.group, w.topic, 2, 100))
	must(w.t, w.kafka.Commit(w.group, refunds, 1, 50))
	w.produce(w.dlt, 0, append(lab.Orders(90, 20), lab.Order(777))...)

	w.succeeds(w.replay(), "--execute", "--source="+refunds).says("Sent 10 records")
	w.fails(w.replay(), "--execute").says("Sent 9 records", "2 records could not be sent", "origin is unknown")
	sent := func(topic string, partition int32, before int64) (orders []int) {
		for _, record := range w.records(topic) {
			if record.Partition != partition || record.Offset >= before {
				equal(w.t, "the partition", record.Partition, partition)
				orders = append(orders, orderID(w.t, record.Value))
			}
		}
		return orders
	}
	accountFor(w.t, sent(w.topic, 2, 100), ids(90, 9), 0)
	accountFor(w.t, sent(refunds, 1, 50), ids(100, 10), 0)
}

// An order failed upstream, was forwarded with those headers, and has failed again in a sink that writes none.
func upstreamHeadersOnABareLetter(w kafkaWorld) {
	upstream := w.topic + "-upstream"
	w.create(upstream, nil)
	w.produce(upstream, 2, lab.Order(1))
	must(w.t, w.kafka.ProduceRecords(&kgo.Record{Topic: w.topic, Partition: 1, Value: lab.Order(1), Headers: failedAt(connectHeaders, upstream, 0)}))
	w.deadLetter(&kgo.Record{Value: lab.Order(1), Headers: failedAt(connectHeaders, upstream, 0)})
	must(w.t, w.kafka.Commit("redriver", w.dlt, 0, 1))
	w.succeeds(w.replay(), "--execute").says("Sent 1 record", `may have handled some of the records already: "redriver"`)
	equal(w.t, "the orders, here and upstream", [][]int{w.orders(w.topic), w.orders(upstream)}, [][]int{{1, 1}, {1}})

	w.dlt = w.topic + "-retry-1000"
	w.create(w.dlt, nil)
	w.springLetters(w.topic, timeOut, ids(5, 3))
	w.fails(w.replay(), "--execute", "--source="+w.topic).says("nothing was changed", "retry topic")
}

// The group of the first target is stopped, with 30 records of 10 kB unread.
func targetsWhoseRetentionCouldDelete(w kafkaWorld) {
	small, brief := w.topic+"-small", w.topic+"-brief"
	w.create(small, map[string]string{"retention.bytes": "1100000"})
	w.create(brief, map[string]string{"retention.ms": "600000"})
	heavy := func(id int) []byte {
		noise := make([]byte, 5000)
		_, _ = rand.Read(noise)
		return fmt.Appendf(nil, `{"id":%d,"note":"%x"}`, id, noise)
	}
	must(w.t, w.kafka.Commit(w.group, small, 2, 0))
	for id := range 30 {
		w.produce(small, 2, heavy(id))
	}
	for id := range 50 {
		w.deadLetter(&kgo.Record{Value: heavy(100 + id), Headers: failedAt(connectHeaders, small, id)})
	}
	w.springLetters(brief, timeOut, ids(200, 3))
	w.pairWith(small, brief)
	w.fails(w.replay(), "--execute", "--source="+small).says("nothing was changed", "keeps 1.1 MB in a partition")
	w.fails(w.replay(), "--execute", "--source="+brief).says("nothing was changed", "deletes records after 10m")
	must(w.t, w.kafka.Commit(w.group, small, 2, 30))
	w.succeeds(w.replay(), "--execute", "--source="+small).says("Sent 50 records")
	accountFor(w.t, w.orders(small), append(ids(0, 30), ids(100, 50)...), 0)
}
