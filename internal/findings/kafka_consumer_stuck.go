package findings

import "github.com/poisonwatch/poisonwatch/alerts"

var consumerStuck = check[stalledPartition]{alerts.KafkaConsumerStuck, func(c *cluster, p stalledPartition) *Finding {
	if !alerts.KafkaConsumerStuck.Covers(string(p.Stall.Cause)) {
		return nil
	}
	return p.finding(c, "Consumer stuck", p.describeOwner()+" Its habit is not known yet, so it may only commit seldom.")
}}
