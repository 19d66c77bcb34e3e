package findings

import (
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
)

var kafkaFlood = check[deadLetterTopic]{alerts.KafkaDeadLetterFlood, func(c *cluster, t deadLetterTopic) *Finding {
	return c.judgeFlood(alerts.KafkaArrivals, t.subject(), t.LastMinute, t.Totals, func() *Finding {
		f := t.arrivals("Dead-letter flood", t.LastMinute, time.Minute, t.Surge.Exception)
		f.Since, f.LettersSince, f.WayOut = t.Surge.Since, t.Surge.Earliest, t.wayOut(c, t.Surge.Exception)
		return f
	})
}}
