package findings

import (
	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

// A queue with fewer messages and bytes than these is no risk to a disk. If it begins to fill, it soon has more.
const unboundedMessages, unboundedBytes = 100, 10e6

var waysToBound = []Step{{Text: "Bound the queue: explain prints the policy, and says how many messages it would delete."}}

var queueUnbounded = check[queue]{alerts.RabbitMQErrorQueueUnbounded, func(_ *cluster, q queue) *Finding {
	bound := q.Error.Bound
	if bound == "" || bound.Holds() {
		return nil
	}
	f := q.aboutDepth("Unbounded error queue", "It holds "+phrase.Count(q.Depth.Messages, "message")+", and "+bound.Describe()+".",
		"It holds messages, and "+bound.Describe()+".")
	f.WayOut = waysToBound
	if weight, _ := q.Error.Weight(); q.Depth.Messages < unboundedMessages && weight.TotalBytes < unboundedBytes {
		f.Severity = Info
	}
	if q.Depth.Messages == 0 {
		f.Evidence = "It is empty, and " + bound.Describe() + "."
	}
	return f
}}
