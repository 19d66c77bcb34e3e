package scorecard

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

const stalled = "KafkaPartitionStalled"

var (
	javaLoop     = lab.App{Framework: lab.JavaLoop}
	javaLoop848  = lab.App{Framework: lab.JavaLoop, Properties: settings{"group.protocol": "consumer"}}
	batchCommits = lab.App{Framework: lab.JavaLoop, CommitEvery: 1}
	countingSink = lab.App{Framework: lab.JavaLoop, CommitEvery: 100, Properties: settings{"max.poll.records": "1"}}
	// With its default retries, Spring dead-letters only a few records a second.
	quickDeadLetters = lab.App{Framework: lab.SpringKafkaDeadLetters, Properties: settings{
		"app.retries": "0", "spring.kafka.producer.properties.linger.ms": "0",
		"spring.kafka.listener.concurrency": "4",
	}}
)

var kafkaRows = slices.Concat(kafkaPoisonRows, kafkaIncidentRows, kafkaHealthyRows, kafkaClientRows, kafkaConnectRows, flinkRows())

// kafkaPoisonRows have one bad record.
var kafkaPoisonRows = []row{
	{
		name: "kafka-lag-of-6", story: "A Java consumer with `IntegerDeserializer` polls a string at offset 5 for ever. The lag is 6",
		want: page(5, stalled, "offset 5"),
		stage: func(s *scene) {
			s.produce(slices.Concat(lab.Integers(5), [][]byte{lab.BadRecord}, lab.Integers(5))...)
			s.consumer(lab.App{Framework: lab.JavaLoop, RetryForever: true, Properties: settings{
				"value.deserializer": "org.apache.kafka.common.serialization.IntegerDeserializer",
			}}, working).awaitWork()
			s.begin()
		},
	},
	{
		name: "kafka-spring-batch", story: "A Spring batch listener retries for ever. The bad record is at offset 340, behind 40 good ones",
		want: page(5, stalled, "offset 340", `field "amount" is a string`),
		stage: func(s *scene) {
			s.produce(s.orders(300)...)
			consumer := s.consumer(lab.App{Framework: lab.SpringKafkaBatch}, working)
			s.must(s.kafka.AwaitCommit(s.group, s.topic, 0, 300))
			consumer.stop()
			s.produce(slices.Concat(s.orders(40), [][]byte{lab.MistypedOrder}, s.orders(40))...)
			s.consumer(lab.App{Framework: lab.SpringKafkaBatch}, working)
			s.begin()
		},
	},
	{
		name: "kafka-java-dies", story: "A Java loop dies on a truncated record",
		want: page(5, stalled), stage: poisonAfterWarmUp(javaLoop, lab.TruncatedOrder),
	},
	{
		name: "kafka-streams-dies", story: "Streams' default handler shuts down on a field of the wrong type",
		want: page(5, stalled), stage: poisonAfterWarmUp(lab.App{Framework: lab.Streams}, lab.MistypedOrder),
	},
	{
		name: "kafka-streams-protocol-dies", story: "The same with `group.protocol=streams`",
		want:  page(5, stalled),
		stage: poisonAfterWarmUp(lab.App{Framework: lab.Streams, Properties: settings{"group.protocol": "streams"}}, lab.MistypedOrder),
	},
	{
		name: "kafka-connect-dies", story: "A Connect sink's task fails on a truncated record, in a standalone worker",
		want: page(5, stalled), stage: poisonAfterWarmUp(lab.App{Framework: lab.ConnectSink}, lab.TruncatedOrder),
	},
	{
		name: "kafka-librdkafka-dies", story: "A confluent-kafka loop dies. Its commit is one past the bad record",
		want: page(5, stalled), stage: poisonAfterWarmUp(lab.App{Framework: lab.ConfluentKafka}, lab.TruncatedOrder),
	},
	{
		name: "kafka-share-dies", story: "A share group's only member dies on a truncated record",
		want: page(5, stalled), stage: poisonAfterWarmUp(lab.App{Framework: lab.JavaShare}, lab.TruncatedOrder),
	},
	{
		name: "kafka-crash-loop", story: "A Java loop dies, and restarts after 10, 20, 40, 80 and 160 s",
		want: page(5, stalled).lasting(15), stage: poisonCrashLoop(javaLoop),
	},
	{
		name: "kafka-crash-loop-848", story: "The same with `group.protocol=consumer`",
		want: page(5, stalled).lasting(15), stage: poisonCrashLoop(javaLoop848),
	},
	{
		name: "kafka-never-committed", story: "A new group crashes on its first record at every restart, and so never commits",
		want: page(5, stalled),
		stage: func(s *scene) {
			s.produce(append([][]byte{lab.TruncatedOrder}, s.orders(50)...)...)
			first := s.consumer(batchCommits, working)
			first.awaitDeath() // the time that a JVM takes to start is no part of the incident
			s.begin()
			s.crashLoop(first, batchCommits, working)
		},
	},
	{
		name: "kafka-dies-before-restart", story: "A Java loop dies on a bad record, and the exporter restarts a minute later",
		want: page(6, stalled), site: restartSite,
		stage: func(s *scene) {
			s.sleepUntil(exporterRestartAt - time.Minute - warmUp)
			poisonAfterWarmUp(javaLoop, lab.TruncatedOrder)(s)
		},
	},
}

