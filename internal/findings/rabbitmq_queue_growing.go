package findings

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

var queueGrowing = check[queue]{alerts.RabbitMQErrorQueueGrowing, func(c *cluster, q queue) *Finding {
	const window = 10 * time.Minute // the queue-growth threshold is defined over this time
	growth := q.Error.Growth * window.Seconds()
	if growth <= 0 || !c.reaches(alerts.DepthGrowth, q.subject(), growth) {
		return nil
	}
	f := q.aboutDepth("Growing error queue",
		fmt.Sprintf("It gains about %s every %s, and holds %s.", phrase.Count(int64(growth), "message"), phrase.Span(window), humanize.Comma(q.Depth.Messages)), "")
	f.Figure = Figure{"It gains about %.0f messages in 10 minutes.", growth}
	return f
}}
