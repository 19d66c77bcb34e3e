package rabbitmq_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

var printedCommand = regexp.MustCompile(`(?m)^    ((?:rabbitmq|f=|curl).*)`)

// run runs every command that explain printed, as it stands.
func (s *stage) run(out string) {
	s.t.Helper()
	for _, command := range printedCommand.FindAllStringSubmatch(out, -1) {
		if _, err := shared.broker.Shell(s.t.Context(), "RABBITMQ_USER=guest:guest; "+command[1]); err != nil {
			s.t.Fatal(err)
		}
	}
}

// TestParking has a poison message ahead of five good ones, and a consumer that cannot get past it.
func TestParking(t *testing.T) {
	t.Parallel()
	lab.Need(t, "curl")
	const work = `it's "work" $(echo no)`
	for name, c := range map[string]struct {
		args    lab.Table
		outcome lab.Outcome
		// way is a word of the command that should do the parking.
		way, parkedIn string
	}{
		"classic loop":           {nil, lab.Requeue, "curl", work + ".parked"},
		"quorum loop":            {args("queue-type", "quorum", "delivery-limit", 1_000_000), lab.Requeue, `"delivery-limit":3`, work + ".parked"},
		"quorum hang with route": {args("queue-type", "quorum", dlx, "", dlk, "attic"), lab.Hold, "curl", "attic"},
		"route into nothing":     {args(dlx, "missing"), lab.Hold, "shovel", work + ".parked"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.Allow(s.user, ".*")
			rules := lab.Table{"pattern": "work", "apply-to": "queues", "priority": 50, "definition": lab.Table{"max-length": 777}}
			must(t, shared.broker.API(http.MethodPut, "policies/"+url.PathEscape(s.Name)+"/rules", rules, nil))
			s.queues("attic")
			s.Queue(work, c.args)
			s.Publish(work, 1, lab.Poison, nil)
			s.Publish(work, 5, lab.Healthy, nil)
			stop := s.Consume(work, 1, func(d lab.Delivery) lab.Outcome {
				if string(d.Body) == lab.Healthy {
					return lab.Hold // so that the good ones can be counted
				}
				time.Sleep(20 * time.Millisecond)
				return c.outcome
			})
			var out string
			lab.Await(t, "the commands for this queue", func() bool {
				out = s.explain(work, "--show-payload")
				return strings.Contains(out, "Consumers hold 1 message") && strings.Contains(out, c.way)
			})
			if strings.Contains(out, lab.Healthy) || strings.Contains(out, "set_policy") && !strings.Contains(out, `"max-length":777`) {
				t.Error("a ready message was shown, or the policy in effect loses its keys")
			}
			if !strings.Contains(out, "Leave the consumer running") {
				stop()
				lab.Await(t, "the message to be back", func() bool { return s.Ready(work) == 6 })
			}
			s.run(out)
			lab.Await(t, "one message to be parked, and five to be left", func() bool {
				var queue struct{ Messages int }
				err := shared.broker.API(http.MethodGet, "queues/"+url.PathEscape(s.Name)+"/"+url.PathEscape(work), nil, &queue)
				return err == nil && queue.Messages == 5 && s.Ready(c.parkedIn) == 1
			})
			if parked := s.Bodies(c.parkedIn, 1, nil); !slices.Equal(parked, []string{lab.Poison}) {
				t.Errorf("parked %q", parked)
			}
		})
	}
}

func TestWhichMessage(t *testing.T) {
	s := newStage(t)
	s.Allow(s.user, ".*")
	s.ErrorQueue("work", "dead", nil)
	s.Queue("quorum.dlq", args("queue-type", "quorum", "delivery-limit", 1))
	s.Publish("quorum.dlq", 2, lab.Poison, nil)
	order := lab.Message{MessageId: "order-7\x1b", Type: "OrderPlaced", Timestamp: time.Now().Add(-3 * time.Hour), Headers: lab.StackTrace(), Body: []byte("card 4242")}
	must(t, s.Send("work", order, order))
	outcomes := []lab.Outcome{lab.Reject, lab.Hold}
	stop := s.Consume("work", 1, func(lab.Delivery) (outcome lab.Outcome) {
		outcome, outcomes = outcomes[0], outcomes[1:]
		return outcome
	})
	s.await("a reject and a held message", func() bool { return s.get("error_queue_messages", "dead") == 1 && s.Ready("work") == 0 })
	stop()
	s.awaitValue(2, "error_queue_messages", "quorum.dlq")

	s.expectText(s.explain("dead"), "Add --rabbitmq.sample-headers")
	out := s.explain("dead", "--rabbitmq.sample-headers")
	s.expectText(out, `Message ID "order-7\x1b"`, `type "OrderPlaced"`, `routing key "work"`, "age 3h", `from "work" as rejected, 1 time`, "Exception: java.lang.IllegalStateException")
	if strings.Contains(out, "4242") || strings.Contains(out, "no such customer") {
		t.Error("a payload was printed unasked")
	}
	var answer struct {
		Role     string
		Messages []struct{ Body string }
	}
	must(t, json.Unmarshal([]byte(s.explain("dead", "--show-payload", "--output=json")), &answer))
	if answer.Role != "error" || len(answer.Messages) != 1 || answer.Messages[0].Body != "card 4242" {
		t.Errorf("the JSON has %+v", answer)
	}
	lab.Await(t, "the returned message to be named", func() bool {
		return strings.Contains(s.explain("work", "--rabbitmq.sample-headers"), "likely culprit")
	})

	for range 3 { // two looks would delete a message
		out = s.explain("quorum.dlq", "--show-payload")
	}
	s.expectText(out, "A look is not safe", "park it in a classic queue")
	_, parking, _ := strings.Cut(out, "To read the oldest")
	s.run(parking)
	lab.Await(t, "one of the two to be parked", func() bool { return s.Ready("quorum.dlq") == 1 && s.Ready("quorum.dlq.parked") == 1 })
	if s.Ready("work") != 1 || s.Ready("dead") != 1 {
		t.Error("a look lost a message")
	}
}