// kafkaIncidentRows need a person, though no single record is at fault.
var kafkaIncidentRows = []row{
	{
		name: "kafka-hangs", story: "A Java loop's dependency hangs, and the broker evicts it after five minutes",
		want: page(10, stalled), stage: hangAfterWarmUp(javaLoop),
	},
	{
		name: "kafka-librdkafka-hangs", story: "The same with confluent-kafka",
		want: page(10, stalled), stage: hangAfterWarmUp(lab.App{Framework: lab.ConfluentKafka}),
	},
	{
		name: "kafka-share-hangs", story: "The same in a share group",
		want: page(10, stalled), stage: hangAfterWarmUp(lab.App{Framework: lab.JavaShare}),
	},
	{
		name: "kafka-hangs-then-restart", story: "A Spring listener hangs and is evicted, and then the exporter restarts. The page must stand",
		want: page(10, stalled).lasting(20), site: restartSite, stage: hangAfterWarmUp(lab.App{Framework: lab.SpringKafka}),
	},
	{
		name: "kafka-counting-sink-hangs", story: "A sink that commits at each 100th record hangs, and 5,000 wait",
		want: page(10, stalled),
		stage: func(s *scene) {
			sink, stopOrders := s.consumer(countingSink, working), s.produceSteadily(5)
			sink.awaitWork()
			s.sleep(warmUp + time.Minute)
			stopOrders()
			sink.behave(hanging)
			s.begin()
			s.produce(s.orders(5000)...)
		},
	},
	{
		name: "kafka-crash-loop-on-good-records", story: "A dependency fails, so a Java loop crashes on good records at every restart",
		want: page(10, stalled),
		stage: func(s *scene) {
			first, _ := s.warmConsumer(batchCommits)
			s.begin()
			first.behave(failing)
			s.crashLoop(first, batchCommits, failing)
		},
	},
	{
		name: "kafka-out-of-range", story: "The commit is 5,000 in a log of 45 records. With `auto.offset.reset=none` every restart crashes",
		want: page(5, stalled),
		stage: func(s *scene) {
			app := lab.App{Framework: lab.JavaLoop, Properties: settings{"auto.offset.reset": "none"}}
			s.produce(s.orders(45)...)
			s.must(s.kafka.Commit(s.group, s.topic, 0, 5000))
			s.produceSteadily(0.2)
			first := s.consumer(app, working)
			first.awaitDeath()
			s.begin()
			s.crashLoop(first, app, working)
		},
	},
	{
		name: "kafka-flood", story: "A bad release makes Spring dead-letter half of 50 records a second",
		want: page(3, "KafkaDeadLetterFlood", "JsonSyntaxException"),
		stage: func(s *scene) {
			const partitions = 4
			for range partitions - 1 {
				s.must(s.kafka.AddPartition(s.topic))
			}
			s.must(s.kafka.CreateTopic(s.topic+"-dlt", partitions, nil))
			s.warmConsumer(quickDeadLetters)
			s.begin()
			s.pace(25, func(n int) {
				var records []*kgo.Record
				for i, good := range s.orders(n) {
					for _, value := range [][]byte{good, lab.MistypedOrder} {
						records = append(records, &kgo.Record{Topic: s.topic, Partition: int32(i % partitions), Value: value})
					}
				}
				s.must(s.kafka.ProduceRecords(records...))
			})
		},
	},
	{
		name: "kafka-payload-changed", story: "A release gives every order a string for its amount. Spring's default handler drops each, and goes on",
		want: ticket(6, "KafkaPayloadChanged", "amount", "committed past them"),
		stage: func(s *scene) {
			_, stopOrders := s.warmConsumer(lab.App{Framework: lab.SpringKafka})
			stopOrders()
			s.begin()
			s.pace(0.2, func(n int) { s.produce(slices.Repeat([][]byte{lab.MistypedOrder}, n)...) })
		},
	},
	{
		name: "kafka-all-failing", story: "Spring dead-letters all of 5 records a second",
		want: page(10, "KafkaAllRecordsFailing"),
		stage: func(s *scene) {
			consumer, _ := s.warmConsumer(quickDeadLetters)
			s.produceSteadily(3)
			s.begin()
			consumer.behave(failing)
		},
	},
	{
		name: "kafka-crawls", story: "A consumer restarts after every few records, with 2,000 waiting",
		want: ticket(10, "KafkaConsumerDelayed"), note: "shortened: the backlog starts 40 minutes old",
		stage: func(s *scene) {
			s.produceBacklog(2000, 40*time.Minute)
			s.begin()
			for {
				app := lab.App{Framework: lab.JavaLoop, CommitEvery: 1, Properties: settings{"max.poll.records": "1"}}
				consumer := s.consumer(app, lab.Behaviour{Work: 5 * time.Second})
				consumer.awaitWork()
				consumer.stop()
				s.sleep(5 * time.Second)
			}
		},
	},
	{
		name: "kafka-stopped", story: "Somebody stops a consumer, and good records pile up",
		want: ticket(20, "KafkaConsumerStopped"),
		stage: func(s *scene) {
			consumer, _ := s.warmConsumer(lab.App{Framework: lab.SpringKafka})
			s.begin()
			consumer.stop()
		},
	},
	{
		name: "kafka-static-member-stopped", story: "The same with a static member, which the broker lists for five more minutes",
		want: ticket(20, "KafkaConsumerStopped"),
		stage: func(s *scene) {
			consumer, _ := s.warmConsumer(lab.App{Framework: lab.JavaLoop, Properties: settings{
				"group.instance.id": "pod-0", "session.timeout.ms": millis(5 * time.Minute),
			}})
			s.begin()
			consumer.stop()
		},
	},
}

