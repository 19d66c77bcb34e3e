package findings

import (
	"fmt"
	"math"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/flow"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

var messagesLost = check[queue]{alerts.RabbitMQMessagesLost, func(_ *cluster, q queue) *Finding {
	discarded := q.Outcomes.Discarded
	lost := int64(math.Ceil(discarded.Within(flow.OutcomeWindow)))
	if lost == 0 {
		return nil
	}
	how := "A consumer rejected them"
	if limit := q.Limits.DeliveryLimit; limit.IsSet() {
		how = fmt.Sprintf("They were rejected or passed the delivery limit of %d", limit.Value)
	}
	return &Finding{
		Title: "Messages were lost",
		Evidence: fmt.Sprintf("The broker deleted %s in the last %s. %s, and no dead-letter route kept them.",
			phrase.Count(lost, "message"), phrase.Span(flow.OutcomeWindow), how),
		Gist: how + ", and no dead-letter route kept them.", Figure: Figure{"The broker deleted %.0f in " + phrase.Span(flow.OutcomeWindow) + ".", float64(lost)},
		WayOut:  []Step{{Text: "Give the queue a dead-letter route: explain prints the commands."}},
		History: History{Label: "lost a minute", Points: perMinute(discarded.Trail())},
	}
}}
