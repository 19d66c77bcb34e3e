package remedy

import (
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// scriptedQueue stands in for an error queue that gives these messages in this order.
type scriptedQueue struct {
	takingChannel
	messages []amqp.Delivery
}

func (s *scriptedQueue) Get(string, bool) (d amqp.Delivery, found bool, _ error) {
	if found = len(s.messages) > 0; found {
		d, s.messages = s.messages[0], s.messages[1:]
	}
	return d, found, nil
}

func TestAMessageThatItsPriorityBringsBackHidesNoOther(t *testing.T) {
	const run = "abcdefgh"
	for _, queueType := range []snapshot.Queue{{Type: snapshot.Classic}, {Type: snapshot.Quorum}} {
		q := &queueReplay{
			ReplayReport: &ReplayReport{Depth: new(int64(3))}, queue: Queue{Queue: &queueType}, publisher: &publisher{run: run},
			source: &scriptedQueue{messages: []amqp.Delivery{
				{MessageId: "urgent", Priority: 9}, {MessageId: "urgent", Priority: 9, Exchange: flood.ReplayExchange(run, "orders")},
				{MessageId: "second"}, {MessageId: "third"}, {MessageId: "arrived later"},
			}},
		}
		q.Progress = func(string, int64, int64) {}
		var visited []string
		err := q.eachMessage(t.Context(), t.Context(), "", func(d amqp.Delivery) (bool, error) {
			visited = append(visited, d.MessageId)
			return true, nil
		})
		if want := []string{"urgent", "second", "third"}; err != nil || !slices.Equal(visited, want) {
			t.Errorf("%s: visited %q, %v; want %q", queueType.Type, visited, err, want)
		}
		if held := len(q.tail.refused) == 1; held != (queueType.Type == snapshot.Quorum) {
			t.Errorf("%s: %d wait for the tail", queueType.Type, len(q.tail.refused))
		}
	}
}
