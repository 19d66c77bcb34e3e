package recovery

import (
	"context"
	"encoding/binary"
	"path"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// kafkaWorld is one scenario's part of the shared cluster. Its topic and group are named after the scenario.
type kafkaWorld struct {
	cli
	kafka        *lab.ApacheKafka
	security     *lab.ApacheSecurity
	clients      *lab.Clients
	topic, group string
	dlt          string
}

func TestKafka(t *testing.T) {
	t.Parallel()
	security := lab.NewApacheSecurity(t, "oncall")
	// Event Hubs allows no more metadata than this in a commit, where replay keeps its progress.
	setup := lab.ApacheSetup{Secure: security, Properties: []string{"offset.metadata.max.bytes=1024"}}
	kafka, clients, binary := lab.NewApacheKafka(t, setup), lab.NewClients(t), lab.BuildExporter(t)
	world := func(t *testing.T) kafkaWorld {
		name := path.Base(t.Name())
		w := kafkaWorld{
			cli:   cli{t: t, binary: binary, dir: t.TempDir(), flags: []string{"--kafka.broker=" + kafka.Addr()}},
			kafka: kafka, security: security, clients: clients, topic: name, group: name + "-app", dlt: name + "-dlt",
		}
		w.create(w.topic, nil)
		w.create(w.dlt, nil)
		return w
	}
	sideBySide(t, world,
		springBatchFromPageToDrained, skipCatchesACrashLoop, skipWaitsOrChangesNothing, skipOfTransactions,
		springFloodFromPageToDrained, connectFromPageToDrained, replayKeepsTheRecord, replayWithOverlappingFilters,
		replayKilledAndInterrupted, replayThatCannotSendAll, onlyOneReplayAtATime, missingKafkaPermissions, hugeDeadLettersStayWithinMemory,
		explainNamesOneCulpritForAllPartitions, explainNamesANewCodec, explainNamesAnAbortedRecord, explainOfHugeRecordsStaysWithinMemory,
		threeBadRecordsAndAFourth,
	)
	sideBySide(t, world,
		twoSkipsWithOneFile, editedFiles, aSecondBrokenRecord, aFileIsSentOnce, skipOfTheWrongPartition,
		aPublisherNamesAnotherTopic, sourcesAreKnownOrStay, shareGroupLetters, karafkaLetters,
		aSuspendedReplayResumes, recordsThatFitOnlyCompressed, anOpenTransactionHoldsLettersBack,
		randomTopicReplays, randomSkipsAndFileReplays, failedConnectorsWaysOut, theTicketEndsByReplayOrDismissal, lettersWithoutHeaders,
		upstreamHeadersOnABareLetter, targetsWhoseRetentionCouldDelete, theSkippedFaultFarBack,
	)
	sideBySide(t, world, replayOutlastsABrokerRestart)
	sideBySide(t, world, replayAfterALostTail)
	sideBySide(t, world, skipOfADamagedBatch)
}

const partitions = 3

func (w kafkaWorld) create(topic string, configs map[string]string) {
	w.t.Helper()
	must(w.t, w.kafka.CreateTopic(topic, partitions, configs))
}

func (w kafkaWorld) produce(topic string, partition int32, values ...[]byte) {
	w.t.Helper()
	must(w.t, w.kafka.Produce(topic, partition, values...))
}

func (w kafkaWorld) run(app lab.App, behaviour lab.Behaviour) *lab.RunningApp {
	w.t.Helper()
	app.Broker, app.Group = w.kafka.Addr(), w.group
	if app.Topic == "" {
		app.Topic = w.topic
	}
	running, err := w.clients.Start(app, behaviour)
	must(w.t, err)
	w.t.Cleanup(func() { _ = running.Stop() }) // the scenario may have stopped it
	return running
}

// springLetters writes dead letters for the orders with these IDs, spread over the partitions, as Spring Kafka would.
func (w kafkaWorld) springLetters(source, class string, orders []int) {
	w.t.Helper()
	var letters []*kgo.Record
	for _, id := range orders {
		partition := int32(id % partitions)
		letters = append(letters, &kgo.Record{Topic: w.dlt, Partition: partition, Value: lab.Order(id), Headers: []kgo.RecordHeader{
			{Key: "kafka_dlt-original-topic", Value: []byte(source)},
			{Key: "kafka_dlt-original-partition", Value: binary.BigEndian.AppendUint32(nil, uint32(partition))},
			{Key: "kafka_dlt-original-offset", Value: binary.BigEndian.AppendUint64(nil, uint64(id))},
			{Key: "kafka_dlt-original-consumer-group", Value: []byte(w.group)},
			{Key: "kafka_dlt-exception-cause-fqcn", Value: []byte(class)},
		}})
	}
	must(w.t, w.kafka.ProduceRecords(letters...))
}

// size is the number of offsets in a topic, or -1 while the broker does not say.
func (w kafkaWorld) size(topic string) (total int) {
	err := w.kafka.Admin(func(ctx context.Context, admin *kadm.Client) error {
		ends, err := admin.ListEndOffsets(ctx, topic)
		ends.Each(func(end kadm.ListedOffset) { total += int(end.Offset) })
		if err != nil {
			return err
		}
		return ends.Error()
	})
	if err != nil {
		return -1
	}
	return total
}

func (w kafkaWorld) awaitSize(topic string, atLeast int) {
	w.t.Helper()
	lab.Await(w.t, "records in "+topic, func() bool { return w.size(topic) >= atLeast })
}

// records reads a whole topic that has no transactions.
func (w kafkaWorld) records(topic string) (all []*kgo.Record) {
	w.t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(w.kafka.Addr()), kgo.ConsumeTopics(topic))
	must(w.t, err)
	defer client.Close()
	for size := w.size(topic); len(all) < size; {
		fetches := client.PollFetches(w.t.Context())
		must(w.t, fetches.Err())
		all = append(all, fetches.Records()...)
	}
	return all
}

func (w kafkaWorld) orders(topic string) (all []int) {
	w.t.Helper()
	for _, record := range w.records(topic) {
		all = append(all, orderID(w.t, record.Value))
	}
	return all
}

// commits returns the group's commit in each partition of the topic that has one.
func (w kafkaWorld) commits() map[int32]int64 {
	w.t.Helper()
	commits := map[int32]int64{}
	must(w.t, w.kafka.Admin(func(ctx context.Context, admin *kadm.Client) error {
		offsets, err := admin.FetchOffsets(ctx, w.group)
		offsets.Each(func(o kadm.OffsetResponse) { commits[o.Partition] = o.At })
		return err
	}))
	return commits
}

func (w kafkaWorld) awaitCommit(offset int64) {
	w.t.Helper()
	lab.Await(w.t, "the group's commit", func() bool { return w.commits()[0] == offset })
}

// check runs check with a short threshold, for this scenario's group and topics alone.
func (w kafkaWorld) check() *process {
	w.t.Helper()
	p := w.start("check --watch=5s --kafka.stall-after=2s --kafka.groups.include=" + w.group + " --kafka.topics.include=" + w.topic + "*")
	_ = p.cmd.Wait() // its findings decide the exit code
	return p
}
