package findings

import (
	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/deadletter"
)

var kafkaDeadLettersArriving = check[deadLetterTopic]{alerts.KafkaDeadLettersArriving, func(c *cluster, t deadLetterTopic) *Finding {
	if t.Recent == 0 || len(t.Failing) > 0 || c.floods(t.subject(), t.LastMinute, t.Totals) { // a page's finding says all that this one would
		return nil
	}
	return t.arrivals("Dead letters arriving", t.Recent, deadletter.RecentWindow, t.RecentException)
}}
