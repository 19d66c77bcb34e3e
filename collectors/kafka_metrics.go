package collectors

const gtp = "consumergroup topic partition"

var (
	kafkaGroupsComplete = metric("kafka_groups_complete", "",
		"1 if this poll and the one before read every group and partition. Permission refusals do not count.")
	kafkaGroupInfo = metric("kafka_group_info", "consumergroup state type",
		"Always 1. The group's state as the broker names it, and its type: classic, consumer, streams or share.")
	kafkaGroupMembers = metric("kafka_group_members", "consumergroup",
		"Members of the group.")
	kafkaGroupIdle = metric("kafka_group_idle", "consumergroup",
		"1 if the group is not judged: it has had no member and no new commit, and its oldest unread record is over a day old; or it is MirrorMaker's copy. Otherwise absent.")
	kafkaRewinds = metric("kafka_rewinds_total", "consumergroup",
		"Times that one of the group's commits moved backwards. Absent before the first.")

	kafkaLag = metric("kafka_lag_records", gtp,
		"Offsets between the commit (or the log start, if later) and the end. For a share group, its unfinished records. Absent when the group never committed, unless the partition is stalled for a cause other than slow.")
	kafkaTopicLag = metric("kafka_topic_lag_records", "consumergroup topic",
		"Lag summed over the topic's partitions, at either detail. Absent if a partition was not read.")
	kafkaTopicAbandoned = metric("kafka_topic_abandoned", "consumergroup topic",
		"1 if the group has commits in the topic, but its members no longer subscribe to it. Otherwise absent.")
	kafkaCommitted = metric("kafka_committed_offset", gtp,
		"The group's committed offset. Absent when the group never committed.")
	kafkaEnd = metric("kafka_end_offset", "topic partition",
		"The end of the log (the high watermark), for partitions that have series of their own.")
	kafkaWaiting = metric("kafka_waiting_offset", gtp,
		"The commit, or the log start if that is later or there is none. From the second poll, wherever records wait at an unchanged offset. Absent once drained or tolerated.")

	kafkaStalled = metric("kafka_partition_stalled", gtp,
		"1 once records have waited at an unchanged offset for stall-after, whatever the cause, unless the group is idle. Otherwise absent.")
	kafkaStallOffset = metric("kafka_stall_offset", gtp,
		"The waiting offset of a stalled partition.")
	kafkaStallInfo = metric("kafka_stall_info", gtp+" cause verified",
		"Always 1. The cause is blocked, crash_loop, down, out_of_range, stuck, no_consumer or slow. verified is true if a probe saw a waiting record.")
	kafkaStallOwner = metric("kafka_stall_owner_info", gtp+" client_id client_host",
		"Always 1. The member that holds a stalled partition, if any does.")
	kafkaStallSince = metric("kafka_stall_since_timestamp_seconds", gtp,
		"When an exporter first saw records wait at the stalled offset.")
	kafkaStallRecordTime = metric("kafka_stall_record_timestamp_seconds", gtp,
		"The timestamp of the record that a stalled partition waits on. Absent without a probe.")
	kafkaStallCulpritOffset = metric("kafka_stall_culprit_offset", gtp,
		"The offset of the record that is most likely at fault, on the stalled partition that holds it. Absent if no record stands out.")
	kafkaStallCulpritInfo = metric("kafka_stall_culprit_info", gtp+" confidence reason",
		"Always 1. How far the evidence against that record can be trusted, strong or weak, and its kind.")
	kafkaPatience = metric("kafka_patience_seconds", "consumergroup topic",
		"How long a live consumer may leave ordinary records waiting before it is blocked or stuck, as learned from the group's commits. Absent while the group has no member.")

	kafkaRetentionLost = metric("kafka_retention_lost_records", gtp,
		"Offsets between the commit and the log start: removed before the group read them. Absent when there are none.")
	kafkaRetentionLossTime = metric("kafka_retention_loss_timestamp_seconds", "consumergroup topic",
		"When this exporter last saw unread records of a working group removed. Absent if it never has.")
	kafkaTransactionHeld = metric("kafka_open_transaction_held_records", "topic partition",
		"Offsets held back by a transaction that was also open at the poll before. Otherwise absent.")
	kafkaTransactionSince = metric("kafka_open_transaction_since_timestamp_seconds", "topic partition",
		"When this exporter first saw that transaction open, or when it began if it was open at the first poll.")
)
