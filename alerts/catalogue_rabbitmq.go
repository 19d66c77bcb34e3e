package alerts

import "time"

var rabbitMQGroups = []Group{
	{Name: "poisonwatch-rabbitmq-failures", System: "rabbitmq", Interval: 15 * time.Second, Alerts: []*Alert{
		RabbitMQDeadLetterFlood,
		RabbitMQRedeliveryLoop,
	}},
	{Name: "poisonwatch-rabbitmq-error-queues", System: "rabbitmq", Interval: time.Minute, Alerts: []*Alert{
		RabbitMQErrorQueueUnbounded,
		RabbitMQErrorQueueGrowing,
		RabbitMQErrorQueueHeavyMessages,
		RabbitMQErrorQueueFull,
		RabbitMQErrorQueueFillingDisk,
		RabbitMQDeadLetterLossRisk,
	}},
}

// The thresholds of the alerts about RabbitMQ.
var (
	LoopFor          = &Threshold{"loop-for", Duration, "1m", "How long a redelivery loop must last, on top of the exporter's loop-after, to page."}
	UnboundedFor     = &Threshold{"unbounded-for", Duration, "10m", "How long an unbounded error queue must hold messages."}
	QueueGrowth      = &Threshold{"queue-growth", Number, "10", "Growth of an error queue in 10 minutes that counts as growing."}
	HeavyHeaderBytes = &Threshold{"heavy-header-bytes", Number, "1024", "Mean bytes of headers that make an error queue's messages heavy."}
	HeavyBodyBytes   = &Threshold{"heavy-body-bytes", Number, "16384", "Mean bytes of body that make an error queue's messages heavy."}
	DiskHorizon      = &Threshold{"disk-horizon", Duration, "4h", "Page when an error queue will fill the disk within this time."}
)

// The alerts about RabbitMQ.
var (
	RabbitMQDeadLetterFlood = &Alert{
		Name: "RabbitMQDeadLetterFlood", Severity: Critical, Rank: 200, Subject: aboutQueue,
		Thresholds: []*Threshold{FloodPerMinute},
		Summary:    "Messages are flooding into a RabbitMQ error queue.",
		When:       "An error queue receives {flood-per-minute} messages in a minute",
		Why:        "One dead letter is routine. A thousand mean a bad release or a failed dependency",
	}

	RabbitMQRedeliveryLoop = &Alert{
		Name: "RabbitMQRedeliveryLoop", Severity: Critical, Rank: 110, Subject: aboutQueue,
		Thresholds: []*Threshold{LoopFor},
		Summary:    "RabbitMQ messages are delivered again and again without being settled.",
		When:       "The exporter reports a redelivery loop for {loop-for}",
		Why:        "The exporter first waits for `loop-after`. Together the two waits let a dependency's brief failure pass",
	}

	RabbitMQErrorQueueUnbounded = &Alert{
		Name: "RabbitMQErrorQueueUnbounded", Severity: Warning, Rank: 310, Subject: aboutQueue,
		Thresholds: []*Threshold{UnboundedFor},
		Summary:    "A RabbitMQ error queue holds messages and has no limit.",
		When:       "An error queue with no limit holds messages for {unbounded-for}",
		Why:        "Most brokers have many error queues with no limit, and an empty one does no harm",
	}

	RabbitMQErrorQueueGrowing = &Alert{
		Name: "RabbitMQErrorQueueGrowing", Severity: Warning, Rank: 320, Subject: aboutQueue,
		Thresholds: []*Threshold{QueueGrowth},
		Summary:    "A RabbitMQ error queue keeps growing.",
		When:       "For 15m, an error queue's depth rises by {queue-growth} in each 10m",
		Why:        "A slow leak counts. One burst or an old backlog does not",
	}

	RabbitMQErrorQueueHeavyMessages = &Alert{
		Name: "RabbitMQErrorQueueHeavyMessages", Severity: Info, Rank: 340, Subject: aboutQueue,
		Thresholds: []*Threshold{HeavyHeaderBytes, HeavyBodyBytes},
		Summary:    "The messages in a RabbitMQ error queue are heavy, likely with stack traces.",
		When:       "For 10m, an error queue's messages average {heavy-header-bytes} bytes of headers (or in all, where the broker counts headers and body together) or {heavy-body-bytes} bytes of body",
		Why:        "The broker's own headers weigh much less, and a stack trace weighs more",
	}

	RabbitMQErrorQueueFull = &Alert{
		Name: "RabbitMQErrorQueueFull", Severity: Warning, Rank: 230, Subject: aboutQueue,
		Summary: "A RabbitMQ error queue is full, and drops a message for each that arrives.",
		When:    "An error queue is at its limit for 5m",
		Why:     "The broker does not count what a full queue drops, so being full is the signal",
	}

	RabbitMQErrorQueueFillingDisk = &Alert{
		Name: "RabbitMQErrorQueueFillingDisk", Severity: Critical, Rank: 190, Subject: aboutQueue,
		Thresholds: []*Threshold{DiskHorizon},
		Summary:    "A RabbitMQ error queue is filling the broker's disk.",
		When:       "For 15m, a node's disk is within {disk-horizon} of its limit and the queue explains 1% of the fall; or the disk is at the limit and the queue holds 10 MB",
		Why:        "At the limit the broker blocks every publisher, so it cannot wait for the morning. The share is only 1% because unsampled headers can hide nearly all of a queue's weight. Disk figures need a user with the `monitoring` tag",
	}

	RabbitMQDeadLetterLossRisk = &Alert{
		Name: "RabbitMQDeadLetterLossRisk", Severity: Warning, Rank: 330, Subject: aboutQueue,
		Summary: "A RabbitMQ queue's dead letters would vanish.",
		When:    "For 10m, a queue's dead letters would vanish. A delivery limit with no dead-letter exchange counts only after redeliveries",
		Why:     "From RabbitMQ 4.0 every quorum queue has such a limit by default",
	}
)
