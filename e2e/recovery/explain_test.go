package recovery

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// A block of 60,000 records over three partitions fails on one, and the group commits in none.
func explainNamesOneCulpritForAllPartitions(w kafkaWorld) {
	for partition := range int32(partitions) {
		orders := lab.Orders(1, 21_000)
		if partition == 1 {
			orders[16_000] = lab.MistypedOrder
		}
		w.produce(w.topic, partition, orders...)
	}
	must(w.t, w.kafka.Admin(func(ctx context.Context, admin *kadm.Client) error {
		var commits kadm.Offsets
		for partition := range int32(partitions) {
			commits.Add(kadm.Offset{Topic: w.topic, Partition: partition, At: 1000, LeaderEpoch: -1, Metadata: "1,000 are done"})
		}
		return admin.CommitAllOffsets(ctx, w.group, commits)
	}))

	bystander := w.succeeds("explain --group="+w.group+" --topic="+w.topic, "--partition=2").
		says(`\AThe likely culprit is in another partition of the group, at offset 16000 .* partition 1: field`, "15,000 records lie before it")
	bystander = w.pasted(bystander.find(`poisonwatch explain .*--offset=16000`)).says("15,000 good records", "never has members", "14 bytes of metadata")
	w.pasted(bystander.find(`poisonwatch skip .*`)).says("from 1000 to 16001", "15,?000 look good")
	preview, err := w.kafka.Shell(w.t.Context(), bystander.find(`kafka-consumer-groups.sh .* --dry-run`))
	must(w.t, err)
	equal(w.t, "Kafka's preview has the new commit", strings.Contains(preview, "16001"), true)
}

// Three bad records of two sorts take one skip. The skipped ones do not make a fourth look normal.
func threeBadRecordsAndAFourth(w kafkaWorld) {
	truncated, mistyped := [][]byte{lab.TruncatedOrder}, [][]byte{lab.MistypedOrder}
	w.produce(w.topic, 0, slices.Concat(lab.Orders(0, 303), truncated, lab.Orders(303, 15), mistyped, lab.Orders(318, 20), truncated, lab.Orders(338, 12))...)
	must(w.t, w.kafka.Commit(w.group, w.topic, 0, 300))
	app := w.run(lab.App{Framework: lab.SpringKafkaBatch}, lab.Behaviour{})
	must(w.t, w.kafka.AwaitOwner(w.group))

	explain := w.check().says("(?i)critical", "culprit is the record at offset 303").find(`poisonwatch explain .*--group.*`)
	skip := w.pasted(explain).says("38 good records and 2 other bad records").find(`poisonwatch skip .*--offset=340 .*`)
	must(w.t, app.Stop())
	replay := w.pasted(skip, "--execute").says("the commit is now 341").find(`poisonwatch replay .*`)
	w.pasted(replay, "--execute").says("Sent 38 records")
	app = w.run(lab.App{Framework: lab.SpringKafkaBatch}, lab.Behaviour{})
	awaitHandled(w.t, app, ids(300, 50))
	w.awaitCommit(391)

	w.produce(w.topic, 0, slices.Concat(lab.Orders(350, 2), truncated, lab.Orders(352, 5))...)
	w.check().says("(?i)critical", "culprit is the record at offset 393", "got past 2 records like it")
}

// The records of the first Snappy batch are good, so the cure is the codec.
func explainNamesANewCodec(w kafkaWorld) {
	for _, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.SnappyCompression()} {
		producer, err := kgo.NewClient(kgo.SeedBrokers(w.kafka.Addr()), kgo.ProducerBatchCompression(codec), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ManualFlushing())
		must(w.t, err)
		for _, order := range slices.Repeat(lab.Orders(1, 10), 30) {
			producer.Produce(w.t.Context(), &kgo.Record{Topic: w.topic, Value: order}, nil)
		}
		must(w.t, producer.Flush(w.t.Context()))
		producer.Close()
	}
	must(w.t, w.kafka.Commit(w.group, w.topic, 0, 300))
	w.succeeds("explain --group="+w.group).says(`\AThe likely culprit is at offset 300 .* compressed with snappy`, "add the codec")
	w.succeeds("explain --output=json --group="+w.group).says(`"reason": "new_codec"`, `"ways_past": \[\]`)
}

// Java reads uncommitted records by default, and dies on one that was aborted.
func explainNamesAnAbortedRecord(w kafkaWorld) {
	w.produce(w.topic, 0, lab.Orders(1, 100)...)
	end, err := w.kafka.Transact(w.topic, 0, lab.TruncatedOrder)
	must(w.t, err)
	must(w.t, end(false))
	w.produce(w.topic, 0, lab.Orders(101, 5)...)
	must(w.t, w.kafka.Commit(w.group, w.topic, 0, 100))
	lab.Await(w.t, "the abort's marker", func() bool { return w.size(w.topic) == 107 })
	w.succeeds("explain --group="+w.group).says(`\AThe likely culprit is at offset 100 .* only a read_uncommitted consumer meets it`, "isolation.level=read_committed")
}

// The partitions hold arrays of 20 MB, objects that are 9,000 deep, and strings of 60 MB with escapes.
func explainOfHugeRecordsStaysWithinMemory(w kafkaWorld) {
	producer, err := kgo.NewClient(kgo.SeedBrokers(w.kafka.Addr()), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(64<<20))
	must(w.t, err)
	defer producer.Close()
	for partition, c := range []struct {
		value   string
		records int
	}{
		{"[" + strings.Repeat("1,", 10_000_000) + "1]", 3},
		{strings.Repeat(`{"a":`, 9000) + "1" + strings.Repeat("}", 9000), 300},
		{`{"a": "` + strings.Repeat(strings.Repeat("a", 98)+`\n`, 600_000) + `"}`, 3},
	} {
		for range c.records {
			must(w.t, producer.ProduceSync(w.t.Context(), &kgo.Record{Topic: w.topic, Partition: int32(partition), Value: []byte(c.value)}).FirstErr())
		}
		must(w.t, w.kafka.Commit(w.group, w.topic, int32(partition), int64(c.records*2/3)))
	}
	running := w.start("explain --group=" + w.group)
	peak := running.peakMegabytes()
	running.exits(0).says(`\ANo waiting record stands out`)
	if w.t.Logf("explain takes %d MB", peak); peak == 0 || peak > 200 {
		w.t.Errorf("explain takes %d MB, want at most 200", peak)
	}
}
