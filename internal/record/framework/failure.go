package framework

import (
	"slices"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// failureHeaders are the headers in which one framework notes a failure and counts its retries. All are in lower case,
// and a name that ends in * is a prefix.
type failureHeaders struct {
	// marks show that this framework wrote a dead letter.
	marks []string
	// others are the framework's only where one of its marks is present. An application may use such a name itself.
	others []string
}

// distinctlyNamed are the frameworks whose marks no application would choose.
var distinctlyNamed = []failureHeaders{
	{ // Spring Kafka
		marks:  []string{"kafka_dlt-*", "kafka_original-*", "kafka_exception-*", "kafka_key-exception-*", "retry_topic-*"},
		others: []string{"kafka_deliveryattempt", "springdeserializerexceptionkey", "springdeserializerexceptionvalue"},
	},
	{marks: []string{"__connect.errors.*"}},
	{marks: []string{"__streams.errors.*"}},
	{marks: []string{"__dlq.errors.*"}}, // Kafka's share groups
	{ // Spring Cloud Stream, and Spring AMQP
		marks: []string{"x-exception-fqcn", "x-exception-message", "x-exception-stacktrace", "x-original-topic", "x-original-exchange"},
		others: []string{
			"x-original-partition", "x-original-offset", "x-original-timestamp", "x-original-timestamp-type", "x-original-routingkey",
			"deliveryattempt", "retry_count",
		},
	},
	{ // Quarkus
		marks: []string{"dead-letter-exception-class-name", "dead-letter-topic", "delayed-retry-*"},
		others: []string{
			"dead-letter-cause-class-name", "dead-letter-reason", "dead-letter-cause", "dead-letter-partition", "dead-letter-offset",
			"deserialization-failure-*",
		},
	},
	{marks: []string{"mt-fault-*", "mt-reason", "mt-redelivery-count"}}, // MassTransit
	{marks: []string{
		"nservicebus.failedq", "nservicebus.timeoffailure", "nservicebus.exceptioninfo.*", "nservicebus.retries*", "nservicebus.flretries",
	}},
	{marks: []string{"rbs2-error-details", "rbs2-source-queue"}, others: []string{"rbs2-delivery-count"}}, // Rebus
	{marks: []string{"retry_info"}}, // Sneakers
	// RabbitMQ itself, which leaves an application's retry_count as it was published.
	{marks: []string{"x-death", "x-first-death-*", "x-last-death-*"}},
}

// deliveryCounts are what a quorum queue adds to a message, whoever has put it there.
var deliveryCounts = []string{"x-delivery-count", "x-acquired-count"}

// plainlyNamed are the frameworks whose marks an application might use too.
// They count only on a dead letter that no other framework has marked.
var plainlyNamed = []failureHeaders{
	{ // Wolverine
		marks:  []string{"exception-stack", "original-destination", "exception-type"},
		others: []string{"exception-message", "failed-at", "original-partition", "original-offset", "attempts"},
	},
	// Karafka, from 2.5 and before. It sets the others whenever it pipes a record on.
	{marks: []string{"source_attempts"}, others: []string{"source_topic", "source_partition", "source_offset", "source_consumer_group", "source_trace_id", "source_key"}},
	{marks: []string{"original_attempts"}, others: []string{"original_topic", "original_partition", "original_offset", "original_consumer_group", "original_key"}},
}

// FailureHeaders takes the names of all of a dead letter's headers, and returns a test for those that describe
// its failure or count its retries. The others are the application's.
func FailureHeaders(names []string) func(name string) bool {
	marked := func(f failureHeaders) bool {
		return slices.ContainsFunc(names, func(name string) bool { return isAmong(f.marks, name) })
	}
	var patterns []string
	for _, f := range distinctlyNamed {
		if marked(f) {
			patterns = slices.Concat(patterns, f.marks, f.others)
		}
	}
	if i := slices.IndexFunc(plainlyNamed, marked); i >= 0 && len(patterns) == 0 {
		patterns = slices.Concat(plainlyNamed[i].marks, plainlyNamed[i].others)
	}
	return func(name string) bool { return isAmong(patterns, name) || isAmong(deliveryCounts, name) }
}

func isAmong(patterns []string, name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		prefix, isPrefix := strings.CutSuffix(pattern, "*")
		return name == pattern || isPrefix && strings.HasPrefix(name, prefix)
	})
}

// WithoutFailure returns the application's own headers of a dead letter, in their order.
func WithoutFailure(headers []snapshot.Header) []snapshot.Header {
	names := make([]string, len(headers))
	for i, h := range headers {
		names[i] = h.Name
	}
	isFailure := FailureHeaders(names)
	return slices.DeleteFunc(slices.Clone(headers), func(h snapshot.Header) bool { return isFailure(h.Name) })
}

// KeepsSourceTime reports whether a dead letter has the timestamp of its source record, as those of Connect and Streams do.
func KeepsSourceTime(headers []snapshot.Header) bool {
	return slices.ContainsFunc(headers, func(h snapshot.Header) bool {
		return strings.HasPrefix(h.Name, "__connect.errors.") || strings.HasPrefix(h.Name, "__streams.errors.")
	})
}
