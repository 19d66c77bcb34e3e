package findings

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/record/framework"
)

var rabbitMQFlood = check[queue]{alerts.RabbitMQDeadLetterFlood, func(c *cluster, q queue) *Finding {
	arrivals := q.Error.Arrivals
	return c.judgeFlood(alerts.RabbitMQArrivals, q.subject(), arrivals.LastMinute, arrivals.PerMinute, func() *Finding {
		evidence := phrase.Count(arrivals.LastMinute, "message") + " arrived " + lately(arrivals.PerMinute, time.Minute)
		if arrivals.LowerBound {
			evidence = "At least " + evidence
		}
		var gist string
		if feeders := q.Role.Feeders; len(feeders) == 1 {
			gist = fmt.Sprintf(" It is fed by %q.", feeders[0])
		}
		class := q.Error.SurgeException()
		if class != "" {
			gist += fmt.Sprintf(" The commonest exception of its first messages is %s.", class)
		}
		return &Finding{
			Title: "Dead-letter flood", Evidence: evidence + "." + gist, Since: c.now.Add(-time.Minute),
			Gist: strings.TrimSpace(gist), Figure: arrivedIn(time.Minute, "messages", arrivals.LastMinute),
			History: History{Label: "arrivals a minute", Points: arrivals.PerMinute},
			WayOut: []Step{
				{Text: queueFloodAdvice(class)},
				{Text: "After the repair, this dry run shows what would be sent back.", Command: slices.Concat([]string{"poisonwatch", "replay"}, c.flags, q.subject().arguments())},
			},
		}
	})
}}

func queueFloodAdvice(class string) string {
	switch {
	case framework.BlamesDependency(class):
		return "Something that the consumer calls is failing, and the messages are probably good. Stop the consumer until it is back."
	case framework.BlamesRecord(class):
		return "The consumer cannot read these messages. Look for a release of the producer or the consumer at the time this began, and roll it back."
	default:
		return "Read the feeder's consumer log. Time-outs mean a failed dependency; messages that cannot be parsed mean a release."
	}
}
