package findings

import (
	"fmt"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/flow"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const laggardWhy = "A consumer of this stream has stopped at one offset, and takes no more messages."

var queueStalled = check[queue]{alerts.RabbitMQQueueStalled, func(c *cluster, q queue) *Finding {
	wait := q.Flow.Wait
	if wait == nil {
		return nil
	}
	var f *Finding
	switch {
	case !wait.Stalled && !q.stoodStill(c), wait.Cause == flow.NoConsumer, wait.Cause == flow.Stuck:
		return nil
	case wait.Cause == flow.CrashLoop:
		why := "Consumers keep taking messages and giving them back. Likely a poison message."
		if wait.Sign == flow.Dying {
			why = "Consumers keep dying with a message in hand, and settle some others in between. Likely a poison message."
		}
		f = q.aboutWait("Consumer in a crash loop", why+q.describeDeletion())
		f.Evidence += fmt.Sprintf(" They have done so at least %d times.", wait.Attempts)
		f.WayOut = q.waysToPark(c, "Read the consumer's log from before its last restart.")
	case wait.Cause == flow.Down:
		f = q.aboutWait("Consumer down", "The queue must always have a consumer, and has none."+q.describeDeletion())
		f.WayOut = []Step{{Text: "Start the consumer. If nobody stopped it, read the end of its log."}}
	case wait.Sign == flow.Abandoned, wait.Sign == flow.Dropped:
		why := "Its consumer stopped settling messages, and then left or was evicted with them in hand."
		if wait.Sign == flow.Dropped {
			why = "One consumer stopped settling messages, left or was evicted with them in hand, and has not been replaced. The others work."
		}
		f = q.aboutWait("Queue stalled", why+nameSuspect(wait)+q.describeDeletion())
		f.WayOut = q.waysToPark(c, "Read the consumer's log, and look in the broker's for missed heartbeats or consumer_timeout. Then restart the consumer.")
	case wait.Sign == flow.Laggard:
		f = q.aboutWait("Queue stalled", laggardWhy+nameSuspect(wait))
		f.WayOut = []Step{{Text: "Take a thread dump of the consumer, and check what it calls. If one message is at fault, start it from the next offset."}}
	case wait.Cause == flow.Blocked:
		why := "Its consumers took messages and have finished none. A dependency may hang, or a message may be at fault."
		if wait.Sign == flow.OneConsumer {
			why = "One consumer goes on taking messages and finishes none, while the others work."
		}
		f = q.aboutWait("Queue stalled", why+nameSuspect(wait)+q.describeDeletion())
		f.Evidence += " Consumers hold " + phrase.Count(q.Depth.Unacked, "message") + "."
		f.WayOut = q.waysToPark(c, "Take a thread dump of the consumer, and check what it calls.")
	default:
		f = q.aboutWait("Slow consumer", describePatience(q.Flow))
		f.Severity = Info
	}
	if c.Suspects && (!wait.Stalled || f.Severity == Info) {
		f.Severity, f.Title = Suspect, "Queue stood still"
	}
	return f
}}

// stoodStill reports whether, for all of a short watch, a consumer held or returned messages and settled none.
func (q queue) stoodStill(c *cluster) bool {
	wait := q.Flow.Wait
	// The counters are reported every 5 s, so a shorter watch may miss any number of acknowledgements.
	return c.Suspects && wait.Throughout && wait.Length > snapshot.StatisticsSkew/2 && (wait.Holding || wait.Cause == flow.CrashLoop)
}

func describePatience(v *flow.Verdict) string {
	switch {
	case !v.Wait.Holding:
		return "No consumer holds a message, so none is known to be stuck."
	case v.Witnessed:
		return "Its consumer may be working on a batch. This becomes a page after " + phrase.Span(v.Patience) + "."
	}
	return "Its consumer's usual pace is not known yet. This becomes a ticket after " + phrase.Span(v.Patience) + "."
}

// nameSuspect is a sentence to append, or empty if the consumers have not been read.
func nameSuspect(wait *flow.Wait) string {
	if wait.Suspect == (flow.Suspect{}) {
		return ""
	}
	return fmt.Sprintf(" The consumer is connection %q, on host %q.", wait.Suspect.Connection, wait.Suspect.Host)
}

// describeDeletion is a sentence to append if the trouble is costing messages, or is about to.
func (q queue) describeDeletion() string {
	switch limit := q.Limits.DeliveryLimit; {
	case q.Outcomes.Discarded.Within(flow.OutcomeWindow) > 0:
		return " Messages are being deleted: no dead-letter route keeps them."
	case !q.RejectsVanish():
	case limit.IsSet() && q.Outcomes.Returned.Within(flow.OutcomeWindow) > 0:
		return fmt.Sprintf(" A message is deleted once it has come back more than %d times: no dead-letter route keeps it.", limit.Value)
	case q.Limits.Expiring():
		return " Its TTL deletes the messages that wait: no dead-letter route keeps them."
	}
	return ""
}

// aboutWait says how long messages have waited, and then why. That must hold no count that moves.
func (q queue) aboutWait(title, why string) *Finding {
	wait, settled := q.Flow.Wait, " with none settled"
	if wait.Sign.OthersFlow() {
		settled = ""
	}
	return &Finding{
		Title: title, Cause: string(wait.Cause), Since: wait.Since, StartUnknown: wait.StartUnknown, Gist: why, Figure: q.depth(),
		History:  History{Label: "messages", Points: wait.Depths},
		Evidence: fmt.Sprintf("Messages have waited for %s%s, and the queue holds %s. %s", phrase.Span(wait.Length), settled, phrase.Count(q.Depth.Messages, "message"), why),
	}
}

func (q queue) waysToPark(c *cluster, first string) []Step {
	return []Step{
		{Text: first},
		{Text: "If one message is at fault, stop the consumers and park it. This is a dry run until you add --execute.", Command: SkipQueueCommand(c.flags, q.QueueID)},
	}
}
