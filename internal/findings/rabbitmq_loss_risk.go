package findings

import (
	"fmt"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/topology"
)

var lossRisk = check[queue]{alerts.RabbitMQDeadLetterLossRisk, func(_ *cluster, q queue) *Finding {
	f := &Finding{Title: "Dead letters would vanish"}
	switch loss := q.Loss; loss.Risk {
	case topology.MissingExchange:
		f.Evidence = fmt.Sprintf("Its dead-letter exchange %q does not exist, so the broker drops what fails.", loss.Exchange)
	case topology.NoRoute:
		f.Evidence = fmt.Sprintf("Its failed messages go to exchange %q, which routes them to no queue.", loss.Exchange)
		if loss.Key.IsSet() {
			f.Evidence = fmt.Sprintf("Its failed messages go to exchange %q with the key %q, which reaches no queue.", loss.Exchange, loss.Key.Value)
		}
	case topology.DeliveryLimitWithoutExchange:
		f.Evidence = fmt.Sprintf("It has a delivery limit of %d and no dead-letter exchange, so a message that keeps failing is dropped.", q.Limits.DeliveryLimit.Value)
		switch {
		case q.Circling() == nil:
			f.Severity, f.Evidence = Info, f.Evidence+" No redelivery has been seen while watching."
		case q.Error != nil && q.Depth != nil && q.Depth.Messages == 0 && q.Depth.Consumers == 0:
			f.Severity = Info // it has been surveyed or replayed, and nothing is left to drop
		}
	default:
		return nil
	}
	f.Gist, f.Reason = f.Evidence, string(q.Loss.Risk)
	return f
}}
