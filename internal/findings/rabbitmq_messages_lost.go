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
	how, advice := how+", and no dead-letter route kept them.", "Give the queue a dead-letter route: explain prints the commands."
	if !q.RejectsVanish() {
		how += fmt.Sprintf(" Their routing keys or headers match no binding of exchange %q.", q.Limits.Exchange.Value)
		advice = "Give the queue a dead-letter-routing-key that is bound to its error queue, or give the exchange an alternate-exchange."
	}
	return &Finding{
		Title: "Messages were lost",
		Evidence: fmt.Sprintf("The broker deleted %s in the last %s. %s",
			phrase.Count(lost, "message"), phrase.Span(flow.OutcomeWindow), how),
		Gist: how, Figure: Figure{"The broker deleted %.0f in " + phrase.Span(flow.OutcomeWindow) + ".", float64(lost)},
		WayOut:  []Step{{Text: advice}},
		History: History{Label: "lost a minute", Points: perMinute(discarded.Trail())},
	}
}}
