package rabbitmq_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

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
	s.expectText(out, "A look is not safe", "park it in a classic queue", "poisonwatch skip")
	if s.Ready("work") != 1 || s.Ready("dead") != 1 || s.Ready("quorum.dlq") != 2 {
		t.Error("a look lost a message")
	}
}

func TestThePrintedRouteKeepsWhatFails(t *testing.T) {
	s := newStage(t)
	const work = `it's "work" $(echo no)`
	s.Queue(work, nil)
	for _, command := range regexp.MustCompile(`(?m)^    ((?:rabbitmq|f=).*)`).FindAllStringSubmatch(s.explain(work), -1) {
		_, err := shared.broker.Shell(t.Context(), command[1])
		must(t, err)
	}
	s.rejectAll(work, 1)
	s.awaitValue(1, "error_queue_messages", work+".dlq")
}
