package remedy

import (
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// The first try moves the commit and loses its answer. By the client library's second try, the consumer has joined again.
func TestSkipKeepsItsFileIfTheCommitMovedBeforeARefusal(t *testing.T) {
	k, err := lab.StartKafka()
	if err != nil {
		t.Fatal(err)
	}
	defer k.Close()
	for _, err := range []error{k.CreateTopic("orders", 1, nil), k.Produce("orders", 0, lab.Integers(9)...), k.Commit("billing", "orders", 0, 2)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	var tries atomic.Int32
	k.ControlKey(kmsg.OffsetCommit.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		if tries.Add(1) > 1 {
			return nil, nil, false
		}
		k.SleepControl(func() {
			if err := k.Commit("billing", "orders", 0, 6); err != nil {
				t.Error(err)
			}
		})
		return &kmsg.OffsetCommitResponse{Version: req.GetVersion(), Topics: []kmsg.OffsetCommitResponseTopic{
			{Topic: "orders", Partitions: []kmsg.OffsetCommitResponseTopicPartition{{ErrorCode: kerr.UnknownMemberID.Code}}},
		}}, nil, true
	})
	skip := Skip{Group: "billing", Topic: "orders", Offset: 5, Save: filepath.Join(t.TempDir(), "saved.jsonl")}
	skip.Options = Options{Execute: true, Out: io.Discard, Progress: func(string, int64, int64) {}}
	report, err := skip.Run(t.Context(), config.Kafka{Brokers: []string{k.Addr()}})
	if _, missing := os.Stat(skip.Save); err != nil || missing != nil || !report.Executed || report.Saved != 4 {
		t.Errorf("got %+v, %v; the file: %v", report, err, missing)
	}
}
