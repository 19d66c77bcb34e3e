package findings

import (
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func stallFinding(t *testing.T, evidence stall.Stall, suspects bool) Finding {
	t.Helper()
	evidence.Verified, evidence.Waited, evidence.Patience = true, 3*time.Minute, 6*time.Minute
	partition := stall.Partition{Committed: true, LogRead: true, Commit: 5, Offset: 5, End: 11, Stall: &evidence}
	if evidence.Cause == stall.OutOfRange {
		partition.Commit, partition.Offset = 5000, 5000
	}
	group := stall.Group{Name: "billing", Topics: []stall.Topic{{Name: "orders", Partitions: []stall.Partition{partition}}}}
	source := Source{Health: snapshot.Health{Up: true, At: time.Unix(1_700_000_000, 0)}, Settings: Settings{Suspects: suspects}}
	source.AddKafka([]string{"--kafka.broker=k:9092"}, stall.Verdicts{Groups: []stall.Group{group}}, nil)
	if len(source.Findings) != 1 || source.Findings[0].Cause != string(evidence.Cause) || source.Findings[0].Culprit != evidence.Culprit {
		t.Fatalf("got %+v", source.Findings)
	}
	return source.Findings[0]
}

func TestStallFindingsAdviseNoMoreThanTheirEvidence(t *testing.T) {
	suspect := func(partition int32, confidence culprit.Confidence, reason culprit.Reason) *culprit.Evidence {
		return &culprit.Evidence{Topic: "orders", Partition: partition, Offset: 8, Behind: 3, Confidence: confidence, Reason: reason, Detail: "it is odd"}
	}
	const skip = "poisonwatch skip --kafka.broker=k:9092 --group=billing --topic=orders "
	for _, c := range []struct {
		stall             stall.Stall
		severity          Severity
		evidence, command string
	}{
		{
			stall.Stall{Cause: stall.Down, Culprit: suspect(0, culprit.Strong, culprit.Malformed), CulpritInLastBatch: true},
			Critical, "died with a bad record in its last batch. The culprit is the record at offset 8: it is odd.", skip + "--partition=0 --offset=8 --save=billing-orders-0-8.jsonl",
		},
		{
			stall.Stall{Cause: stall.Blocked, Culprit: suspect(2, culprit.Strong, culprit.Malformed), CulpritInLastBatch: true},
			Critical, `a bad record at offset 8 of topic "orders", partition 2`, skip + "--partition=2 --offset=8 --save=billing-orders-2-8.jsonl",
		},
		{stall.Stall{Cause: stall.Blocked, Culprit: suspect(0, culprit.Strong, culprit.NewCodec), CulpritInLastBatch: true}, Critical, "The culprit is", ""},
		{stall.Stall{Cause: stall.Blocked, Culprit: suspect(0, culprit.Strong, culprit.Malformed)}, Critical, "may not have met it", ""},
		{stall.Stall{Cause: stall.Blocked, Culprit: suspect(0, culprit.Weak, culprit.NullField)}, Critical, "may be innocent", ""},
		{stall.Stall{Cause: stall.Blocked, Evicted: true, Search: &culprit.Result{State: culprit.NotPermitted}}, Critical, "max.poll.interval.ms. Without Read permission", ""},
		{
			stall.Stall{Cause: stall.CrashLoop, Crashes: 4, Search: &culprit.Result{State: culprit.Done, Progress: culprit.Progress{Waiting: 6}}},
			Critical, "No record stands out among 6 waiting records. 4 consumers have died there so far.", "",
		},
		{stall.Stall{Cause: stall.OutOfRange}, Critical, "commit, 5000, lies past the log's end at 11", ""},
		{stall.Stall{Cause: stall.NoConsumer}, Warning, "now has no member", ""},
		{stall.Stall{Cause: stall.Slow}, Info, "has 6m to commit before it pages", ""},
		{stall.Stall{Cause: stall.Slow, PatienceEndsIn: stall.Stuck}, Info, "before it raises a ticket", ""},
		{stall.Stall{Cause: stall.Slow, Memberless: true, PatienceEndsIn: stall.NoConsumer}, Info, "as Flink does, and has 6m to commit before it counts as stopped", ""},
		{stall.Stall{Cause: stall.NoConsumer, Memberless: true}, Warning, "no longer commits", ""},
		{
			stall.Stall{Cause: stall.Down, Memberless: true, Culprit: suspect(0, culprit.Strong, culprit.Malformed), CulpritInLastBatch: true},
			Critical, "its commits have stopped at a bad record", "",
		},
		{stall.Stall{Cause: stall.Slow, Excuse: stall.MayBeOneShort}, Info, "may always commit one short", ""},
		{stall.Stall{Cause: stall.Slow, Excuse: stall.FillingBatch, UsualCommit: 100}, Info, "at least 100 records at once", ""},
	} {
		f := stallFinding(t, c.stall, false)
		var command string
		for _, step := range f.WayOut {
			command += phrase.ShellCommand(step.Command)
		}
		if f.Severity != c.severity || !strings.Contains(f.Evidence, c.evidence) || command != c.command {
			t.Errorf("want %s, %q and %q; got %s, %q and %q", c.severity, c.evidence, c.command, f.Severity, f.Evidence, command)
		}
	}
}

func TestASlowConsumerIsASuspectInAShortWatch(t *testing.T) {
	if f := stallFinding(t, stall.Stall{Cause: stall.Slow}, true); f.Severity != Suspect {
		t.Errorf("got %+v", f)
	}
}
