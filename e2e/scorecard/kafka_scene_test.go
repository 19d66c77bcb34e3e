package scorecard

import (
	"maps"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// timings are a broker's or a client's default intervals. A run that is faster than life sets them, divided.
type timings map[string]time.Duration

var (
	brokerDefaults = timings{
		"group.initial.rebalance.delay.ms":         3 * time.Second,
		"group.min.session.timeout.ms":             6 * time.Second,
		"group.consumer.session.timeout.ms":        45 * time.Second,
		"group.consumer.min.session.timeout.ms":    45 * time.Second,
		"group.consumer.heartbeat.interval.ms":     5 * time.Second,
		"group.consumer.min.heartbeat.interval.ms": 5 * time.Second,
		"group.share.session.timeout.ms":           45 * time.Second,
		"group.share.min.session.timeout.ms":       45 * time.Second,
		"group.share.heartbeat.interval.ms":        5 * time.Second,
		"group.share.min.heartbeat.interval.ms":    5 * time.Second,
		"group.share.record.lock.duration.ms":      30 * time.Second,
		"group.share.min.record.lock.duration.ms":  15 * time.Second,
	}
	consumerDefaults = timings{"max.poll.interval.ms": 5 * time.Minute, "auto.commit.interval.ms": 5 * time.Second}
	// With the newer protocols the broker sets these.
	classicDefaults = timings{"session.timeout.ms": 45 * time.Second, "heartbeat.interval.ms": 3 * time.Second}
	streamsDefaults = timings{"commit.interval.ms": 30 * time.Second}
	connectDefaults = timings{"offset.flush.interval.ms": time.Minute}
	kafkaJSDefaults = timings{"sessionTimeout": 30 * time.Second, "rebalanceTimeout": time.Minute, "heartbeatInterval": 3 * time.Second, "maxWaitTimeInMs": 5 * time.Second}
)

// flinkCheckpoints has no default.
const flinkCheckpoints = "execution.checkpointing.interval"

// settings are properties in a client's own words.
type settings = map[string]string

// addTo sets the timings, each with a prefix. At a speed of 1 the defaults are left alone.
func (t timings) addTo(properties settings, prefix string) {
	for name, d := range t {
		if *speed > 1 {
			properties[prefix+name] = millis(d)
		}
	}
}

func (t timings) lines() (lines []string) {
	properties := settings{}
	t.addTo(properties, "")
	for name, value := range properties {
		lines = append(lines, name+"="+value)
	}
	return lines
}

// kafkaScene is a row's own topic, which starts with one partition, and its group.
type kafkaScene struct{ topic, group string }

func (s *scene) setUpKafka() {
	s.topic, s.group = "orders-"+s.id, "shop-"+s.id
	s.must(s.kafka.CreateTopic(s.topic, 1, nil))
}

// consumer starts an application on the row's topic.
func (s *scene) consumer(app lab.App, behaviour lab.Behaviour) *application {
	app.Broker, app.Topic, app.Group = s.kafka.Addr(), s.topic, s.group
	properties := defaultTimings(app)
	if app.Framework == lab.ConnectSink {
		app.Group = "connect-" + s.group
	}
	maps.Copy(properties, app.Properties)
	app.Properties = properties
	return s.run(app, behaviour)
}

func defaultTimings(app lab.App) settings {
	properties, prefix := settings{}, ""
	switch {
	case app.Framework == lab.Flink:
		return settings{flinkCheckpoints: millis(time.Minute)}
	case app.Framework == lab.KafkaJS:
		kafkaJSDefaults.addTo(properties, "")
		return properties
	case app.Framework == lab.ConnectSink:
		prefix = "consumer.override."
		connectDefaults.addTo(properties, "worker.")
	case app.Framework == lab.Streams:
		streamsDefaults.addTo(properties, "")
	case strings.HasPrefix(string(app.Framework), "spring-"):
		prefix = "spring.kafka.consumer.properties."
	}
	consumerDefaults.addTo(properties, prefix)
	if app.Framework != lab.JavaShare && app.Properties["group.protocol"] == "" {
		classicDefaults.addTo(properties, prefix)
	}
	return properties
}

func (s *scene) produce(values ...[]byte) { s.must(s.kafka.Produce(s.topic, 0, values...)) }

// produceSteadily produces good orders until stop.
func (s *scene) produceSteadily(perSecond float64) (stop func()) {
	return s.pace(perSecond, func(n int) { s.produce(s.orders(n)...) })
}

// warmConsumer returns a consumer that has been working on two orders a second. The orders go on until stopOrders.
func (s *scene) warmConsumer(app lab.App) (consumer *application, stopOrders func()) {
	consumer, stopOrders = s.consumer(app, working), s.produceSteadily(2)
	consumer.awaitWork()
	s.sleep(warmUp)
	return consumer, stopOrders
}

// poisonAfterWarmUp is the story of a working consumer that meets a bad record among good ones.
func poisonAfterWarmUp(app lab.App, bad []byte) func(*scene) {
	return func(s *scene) {
		s.warmConsumer(app)
		s.begin()
		s.produce(bad)
	}
}

// crashLoop restarts a consumer as Kubernetes does, from the death of its first instance.
func (s *scene) crashLoop(first *application, app lab.App, behaviour lab.Behaviour) {
	first.awaitDeath()
	s.restartAsKubernetes(func() { s.consumer(app, behaviour).awaitDeath() })
}

// poisonCrashLoop is poisonAfterWarmUp, with a consumer that is restarted.
func poisonCrashLoop(app lab.App) func(*scene) {
	return func(s *scene) {
		first, _ := s.warmConsumer(app)
		s.begin()
		s.produce(lab.TruncatedOrder)
		s.crashLoop(first, app, working)
	}
}

// hangAfterWarmUp is the story of a working consumer whose dependency stops answering.
func hangAfterWarmUp(app lab.App) func(*scene) {
	return func(s *scene) {
		consumer, _ := s.warmConsumer(app)
		s.begin()
		consumer.behave(hanging)
	}
}

// longBatch makes a consumer's current batch take four minutes, which is within Kafka's five. during is played meanwhile.
func (s *scene) longBatch(consumer *application, during func()) {
	s.begin()
	consumer.behave(hanging)
	s.meanwhile(during)
	s.sleep(4 * time.Minute)
	consumer.behave(working)
}

// produceBacklog produces good orders whose timestamps are so old.
func (s *scene) produceBacklog(n int, age time.Duration) {
	var records []*kgo.Record
	for _, order := range s.orders(n) {
		records = append(records, &kgo.Record{Topic: s.topic, Value: order, Timestamp: time.Now().Add(-age)})
	}
	s.must(s.kafka.ProduceRecords(records...))
}

// mirrorOffset does what MirrorMaker does for a group on a standby cluster: it writes a checkpoint, and commits in the group's name.
func (s *scene) mirrorOffset(checkpoints string, offset int64) {
	key := kbin.AppendInt32(kbin.AppendString(kbin.AppendString(nil, s.group), s.topic), 0)
	const version = 0
	value := kbin.AppendInt16(nil, version)
	value = kbin.AppendString(kbin.AppendInt64(kbin.AppendInt64(value, offset), offset), "") // upstream, downstream, metadata
	s.must(s.kafka.ProduceRecords(&kgo.Record{Topic: checkpoints, Key: key, Value: value}))
	s.must(s.kafka.Commit(s.group, s.topic, 0, offset))
}
