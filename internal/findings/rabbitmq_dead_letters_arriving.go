package findings

import (
	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/errorqueue"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

var rabbitMQDeadLettersArriving = check[queue]{alerts.RabbitMQDeadLettersArriving, func(c *cluster, q queue) *Finding {
	arrivals := q.Error.Arrivals
	if arrivals.Recent == 0 || rabbitMQFlood.find(c, q) != nil { // a flood's finding says all that this one would
		return nil
	}
	return &Finding{
		Title: "Dead letters arriving", Evidence: phrase.Count(arrivals.Recent, "message") + " arrived in the last " + phrase.Span(errorqueue.RecentWindow) + ".",
		History: History{Label: "arrivals a minute", Points: arrivals.PerMinute},
	}
}}
