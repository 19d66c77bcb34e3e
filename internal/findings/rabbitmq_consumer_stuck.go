package findings

import "github.com/poisonwatch/poisonwatch/alerts"

var queueConsumerStuck = check[queue]{alerts.RabbitMQConsumerStuck, func(_ *cluster, q queue) *Finding {
	if stall := q.Stall(); stall == nil || !alerts.RabbitMQConsumerStuck.Covers(string(stall.Cause)) {
		return nil
	}
	f := q.aboutWait("Consumer stuck", "Consumers hold messages and finish none. Their habit is not known yet, so they may only be slow.")
	f.WayOut = []Step{{Text: "Read the consumer's log, and take a thread dump if it should have finished by now."}}
	return f
}}
