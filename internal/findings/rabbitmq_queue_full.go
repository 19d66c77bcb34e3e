package findings

import (
	"fmt"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

var queueFull = check[queue]{alerts.RabbitMQErrorQueueFull, func(_ *cluster, q queue) *Finding {
	if !q.Error.Full {
		return nil
	}
	cost := "is turned away"
	if q.Limits.Overflow.Value == topology.DropHead {
		cost = "pushes out the oldest"
	}
	return q.aboutDepth("Full error queue", fmt.Sprintf("It is at its limit with %s, so each new one %s.", phrase.Count(q.Depth.Messages, "message"), cost),
		"It is at its limit, so each new failure loses a message.")
}}
