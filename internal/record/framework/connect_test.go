package framework

import "testing"

func TestInnermost(t *testing.T) {
	const outer = "org.apache.kafka.connect.errors.ConnectException: Exiting WorkerSinkTask\n\tat a.B.c(B.java:1)\n"
	const data = "Caused by: org.apache.kafka.connect.errors.DataException: it said\n"
	const frames = "\tat a.B.c(B.java:1)\n\t... 3 more\n"
	for trace, want := range map[string]Thrown{
		"":         {},
		"Alice: 3": {},
		outer:      {Class: "org.apache.kafka.connect.errors.ConnectException"},
		outer + "Caused by: java.sql.SQLTransientConnectionException: no\n":         {"java.sql.SQLTransientConnectionException", false, true},
		outer + data + frames + "Caused by: java.lang.NullPointerException\n":       {"java.lang.NullPointerException", true, false},
		outer + data + frames + "Caused by: java.net.ConnectException: refused\n":   {"java.net.ConnectException", false, true},
		outer + data + "Caused by: alice.Smith: is a line of a record\n" + frames:   {"org.apache.kafka.connect.errors.DataException", true, false},
		outer + "\tSuppressed: a.BException\n\tCaused by: java.net.SocketException": {Class: "org.apache.kafka.connect.errors.ConnectException"},
	} {
		if got := Innermost(trace); got != want {
			t.Errorf("%q: got %+v, want %+v", trace, got, want)
		}
	}
}
