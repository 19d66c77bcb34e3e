package framework

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func headers(pairs ...string) []snapshot.Header {
	var out []snapshot.Header
	for pair := range slices.Chunk(pairs, 2) {
		out = append(out, snapshot.Header{Name: pair[0], Value: []byte(pair[1])})
	}
	return out
}

func TestExceptionClass(t *testing.T) {
	const wrapper = "org.springframework.amqp.rabbit.support.ListenerExecutionFailedException"
	for name, c := range map[string]struct {
		headers []snapshot.Header
		want    string
	}{
		"Spring prefers the cause": {headers("kafka_dlt-exception-fqcn", wrapper, "kafka_dlt-exception-cause-fqcn", "a.BadDate"), "a.BadDate"},
		"the latest failure":       {headers("kafka_exception-fqcn", "a.First", "kafka_exception-fqcn", "a.Outer$Second"), "a.Outer$Second"},
		"Connect":                  {headers("__connect.errors.class.name", "a.Converter", "__connect.errors.exception.class.name", "a.DataException"), "a.DataException"},
		"Streams cuts the message": {headers("__streams.errors.exception", "a.Bad: card 4111: declined"), "a.Bad"},
		"SmallRye":                 {headers("dead-letter-exception-class-name", "a.Bad"), "a.Bad"},
		"MassTransit":              {headers("mt-fault-exceptiontype", "System.TimeoutException"), "System.TimeoutException"},
		"a trace":                  {headers("x-exception-stacktrace", "a.BadException: card 4111\n\tat a.B.c(B.java:1)"), "a.BadException"},
		"a wrapped trace":          {headers("x-exception-stacktrace", wrapper+": threw\n\tat a.B.c(B.java:1)\nCaused by: a.BadException: card"), "a.BadException"},
		"Spring Cloud Stream": {headers("x-exception-fqcn", "a.MessageHandlingException", "x-exception-stacktrace",
			wrapper+": threw\r\nCaused by: a.MessageHandlingException: x\r\n\tat a.B.c\r\nCaused by: a.BadDate\r\nCaused by: a.RootException"), "a.BadDate"},
		"only the wrapper":        {headers("x-exception-stacktrace", wrapper+": threw"), wrapper},
		"Rebus":                   {headers("rbs2-error-details", "1 unhandled exceptions: 10:15:00 +01:00: System.FormatException: card"), "System.FormatException"},
		"a message in its place":  {headers("exception-type", "card 4111 declined"), ""},
		"a message alone":         {headers("x-exception-message", "card.Holder: unknown"), ""},
		"one word":                {headers("exception-type", "alice"), ""},
		"one capitalised word":    {headers("kafka_dlt-exception-fqcn", "Alice"), ""},
		"a dotted name":           {headers("exception-type", "alice.smith"), ""},
		"a class with no package": {headers("exception-type", "ValueError"), "ValueError"},
		"home-made":               {headers("x-error", "json.decoder.JSONDecodeError: Expecting value"), "json.decoder.JSONDecodeError"},
		"home-made, from repr":    {headers("error-reason", "KeyError('alice')"), "KeyError"},
		"home-made, from type":    {headers("errorType", "<class 'ValueError'>"), "ValueError"},
		"home-made, in Ruby":      {headers("failure", "JSON::ParserError"), "JSON::ParserError"},
		"home-made, a message":    {headers("x-error", "Alice has no ValueError"), ""},
		"home-made, one word":     {headers("error-reason", "Alice"), ""},
		"another header":          {headers("customer", "AcmeError"), ""},
		"the framework first":     {headers("x-exception-fqcn", "a.Bad", "x-error", "KeyError"), "a.Bad"},
		"bad bytes":               {headers("exception-type", "a.\xffBad"), ""},
		"too long":                {headers("exception-type", strings.Repeat("a", 201)), ""},
		"no headers":              {},
	} {
		if got, kept := ExceptionClass(c.headers), ExceptionClass(Condense(snapshot.Record{Headers: c.headers}).Headers); got != c.want || kept != c.want {
			t.Errorf("%s: got %q, and %q once condensed, want %q", name, got, kept, c.want)
		}
	}
}

func TestBlame(t *testing.T) {
	for class, want := range map[string][2]bool{
		"java.net.SocketTimeoutException":                                       {true, false},
		"java.net.ConnectException":                                             {true, false},
		"org.springframework.jdbc.CannotGetJdbcConnectionException":             {true, false},
		"org.springframework.kafka.support.serializer.DeserializationException": {false, true},
		"com.fasterxml.jackson.databind.exc.MismatchedInputException":           {false, true},
		"org.apache.kafka.connect.errors.DataException":                         {false, true},
		"org.apache.kafka.connect.errors.ConnectException":                      {false, false},
		"java.lang.NullPointerException":                                        {false, false},
		"java.lang.RuntimeException":                                            {false, false},
	} {
		if got := [2]bool{BlamesDependency(class), BlamesRecord(class)}; got != want {
			t.Errorf("%s blames a dependency and the record: %v, want %v", class, got, want)
		}
	}
}

