package findings

import (
	"fmt"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

var heavyMessages = check[queue]{alerts.RabbitMQErrorQueueHeavyMessages, func(c *cluster, q queue) *Finding {
	const title = "Heavy messages in an error queue"
	heavyHeaders, heavyBody := c.Thresholds.Number(alerts.HeavyHeaderBytes), c.Thresholds.Number(alerts.HeavyBodyBytes)
	switch w, _ := q.Error.Weight(); {
	case w.HeaderBytes >= heavyHeaders:
		return q.aboutDepth(title, fmt.Sprintf("Each message has about %s of headers on a body of %s. The broker's figures and byte limits count only the body.",
			phrase.Count(int64(w.HeaderBytes), "byte"), phrase.Count(int64(w.BrokerBytes), "byte")))
	case w.BrokerBytes >= heavyBody || w.HeadersCounted && w.BrokerBytes >= heavyHeaders:
		return q.aboutDepth(title, "Each message weighs about "+phrase.Count(int64(w.BrokerBytes), "byte")+".")
	default:
		return nil
	}
}}
