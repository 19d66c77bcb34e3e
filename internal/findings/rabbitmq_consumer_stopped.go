package findings

import (
	"github.com/poisonwatch/poisonwatch/alerts"
)

var queueConsumerStopped = check[queue]{alerts.RabbitMQConsumerStopped, func(_ *cluster, q queue) *Finding {
	if stall := q.Stall(); stall == nil || !alerts.RabbitMQConsumerStopped.Covers(string(stall.Cause)) {
		return nil
	}
	f := q.aboutWait("Consumer stopped", "It had a consumer, and has none now.")
	f.WayOut = []Step{{Text: "Start the consumer, or delete the queue if it is retired. If nobody stopped it, read the end of its log."}}
	return f
}}
