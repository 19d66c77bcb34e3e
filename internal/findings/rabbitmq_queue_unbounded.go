package findings

import (
	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

var waysToBound = []Step{{Text: "Bound the queue: explain prints the policy, and says how many messages it would delete."}}

var queueUnbounded = check[queue]{alerts.RabbitMQErrorQueueUnbounded, func(_ *cluster, q queue) *Finding {
	bound := q.Error.Bound
	if bound == "" || bound.Holds() {
		return nil
	}
	f := q.aboutDepth("Unbounded error queue", "It holds "+phrase.Count(q.Depth.Messages, "message")+", and "+bound.Describe()+".",
		"It holds messages, and "+bound.Describe()+".")
	f.WayOut = waysToBound
	if q.Depth.Messages == 0 {
		f.Severity, f.Evidence = Info, "It is empty, and "+bound.Describe()+"."
	}
	return f
}}
