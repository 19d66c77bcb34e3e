package explain

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Of an error queue's oldest messages, messagesSampled are weighed, and messagesShown are described one by one.
const messagesSampled, messagesShown = 10, 5

// MessagesToPeek returns how many messages a look should take, or 0 and the reason why there must be no look.
// A look marks messages as redelivered, so a work queue gives only its first.
func (q Queue) MessagesToPeek() (count int, whyNot string) {
	switch {
	case q.Depth == nil:
		return 0, "The broker has no statistics for the queue."
	case q.Role.Kind == topology.Work && q.Depth.Unacked > 0:
		return 0, fmt.Sprintf("Consumers hold %s, which the broker cannot show. A message at fault is among those, and not among the ready ones. "+
			"Stop the consumers, which puts it back at the front, and run this again after 10 s.", phrase.Count(q.Depth.Unacked, "message"))
	case q.Depth.Ready() == 0:
		return 0, "No message is ready."
	case q.WhyNoPeek() != "":
		return 0, "A look is not safe: " + q.WhyNoPeek() + "."
	case q.Role.Kind != topology.Work:
		return messagesSampled, ""
	case q.Depth.Consumers > 0 || len(q.Detail.Consumers) > 0:
		return 0, "A consumer is attached, and may hold the message at fault at any moment. Stop the consumers, and run this again after 10 s."
	case q.ConsumersUnread:
		return 0, "Its consumers could not be read, and one may hold the message at fault at any moment."
	}
	return 1, ""
}

// shownMessage is what is printed of one message. A field that the message lacks is empty.
type shownMessage struct {
	MessageID     string       `json:"message_id,omitempty"`
	CorrelationID string       `json:"correlation_id,omitempty"`
	Type          string       `json:"type,omitempty"`
	Exchange      string       `json:"exchange"`
	RoutingKey    string       `json:"routing_key"`
	Timestamp     time.Time    `json:"timestamp,omitzero"`
	Redelivered   bool         `json:"redelivered"`
	Deaths        []shownDeath `json:"deaths,omitempty"`
	Exception     string       `json:"exception,omitempty"`
	BodyBytes     int64        `json:"body_bytes"`
	// Body is there only with --show-payload.
	Body string `json:"body,omitempty"`
}

type shownDeath struct {
	Queue       string    `json:"queue"`
	Reason      string    `json:"reason"`
	Count       int64     `json:"count"`
	Exchange    string    `json:"exchange"`
	RoutingKeys []string  `json:"routing_keys"`
	At          time.Time `json:"first_at,omitzero"`
}

func (q Queue) shownMessages() []shownMessage {
	shown := []shownMessage{}
	for _, m := range q.Peeked[:min(len(q.Peeked), messagesShown)] {
		each := shownMessage{
			// Celery has the ID and the name of a task in headers, and Spring the class of a body.
			MessageID: cmp.Or(m.MessageID, headerText(m, "id")), Type: cmp.Or(m.Type, headerText(m, "__TypeId__"), headerText(m, "task")),
			CorrelationID: m.CorrelationID, Exchange: m.Exchange, RoutingKey: m.RoutingKey, Timestamp: m.Timestamp.UTC(), Redelivered: m.Redelivered,
			Exception: framework.ExceptionClass(m.Headers), BodyBytes: m.BodyBytes, Body: string(m.Body),
		}
		for _, d := range m.Deaths[:min(len(m.Deaths), namesShown)] {
			each.Deaths = append(each.Deaths, shownDeath{d.Queue, d.Reason, d.Count, d.Exchange, d.RoutingKeys, d.At.UTC()})
		}
		shown = append(shown, each)
	}
	return shown
}

func headerText(m snapshot.Peeked, name string) string {
	const longest = 255 // as for the properties that the header stands in for
	for _, h := range m.Headers {
		if h.Name == name {
			return string(h.Value[:min(len(h.Value), longest)])
		}
	}
	return ""
}

// aboutMessages says what the shown messages are, or why there are none.
func (q Queue) aboutMessages() string {
	_, whyNot := q.MessagesToPeek()
	switch {
	case whyNot != "":
		return whyNot
	case !q.PeekAsked:
		return "Add --rabbitmq.sample-headers to see the first, or --show-payload for the body too. A look loses nothing here, but marks messages as redelivered."
	case len(q.Peeked) == 0:
		return "None could be read."
	case q.Type == snapshot.Quorum:
		return "These are the first. A look can change the order of a quorum queue:"
	case q.Role.Kind != topology.Work:
		return "These are the oldest:"
	case q.Peeked[0].Redelivered || len(q.Peeked[0].Deaths) > 0:
		return "This one is next, and has been delivered before, to a consumer or for a look like this. If a consumer keeps failing, it is the likely culprit:"
	}
	return "This one is next. It has never been delivered, so no consumer has failed on it:"
}

func (q queueText) messages() {
	if q.Depth == nil || q.Type == snapshot.Stream || q.Depth.Messages == 0 && q.AwaitingRetry == 0 {
		return
	}
	q.heading("Which message")
	q.Say("  %s", q.aboutMessages())
	for _, m := range q.shownMessages() {
		q.message(m)
	}
	if q.AwaitingRetry > 0 {
		q.Say("  Its retry queues hold %s. Explain those to see them: %s", phrase.Count(q.AwaitingRetry, "message"), phrase.Quoted(q.RetryQueues))
	}
}

func (q queueText) message(m shownMessage) {
	facts := []string{"No message ID"}
	if m.MessageID != "" {
		facts[0] = fmt.Sprintf("Message ID %q", m.MessageID)
	}
	if m.CorrelationID != "" {
		facts = append(facts, fmt.Sprintf("correlation ID %q", m.CorrelationID))
	}
	if m.Type != "" {
		facts = append(facts, fmt.Sprintf("type %q", m.Type))
	}
	facts = append(facts, fmt.Sprintf("routing key %q on exchange %q", m.RoutingKey, m.Exchange), phrase.Count(m.BodyBytes, "byte"))
	if m.Timestamp.IsZero() {
		facts = append(facts, "no timestamp")
	} else {
		facts = append(facts, "age "+phrase.Span(q.At.Sub(m.Timestamp)))
	}
	q.Say("  - %s", strings.Join(facts, ", "))
	for _, d := range m.Deaths {
		when := ""
		if !d.At.IsZero() {
			when = ", first " + phrase.Span(q.At.Sub(d.At)) + " ago"
		}
		q.Say("    Dead-lettered from %q as %s, %s%s. It came there with routing key %s", d.Queue, d.Reason, phrase.Count(d.Count, "time"), when, phrase.Quoted(d.RoutingKeys))
	}
	if m.Exception != "" {
		q.Say("    Exception: %s", m.Exception)
	}
	if m.Body != "" {
		q.Say("    Body: %s", m.Body)
	}
	if more := m.BodyBytes - int64(len(m.Body)); m.Body != "" && more > 0 {
		q.Say("    ... and %s", phrase.Count(more, "more byte"))
	}
}
