package remedy

import (
	"time"

	"github.com/dustin/go-humanize"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

// Survey is what an error queue holds.
type Survey struct {
	Messages int64 `json:"messages"`
	// Bytes is all of the messages: bodies, properties and headers.
	Bytes     int64 `json:"bytes"`
	BodyBytes int64 `json:"body_bytes"`
	// Untimed counts the messages that carry no time.
	Untimed int64         `json:"untimed"`
	Groups  []flood.Group `json:"groups"`
	sorter  flood.Sorter
}

func (s *Survey) add(letter flood.Letter, message amqp.Publishing) {
	s.sorter.Add(letter)
	s.Messages, s.Bytes, s.BodyBytes = s.Messages+1, s.Bytes+weight(message), s.BodyBytes+int64(len(message.Body))
	if letter.Time.IsZero() {
		s.Untimed++
	}
}

func (s *Survey) write(o Options, whole bool) {
	s.Groups = s.sorter.Groups()
	var rows [][]string
	for _, g := range s.Groups {
		rows = append(rows, []string{humanize.Comma(g.Count), g.Exception, g.Source, age(g.First), age(g.Last)})
	}
	o.table(rows, "OLDEST", "NEWEST")
	what := "The queue holds"
	if !whole {
		what = "The survey is not complete. It has seen"
	}
	o.say("%s %s of %s in all, headers included. The bodies are %.0f%% of that.",
		what, phrase.Count(s.Messages, "message"), humanize.Bytes(uint64(s.Bytes)), 100*float64(s.BodyBytes)/float64(max(1, s.Bytes)))
	if s.Untimed > 0 {
		o.say("The age of %s is unknown: neither the broker nor the publisher has noted a time.", phrase.Count(s.Untimed, "message"))
	}
}

func age(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return phrase.Span(max(0, time.Since(t))) + " ago"
}

// describeRewrite plans the survey of a quorum queue with a delivery limit, in which a message cannot be given back for free.
func (q *queueReplay) describeRewrite() {
	q.say("A look could delete a message here, so the survey copies each to the queue's tail, and acknowledges it once the broker has confirmed the copy. "+
		"It sends nothing to any other queue. If the command is killed, %d may be there twice.", q.MayRepeat)
	q.say("A copy shows another exchange. It is made over AMQP 0-9-1, so it lacks the fields that only AMQP 1.0 or MQTT has. "+
		"Where priorities could reorder the queue, it gains the header %s.", passedHeader)
	q.say("Without --force, the survey stops at a message that has a TTL of its own, another user's user_id, or signs of those protocols.")
	if ttl := q.queue.Limits.MessageTTL; ttl.IsSet() {
		q.harm("the queue has a TTL of %s, which would start anew for each of its %s.", millis(ttl.Value), phrase.Count(*q.Depth, "message"))
	}
}
