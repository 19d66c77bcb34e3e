package findings

import (
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
)

var failedShareHigh = check[queue]{alerts.RabbitMQDeadLetterShareHigh, func(c *cluster, q queue) *Finding {
	const leastFailed = 3
	window := c.window(5 * time.Minute)
	if !q.Outcomes.Failed.IsSteady(window, leastFailed) || findAllMessagesFailing(c, q) != nil { // that finding says all that this one would
		return nil
	}
	if !c.reaches(alerts.FailedShare, q.subject(), q.Outcomes.FailedShare(window)) {
		return nil
	}
	return q.aboutFailures("Many messages fail", window)
}}
