package deadletter

import (
	"slices"
	"strings"
	"testing"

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
		"only the wrapper":         {headers("x-exception-stacktrace", wrapper+": threw"), wrapper},
		"Rebus":                    {headers("rbs2-error-details", "1 unhandled exceptions: 10:15:00 +01:00: System.FormatException: card"), "System.FormatException"},
		"a message in its place":   {headers("exception-type", "card 4111 declined"), ""},
		"a message alone":          {headers("x-exception-message", "a.BadException: card"), ""},
		"bad bytes":                {headers("exception-type", "a.\xffBad"), ""},
		"too long":                 {headers("exception-type", strings.Repeat("a", 201)), ""},
		"no headers":               {},
	} {
		if got := ExceptionClass(c.headers); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestSourceIsTheFirstHop(t *testing.T) {
	got := sourceTopic(headers("kafka_dlt-original-topic", "invoices", "kafka_dlt-original-topic", "invoices-retry-0"))
	if got != "invoices" {
		t.Errorf("got %q", got)
	}
}

func FuzzExceptionClass(f *testing.F) {
	f.Add(uint8(7), "a.Bad: secret")
	f.Add(uint8(len(classHeaders)), "a.BadException: x\nCaused by: b.WorseError")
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
	f.Add("rbs2-source-queue", "\xff")
	f.Fuzz(func(t *testing.T, name, value string) {
		topic, queue := sourceTopic(headers(name, value)), SourceQueue(headers(name, value))
		if got := topic + queue; got != "" && got != value {
			t.Errorf("header %q=%q gave topic %q and queue %q", name, value, topic, queue)
		}
	})
}
