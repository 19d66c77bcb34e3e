package findings

import (
	"github.com/poisonwatch/poisonwatch/alerts"
)

var consumerStopped = check[stalledPartition]{alerts.KafkaConsumerStopped, func(_ *cluster, p stalledPartition) *Finding {
	if !alerts.KafkaConsumerStopped.Covers(string(p.Stall.Cause)) {
		return nil
	}
	return p.finding("Consumer stopped", "The group was working, and now has no member.")
}}
