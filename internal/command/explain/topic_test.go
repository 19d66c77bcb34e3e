package explain

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// floodTopic stands in for a broker. It has one dead letter a second in each partition: a bad release for the first 90%,
// and time-outs after that. Each fetch gives 20 records of 1,000 bytes.
type floodTopic struct{ size int64 }

func (t floodTopic) ScanOnce(_ context.Context, f snapshot.Fetch, visit func(snapshot.Scanned) bool) snapshot.ScanEnd {
	end := min(f.From+20, f.Until)
	for offset := f.From; offset < end; offset++ {
		class := "com.acme.DeserializationException"
		if offset >= t.size/10*9 {
			class = "java.net.SocketTimeoutException"
		}
		visit(snapshot.Scanned{LastOffset: offset, Record: snapshot.Record{Offset: offset, Time: time.Unix(offset, 0), Value: []byte("{}"), Headers: []snapshot.Header{
			{Name: "__connect.errors.exception.class.name", Value: []byte(class)}, {Name: "__connect.errors.topic", Value: []byte("orders")},
		}}})
	}
	return snapshot.ScanEnd{Next: end, Bytes: int(end-f.From) * 1000}
}

func (t floodTopic) Scan(ctx context.Context, f snapshot.Fetch, visit func(snapshot.Scanned) bool) snapshot.ScanEnd {
	for f.From < f.Until {
		f.From = t.ScanOnce(ctx, f, visit).Next
	}
	return snapshot.ScanEnd{Next: f.Until}
}

// OffsetsSince leaves out partition 1, as a leader that does not answer would.
func (floodTopic) OffsetsSince(_ context.Context, _ string, since time.Time) map[int32]int64 {
	return map[int32]int64{0: since.Unix()}
}

func sortFlood(t *testing.T, size int64, since time.Time) *TopicAnswer {
	t.Helper()
	log := snapshot.Log{Read: true, Stable: size, End: size}
	snap := &snapshot.Kafka{Topics: []snapshot.Topic{{Name: "dlq", Logs: []snapshot.Log{log, log}}}}
	q := TopicQuestion{Topic: "dlq", Partition: Any, Since: since, Budget: Budget{Bytes: 5_000_000, Time: time.Hour}}
	answer, err := q.Answer(t.Context(), snap, floodTopic{size})
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func TestAFloodWithinTheBudgetIsCountedWhole(t *testing.T) {
	a := sortFlood(t, 1500, time.Time{})
	release, timeOuts := a.Groups[0], a.Groups[1]
	if a.Sampled || release.Count != 2700 || timeOuts.Count != 300 || timeOuts.First.Unix() != 1350 || timeOuts.Last.Unix() != 1499 {
		t.Errorf("got %+v", a.Flood)
	}
	if !strings.Contains(release.Advice, "release") || strings.Contains(timeOuts.Advice, "release") || !strings.Contains(timeOuts.Advice, "dependency") {
		t.Errorf("advice %q and %q", release.Advice, timeOuts.Advice)
	}
}

func TestSinceLeavesOutEarlierDeadLetters(t *testing.T) {
	a := sortFlood(t, 1500, time.Unix(1300, 0))
	if a.Groups[0].Count != 300 || a.Groups[1].Count != 100 || len(a.Warnings) != 1 {
		t.Errorf("got %+v", a.Flood)
	}
}

func TestAFloodPastTheBudgetIsSampledEvenly(t *testing.T) {
	a := sortFlood(t, 1_000_000, time.Time{})
	near := func(got, want int64) bool { return got > want*95/100 && got < want*105/100 }
	if !a.Sampled || a.Read != 5000 || !strings.Contains(a.Coverage, "estimates") || !near(a.Groups[0].Count, 1_800_000) || !near(a.Groups[1].Count, 200_000) {
		t.Errorf("got %+v", a.Flood)
	}
}
