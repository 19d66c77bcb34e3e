package findings

import (
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
)

var recordsLost = check[groupTopic]{alerts.KafkaRecordsLostToRetention, func(c *cluster, g groupTopic) *Finding {
	if c.now.Sub(g.topic.LossAt) >= time.Hour {
		return nil
	}
	const gist = "The start of the log has passed the group's commit, so the group will never get the records in between."
	return &Finding{Title: "Records removed unread", Since: g.topic.LossAt, Evidence: gist, Gist: gist}
}}
