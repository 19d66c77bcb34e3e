package findings

import (
	"fmt"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

var kafkaConsumerDelayed = check[delay]{alerts.KafkaConsumerDelayed, func(c *cluster, d delay) *Finding {
	if d.Excuse != "" || d.Waited == 0 || d.Waited < c.Thresholds.Duration(alerts.ConsumerDelay) {
		return nil
	}
	return &Finding{
		Title:    "Consumer delayed",
		Evidence: fmt.Sprintf("Its oldest unread record has waited for about %s. The group reads too slowly or too seldom; no record is known to be at fault.", phrase.Span(d.Waited)),
	}
}}
