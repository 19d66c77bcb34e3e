package scorecard

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

var (
	kafkaJS     = lab.App{Framework: lab.KafkaJS}
	kafkaPython = lab.App{Framework: lab.KafkaPython}
	flink       = lab.App{Framework: lab.Flink}

	// orderWithoutCurrency is unusual, and every application handles it.
	orderWithoutCurrency = []byte(`{"id":0,"amount":12,"customer":"c-1"}`)
)

// kafkaClientRows are consumers as people write them.
var kafkaClientRows = []row{
	{
		name: "kafka-js-poison", story: "KafkaJS throws on a truncated record, and restarts itself for ever",
		want: page(5, stalled, "The culprit is").lasting(10), stage: poisonAfterWarmUp(kafkaJS, lab.TruncatedOrder),
	},
	{
		name: "kafka-js-release", story: "A release gives KafkaJS 500 records with a string for a number",
		want: page(5, stalled, "Roll the producer back"),
		stage: func(s *scene) {
			_, stopOrders := s.warmConsumer(kafkaJS)
			stopOrders()
			s.begin()
			s.produce(slices.Repeat([][]byte{lab.MistypedOrder}, 500)...)
		},
	},
	{
		name: "kafka-js-hangs", story: "KafkaJS hangs, sends no heartbeats, and is dropped after 30 s, just like a process that was killed",
		want: ticket(20, "KafkaConsumerStopped"), stage: hangAfterWarmUp(kafkaJS),
	},
	{
		name: "kafka-js-one-short", story: "KafkaJS commits each record's own offset, so its lag is never 0. The topic goes quiet, twice",
		want: nothing(22),
		stage: func(s *scene) {
			_, stopOrders := s.warmConsumer(lab.App{Framework: lab.KafkaJS, CommitsOneShort: true})
			stopOrders()
			s.begin()
			s.sleep(11 * time.Minute)
			s.produce(s.orders(5)...)
		},
	},
	{
		name: "kafka-js-stopped-at-unusual", story: "KafkaJS is stopped in a backlog, about 100 records before one that lacks a field",
		want: ticket(20, "KafkaConsumerStopped"),
		stage: func(s *scene) {
			consumer := s.consumerAfter(1000, kafkaJS)
			consumer.behave(lab.Behaviour{Work: time.Second})
			s.produce(slices.Concat(s.orders(110), [][]byte{orderWithoutCurrency}, s.orders(50))...)
			s.sleep(10 * time.Second)
			s.begin()
			consumer.stop()
		},
	},
	{
		name: "kafka-python-dies", story: "kafka-python dies on a truncated record",
		want: page(5, stalled, "The culprit is"), stage: poisonAfterWarmUp(kafkaPython, lab.TruncatedOrder),
	},
	{
		name: "kafka-python-hangs", story: "kafka-python's dependency hangs, and it leaves after five minutes",
		want: page(10, stalled), stage: hangAfterWarmUp(kafkaPython),
	},
	{
		name: "kafka-python-one-short-hangs", story: "The same, though it commits one short",
		want: page(10, stalled), stage: hangAfterWarmUp(lab.App{Framework: lab.KafkaPython, CommitsOneShort: true}),
	},
	{
		name: "kafka-python-second-bad-record", story: "kafka-python dies on a truncated record, which is skipped. Seven minutes later comes another",
		want: page(5, stalled, "offset 391"), note: "the test moves the commit, as `skip` does",
		stage: func(s *scene) {
			first := s.consumerAfter(300, kafkaPython)
			s.produce(append([][]byte{lab.TruncatedOrder}, s.orders(20)...)...)
			first.awaitDeath()
			s.sleep(time.Minute)
			s.must(s.kafka.Commit(s.group, s.topic, 0, 301))
			s.consumer(kafkaPython, working)
			for range 14 {
				s.produce(s.orders(5)...)
				s.sleep(30 * time.Second)
			}
			s.begin()
			s.produce(append([][]byte{lab.TruncatedOrder}, s.orders(20)...)...)
		},
	},
	{
		name: "kafka-python-slow-at-unusual", story: "kafka-python takes 240 s for a batch in which the 100th record lacks a field",
		want: nothing(10),
		stage: func(s *scene) {
			s.longBatch(s.consumerAfter(1000, kafkaPython), func() {
				s.produce(slices.Concat(s.orders(99), [][]byte{orderWithoutCurrency}, s.orders(50))...)
			})
		},
	},
	{
		name: "kafka-group-for-each-pod", story: "Each pod of a kafka-python application has a group of its own, and the pod is replaced twice",
		want: nothing(12),
		stage: func(s *scene) {
			name := s.group
			s.group = name + "-5d9f8b6c5-bxkqz"
			pod, _ := s.warmConsumer(kafkaPython)
			s.begin()
			for _, suffix := range []string{"-7c6b9d4f8-x2x4k", "-7c6b9d4f8-m9wzt"} {
				pod.stop()
				s.group = name + suffix
				pod = s.consumer(kafkaPython, working)
				s.sleep(3 * time.Minute)
			}
		},
	},
	{
		name: "kafka-dead-letters-circle", story: "Spring dead-letters three records, and a reader sends them back to their topic every two seconds",
		want: noPage(10), note: "the reader is written with franz-go",
		stage: func(s *scene) {
			s.must(s.kafka.CreateTopic(s.topic+"-dlt", 1, nil))
			s.consumerAfter(100, quickDeadLetters)
			reader := s.groupReader(s.topic + "-dlt")
			s.sleep(time.Minute)
			s.begin()
			s.produce(lab.MistypedOrder, lab.TruncatedOrder, lab.TruncatedOrder[:20])
			for ; ; s.sleep(2 * time.Second) {
				reader.PollFetches(s.ctx).EachRecord(func(letter *kgo.Record) { s.produce(letter.Value) })
			}
		},
	},
	{
		name: "kafka-slow-sink", story: "A sink commits every 20 minutes, from the install on and through a restart of the exporter",
		want: noPage(25), site: restartSite,
		stage: func(s *scene) {
			s.begin()
			s.warmConsumer(lab.App{Framework: lab.JavaLoop, Properties: settings{"auto.commit.interval.ms": millis(20 * time.Minute)}})
		},
	},
	{
		name: "kafka-hangs-in-first-batch", story: "A new consumer with a long `max.poll.interval.ms` hangs before it has shown a habit",
		want: ticket(22, "KafkaConsumerStuck"),
		stage: func(s *scene) {
			s.produce(s.orders(50)...)
			s.must(s.kafka.Commit(s.group, s.topic, 0, 10))
			s.consumer(lab.App{Framework: lab.JavaLoop, Properties: settings{"max.poll.interval.ms": millis(time.Hour)}}, hanging)
			s.must(s.kafka.AwaitOwner(s.group))
			s.begin()
		},
	},
}

