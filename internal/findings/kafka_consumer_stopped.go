package findings

import (
	"github.com/poisonwatch/poisonwatch/alerts"
)

var consumerStopped = check[stalledPartition]{alerts.KafkaConsumerStopped, func(c *cluster, p stalledPartition) *Finding {
	if !alerts.KafkaConsumerStopped.Covers(string(p.Stall.Cause)) {
		return nil
	}
	if p.Stall.Memberless {
		return p.finding(c, "Consumer stopped", "Its consumer commits without joining the group, as Flink does, and no longer commits.")
	}
	return p.finding(c, "Consumer stopped", "The group was working lately, and now has no member.")
}}
