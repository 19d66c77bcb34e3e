package findings

import (
	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/flow"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

var queueConsumerStuck = check[queue]{alerts.RabbitMQConsumerStuck, func(_ *cluster, q queue) *Finding {
	wait := q.Stall()
	if wait == nil || !alerts.RabbitMQConsumerStuck.Covers(string(wait.Cause)) {
		return nil
	}
	why, advice := "Consumers hold messages and finish none. Nothing shows that this is unlike them, so they may only be slow.",
		"Read the consumer's log, and take a thread dump if it should have finished by now."
	switch wait.Sign {
	case flow.OneConsumer:
		why = "One consumer holds messages and finishes none, while the others work."
	case flow.Laggard:
		why = laggardWhy
	case flow.PassedOver:
		why, advice = "A consumer sits on some messages while later ones are settled.", "Look for a task that hangs, or a path on which the consumer neither acknowledges nor rejects."
	case flow.NearTimeout:
		why = "A message has been held for most of the consumer_timeout of " + phrase.Span(wait.Timeout) + ". The broker then takes back all that its consumer holds."
		advice = "If the work takes that long, lower the prefetch or raise consumer_timeout. Otherwise take a thread dump of the consumer."
	case flow.BehindDelayed:
		why, advice = "Delayed tasks fill the prefetch, and other messages wait behind them.", "Raise the worker's prefetch, or give delayed tasks a queue of their own."
	}
	f := q.aboutWait("Consumer stuck", why+nameSuspect(wait))
	f.WayOut = []Step{{Text: advice}}
	return f
}}