func TestOriginOf(t *testing.T) {
	const partition3, offset70 = "\x00\x00\x00\x03", "\x00\x00\x00\x00\x00\x00\x00\x46"
	for name, c := range map[string]struct {
		headers []snapshot.Header
		want    Origin
	}{
		"Spring, after two hops": {headers(
			"kafka_dlt-original-topic", "invoices", "kafka_dlt-original-partition", partition3, "kafka_dlt-original-offset", offset70, "kafka_dlt-original-consumer-group", "billing",
			"kafka_dlt-original-topic", "invoices-retry-0", "kafka_dlt-original-partition", "\x00\x00\x00\x00", "kafka_dlt-original-offset", offset70,
		), Origin{"invoices", "billing", 3, 70, true}},
		"Connect": {headers(
			"__connect.errors.topic", "invoices", "__connect.errors.partition", "3", "__connect.errors.offset", "70", "__connect.errors.connector.name", "s3",
		), Origin{"invoices", "connect-s3", 3, 70, true}},
		"Wolverine":    {headers("original-destination", "kafka://topic/invoices", "original-partition", "3", "original-offset", "70"), Origin{"invoices", "", 3, 70, true}},
		"a bad number": {headers("x-original-topic", "invoices", "x-original-partition", "3", "x-original-offset", offset70), Origin{Topic: "invoices"}},
		"Karafka":      {headers("exception-stack", "", "source_topic", "invoices", "source_attempts", "3"), Origin{Topic: "invoices"}},
		"no headers":   {},
	} {
		if got, kept := OriginOf(c.headers), OriginOf(Condense(snapshot.Record{Headers: c.headers}).Headers); got != c.want || kept != c.want {
			t.Errorf("%s: got %+v, and %+v once condensed, want %+v", name, got, kept, c.want)
		}
	}
}

func TestFailedAt(t *testing.T) {
	want := time.Date(2026, time.March, 1, 10, 15, 0, 123456000, time.UTC)
	for _, h := range [][]snapshot.Header{
		headers("MT-Fault-Timestamp", "2026-03-01T10:15:00.123456Z"), headers("NServiceBus.TimeOfFailure", "2026-03-01 10:15:00:123456 Z"),
	} {
		if got, ok := FailedAt(h); !ok || !got.Equal(want) {
			t.Errorf("%s: got %v", h[0].Name, got)
		}
	}
}

func TestCondenseKeepsLittleOfALargeRecord(t *testing.T) {
	trace := "a.MessageHandlingException: " + strings.Repeat("x", 1<<20) + strings.Repeat("\n\tat a.B.c(B.java:1)", 5000) + "\nCaused by: a.BadDate: card"
	kept := Condense(snapshot.Record{
		Key: make([]byte, 1<<20), Value: make([]byte, 1<<20),
		Headers: append(headers("x-exception-fqcn", "a.MessageHandlingException", "x-exception-stacktrace", trace), make([]snapshot.Header, 10_000)...),
	})
	size := len(kept.Key) + len(kept.Value)
	for _, h := range kept.Headers {
		size += 40 + len(h.Name) + cap(h.Value)
	}
	if class := ExceptionClass(kept.Headers); size > 1000 || class != "a.BadDate" {
		t.Errorf("%d bytes are kept, and the class is %q", size, class)
	}
}

func TestAPrivateClassCountsInAHeaderAsInATrace(t *testing.T) {
	const class = "grpc._channel._InactiveRpcError"
	for _, name := range []string{classHeaders[0], traceHeaders[0]} {
		if got := ExceptionClass(headers(name, class)); got != class {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func FuzzExceptionClass(f *testing.F) {
	f.Add(uint8(7), "a.Bad: secret")
	f.Add(uint8(len(classHeaders)), "a.BadException: x\nCaused by: b.WorseError")
	f.Add(uint8(len(classHeaders)), "A.0Error")
	f.Add(uint8(len(classHeaders)), "grpc._channel._InactiveRpcError: secret")
	names := slices.Concat(classHeaders, traceHeaders)
	f.Fuzz(func(t *testing.T, name uint8, value string) {
		got := ExceptionClass(headers(names[int(name)%len(names)], value))
		if got != "" && (len(got) > maxClassLength || !className.MatchString(got) || !strings.Contains(value, got)) {
			t.Errorf("%q is not a class from %q", got, value)
		}
	})
}

func FuzzSourceHeaders(f *testing.F) {
	f.Add("X-Original-Topic", "invoices")
	f.Add("X-Original-Topic", "\xff")
	f.Fuzz(func(t *testing.T, name, value string) {
		if topic := OriginOf(headers(name, value)).Topic; !strings.HasSuffix(value, topic) {
			t.Errorf("header %q=%q gave topic %q", name, value, topic)
		}
	})
}
