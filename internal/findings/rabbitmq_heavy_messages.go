package findings

import (
	"fmt"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

var heavyMessages = check[queue]{alerts.RabbitMQErrorQueueHeavyMessages, func(c *cluster, q queue) *Finding {
	w, _ := q.Error.Weight()
	headers, body := w.HeaderBytes, w.BrokerBytes
	if w.HeadersCounted {
		headers, body = max(w.HeaderBytes, w.BrokerBytes), 0
	}
	heavyHeaders, heavyBody := c.reaches(alerts.HeaderWeight, q.subject(), headers), c.reaches(alerts.BodyWeight, q.subject(), body)
	if !heavyHeaders && !heavyBody {
		return nil
	}
	evidence := "Each message weighs about " + phrase.Count(int64(w.BrokerBytes), "byte") + "."
	if !w.HeadersCounted {
		evidence = "The body alone of each message weighs about " + phrase.Count(int64(w.BrokerBytes), "byte") + "."
	}
	if heavyHeaders && headers == w.HeaderBytes {
		evidence = fmt.Sprintf("Each message has about %s of headers on a body of %s. The broker's figures and byte limits count only the body.",
			phrase.Count(int64(w.HeaderBytes), "byte"), phrase.Count(int64(w.BrokerBytes), "byte"))
	}
	f := q.aboutDepth("Heavy messages in an error queue", evidence, "The broker's byte figures and byte limits may leave headers out.")
	f.Figure = Figure{"Each weighs at least %.0f bytes.", max(headers, body)}
	return f
}}
