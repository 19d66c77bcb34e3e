package framework

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Origin is the record that a Kafka dead letter is a copy of, as its headers say.
type Origin struct {
	Topic     string // empty if the headers name none
	Group     string // the group that gave up on it; empty if the headers name none
	Partition int32
	Offset    int64
	HasOffset bool // Partition and Offset are known
}

// headerSet holds the headers with which one framework marks a Kafka dead letter.
type headerSet struct {
	topic, partition, offset, group string
	groupPrefix                     string
	bigEndian                       bool // the numbers are binary and not text
	// failure starts the name of a header that only a failed record has. Ordinary forwarding may set the others too.
	failure string
	// needsFailure is true if an application might give a header the topic's name. It then counts only beside the failure header.
	needsFailure bool
	// newestFirst is true if the framework puts its headers before those that the record had. The others put them after.
	newestFirst bool
	// key is the header that holds the record's key, where the dead letter has the number of the partition in its place.
	key string
	// lacks is the least that the framework leaves out of a dead letter.
	lacks Lack
}

const springGroupHeader = "kafka_dlt-original-consumer-group"

var frameworks = []headerSet{
	{ // Spring's DeadLetterPublishingRecoverer
		topic: "kafka_dlt-original-topic", partition: "kafka_dlt-original-partition", offset: "kafka_dlt-original-offset",
		group: springGroupHeader, bigEndian: true, failure: "kafka_dlt-",
	},
	{ // Spring's retry topics
		topic: "kafka_original-topic", partition: "kafka_original-partition", offset: "kafka_original-offset",
		group: springGroupHeader, bigEndian: true, failure: "kafka_exception-",
	},
	{ // Spring Cloud Stream
		topic: "x-original-topic", partition: "x-original-partition", offset: "x-original-offset", bigEndian: true, failure: "x-exception-",
	},
	{ // Kafka Connect
		topic: "__connect.errors.topic", partition: "__connect.errors.partition", offset: "__connect.errors.offset",
		group: "__connect.errors.connector.name", groupPrefix: "connect-", failure: "__connect.errors.",
	},
	{ // Kafka Streams
		topic: "__streams.errors.topic", partition: "__streams.errors.partition", offset: "__streams.errors.offset", failure: "__streams.errors.",
	},
	{ // the broker, for a share group
		topic: "__dlq.errors.topic", partition: "__dlq.errors.partition", offset: "__dlq.errors.offset", group: "__dlq.errors.group", failure: "__dlq.errors.",
		lacks: LacksHeaders,
	},
	{ // Quarkus and SmallRye
		topic: "dead-letter-topic", partition: "dead-letter-partition", offset: "dead-letter-offset", failure: "dead-letter-", newestFirst: true,
	},
	{ // SmallRye's delayed retries. A record that only waits in a retry topic has these too, so they mark no failure.
		topic: "delayed-retry-topic", partition: "delayed-retry-partition", offset: "delayed-retry-offset", failure: "dead-letter-", newestFirst: true,
	},
	{ // Karafka
		topic: "source_topic", partition: "source_partition", offset: "source_offset", group: "source_consumer_group", failure: "source_attempts",
		needsFailure: true, key: "source_key",
	},
	{ // Karafka before 2.5
		topic: "original_topic", partition: "original_partition", offset: "original_offset", group: "original_consumer_group", failure: "original_attempts",
		needsFailure: true, key: "original_key", lacks: LacksKey,
	},
	{ // Wolverine
		topic: "original-destination", partition: "original-partition", offset: "original-offset", failure: "exception-stack",
	},
}

func (f headerSet) number(value []byte, bits int) (n int64, ok bool) {
	switch {
	case !f.bigEndian:
		n, err := strconv.ParseInt(string(value), 10, bits)
		return n, err == nil && n >= 0
	case 8*len(value) != bits:
		return 0, false
	case bits == 32:
		n = int64(int32(binary.BigEndian.Uint32(value)))
	default:
		n = int64(binary.BigEndian.Uint64(value))
	}
	return n, n >= 0
}

// HasFailureHeaders reports whether a framework has marked the record as one that failed.
func HasFailureHeaders(headers []snapshot.Header) bool {
	return slices.ContainsFunc(headers, func(h snapshot.Header) bool { return isFailureMark(strings.ToLower(h.Name)) })
}

func isFailureMark(lowerName string) bool {
	return slices.ContainsFunc(frameworks, func(f headerSet) bool { return strings.HasPrefix(lowerName, f.failure) })
}

const retryDueHeader = "retry_topic-backoff-timestamp"

// RetryDelay returns how long after its writing Spring will try a record again, or 0. Spring's dead letters
// carry a due time too, but theirs is the moment of the failure, and so no later than the record's own time.
func RetryDelay(record snapshot.Record) time.Duration {
	due := lastValue(record.Headers, retryDueHeader)
	if len(due) == 0 || len(due) > 8 {
		return 0
	}
	millis := binary.BigEndian.Uint64(append(make([]byte, 8-len(due), 8), due...))
	return max(0, time.UnixMilli(int64(millis)).Sub(record.Time))
}

// FailedAt returns the time of the failure, for the frameworks that write it in a header.
func FailedAt(headers []snapshot.Header) (time.Time, bool) {
	text := firstValue(headers, []string{"failed-at", "MT-Fault-Timestamp", "NServiceBus.TimeOfFailure"})
	if at, err := time.Parse(time.RFC3339Nano, text); err == nil {
		return at, true
	}
	// NServiceBus and Wolverine put a colon before the microseconds: 2026-03-01 10:15:00:123456 Z.
	const seconds = len(time.DateTime)
	if len(text) > seconds && text[seconds] == ':' {
		at, err := time.Parse("2006-01-02 15:04:05.999999 Z07:00", text[:seconds]+"."+text[seconds+1:])
		return at, err == nil
	}
	return time.Time{}, false
}

// neededHeaders holds, in lower case, the headers whose values the tally reads.
var neededHeaders = func() map[string]bool {
	names := append(slices.Clone(classHeaders), retryDueHeader)
	for _, f := range frameworks {
		names = append(names, f.topic, f.partition, f.offset, f.group)
		if f.needsFailure {
			names = append(names, f.failure)
		}
	}
	needed := map[string]bool{}
	for _, name := range names {
		needed[strings.ToLower(name)] = name != ""
	}
	return needed
}()

// Condense returns a copy of just what the tally reads of a record. Of a 1 MB dead letter
// with its stack trace, that is a few hundred bytes: no key, no value and no line of the stack.
func Condense(record snapshot.Record) snapshot.Record {
	const maxHeaders, maxValueLength = 64, 300
	kept := snapshot.Record{Offset: record.Offset, Time: record.Time}
	class := classOfHeaders(record.Headers)
	wantsTrace, marked := class == "" || isWrapper(class), false
	for _, h := range record.Headers {
		var value []byte
		name := strings.ToLower(h.Name)
		switch {
		case len(kept.Headers) == maxHeaders:
			return kept
		case neededHeaders[name]:
			value = bytes.Clone(h.Value[:min(len(h.Value), maxValueLength)])
		case wantsTrace && slices.Contains(traceHeaders, name):
			value = bytes.Join(unindentedLines(h.Value), []byte("\n"))
		case class == "" && homeMadeClass(h) != nil:
			value = bytes.Clone(homeMadeClass(h))
		case marked || len(name) > maxValueLength || !isFailureMark(name):
			continue
		}
		kept.Headers, marked = append(kept.Headers, snapshot.Header{Name: h.Name, Value: value}), marked || isFailureMark(name)
	}
	return kept
}
