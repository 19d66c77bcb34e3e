package findings

import (
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// The checks of Kafka consumers that do not move, by what they look at.
var (
	stalledPartitionChecks = []check[stalledPartition]{partitionStalled, consumerStuck, consumerStopped, partitionSlow}
	groupTopicChecks       = []check[groupTopic]{recordsLost, idleGroup}
	transactionChecks      = []check[transaction]{transactionHanging}
)

// groupTopic is one group's reading of one topic.
type groupTopic struct {
	group *stall.Group
	topic *stall.Topic
}

func (g groupTopic) subject() Subject { return Subject{Group: g.group.Name, Topic: g.topic.Name} }

// stalledPartition is a partition whose Stall is not nil.
type stalledPartition struct {
	groupTopic
	*stall.Partition
}

func (p stalledPartition) subject() Subject {
	return Subject{Group: p.group.Name, Topic: p.topic.Name, Partition: &p.Index, Offset: &p.Offset}
}

type transaction struct{ stall.Transaction }

func (t transaction) subject() Subject {
	return Subject{Topic: t.Topic, Partition: &t.Partition, Offset: &t.Offset}
}

// addStalls runs the checks of groups and transactions, and returns how many partitions are watched.
func (s *Source) addStalls(c *cluster, stalls stall.Verdicts) (partitions int) {
	for i := range stalls.Groups {
		group := &stalls.Groups[i]
		for j := range group.Topics {
			reading := groupTopic{group, &group.Topics[j]}
			partitions += reading.topic.Watched
			for k := range reading.topic.Partitions {
				if p := &reading.topic.Partitions[k]; p.Stall != nil && group.Connector != snapshot.ConnectorFailed {
					s.Findings = append(s.Findings, run(stalledPartitionChecks, c, stalledPartition{reading, p})...)
				}
			}
			s.Findings = append(s.Findings, run(groupTopicChecks, c, reading)...)
		}
	}
	for _, open := range stalls.Transactions {
		s.Findings = append(s.Findings, run(transactionChecks, c, transaction{open})...)
	}
	return partitions
}
