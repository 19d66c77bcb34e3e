package explain

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/queuewatch"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func TestConsumersThatWereNotReadAreNotNone(t *testing.T) {
	for unread, want := range map[bool]string{false: `"consumers":0`, true: `"consumers":null`} {
		q := Queue{Verdict: &queuewatch.Verdict{
			Queue: &snapshot.Queue{Type: snapshot.Classic, Depth: &snapshot.Depth{Messages: 3}, Policy: &snapshot.QueueSettings{}, ConsumersUnread: unread},
			Role:  topology.Role{Kind: topology.Work},
		}}
		if text, err := json.Marshal(q.JSON().Depth); err != nil || !strings.Contains(string(text), want) {
			t.Errorf("the depth is %s (%v), want %s", text, err, want)
		}
		if count, _ := q.MessagesToPeek(); (count == 0) != unread {
			t.Errorf("unread %v: it looks at %d messages", unread, count)
		}
	}
}
