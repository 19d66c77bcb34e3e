package findings

import (
	"fmt"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

var deadLettersHeld = check[queue]{alerts.RabbitMQDeadLettersHeld, func(_ *cluster, q queue) *Finding {
	if q.Flow.HeldDeadLetters == 0 {
		return nil
	}
	const why = "The exchange is missing or routes to no queue, or the target is full or down. None is lost yet."
	return &Finding{
		Title:    "Dead letters cannot be forwarded",
		Evidence: fmt.Sprintf("It holds %s for exchange %q. %s", phrase.Count(q.Flow.HeldDeadLetters, "dead letter"), q.Limits.Exchange.Value, why),
		Gist:     fmt.Sprintf("They are for exchange %q. %s", q.Limits.Exchange.Value, why), Figure: Figure{"It holds %.0f of them.", float64(q.Flow.HeldDeadLetters)},
	}
}}
