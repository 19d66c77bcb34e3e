package findings

import (
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/backlog"
	"github.com/poisonwatch/poisonwatch/internal/deadletter"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func TestAFloodsAdviceFollowsItsOwnException(t *testing.T) {
	began := time.Unix(1_800_000_000, 0)
	for exception, advice := range map[string]string{
		"java.net.SocketTimeoutException": "Stop the consumer until it is back",
		"a.DeserializationException":      "Look for a release",
		"java.lang.NullPointerException":  "Find the cause",
	} {
		var source Source
		source.addDeadLetters(source.cluster([]string{"--cluster=main"}), []deadletter.Topic{{
			Name: "shared-dlq", Sources: []string{"orders", "parcels"}, Recent: 52_000, LastMinute: 2000,
			RecentException: "a.EarlierException", Surge: deadletter.Surge{Since: began, Exception: exception, Source: "parcels"},
		}})
		f := source.Findings[0]
		if !strings.Contains(f.Evidence, `"parcels". The most frequent exception is `+exception) || !f.Since.Equal(began) || !strings.Contains(f.WayOut[0].Text, advice) {
			t.Errorf("%s: got %+v", exception, f)
		}
		if got := strings.Join(f.WayOut[1].Command, " "); got != "poisonwatch replay --cluster=main --topic=shared-dlq" {
			t.Errorf("the way out ends in %s", got)
		}
	}
}

func TestAllFailingAndDelayed(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	source := Source{Health: snapshot.Health{At: now}}
	source.addDeadLetters(source.cluster(nil), []deadletter.Topic{{
		Name: "orders.DLT", Recent: 900, LastMinute: 300,
		Failing: []deadletter.Failing{{Source: "orders", Group: "billing", Since: now.Add(-3 * time.Minute), Letters: 900}},
	}})
	source.AddKafkaDelays(nil, []backlog.Delay{
		{Group: "brisk", Topic: "orders", Waited: 29 * time.Minute},
		{Group: "crawling", Topic: "orders", Waited: 30 * time.Minute},
		{Group: "old", Topic: "orders", Waited: 48 * time.Hour, Excuse: backlog.Idle},
	})
	if len(source.Findings) != 2 {
		t.Fatalf("got %+v, want two findings", source.Findings)
	}
	const want = `Group "billing" has dead-lettered nearly all that it read from topic "orders" in the last 3m: 900 records.`
	if f := source.Findings[0]; f.Alert != "KafkaAllRecordsFailing" || f.Severity != Critical || f.Evidence != want {
		t.Errorf("got %+v", f)
	}
	if f := source.Findings[1]; f.Alert != "KafkaConsumerDelayed" || f.Severity != Warning || f.Group != "crawling" {
		t.Errorf("got %+v", f)
	}
}
