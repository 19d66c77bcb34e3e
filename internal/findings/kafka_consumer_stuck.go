package findings

import "github.com/poisonwatch/poisonwatch/alerts"

var consumerStuck = check[stalledPartition]{alerts.KafkaConsumerStuck, func(c *cluster, p stalledPartition) *Finding {
	if !alerts.KafkaConsumerStuck.Covers(string(p.Stall.Cause)) {
		return nil
	}
	if p.Stall.MayBePaused {
		return p.finding(c, "Consumer stuck", p.describeOwner()+" It is a Connect sink whose status could not be read, so it may have been paused.")
	}
	if !p.Stall.Verified {
		return p.finding(c, "Consumer stuck", p.describeOwner()+" The offsets could not be read, so they may be aborted transactions, or retries that are not due.")
	}
	return p.finding(c, "Consumer stuck", p.describeOwner()+" Its habit is not known yet, so it may only commit seldom.")
}}
