package findings

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/flow"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

var redeliveriesHigh = check[queue]{alerts.RabbitMQRedeliveriesHigh, func(c *cluster, q queue) *Finding {
	const leastReturned = 3
	window := c.window(5 * time.Minute)
	if stall := q.Stall(); !q.Outcomes.Returned.IsSteady(window, leastReturned) || q.InLoop() || stall != nil && stall.Cause == flow.CrashLoop {
		return nil
	}
	if circling := q.Circling(); circling != nil && circling.RetriesEnd {
		return nil
	}
	returned, settled := q.Outcomes.Returned.Within(window), q.Outcomes.Settled.Within(window)
	if !c.reaches(alerts.ReturnedShare, q.subject(), returned/max(1, settled)) {
		return nil
	}
	return &Finding{
		Title: "Messages keep coming back",
		Evidence: fmt.Sprintf("Messages came back %s in the last %s, while %s were settled. One may be in a slow loop, or many may each fail once.",
			phrase.Count(int64(returned), "time"), phrase.Span(window), humanize.Comma(int64(settled))),
		Gist:    "One message may be in a slow loop, or many may each fail once. The consumer's log tells which.",
		Figure:  Figure{"Messages came back %.0f times in " + phrase.Span(window) + ".", returned},
		History: History{Label: "returns a minute", Points: perMinute(q.Outcomes.Returned.Trail())},
	}
}}
