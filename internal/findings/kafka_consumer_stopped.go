package findings

import (
	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

var consumerStopped = check[stalledPartition]{alerts.KafkaConsumerStopped, func(c *cluster, p stalledPartition) *Finding {
	if !alerts.KafkaConsumerStopped.Covers(string(p.Stall.Cause)) {
		return nil
	}
	if p.group.Connector == snapshot.ConnectorHalted {
		f := p.finding(c, "Consumer stopped", "Its connector is paused or stopped.")
		f.WayOut = []Step{{Text: "Resume the connector, or delete it if it is retired."}}
		return f
	}
	if p.Stall.Memberless {
		return p.finding(c, "Consumer stopped", "Its consumer commits without joining the group, as Flink does, and no longer commits.")
	}
	return p.finding(c, "Consumer stopped", "The group was working lately, and now has no member.")
}}
