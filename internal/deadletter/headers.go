package deadletter

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// classHeaders hold an exception's class, best first. Spring's own is usually a listener wrapper, so its cause leads.
var classHeaders = []string{
	"kafka_dlt-exception-cause-fqcn", "kafka_exception-cause-fqcn",
	"kafka_dlt-exception-fqcn", "kafka_exception-fqcn", "kafka_dlt-key-exception-fqcn",
	"x-exception-fqcn",
	"__connect.errors.exception.class.name",
	"__streams.errors.exception", // class, colon, message
	"dead-letter-exception-class-name", "dead-letter-cause-class-name",
	"exception-type",
	"MT-Fault-ExceptionType",
	"NServiceBus.ExceptionInfo.ExceptionType",
}

// traceHeaders hold a stack trace. They serve the frameworks that have no header for the class.
var traceHeaders = []string{"x-exception-stacktrace", "rbs2-error-details"}

var (
	topicHeaders = []string{
		"kafka_dlt-original-topic", "kafka_original-topic", "x-original-topic",
		"__connect.errors.topic", "__streams.errors.topic", "dead-letter-topic",
		"source_topic", "original_topic", // Karafka
	}
	queueHeaders = []string{"NServiceBus.FailedQ", "rbs2-source-queue", "x-first-death-queue"}
)

const maxClassLength = 200

var (
	className = regexp.MustCompile("^[A-Za-z_][\\w$+`]*(\\.[A-Za-z_][\\w$+`]*)*$")
	// In free text, only a qualified name that is spelled like an exception is safe to take for one.
	classInTrace = regexp.MustCompile(`(?m)(?:^|^Caused by: |\d: )((?:[A-Za-z_]\w*\.)+[\w$]*(?:Exception|Error))(?::|\r?$)`)
)

// ExceptionClass returns the class that a framework's headers blame, or "" if they name none.
// Anything not shaped like a class is refused, so that no part of a message gets out.
func ExceptionClass(headers []snapshot.Header) string {
	for _, name := range classHeaders {
		// A record that died twice may carry both failures. The last one put it here.
		for _, h := range slices.Backward(headers) {
			if !strings.EqualFold(h.Name, name) {
				continue
			}
			class, _, _ := bytes.Cut(h.Value, []byte(":"))
			if class = bytes.TrimSpace(class); len(class) <= maxClassLength && className.Match(class) {
				return string(class)
			}
		}
	}
	return classOfTrace(firstValue(headers, traceHeaders))
}

func classOfTrace(trace string) string {
	var class string
	for _, match := range classInTrace.FindAllStringSubmatch(trace, 2) {
		if class = match[1]; !strings.HasSuffix(class, ".ListenerExecutionFailedException") {
			break
		}
	}
	if len(class) > maxClassLength {
		return ""
	}
	return strings.Clone(class)
}

// SourceQueue returns the queue that a message's headers say it failed in. It may not exist.
func SourceQueue(headers []snapshot.Header) string { return firstValue(headers, queueHeaders) }

// sourceTopic takes the first header, because Spring adds one for each hop.
func sourceTopic(headers []snapshot.Header) string { return firstValue(headers, topicHeaders) }

func firstValue(headers []snapshot.Header, names []string) string {
	for _, name := range names {
		for _, h := range headers {
			if strings.EqualFold(h.Name, name) {
				return string(h.Value)
			}
		}
	}
	return ""
}
