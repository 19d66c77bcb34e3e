package findings

import (
	"fmt"
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

var kafkaConsumerDelayed = check[delay]{alerts.KafkaConsumerDelayed, func(c *cluster, d delay) *Finding {
	// Most lags are of a few seconds, and would only add series.
	least := min(time.Minute, c.Thresholds.Duration(alerts.ConsumerDelay))
	if d.Excuse != "" || d.Waited < least || !c.reaches(alerts.UnexcusedDelay, d.subject(), d.Waited.Seconds()) {
		return nil
	}
	const gist = "The group reads too slowly or too seldom; no record is known to be at fault."
	return &Finding{
		Title: "Consumer delayed", Evidence: fmt.Sprintf("Its oldest unread record has waited for about %s. %s", phrase.Span(d.Waited), gist),
		Gist: gist, Figure: Figure{"It is about %.0f minutes behind.", d.Waited.Minutes()},
	}
}}
