package explain

import (
	"net/url"
	"strings"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/config"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/queuewatch"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func TestABoundIsSizedFromTheWeightAndTheFreeDisk(t *testing.T) {
	const gigabyte = 1_000_000_000
	for name, c := range map[string]struct {
		kind                snapshot.QueueType
		messages, body      int64
		free                int64 // 0 is unknown
		ceiling             *int64
		wantLimit, wantText string
	}{
		// With 200 bytes of the broker's and 8,000 for headers, a body of 1,800 makes 10 kB.
		"a few messages":    {snapshot.Classic, 20, 1800, 40 * gigabyte, nil, `"max-length":1000000}`, "deletes 0 messages"},
		"heavy messages":    {snapshot.Classic, 20, 991_800, 40 * gigabyte, nil, `"max-length":10000}`, "1.0 MB each"},
		"a deep queue":      {snapshot.Classic, 120_000, 1800, 2 * gigabyte, nil, `"max-length":170000}`, "a flood as large"},
		"a full disk":       {snapshot.Classic, 123_456, 1800, 1, nil, `"max-length":124400}`, "deletes 0 messages"},
		"an unknown disk":   {snapshot.Classic, 20, 1800, 0, nil, `"max-length":1000000}`, "could not be read"},
		"a stream":          {snapshot.Stream, 9000, 0, 40 * gigabyte, new(int64(30 * gigabyte)), `"max-length-bytes":40000000000}`, "deletes 0 messages"},
		"an unsized stream": {snapshot.Stream, 9000, 0, 80 * gigabyte, nil, `"max-length-bytes":20000000000}`, "its 9,000 messages"},
	} {
		snap := snapshot.RabbitMQ{Health: snapshot.Health{Up: true}, Queues: []snapshot.Queue{{
			QueueID: snapshot.QueueID{VHost: "/", Name: "orders.dlq"}, Type: c.kind, Node: "a", Policy: &snapshot.QueueSettings{},
			Depth: &snapshot.Depth{Messages: c.messages}, BodyBytes: new(c.messages * c.body),
		}}}
		q := Queue{Verdict: &queuewatch.NewTracker(config.DefaultRabbitMQ(&url.URL{}).Verdicts()).Judge(snap)[0], StreamCeiling: c.ceiling}
		if c.free > 0 {
			q.Nodes = []snapshot.Node{{Name: "a", DiskFree: c.free + 50, DiskFreeLimit: 50}, {Name: "another", DiskFree: 1}}
		}
		if got := q.boundSteps()[0]; !strings.Contains(got.Command, c.wantLimit) || !strings.Contains(got.Text, c.wantText) {
			t.Errorf("%s: got %v, want %s and %q", name, got, c.wantLimit, c.wantText)
		}
	}
}
