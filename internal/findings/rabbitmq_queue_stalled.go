package findings

import (
	"fmt"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/flow"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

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
		f = q.aboutWait("Consumer in a crash loop", "Consumers keep taking messages and giving them back. Likely a poison message.")
		f.Evidence += fmt.Sprintf(" They have done so at least %d times.", wait.Attempts)
		f.WayOut = q.waysToPark(c, "Read the consumer's log from before its last restart.")
	case wait.Cause == flow.Down:
		f = q.aboutWait("Consumer down", "The queue must always have a consumer, and has none.")
		f.WayOut = []Step{{Text: "Start the consumer. If nobody stopped it, read the end of its log."}}
	case wait.Cause == flow.Blocked:
		f = q.aboutWait("Queue stalled", "Its consumers took messages and have finished none. A dependency may hang, or a message may be at fault.")
		f.Evidence += " Consumers hold " + phrase.Count(q.Depth.Unacked, "message") + "."
		f.WayOut = q.waysToPark(c, "Take a thread dump of the consumer, and check what it calls.")
	default:
		f = q.aboutWait("Slow consumer", describePatience(wait))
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

func describePatience(wait *flow.Wait) string {
	switch {
	case !wait.Holding:
		return "No consumer holds a message, so none is known to be stuck."
	case wait.HabitKnown:
		return "Its consumer may be working on a batch. This becomes a page after " + phrase.Span(wait.Patience) + "."
	}
	return "Its consumer's usual pace is not known yet, so this becomes a page only after " + phrase.Span(wait.Patience) + "."
}

// aboutWait says how long messages have waited, and then why. That must hold no count that moves.
func (q queue) aboutWait(title, why string) *Finding {
	wait := q.Flow.Wait
	return &Finding{
		Title: title, Cause: string(wait.Cause), Since: wait.Since, StartUnknown: wait.StartUnknown, Gist: why, Figure: q.depth(),
		History:  History{Label: "ready messages", Points: wait.Ready},
		Evidence: fmt.Sprintf("Messages have waited for %s with none settled, and the queue holds %s. %s", phrase.Span(wait.Length), phrase.Count(q.Depth.Messages, "message"), why),
	}
}

func (q queue) waysToPark(c *cluster, first string) []Step {
	return []Step{
		{Text: first},
		{Text: "If one message is at fault, this prints the commands that park it without a release.", Command: phrase.ExplainCommand(c.flags, q.subject().arguments()...)},
	}
}
