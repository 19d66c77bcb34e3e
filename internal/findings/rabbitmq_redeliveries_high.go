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
	const window, leastReturned = 5 * time.Minute, 3
	returned, settled := q.Outcomes.Returned.Within(window), q.Outcomes.Settled.Within(window)
	if !q.Outcomes.Returned.IsSteady(window, leastReturned) || returned < c.Thresholds.Number(alerts.RedeliveryShare)*settled {
		return nil
	}
	if stall := q.Stall(); q.InLoop() || stall != nil && stall.Cause == flow.CrashLoop {
		return nil
	}
	return &Finding{
		Title: "Messages keep coming back",
		Evidence: fmt.Sprintf("Messages came back %s in the last %s, while %s were settled. One may be in a slow loop, or many may each fail once.",
			phrase.Count(int64(returned), "time"), phrase.Span(window), humanize.Comma(int64(settled))),
		History: History{Label: "returns a minute", Points: perMinute(q.Outcomes.Returned.Trail())},
	}
}}
