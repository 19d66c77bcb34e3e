package rabbitmq_test

import (
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// The manual says that these cannot be told apart. If a new broker gives a sign, this fails, and a verdict can use it.
func TestTheBrokerGivesNoSign(t *testing.T) {
	s := newStage(t)
	s.queues("loop", "fail-once", "republished", "healthy", "purged")
	s.Queue("expired", args("message-ttl", 1))
	s.Queue("overflowed", args("max-length", 0))
	for _, queue := range []string{"loop", "fail-once", "healthy", "purged", "expired", "overflowed"} {
		s.Publish(queue, 10, lab.Healthy, nil)
	}
	s.Purge("purged")
	requeueIf := func(fails func(lab.Delivery) bool) func(lab.Delivery) lab.Outcome {
		return func(d lab.Delivery) lab.Outcome {
			return map[bool]lab.Outcome{true: lab.Requeue, false: lab.Ack}[fails(d)]
		}
	}
	s.Consume("loop", 1, requeueIf(func(d lab.Delivery) bool { return d.DeliveryTag <= 5 }))
	s.Consume("fail-once", 1, requeueIf(func(d lab.Delivery) bool { return d.DeliveryTag <= 10 && !d.Redelivered }))
	s.Consume("healthy", 1, always(lab.Ack))
	s.Publish("republished", 1, lab.Poison, nil)
	s.Consume("republished", 1, func(d lab.Delivery) lab.Outcome {
		if d.DeliveryTag < 10 {
			if err := s.Send("republished", lab.Message{Body: d.Body}); err != nil {
				t.Error(err)
			}
		}
		return lab.Ack
	})

	// figures are all of a queue's counts of messages, and all of its counters.
	figures := func(queue string) map[string]float64 {
		var q map[string]any
		if err := broker(t).API(http.MethodGet, "queues/"+s.Name+"/"+queue, nil, &q); err != nil {
			t.Fatal(err)
		}
		maps.DeleteFunc(q, func(name string, _ any) bool { return !strings.HasPrefix(name, "message") })
		stats, _ := q["message_stats"].(map[string]any)
		maps.Copy(q, stats)
		found := map[string]float64{}
		for name, value := range q {
			if number, _ := value.(float64); number != 0 {
				found[name] = number
			}
		}
		return found
	}
	for _, c := range []struct {
		a, b string
		acks float64
	}{{"loop", "fail-once", 10}, {"republished", "healthy", 10}, {"expired", "purged", 0}, {"overflowed", "purged", 0}} {
		lab.Await(t, "the same figures for "+c.a+" and "+c.b, func() bool {
			a := figures(c.a)
			return a["publish"] == 10 && a["ack"] == c.acks && a["messages"] == 0 && maps.Equal(a, figures(c.b))
		})
	}
}
