package findings

import (
	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/errorqueue"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

var rabbitMQDeadLettersArriving = check[queue]{alerts.RabbitMQDeadLettersArriving, func(c *cluster, q queue) *Finding {
	arrivals := q.Error.Arrivals
	if arrivals.Recent == 0 || c.floods(q.subject(), arrivals.LastMinute, arrivals.PerMinute) { // a flood's finding says all that this one would
		return nil
	}
	return &Finding{
		Title: "Dead letters arriving", Evidence: phrase.Count(arrivals.Recent, "message") + " arrived in the last " + phrase.Span(errorqueue.RecentWindow) + ".",
		Figure:  arrivedIn(errorqueue.RecentWindow, "messages", arrivals.Recent),
		History: History{Label: "arrivals a minute", Points: arrivals.PerMinute},
	}
}}
