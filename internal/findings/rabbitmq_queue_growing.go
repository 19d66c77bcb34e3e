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
	if growth < c.Thresholds.Number(alerts.QueueGrowth) {
		return nil
	}
	return q.aboutDepth("Growing error queue",
		fmt.Sprintf("It gains about %s every %s, and holds %s.", phrase.Count(int64(growth), "message"), phrase.Span(window), humanize.Comma(q.Depth.Messages)))
}}