// flinkRows are played only where the job is installed, as by `make scorecard VERSIONS='kafka flink' ROWS=flink`.
func flinkRows() []row {
	// It takes five checkpoints to show that a job commits without members, and how often.
	warmJob := func(s *scene) *application {
		job, _ := s.warmConsumer(flink)
		s.sleep(4 * time.Minute)
		s.begin()
		return job
	}
	return []row{
		{
			name: "kafka-flink-poison", story: "A Flink job commits each minute without a member, and then keeps restarting on a truncated record",
			want: page(5, stalled, "ignores a skip").lasting(10),
			stage: func(s *scene) {
				warmJob(s)
				s.produce(lab.TruncatedOrder)
			},
		},
		{
			name: "kafka-flink-cancelled", story: "The same job is cancelled",
			want: ticket(12, "KafkaConsumerStopped"), stage: func(s *scene) { warmJob(s).stop() },
		},
		{
			name: "kafka-flink-slow-checkpoints", story: "A Flink job has a checkpoint every four minutes",
			want: nothing(22),
			stage: func(s *scene) {
				s.begin()
				s.warmConsumer(lab.App{Framework: lab.Flink, Properties: settings{flinkCheckpoints: millis(4 * time.Minute)}})
			},
		},
	}
}

// consumerAfter returns a consumer that has handled and committed the topic's first n orders.
func (s *scene) consumerAfter(n int, app lab.App) *application {
	s.produce(s.orders(n)...)
	consumer := s.consumer(app, working)
	s.must(s.kafka.AwaitCommit(s.group, s.topic, 0, int64(n)))
	s.sleep(30 * time.Second)
	return consumer
}

// groupReader joins a group of its own on a topic, until the row ends.
func (s *scene) groupReader(topic string) *kgo.Client {
	reader, err := kgo.NewClient(kgo.SeedBrokers(s.kafka.Addr()), kgo.ConsumerGroup("retry-"+s.id), kgo.ConsumeTopics(topic))
	s.must(err)
	s.t.Cleanup(reader.Close)
	return reader
}
