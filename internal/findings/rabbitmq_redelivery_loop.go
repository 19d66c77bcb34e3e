package findings

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

var redeliveryLoop = check[queue]{alerts.RabbitMQRedeliveryLoop, func(c *cluster, q queue) *Finding {
	circling := q.Circling()
	if circling == nil {
		return nil
	}
	if suspect := c.Suspects && circling.Throughout; !circling.Loop && !suspect {
		return nil
	}
	f := &Finding{
		Title: "Redelivery loop", Since: circling.Since,
		Evidence: fmt.Sprintf("About %s came back to the queue %s, while %s were settled. It holds %s.",
			phrase.Count(circling.Messages, "message"), phrase.Count(circling.Returned, "time"), humanize.Comma(circling.Settled), phrase.Count(q.Depth.Messages, "message")),
		Gist: "The same messages keep coming back: a likely loop, or many messages failing." + q.describeDeletion(), Figure: q.depth(),
		WayOut:  q.waysToPark(c, "Read the consumer's log. One message that keeps failing is poison; if every message does, a dependency is down."),
		History: History{Label: "returns a second", Points: circling.Rate},
	}
	if len(q.Round) > 0 {
		f.Gist += fmt.Sprintf(" Any that are rejected go round through %q.", q.Round[0])
	}
	if f.Evidence += q.describeDeletion(); !circling.Loop {
		f.Severity, f.Title = Suspect, "Messages circled for the whole watch"
		f.Evidence += " It was watched for " + phrase.Span(circling.Watched) + ", which is too short to call it a loop."
	}
	return f
}}
