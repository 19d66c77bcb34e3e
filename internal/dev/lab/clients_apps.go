package lab

import (
	"fmt"
	"maps"
	"strings"
	"time"
)

// Framework names one of the real applications in e2e/clients. Each reads orders, and keeps its framework's
// defaults, except that Kafka consumers start at the earliest offset.
type Framework string

// The applications for Kafka.
const (
	// JavaLoop polls a KafkaConsumer, and dies on a record that is no order unless it has RetryForever.
	JavaLoop Framework = "java-loop"
	// JavaShare is a member of a share group. It starts at the end of the log.
	JavaShare Framework = "java-share"
	// Streams shuts down on a record that is no order.
	Streams Framework = "streams"
	// ConnectSink is a sink connector whose task fails on a record that is no order. Its group must start with "connect-".
	// Properties go to the connector; those that start with "worker." go to the worker that the cluster's first sink starts.
	ConnectSink Framework = "connect"
	// ConnectSource is a connector that writes five orders a second to its Topic. It needs a Worker, and does not start while it fails.
	ConnectSource Framework = "connect-source"
	// ConnectWorker is a distributed worker that listens at Worker. Group names its Connect cluster, and Topic the status topic.
	ConnectWorker Framework = "connect-worker"
	// ConfluentKafka is a Python loop on librdkafka.
	ConfluentKafka Framework = "confluent-kafka"
	// KafkaPython dies on a record that is no order. Its Properties have the Java client's names.
	KafkaPython Framework = "kafka-python"
	// KafkaJS restarts itself after an exception. Its Properties are the consumer's options that are numbers.
	KafkaJS Framework = "kafkajs"
	// Flink is a job that restarts from its last checkpoint after an exception. It needs FlinkHost, which `make test` leaves out.
	Flink Framework = "flink"
	// SpringKafka has the default error handler, which skips a record after ten attempts.
	SpringKafka Framework = "spring-kafka"
	// SpringKafkaDeadLetters sends a failed record to TOPIC-dlt, after the retries in the property app.retries, 9 by default.
	SpringKafkaDeadLetters Framework = "spring-kafka-dead-letters"
	// SpringKafkaManualAck is SpringKafkaDeadLetters, but does not commit past a dead letter until a good record follows.
	SpringKafkaManualAck Framework = "spring-kafka-manual-ack"
	// SpringKafkaRetryTopics holds a failed record in TOPIC-retry for the milliseconds in the property app.retry-delay.
	SpringKafkaRetryTopics Framework = "spring-kafka-retry-topics"
	// SpringKafkaBatch retries a whole batch for ever.
	SpringKafkaBatch Framework = "spring-kafka-batch"
)

// The applications for RabbitMQ.
const (
	// SpringAMQP requeues a failed message.
	SpringAMQP Framework = "spring-amqp"
	// SpringAMQPRejects is SpringAMQP, but rejects a failed message, which sends it to the queue's dead-letter exchange.
	SpringAMQPRejects Framework = "spring-amqp-rejects"
	// SpringAMQPRepublish publishes a failed message to the queue QUEUE.error, without a retry. The property app.stack-traces=true adds the trace.
	SpringAMQPRepublish Framework = "spring-amqp-republish"
	// Celery is a worker with one process. Its messages are CeleryTasks.
	Celery Framework = "celery"
	// Dramatiq is a worker with one process. Its messages are DramatiqTasks, and its Properties the actor's options that are numbers.
	Dramatiq Framework = "dramatiq"
	// Pika needs the property heartbeat, in seconds. It dies on a failure, unless the property failures is "reject" or a queue to copy it to.
	Pika Framework = "pika"
	// Amqplib handles all its messages at once, and leaves one that fails unacknowledged.
	Amqplib Framework = "amqplib"
)

const pythonHost = "poisonwatch-python-apps"

// FlinkHost is the program that runs Flink.
const FlinkHost = "poisonwatch-flink-apps"

func (f Framework) host() string {
	switch {
	case f == ConfluentKafka || f == KafkaPython || f == Celery || f == Dramatiq || f == Pika:
		return pythonHost
	case f == KafkaJS || f == Amqplib:
		return "poisonwatch-node-apps"
	case f == Flink:
		return FlinkHost
	case strings.HasPrefix(string(f), "spring-"):
		return "poisonwatch-spring-apps"
	default:
		return "poisonwatch-kafka-apps"
	}
}

// App says which application to run, and on what.
type App struct {
	Framework Framework `json:"framework"`
	// Broker is Kafka's host:port, or RabbitMQ's for AMQP. Those in Java and for Kafka take several, with commas.
	Broker string `json:"broker"`
	Group  string `json:"group"`
	Topic  string `json:"topic"`
	VHost  string `json:"vhost"`
	Queue  string `json:"queue"`
	// Worker is the URL of a ConnectWorker. Without one, a ConnectSink runs in a standalone worker.
	Worker string `json:"worker"`
	// Properties are settings in the framework's own words, such as max.poll.interval.ms.
	Properties map[string]string `json:"properties"`

	// CommitEvery makes a JavaLoop commit by itself, after the poll that brings it to this many uncommitted records.
	CommitEvery int `json:"commitEvery"`
	// CommitsOneShort makes KafkaJS or KafkaPython commit the offset of the last record that it has handled, and not the next.
	CommitsOneShort bool `json:"commitsOneShort"`
	// RetryForever makes a JavaLoop catch the deserializer's exception and poll again.
	RetryForever bool `json:"retryForever"`
}

// withFrameworkProperties adds the settings that make some Frameworks what they are.
func (a App) withFrameworkProperties() App {
	const listener = "spring.rabbitmq.listener.simple."
	properties := map[string]string{}
	switch a.Framework {
	case SpringAMQPRejects:
		a.Framework, properties[listener+"default-requeue-rejected"] = SpringAMQP, "false"
	case SpringAMQPRepublish:
		properties[listener+"retry.enabled"], properties[listener+"retry.max-retries"] = "true", "0"
	}
	maps.Copy(properties, a.Properties)
	a.Properties = properties
	return a
}

// Behaviour is the state of the dependency that an application's handler calls. The zero value answers at once.
type Behaviour struct {
	// Work is how long each message takes.
	Work time.Duration `json:"work"`
	Hang bool          `json:"hang"`
	// Fail throws Handler$DependencyException on every message.
	Fail bool `json:"fail"`
	// TimeOut throws an exception whose cause is java.net.SocketTimeoutException. Only the Java applications have it.
	TimeOut bool `json:"timeOut"`
	// FailOncePercent of the orders fail at their first attempt. Only the Java applications have it.
	FailOncePercent int `json:"failOncePercent"`
}

// Order is a message that every application can handle.
func Order(id int) []byte {
	return fmt.Appendf(nil, `{"id":%d,"amount":%d,"currency":"EUR","customer":"c-%d"}`, id, 100+id*7%900, id*13%500)
}

// Orders returns n orders whose IDs begin at first.
func Orders(first, n int) [][]byte {
	orders := make([][]byte, n)
	for i := range orders {
		orders[i] = Order(first + i)
	}
	return orders
}

// The orders on which every application fails. In Java, both throw com.google.gson.JsonSyntaxException.
var (
	TruncatedOrder = []byte(`{"id":0,"amount":12,"curr`)
	MistypedOrder  = []byte(`{"id":0,"amount":"twelve","currency":"EUR","customer":"c-1"}`)
)
