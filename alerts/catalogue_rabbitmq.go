package alerts

import "time"

var rabbitMQGroups = []Group{
	{Name: "poisonwatch-rabbitmq-failures", System: "rabbitmq", Interval: 15 * time.Second, Alerts: []*Alert{
		RabbitMQDeadLetterFlood,
		RabbitMQDeadLettersArriving,
		RabbitMQRedeliveryLoop,
		RabbitMQQueueStalled,
		RabbitMQConsumerStuck,
		RabbitMQConsumerStopped,
		RabbitMQAllMessagesFailing,
	}},
	{Name: "poisonwatch-rabbitmq-trends", System: "rabbitmq", Interval: time.Minute, Alerts: []*Alert{
		RabbitMQRedeliveriesHigh,
		RabbitMQDeadLetterShareHigh,
		RabbitMQMessagesLost,
		RabbitMQDeadLettersHeld,
	}},
	{Name: "poisonwatch-rabbitmq-error-queues", System: "rabbitmq", Interval: time.Minute, Alerts: []*Alert{
		RabbitMQDeadLettersUnhandled,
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
	LoopFor          = newThreshold("loop-for", Duration, "1m", "How long a redelivery loop must last, on top of the exporter's loop-after, to page.")
	RedeliveryShare  = newThreshold("redelivery-share", Share, "0.02", "Returns for each settled message that a queue may keep having, from 0 to 1.")
	FailingFor       = newThreshold("failing-for", Duration, "3m", "How long nearly every message must fail, to page.")
	UnboundedFor     = newThreshold("unbounded-for", Duration, "10m", "How long an unbounded error queue must hold messages.")
	QueueGrowth      = newThreshold("queue-growth", Number, "10", "Growth of an error queue in 10 minutes that counts as growing.")
	HeavyHeaderBytes = newThreshold("heavy-header-bytes", Number, "1024", "Mean bytes of headers that make an error queue's messages heavy.")
	HeavyBodyBytes   = newThreshold("heavy-body-bytes", Number, "16384", "Mean bytes of body that make an error queue's messages heavy.")
	DiskHorizon      = newThreshold("disk-horizon", Duration, "4h", "Page when an error queue will fill the disk within this time.")
)

// The gauges of the alerts about RabbitMQ.
var (
	RabbitMQArrivals = &Gauge{Name: "rabbitmq_dead_letters_last_minute", Threshold: FloodPerMinute, Help: "Messages that arrived in an error queue in a minute. A peak is held for 5 minutes."}
	FailedShare      = &Gauge{Name: "rabbitmq_failed_ratio", Threshold: DeadLetterShare, Help: "The share of a queue's messages that failed in the last 5 minutes, if some have in each of the last two."}
	ReturnedShare    = &Gauge{Name: "rabbitmq_returned_ratio", Threshold: RedeliveryShare, Help: "Returns for each settled message in the last 5 minutes, if messages keep coming back in no loop."}
	DepthGrowth      = &Gauge{Name: "rabbitmq_error_queue_growth_messages", Threshold: QueueGrowth, Help: "By how much an error queue that keeps growing grows in 10 minutes."}
	HeaderWeight     = &Gauge{Name: "rabbitmq_error_queue_header_weight_bytes", Threshold: HeavyHeaderBytes, Help: "Mean bytes of headers, or of the whole message where the broker counts both together."}
	BodyWeight       = &Gauge{Name: "rabbitmq_error_queue_body_weight_bytes", Threshold: HeavyBodyBytes, Help: "Mean bytes of body."}
	DiskTimeLeft     = &Gauge{Name: "rabbitmq_error_queue_disk_full_in_seconds", Threshold: DiskHorizon, Below: true, Help: "When an error queue brings its node's disk to the limit."}
)

// The alerts about RabbitMQ.
var (
	RabbitMQDeadLetterFlood = &Alert{
		Name: "RabbitMQDeadLetterFlood", Severity: Critical, Rank: 200, Subject: aboutQueue,
		Gauges: []*Gauge{RabbitMQArrivals}, Outlasts: pageOutlasts,
		Summary: "Messages are flooding into a RabbitMQ error queue.",
		When:    "An error queue receives {flood-per-minute} messages in a minute",
		Why:     "One dead letter is routine. A thousand mean a bad release or a failed dependency",
	}

	RabbitMQRedeliveryLoop = &Alert{
		Name: "RabbitMQRedeliveryLoop", Severity: Critical, Rank: 110, Subject: aboutQueue,
		For: LoopFor, Outlasts: pageOutlasts,
		Summary: "RabbitMQ messages are delivered again and again without being settled.",
		When:    "The exporter reports a redelivery loop for {loop-for}",
		Why:     "The exporter first waits for `loop-after`. Together the two waits let a dependency's brief failure pass",
	}

	RabbitMQQueueStalled = &Alert{
		Name: "RabbitMQQueueStalled", Severity: Critical, Rank: 100, Subject: aboutQueue,
		Causes:  []string{"blocked", "crash_loop", "down"},
		For:     StallFor,
		Summary: "Messages wait in a RabbitMQ queue, and a consumer settles none or keeps dying.",
		When:    "A queue is stalled as {causes} for {stall-for}",
		Why:     "The exporter first waits three times `stall-after` or more, so that a slow batch passes",
	}

	RabbitMQConsumerStuck = &Alert{
		Name: "RabbitMQConsumerStuck", Severity: Warning, Rank: 110, Subject: aboutQueue,
		Causes:  []string{"stuck"},
		For:     StallFor,
		Summary: "A RabbitMQ consumer has held messages for long, and may only be slow.",
		When:    "A queue is stalled as {causes} for {stall-for}",
		Why:     "Nothing proves a hang: the consumer's habit is not known yet, or other messages flow",
	}

	RabbitMQConsumerStopped = &Alert{
		Name: "RabbitMQConsumerStopped", Severity: Warning, Rank: 120, Subject: aboutQueue,
		Causes:  []string{"no_consumer"},
		For:     StoppedFor,
		Summary: "A RabbitMQ queue's consumer has stopped, and messages wait for it.",
		When:    "A queue is stalled as {causes} for {stopped-for}",
		Why:     "An hourly job and a planned stop look the same as a consumer that was forgotten",
	}

	RabbitMQAllMessagesFailing = &Alert{
		Name: "RabbitMQAllMessagesFailing", Severity: Critical, Rank: 195, Subject: aboutQueue,
		For: FailingFor, Outlasts: pageOutlasts,
		Summary: "Nearly every message of a RabbitMQ queue fails.",
		When:    "For {failing-for}, 90% of a queue's messages fail, and at least 5 in each 2m, unless most always have and some still succeed",
		Why:     "A quiet queue can fail entirely without a flood. One bad batch does not last that long",
	}

	RabbitMQDeadLetterShareHigh = &Alert{
		Name: "RabbitMQDeadLetterShareHigh", Severity: Warning, Rank: 220, Subject: aboutQueue,
		Gauges: []*Gauge{FailedShare}, For: fixed("10m"), Outlasts: ticketOutlasts,
		Summary: "A large share of a RabbitMQ queue's messages fail.",
		When:    "For 10m, {dead-letter-share} of a queue's messages fail, and at least 3 in each 5m",
		Why:     "It names the work queue, so that a shared error queue does not hide which consumer fails",
	}

	RabbitMQDeadLettersArriving = &Alert{
		Name: "RabbitMQDeadLettersArriving", Severity: Info, Rank: 240, Subject: aboutQueue,
		Summary: "Messages have arrived in a RabbitMQ error queue.",
		When:    "An error queue received any message in the last 15m",
		Why:     "It is for teams to whom every message matters",
	}

	RabbitMQRedeliveriesHigh = &Alert{
		Name: "RabbitMQRedeliveriesHigh", Severity: Warning, Rank: 160, Subject: aboutQueue,
		Gauges: []*Gauge{ReturnedShare}, For: fixed("10m"), Outlasts: ticketOutlasts,
		Summary: "Messages keep coming back to a RabbitMQ queue, while others are settled.",
		When:    "For 10m, a queue has {redelivery-share} returns for each settled message, and at least 3 in each 5m, unless they are retries that end",
		Why:     "Counters cannot tell a slow loop amid good traffic from many messages that fail once, so it is no page",
	}

	RabbitMQMessagesLost = &Alert{
		Name: "RabbitMQMessagesLost", Severity: Warning, Rank: 210, Subject: aboutQueue,
		Outlasts: time.Hour,
		Summary:  "A RabbitMQ queue has deleted messages that failed.",
		When:     "In the last 15m, a message that was rejected or passed its delivery limit reached no other queue",
		Why:      "The loss is already done, so nobody is woken. Only what the counters prove is counted",
	}

	RabbitMQDeadLettersHeld = &Alert{
		Name: "RabbitMQDeadLettersHeld", Severity: Warning, Rank: 235, Subject: aboutQueue,
		For: fixed("10m"), Outlasts: ticketOutlasts,
		Summary: "A RabbitMQ queue cannot forward its dead letters.",
		When:    "For 10m, a queue with at-least-once dead-lettering holds dead letters",
		Why:     "They are safe, but they count towards the queue's own limit, at which it refuses publishers",
	}

	RabbitMQDeadLettersUnhandled = &Alert{
		Name: "RabbitMQDeadLettersUnhandled", Severity: Warning, Rank: 232, Subject: aboutQueue,
		Summary: "RabbitMQ dead letters wait to be replayed or dismissed.",
		When:    "The oldest message of an error queue has waited a day, or three quarters of the queue's TTL",
		Why:     "A flood's page ends while its work is still undone",
	}

	RabbitMQErrorQueueUnbounded = &Alert{
		Name: "RabbitMQErrorQueueUnbounded", Severity: Warning, Rank: 310, Subject: aboutQueue,
		For:     UnboundedFor,
		Summary: "A RabbitMQ error queue holds messages and has no limit.",
		When:    "An error queue with no limit holds 100 messages or 10 MB for {unbounded-for}",
		Why:     "Most brokers have many error queues with no limit, and a few messages in one do no harm",
	}

	RabbitMQErrorQueueGrowing = &Alert{
		Name: "RabbitMQErrorQueueGrowing", Severity: Warning, Rank: 320, Subject: aboutQueue,
		Gauges: []*Gauge{DepthGrowth}, For: fixed("15m"), Outlasts: ticketOutlasts,
		Summary: "A RabbitMQ error queue keeps growing.",
		When:    "For 15m, an error queue's depth rises by {queue-growth} in each 10m",
		Why:     "A slow leak counts. One burst or an old backlog does not",
	}

	RabbitMQErrorQueueHeavyMessages = &Alert{
		Name: "RabbitMQErrorQueueHeavyMessages", Severity: Info, Rank: 340, Subject: aboutQueue,
		Gauges: []*Gauge{HeaderWeight, BodyWeight}, For: fixed("10m"),
		Summary: "The messages in a RabbitMQ error queue are heavy, likely with stack traces.",
		When:    "For 10m, an error queue's messages average {heavy-header-bytes} bytes of headers (or in all, where the broker counts headers and body together) or {heavy-body-bytes} bytes of body",
		Why:     "The broker's own headers weigh much less, and a stack trace weighs more",
	}

	RabbitMQErrorQueueFull = &Alert{
		Name: "RabbitMQErrorQueueFull", Severity: Warning, Rank: 230, Subject: aboutQueue,
		For: fixed("5m"), Outlasts: ticketOutlasts,
		Summary: "A RabbitMQ error queue is full, and drops a message for each that arrives.",
		When:    "An error queue is at its limit for 5m",
		Why:     "The broker does not count what a full queue drops, so being full is the signal",
	}

	RabbitMQErrorQueueFillingDisk = &Alert{
		Name: "RabbitMQErrorQueueFillingDisk", Severity: Critical, Rank: 190, Subject: aboutQueue,
		Gauges: []*Gauge{DiskTimeLeft}, For: fixed("15m"), Outlasts: pageOutlasts,
		Summary: "A RabbitMQ error queue is filling the broker's disk.",
		When:    "For 15m, a node's disk is within {disk-horizon} of its limit and the queue explains 1% of the fall; or the disk is at the limit and the queue holds 10 MB. The share is only 1% because unsampled headers can hide nearly all of a queue's weight. Disk figures need a user with the `monitoring` tag",
		Why:     "At the limit the broker blocks every publisher, so it cannot wait for the morning",
	}

	RabbitMQDeadLetterLossRisk = &Alert{
		Name: "RabbitMQDeadLetterLossRisk", Severity: Warning, Rank: 330, Subject: aboutQueue,
		For:     fixed("10m"),
		Summary: "A RabbitMQ queue's dead letters would vanish.",
		When:    "For 10m, a queue's dead letters would vanish. A delivery limit with no dead-letter exchange counts only after redeliveries",
		Why:     "From RabbitMQ 4.0 every quorum queue has such a limit by default",
	}
)
