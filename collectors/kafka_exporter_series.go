package collectors

import (
	"strconv"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// These have kafka_exporter's names, labels and values, also where those go against our own conventions.
var (
	exporterBrokers    = declare("kafka_brokers", "", "Live brokers.")
	exporterBrokerInfo = declare("kafka_broker_info", "id address", "Always 1.")

	exporterPartitions      = declare("kafka_topic_partitions", "topic", "Partitions of the topic.")
	exporterEnd             = declare("kafka_topic_partition_current_offset", "topic partition", "The end of the log.")
	exporterStart           = declare("kafka_topic_partition_oldest_offset", "topic partition", "The start of the log.")
	exporterLeader          = declare("kafka_topic_partition_leader", "topic partition", "The leader's ID. Absent if there is none.")
	exporterReplicas        = declare("kafka_topic_partition_replicas", "topic partition", "Replicas.")
	exporterInSync          = declare("kafka_topic_partition_in_sync_replica", "topic partition", "Replicas that are in sync.")
	exporterPreferred       = declare("kafka_topic_partition_leader_is_preferred", "topic partition", "1 if the first replica leads.")
	exporterUnderReplicated = declare("kafka_topic_partition_under_replicated_partition", "topic partition", "1 if a replica is out of sync.")

	exporterMembers   = declare("kafka_consumergroup_members", "consumergroup", "Members of the group.")
	exporterCommit    = declare("kafka_consumergroup_current_offset", gtp, "The commit, or -1 if the group has commits only in other partitions of the topic.")
	exporterLag       = declare("kafka_consumergroup_lag", gtp, "The end less the commit, which may be negative or count removed records. -1 without a commit.")
	exporterCommitSum = declare("kafka_consumergroup_current_offset_sum", "consumergroup topic", "The sum of the commits, with each -1. Absent if a partition was not read.")
	exporterLagSum    = declare("kafka_consumergroup_lag_sum", "consumergroup topic", "The sum of the lags of the partitions with a commit. Absent if a partition was not read.")
)

// collectInventory lets the cap take a topic's partitions together, since dashboards add them up.
func collectInventory(out *series, inventory *snapshot.Inventory) {
	if out.fits(1 + len(inventory.Brokers)) {
		out.add(exporterBrokers, float64(len(inventory.Brokers)))
		for _, b := range inventory.Brokers {
			out.add(exporterBrokerInfo, 1, strconv.Itoa(int(b.ID)), b.Address)
		}
	}
	for _, g := range inventory.Groups {
		if g.Described && out.fits(1) {
			out.add(exporterMembers, float64(g.Members), g.Name)
		}
		for _, commits := range g.Commits {
			addCommitSums(out, g.Name, commits)
		}
	}
	for _, t := range inventory.Topics {
		addListedTopic(out, t)
	}
	for _, g := range inventory.Groups {
		for _, commits := range g.Commits {
			addCommits(out, g.Name, commits)
		}
	}
}

var exporterTopicMetrics = []*Metric{
	exporterPartitions, exporterEnd, exporterStart, exporterLeader, exporterReplicas, exporterInSync, exporterPreferred, exporterUnderReplicated,
}

func addListedTopic(out *series, t *snapshot.ListedTopic) {
	count := 1.0
	for _, p := range t.Partitions {
		count += 4 + truth(p.Leader >= 0) + 2*truth(p.Read)
	}
	if !out.fits(int(count)) || out.passesOver(int(count), exporterTopicMetrics...) {
		return
	}
	out.add(exporterPartitions, float64(len(t.Partitions)), t.Name)
	for i, p := range t.Partitions {
		labels := []string{t.Name, strconv.Itoa(i)}
		out.add(exporterReplicas, float64(p.Replicas), labels...)
		out.add(exporterInSync, float64(p.InSync), labels...)
		out.add(exporterPreferred, truth(p.PreferredLeader), labels...)
		out.add(exporterUnderReplicated, truth(p.InSync < p.Replicas), labels...)
		if p.Leader >= 0 {
			out.add(exporterLeader, float64(p.Leader), labels...)
		}
		if p.Read {
			out.add(exporterEnd, float64(p.End), labels...)
			out.add(exporterStart, float64(p.Start), labels...)
		}
	}
}

// wasRead reports whether both the commit and the end of a partition are known.
func wasRead(commits snapshot.TopicCommits, partition int) bool {
	return commits.Offsets[partition] != snapshot.UnreadCommit && commits.Topic.Partitions[partition].Read
}

func addCommitSums(out *series, group string, commits snapshot.TopicCommits) {
	var commitSum, lagSum int64
	for i, commit := range commits.Offsets {
		if !wasRead(commits, i) {
			return
		}
		if commitSum += commit; commit != snapshot.NoCommit {
			lagSum += commits.Topic.Partitions[i].End - commit
		}
	}
	if out.fits(2) {
		out.add(exporterCommitSum, float64(commitSum), group, commits.Topic.Name)
		out.add(exporterLagSum, float64(lagSum), group, commits.Topic.Name)
	}
}

func addCommits(out *series, group string, commits snapshot.TopicCommits) {
	count := 0
	for i := range commits.Offsets {
		if wasRead(commits, i) {
			count += 2
		}
	}
	if !out.fits(count) || out.passesOver(count, exporterCommit, exporterLag) {
		return
	}
	for i, commit := range commits.Offsets {
		if !wasRead(commits, i) {
			continue
		}
		lag := commits.Topic.Partitions[i].End - commit
		if commit == snapshot.NoCommit {
			lag = -1
		}
		labels := []string{group, commits.Topic.Name, strconv.Itoa(i)}
		out.add(exporterCommit, float64(commit), labels...)
		out.add(exporterLag, float64(lag), labels...)
	}
}