// kafkaHealthyRows look like incidents from outside.
var kafkaHealthyRows = []row{
	{
		name: "kafka-rolling-deploys", story: "A Spring listener is replaced by a new instance every two minutes",
		want: nothing(15),
		stage: func(s *scene) {
			old, _ := s.warmConsumer(lab.App{Framework: lab.SpringKafka})
			for s.begin(); ; s.sleep(2 * time.Minute) {
				next := s.consumer(lab.App{Framework: lab.SpringKafka}, working)
				s.sleep(15 * time.Second)
				old.stop()
				old = next
			}
		},
	},
	{
		name: "kafka-slow-committer", story: "A consumer commits every five minutes under steady traffic",
		want: nothing(25),
		stage: func(s *scene) {
			s.begin()
			s.warmConsumer(lab.App{Framework: lab.JavaLoop, Properties: settings{"auto.commit.interval.ms": millis(5 * time.Minute)}})
		},
	},
	{
		name: "kafka-long-batch", story: "A brisk consumer takes 240 s for one batch",
		want: nothing(10),
		stage: func(s *scene) {
			consumer, _ := s.warmConsumer(batchCommits)
			s.longBatch(consumer, func() {})
		},
	},
	{
		name: "kafka-scaled-during-batch", story: "During such a batch, members of a KIP-848 group come and go, and partitions are added",
		want: nothing(10),
		stage: func(s *scene) {
			consumer, _ := s.warmConsumer(javaLoop848)
			s.longBatch(consumer, func() {
				for range 3 {
					extra := s.consumer(javaLoop848, working)
					s.sleep(40 * time.Second)
					extra.stop()
					s.must(s.kafka.AddPartition(s.topic))
					s.sleep(20 * time.Second)
				}
			})
		},
	},
	{
		name: "kafka-counting-sink", story: "A sink commits at each 100th record, and the topic goes quiet with 37 uncommitted",
		want: nothing(22),
		stage: func(s *scene) {
			sink := s.consumer(countingSink, working)
			s.produce(s.orders(100)...)
			sink.awaitWork()
			for range 6 {
				s.produce(s.orders(50)...)
				s.sleep(15 * time.Second)
				s.produce(s.orders(50)...)
				s.sleep(15 * time.Second)
			}
			s.begin()
			s.produce(s.orders(37)...)
		},
	},
	{
		name: "kafka-never-commits", story: "A consumer reads everything, and never commits",
		want: nothing(25),
		stage: func(s *scene) {
			s.begin()
			s.warmConsumer(lab.App{Framework: lab.JavaLoop, Properties: settings{"enable.auto.commit": "false"}})
		},
	},
	{
		name: "kafka-retry-not-due", story: "A bad record waits in Spring's retry topic for its due time, in 30 minutes",
		want: nothing(22),
		stage: func(s *scene) {
			app := lab.App{Framework: lab.SpringKafkaRetryTopics, Properties: settings{"app.retry-delay": millis(30 * time.Minute)}}
			poisonAfterWarmUp(app, lab.TruncatedOrder)(s)
		},
	},
	{
		name: "kafka-dead-lettered-last", story: "Spring dead-letters the last record of a quiet topic, and does not commit past it",
		want: nothing(22),
		stage: func(s *scene) {
			_, stopOrders := s.warmConsumer(lab.App{Framework: lab.SpringKafkaManualAck})
			stopOrders()
			s.begin()
			s.produce(lab.TruncatedOrder)
		},
	},
	{
		name: "kafka-mirrored-group", story: "MirrorMaker's copy of a group stands behind the end of a standby cluster's log",
		want: nothing(20), note: "MirrorMaker is imitated",
		stage: func(s *scene) {
			const checkpoints = "primary.checkpoints.internal"
			s.must(s.kafka.CreateTopic(checkpoints, 1, map[string]string{"cleanup.policy": "compact"}))
			for round := range int64(3) {
				s.produce(s.orders(100)...)
				s.mirrorOffset(checkpoints, 100*round+1)
				s.sleep(time.Minute)
			}
			s.begin()
		},
	},
	{
		name: "kafka-periodic-job", story: "A job reads what has piled up, and exits until its next run",
		want: noPage(25), note: "shortened: it runs every 10 minutes, not every hour",
		stage: func(s *scene) {
			s.produceSteadily(2)
			for s.begin(); ; s.sleep(10 * time.Minute) {
				job := s.consumer(javaLoop, working)
				job.awaitWork()
				s.sleep(20 * time.Second)
				job.stop()
			}
		},
	},
}
