package findings

import (
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
)

var kafkaFlood = check[deadLetterTopic]{alerts.KafkaDeadLetterFlood, findKafkaFlood}

func findKafkaFlood(c *cluster, t deadLetterTopic) *Finding {
	return c.judgeFlood(t.subject(), t.LastMinute, t.Totals, func() *Finding { return t.arrivals("Dead-letter flood", t.LastMinute, time.Minute) })
}
