package findings

import (
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
)

var failedShareHigh = check[queue]{alerts.RabbitMQDeadLetterShareHigh, func(c *cluster, q queue) *Finding {
	const window, leastFailed = 5 * time.Minute, 3
	if !q.Outcomes.Failed.IsSteady(window, leastFailed) || q.failedShare(window) < c.Thresholds.Number(alerts.DeadLetterShare) {
		return nil
	}
	if findAllMessagesFailing(c, q) != nil {
		return nil // that finding says all that this one would
	}
	return q.aboutFailures("Many messages fail", window)
}}
