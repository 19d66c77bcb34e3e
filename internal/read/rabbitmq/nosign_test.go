package rabbitmq_test

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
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
	send := func(queue string, d lab.Delivery) {
		if err := s.Send(queue, lab.Message{Body: d.Body}); err != nil {
			t.Error(err)
		}
	}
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
			send("republished", d)
		}
		return lab.Ack
	})

	s.stageMoreTwins(t, send)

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
	reader := s.newReader()
	channels := func(queue string) (found []snapshot.ChannelFigures) {
		holders, _ := reader.Holders(t.Context(), snapshot.QueueID{VHost: s.Name, Name: queue})
		for _, h := range holders {
			found = append(found, *cmp.Or(h.Figures, &snapshot.ChannelFigures{}))
		}
		return found
	}
	for _, c := range []struct {
		a, b                   string
		published, acks, depth float64
	}{
		{"loop", "fail-once", 10, 10, 0}, {"cycle", "retried", 10, 10, 0}, {"cycle.wait", "retried.wait", 0, 0, 0},
		{"republished", "healthy", 10, 10, 0}, {"expired", "purged", 10, 0, 0}, {"overflowed", "purged", 10, 0, 0}, {"hung", "delayed", 10, 0, 10},
		{"all.quiet", "half.quiet", 10, 10, 0}, {"all.busy", "half.busy", 20, 20, 0}, {"all.error", "half.error", 10, 0, 10},
	} {
		lab.Await(t, "the same figures for "+c.a+" and "+c.b, func() bool {
			a := figures(c.a)
			return a["publish"] == c.published && a["ack"] == c.acks && a["messages"] == c.depth && maps.Equal(a, figures(c.b)) && slices.Equal(channels(c.a), channels(c.b))
		})
	}
}

func (s *stage) stageMoreTwins(t *testing.T, send func(queue string, d lab.Delivery)) {
	// One message fails five times through a retry queue, or five fail once, one message at a time.
	for queue, fails := range map[string]func(tag uint64) bool{"cycle": func(tag uint64) bool { return tag <= 5 }, "retried": func(tag uint64) bool { return tag <= 10 && tag%2 == 1 }} {
		s.Queue(queue, args("dead-letter-exchange", "", "dead-letter-routing-key", queue+".wait"))
		s.Queue(queue+".wait", args("message-ttl", 1, "dead-letter-exchange", "", "dead-letter-routing-key", queue))
		s.Publish(queue, 1, lab.Healthy, nil)
		published := 1
		s.Consume(queue, 1, func(d lab.Delivery) lab.Outcome {
			if fails(d.DeliveryTag) {
				return lab.Reject
			}
			if published++; published <= 10 {
				send(queue, d)
			}
			return lab.Ack
		})
	}

	// A consumer hangs on its first task, or holds them all until they are due. Each is restarted once.
	for _, queue := range []string{"hung", "delayed"} {
		s.Queue(queue, nil)
		s.Publish(queue, 10, lab.Healthy, nil)
		stop := s.Consume(queue, 100, always(lab.Hold))
		lab.Await(t, "the deliveries", func() bool { return s.Ready(queue) == 0 })
		stop()
	}
	s.Consume("hung", 100, func(lab.Delivery) lab.Outcome { <-t.Context().Done(); return lab.Hold })
	s.Consume("delayed", 100, always(lab.Hold))

	// An error queue gets all of a quiet queue's messages, or half of a busy one's.
	for estate, copiesOneIn := range map[string][2]uint64{"all": {1, 100}, "half": {100, 2}} {
		s.Queue(estate+".error", nil)
		for i, queue := range []string{estate + ".quiet", estate + ".busy"} {
			s.Queue(queue, nil)
			s.Publish(queue, 10*(i+1), lab.Healthy, nil)
			s.Consume(queue, 1, func(d lab.Delivery) lab.Outcome {
				if d.DeliveryTag%copiesOneIn[i] == 0 {
					send(estate+".error", d)
				}
				return lab.Ack
			})
		}
	}
}
