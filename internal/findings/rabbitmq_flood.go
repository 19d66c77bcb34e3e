package findings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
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
			Title: "Dead-letter flood", Evidence: evidence + "." + gist, Since: c.now.Add(-time.Minute), LettersSince: beforeSurge(arrivals.PerMinute),
			Gist: strings.TrimSpace(gist), Figure: arrivedIn(time.Minute, "messages", arrivals.LastMinute),
			History: History{Label: "arrivals a minute", Points: arrivals.PerMinute},
			WayOut: []Step{
				{Text: queueFloodAdvice(class)},
				{Text: "After the repair, this dry run shows what would be sent back.", Command: phrase.Command("replay", c.flags, q.subject().arguments()...)},
			},
		}
	})
}}

// beforeSurge returns a time just before the arrivals of a minute last rose above twice their lowest, or zero if they have not.
func beforeSurge(perMinute snapshot.Trail) time.Time {
	if len(perMinute) == 0 {
		return time.Time{}
	}
	usual := 2 * slices.MinFunc(perMinute, func(a, b snapshot.Point) int { return cmp.Compare(a.Value, b.Value) }).Value
	if perMinute[len(perMinute)-1].Value <= usual {
		return time.Time{}
	}
	calm := len(perMinute) - 1
	for perMinute[calm].Value > usual {
		calm--
	}
	return perMinute[calm].At.Add(-2 * snapshot.StatisticsSkew) // an arrival takes that long to be counted
}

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
