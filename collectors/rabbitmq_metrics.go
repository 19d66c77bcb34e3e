package collectors

const vq = "vhost queue"

var (
	rabbitErrorQueueInfo = metric("rabbitmq_error_queue_info", vq+" type found_by broker_node",
		"Always 1. An error queue, its type, the node that holds or leads it, and how it was found: config, topology or name.")
	rabbitErrorQueueSource = metric("rabbitmq_error_queue_source_info", vq+" source_queue",
		"Always 1. A queue that feeds the error queue.")
	rabbitErrorQueueMessages = metric("rabbitmq_error_queue_messages", vq,
		"Depth. Present for each error queue whose depth is known.")
	rabbitBytesPerMessage = metric("rabbitmq_error_queue_bytes_per_message", vq+" part",
		"Mean size. part is body (the broker's figure), headers (sampled), or all in place of both where the broker counts them together. Absent when empty.")
	rabbitEstimatedBytes = metric("rabbitmq_error_queue_estimated_bytes", vq,
		"Estimated true bytes of the queue: bodies, headers, and the broker's overhead for each message. Absent while the headers are not weighed.")
	rabbitSampledDeaths = metric("rabbitmq_error_queue_sampled_deaths", vq+" reason",
		"Messages in the last sample of the oldest ones, by x-death reason.")
	rabbitSampledExceptions = metric("rabbitmq_error_queue_sampled_exceptions", vq+" exception",
		"Messages in the last sample of the oldest ones, by exception class.")

	rabbitUnbounded = metric("rabbitmq_error_queue_unbounded", vq,
		"1 unless an effective limit caps the number of messages or their true size. Absent when the limits are unknown.")
	rabbitBoundInfo = metric("rabbitmq_error_queue_bound_info", vq+" reason overflow",
		"Always 1. Why the queue is bounded or not, and its overflow mode: drop-head, reject-publish or reject-publish-dlx.")
	rabbitLimitMessages = metric("rabbitmq_error_queue_limit_messages", vq,
		"The effective max-length. Absent if there is none.")
	rabbitLimitBytes = metric("rabbitmq_error_queue_limit_bytes", vq,
		"The effective max-length-bytes. Absent if there is none.")
	rabbitFull = metric("rabbitmq_error_queue_full", vq,
		"1 if the queue is at a limit that the broker enforces, so that each arrival drops a message. Otherwise absent.")

	rabbitDeadLetters = metric("rabbitmq_dead_letters_total", vq,
		"Messages that arrived in an error queue since the exporter started.")
	rabbitUnhandled = metric("rabbitmq_dead_letters_unhandled", vq,
		"Dead letters that nobody has replayed, dismissed or consumed. Absent for a stream.")
	rabbitUnhandledDeadline = metric("rabbitmq_dead_letters_deadline_timestamp_seconds", vq,
		"When the queue's TTL takes the oldest of those, at the latest. Absent if there is none.")
	rabbitDeadLettersLowerBound = metric("rabbitmq_dead_letters_lower_bound", vq,
		"1 while arrivals may go unseen, as in a full or expiring queue. Otherwise 0.")

	rabbitStalled = metric("rabbitmq_queue_stalled", vq,
		"1 once messages have waited for stall-after with none settled. Otherwise 0. Absent for a queue that has never had a consumer, unless it is always-on.")
	rabbitStallInfo = metric("rabbitmq_stall_info", vq+" cause",
		"Always 1. Why a queue is stalled: blocked, crash_loop, down, stuck, no_consumer or slow.")
	rabbitStallSince = metric("rabbitmq_stall_since_timestamp_seconds", vq,
		"When the exporter first saw the messages of a stalled queue wait.")
	rabbitWaiting = metric("rabbitmq_queue_waiting_messages", vq,
		"Depth of a queue that is stalled, or in which messages wait and this exporter has yet to see one settled. Otherwise absent.")
	rabbitOldest = metric("rabbitmq_queue_oldest_message_timestamp_seconds", vq,
		"When the oldest unsettled message came, held or ready, as estimated from the counters. The time of the poll if there is none. Present for consumed queues, and for error queues that hold messages.")

	rabbitLoop = metric("rabbitmq_redelivery_loop", vq,
		"1 while the same messages keep coming back and little else is settled. Otherwise 0 or absent.")
	rabbitLoopSince = metric("rabbitmq_redelivery_loop_since_timestamp_seconds", vq,
		"When the exporter first saw the messages circle.")
	rabbitDeliveries = metric("rabbitmq_deliveries_total", vq,
		"Deliveries since the exporter started, less its own samples, for queues that have had messages returned.")
	rabbitRedeliveries = metric("rabbitmq_redeliveries_total", vq,
		"Redeliveries since the exporter started, less its own samples. Absent for a queue until it has had messages returned.")
	rabbitSettled = metric("rabbitmq_settled_total", vq,
		"Acknowledgements and no-ack deliveries since the exporter started, for queues that have had messages returned.")
	rabbitReturned = metric("rabbitmq_returned_total", vq,
		"Times that a message came back, by a requeue or through a retry queue, for queues that have had messages returned.")
	rabbitHandled = metric("rabbitmq_handled_total", vq,
		"Messages that left the queue for good: settled, or rejected and not retried. Absent until one has failed.")
	rabbitFailed = metric("rabbitmq_failed_total", vq,
		"Messages that were rejected and not retried, or acknowledged and copied to an error queue or a delay queue. Absent until one has failed.")
	rabbitDiscarded = metric("rabbitmq_discarded_total", vq,
		"Messages that are proven to have been deleted, because no dead-letter route kept them after a reject or a delivery limit. Present for consumed queues that have no such route, or have lost one.")
	rabbitHeld = metric("rabbitmq_dead_letters_held", vq,
		"At-least-once dead letters that the queue holds because no target takes them. Absent if there are none.")
	rabbitLossRisk = metric("rabbitmq_dead_letter_loss_risk", vq+" reason",
		"1 if this queue's dead letters would vanish: missing_exchange, no_route or delivery_limit_without_exchange. Otherwise absent.")

	rabbitDiskFree = metric("rabbitmq_node_disk_free_bytes", "broker_node",
		"Free disk of a broker node. Absent if the user may not read nodes.")
	rabbitDiskLimit = metric("rabbitmq_node_disk_free_limit_bytes", "broker_node",
		"Free disk below which the node blocks every publisher.")
	rabbitAlarm = metric("rabbitmq_node_alarm", "broker_node resource",
		"1 while the node's disk or memory alarm is on. Otherwise 0.")
)
