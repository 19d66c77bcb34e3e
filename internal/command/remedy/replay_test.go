package remedy

import (
	"io"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func TestAPatternMatchesAWrappedException(t *testing.T) {
	const trace = "a.ListenerExecutionFailedException: failed\n\tat a.B.c\nCaused by: java.lang.RuntimeException: a RefusedError\nCaused by: java.net.SocketTimeoutException: late\n"
	letter := flood.OfRecord(0, snapshot.Record{Headers: []snapshot.Header{{Name: "x-exception-stacktrace", Value: []byte(trace)}}})
	for text, want := range map[string]Outcome{"*Timeout*": Send, "RuntimeException": Send, "*Refused*": NotSelected} {
		if got := (Replay{Exception: &pattern.Must(text)[0], OrCauses: true}).selects(letter); got != want {
			t.Errorf("%s: %s", text, got)
		}
	}
	if got := (Replay{Exception: &pattern.Must("java.net.SocketTimeoutException")[0]}).selects(letter); got != NotSelected {
		t.Errorf("the command of another row: %s", got)
	}
}

func TestTheSourceOfALetterThatIsSelectedByItsCauseIsLookedFor(t *testing.T) {
	s := newCommitStore(t)
	const trace = "java.lang.RuntimeException: failed\nCaused by: java.net.SocketTimeoutException: late\n"
	s.must(s.CreateTopic("orders", 1, nil))
	s.must(s.Produce("orders", 0, lab.Order(1)))
	s.must(s.ProduceRecords(&kgo.Record{Topic: testDLT, Value: lab.Order(1), Headers: []kgo.RecordHeader{{Key: "x-exception-stacktrace", Value: []byte(trace)}}}))
	replay := Replay{Exception: &pattern.Must("*Timeout*")[0], OrCauses: true, Rate: 100}
	replay.Options = Options{Out: io.Discard, Progress: func(string, int64, int64) {}}
	report, err := replay.FromTopic(t.Context(), config.DefaultKafka(s.Addr()), testDLT)
	s.must(err)
	if want := (Kind{Exception: "java.lang.RuntimeException", Source: "orders", Target: "orders", Outcome: Send}); report.Rows[want] != 1 {
		t.Errorf("got %v, want %v", report.Rows, want)
	}
}

// Azure Event Hubs lists no group without members.
func TestAnUnlistedGroupThatIsAlwaysOnIsNamedAsAReader(t *testing.T) {
	s := newCommitStore(t)
	s.must(s.CreateTopic("orders", 1, nil))
	s.must(s.Produce("orders", 0, lab.Order(1)))
	s.must(s.Commit("billing", "orders", 0, 1))
	s.must(s.ProduceRecords(&kgo.Record{Topic: testDLT, Value: lab.Order(1), Headers: []kgo.RecordHeader{{Key: "kafka_dlt-original-topic", Value: []byte("orders")}}}))
	s.ControlKey(kmsg.ListGroups.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		s.KeepControl()
		return req.ResponseKind(), nil, true
	})
	cfg := config.DefaultKafka(s.Addr())
	cfg.Overrides = []config.Override{{Group: pattern.Must("billing")[0], AlwaysOn: new(true)}}
	replay := Replay{Rate: 100, Options: Options{Out: io.Discard, Progress: func(string, int64, int64) {}}}
	report, err := replay.FromTopic(t.Context(), cfg, testDLT)
	s.must(err)
	if len(report.Targets) != 1 || !slices.Equal(report.Targets[0].OtherGroups, []string{"billing"}) {
		t.Errorf("got %+v, want the group billing in orders", report.Targets)
	}
}
