package explain

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/queuewatch"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Lists of names are cut to this many.
const namesShown = 20

// Queue is what is known about one RabbitMQ queue.
type Queue struct {
	*queuewatch.Verdict
	Detail snapshot.QueueDetail
	// Targets are the error queues that it feeds.
	Targets []string
	// HasSafeRoute is set if a message that is rejected now is sure to be kept in one of them.
	HasSafeRoute bool
	// Peeked are its oldest messages, if PeekAsked is set and a look was safe.
	Peeked    []snapshot.Peeked
	PeekAsked bool
	// Flood sorts its dead letters. It is nil for a queue that has none to sort.
	Flood *Flood

	At     time.Time
	Broker snapshot.Version
	// Nodes and StreamCeiling size a bound. StreamCeiling is the most that a stream takes on disk, or nil.
	Nodes         []snapshot.Node
	StreamCeiling *int64
	// ClusterFlags reach the cluster in a printed command.
	ClusterFlags []string
}

func (q Queue) found() []findings.Finding {
	return findings.OfQueue(q.Verdict, findings.Settings{Suspects: true})
}

type queueText struct {
	Queue
	phrase.Lines
}

func (q queueText) heading(text string) { fmt.Fprintf(q.Out, "\n%s\n", text) }

func (q queueText) steps(heading string, steps []step) {
	if len(steps) > 0 {
		q.heading(heading)
	}
	for _, s := range steps {
		q.Say("  %s", s.Text)
		if s.Command != "" {
			fmt.Fprintf(q.Out, "\n    %s\n\n", s.Command)
		}
	}
}

// Write says why the queue is flagged, which message is at fault, and what to do.
func (q Queue) Write(out io.Writer) {
	text := queueText{q, phrase.Lines{Out: out}}
	text.role()
	text.findings()
	text.messages()
	if q.Flood != nil {
		q.Flood.Write(out)
	}
	text.weight()
	text.traffic()
	text.limits()
	text.steps("To bound it", q.boundSteps())
	text.steps(q.parkSteps())
}

func (q queueText) role() {
	q.Say("Queue %q in vhost %q (%s, on %s)", q.Name, q.VHost, q.Type, q.Node)
	switch {
	case q.Error != nil:
		q.Say("  It is an error queue (%s).", q.Role.Reason)
		if len(q.Role.Feeders) == 0 {
			q.Say("  No queue dead-letters into it, so applications publish to it themselves.")
		} else {
			q.Say("  Fed by: %s", phrase.Quoted(q.Role.Feeders))
		}
	case q.Role.Kind == topology.Delay:
		q.Say("  It is not an error queue, but a retry or delay queue (%s).", q.Role.Reason)
	default:
		q.Say("  It is not an error queue, but a work queue (%s).", q.Role.Reason)
	}
	switch {
	case len(q.Targets) > 0 && q.Limits.Exchange.IsSet() && !q.Limits.Key.IsSet() && !q.RoutesEveryKey:
		q.Say("  Its failed messages go to %s only if their own routing key or headers match a binding of exchange %q. The others are dropped.",
			phrase.Quoted(q.Targets), q.Limits.Exchange.Value)
	case len(q.Targets) > 0:
		q.Say("  Its failed messages go to: %s", phrase.Quoted(q.Targets))
	case q.Error == nil && q.Policy != nil && !q.Limits.Exchange.IsSet():
		q.Say("  It has no dead-letter exchange, so a message rejected without requeue is dropped.")
	}
}

func (q queueText) findings() {
	q.heading("Findings")
	found := q.found()
	for _, f := range found {
		q.Say("  %s. %s", f.Title, f.Evidence)
	}
	switch {
	case !q.IsRead():
		q.Say("  Cannot tell: the broker has no statistics for it.")
	case q.Counters == nil:
		q.Say("  Cannot tell whether its consumers make progress: their counters could not be read.")
	case q.isReturning():
		q.Say("  Messages are coming back unsettled right now. If that lasts, it is a likely loop, or many messages failing: read the consumer's log.")
	case q.Depth.Unacked > 0 && q.Depth.Ready() > 0 && q.Detail.AckRate == 0:
		q.Say("  Consumers hold messages and settle none right now, while %d more are ready. If that lasts, it is a stall.", q.Depth.Ready())
	case len(found) == 0:
		q.Say("  None in one reading. A stall, a loop or a flood takes time to see: poisonwatch check watches for them.")
	}
}

func (q queueText) weight() {
	if q.Depth == nil {
		return
	}
	q.heading("Weight")
	q.Say("  %s, %d of them unacknowledged", phrase.Count(q.Depth.Messages, "message"), q.Depth.Unacked)
	if q.Error == nil {
		return
	}
	w, known := q.Error.Weight()
	if !known || q.Depth.Messages == 0 {
		return
	}
	switch sample := q.Error.Sample; {
	case w.HeadersCounted:
		q.Say("  %.0f bytes each, headers included", w.BrokerBytes)
	case sample != nil:
		q.Say("  %.0f bytes of body and %.0f of headers each, going by the first %d", w.BrokerBytes, w.HeaderBytes, sample.Messages)
		q.tally("Dead-lettered as", sample.Deaths)
		q.tally("Exceptions", sample.Exceptions)
	case q.Error.SampleFailure != nil:
		q.Say("  %.0f bytes of body each. The broker does not count headers, and they could not be sampled.", w.BrokerBytes)
	case q.CanSample():
		q.Say("  %.0f bytes of body each. The broker does not count headers: --rabbitmq.sample-headers weighs them.", w.BrokerBytes)
	default:
		q.Say("  %.0f bytes of body each. The broker does not count headers, and a peek at this queue would not be safe.", w.BrokerBytes)
	}
	if w.IsWhole {
		q.Say("  About %s on disk", humanize.Bytes(uint64(w.TotalBytes)))
	} else {
		q.Say("  Its weight is unknown: headers are often most of it.")
	}
}

// tally reads as "Exceptions: a (3), b (1)", the most frequent first.
func (q queueText) tally(label string, counts map[string]int) {
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) })
	names = names[:min(len(names), namesShown)]
	for i, name := range names {
		names[i] = fmt.Sprintf("%s (%d)", name, counts[name])
	}
	if len(names) > 0 {
		q.Say("  %s: %s", label, strings.Join(names, ", "))
	}
}

func (q queueText) traffic() {
	c, d := q.Counters, q.Detail
	if c == nil || c.Delivered == 0 && len(d.Consumers) == 0 {
		return
	}
	q.heading("Traffic")
	q.Say("  So far: %d delivered, %d of them again, %d settled", c.Delivered, c.Redelivered, c.Settled)
	q.Say("  A second, now: %.1f delivered, %.1f of them again, %.1f acknowledged", d.DeliverRate, d.RedeliverRate, d.AckRate)
	for _, consumer := range d.Consumers[:min(len(d.Consumers), namesShown)] {
		q.Say("  Consumer %q of user %q on connection %q, prefetch %d", consumer.Tag, consumer.User, consumer.Connection, consumer.Prefetch)
	}
}
