package framework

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

// traceHeaders hold a stack trace. They serve when no header has the class, or when that class is only a wrapper.
var traceHeaders = []string{"x-exception-stacktrace", "kafka_dlt-exception-stacktrace", "kafka_exception-stacktrace", "rbs2-error-details"}

// wrappers are the exceptions in which a framework wraps whatever the application threw.
var wrappers = []string{
	"ListenerExecutionFailedException", "TimestampedException",
	"MessageHandlingException", "MessageDeliveryException", "MessagingException", "MessageTransformationException",
	"InvocationTargetException", "UndeclaredThrowableException",
}

const (
	maxClassLength = 200
	// Of a trace, only so many unindented lines are read, and only so far: they name the exception and its causes.
	maxTraceLines      = 16
	maxTraceLineLength = 2 * maxClassLength
)

// exceptionName matches ValueError, java.io.IOException and JSON::ParserError.
const exceptionName = `(?:[A-Za-z_][\w$]*(?:\.|::))*(?:[A-Z][\w$]*)?(?:Exception|Error|Fault|Failure|Timeout)`

// qualifiedException also matches the private grpc._channel._InactiveRpcError and fmt.wrapError.
const qualifiedException = `(?:[A-Za-z_]\w*\.)+(?:[A-Za-z_$][\w$]*)?(?:Exception|Error)`

var (
	// One word could be anything, a customer's name too. So a class has a package before its capital, or is spelled like an exception.
	className = regexp.MustCompile("^(?:(?:[A-Za-z_][\\w$+`]*\\.)+[A-Z][\\w$+`]*|" + exceptionName + "|" + qualifiedException + ")$")
	// An application's own header is known by its name, and counts if its value begins with an exception.
	homeMadeHeader = regexp.MustCompile(`(?i)err|exception|fail|fault|reason|cause`)
	leadingClass   = regexp.MustCompile(`^\s*(?:<class '|class |\*)?(` + exceptionName + `)(?:$|[\s:;('])`)
	// In free text, a qualified name is safe to take for a class only if it is spelled like an exception, or follows "Caused by".
	classInTrace = regexp.MustCompile(`(?:^Caused by: ((?:[a-z_]\w*\.)+[A-Z][\w$]*)|(?:^|\d: )(` + qualifiedException + `))(?::|$)`)

	dependencyClass = regexp.MustCompile(`(?i)time[d]?out|connect(ion)?(refused|reset|closed|failure|error)|(^java\.net\.|net\.sockets\.)|unavailable|unreachable|` +
		`circuit|callnotpermitted|transient|retriable|toomanyrequests|throttl|httpservererror|resourceaccess|dataaccessresourcefailure|` +
		`connectionexception|cannotcreatetransaction|webclientrequest|httprequestexception`)
	recordClass = regexp.MustCompile(`(?i)seriali[sz]|pars(e|ing)|json|jackson|avro|protobuf|protocolbuffer|schema|conversion|unmarshal|decod|` +
		`format(exception|error)|validat|notvalid|classcast|dataexception|unicode`)
)

// ExceptionClass returns the class that a dead letter's headers blame, or "" if they name none.
// Anything not shaped like a class is refused, so that no part of a message gets out.
func ExceptionClass(headers []snapshot.Header) string {
	class := classOfHeaders(headers)
	if class != "" && !isWrapper(class) {
		return class
	}
	for _, name := range traceHeaders {
		for _, line := range unindentedLines(lastValue(headers, name)) {
			found := classInTrace.FindSubmatch(line)
			if found == nil || len(found[1])+len(found[2]) > maxClassLength {
				continue
			}
			if class = string(found[1]) + string(found[2]); !isWrapper(class) {
				return class
			}
		}
	}
	for i := len(headers) - 1; i >= 0 && class == ""; i-- {
		class = string(homeMadeClass(headers[i]))
	}
	return class
}

// ExceptionChain returns every class that a dead letter's headers name: wrappers, the exception, and its causes.
func ExceptionChain(headers []snapshot.Header) (classes []string) {
	for _, name := range classHeaders {
		if class := classOfHeaders([]snapshot.Header{{Name: name, Value: lastValue(headers, name)}}); class != "" {
			classes = append(classes, class)
		}
	}
	for _, name := range traceHeaders {
		for _, line := range unindentedLines(lastValue(headers, name)) {
			if found := classInTrace.FindSubmatch(line); found != nil {
				classes = append(classes, string(found[1])+string(found[2]))
			}
		}
	}
	return classes
}

// homeMadeClass returns the exception with which a header such as x-error begins, or nil.
func homeMadeClass(h snapshot.Header) []byte {
	found := leadingClass.FindSubmatch(h.Value[:min(len(h.Value), maxTraceLineLength)])
	if found == nil || len(found[1]) > maxClassLength || len(h.Name) > maxClassLength || !homeMadeHeader.MatchString(h.Name) {
		return nil
	}
	return found[1]
}

func classOfHeaders(headers []snapshot.Header) string {
	for _, name := range classHeaders {
		// A record that died twice may carry both failures. The last one put it here.
		class, _, _ := bytes.Cut(lastValue(headers, name), []byte(":"))
		if class = bytes.TrimSpace(class); len(class) <= maxClassLength && className.Match(class) {
			return string(class)
		}
	}
	return ""
}

func isWrapper(class string) bool {
	return slices.Contains(wrappers, class[strings.LastIndexByte(class, '.')+1:])
}

func unindentedLines(trace []byte) [][]byte {
	var lines [][]byte
	for line := range bytes.Lines(trace) {
		if line[0] > ' ' {
			if lines = append(lines, bytes.TrimSpace(line[:min(len(line), maxTraceLineLength)])); len(lines) == maxTraceLines {
				break
			}
		}
	}
	return lines
}

// BlamesDependency reports whether an exception's class says that something the consumer calls has failed,
// as SocketTimeoutException does. Such dead letters are usually good records, and a replay gets them through.
func BlamesDependency(class string) bool { return dependencyClass.MatchString(class) }

// BlamesRecord reports whether an exception's class says that the record could not be read or was invalid,
// as DeserializationException does. A replay fails again until the producer or the consumer is mended.
func BlamesRecord(class string) bool {
	return !BlamesDependency(class) && recordClass.MatchString(class)
}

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

func lastValue(headers []snapshot.Header, name string) []byte {
	for _, h := range slices.Backward(headers) {
		if strings.EqualFold(h.Name, name) {
			return h.Value
		}
	}
	return nil
}
