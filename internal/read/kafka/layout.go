package kafka

import (
	"context"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// layout is where things are, as one broker last told us.
type layout struct {
	// askFirst is the address to ask for the next layout: as a rule, the one that gave this one.
	askFirst  string
	addresses map[int32]string
	leaders   map[string][]int32 // by topic and partition
	names     map[[16]byte]string
	// elections is the sum of each topic's leader epochs, by topic ID. It only grows, so a lower one is out of date.
	elections         map[[16]byte]int64
	offsetsPartitions []kmsg.MetadataResponseTopicPartition
}

// leader returns the address of a partition's leader, or "" if it has none.
func (l *layout) leader(topic string, partition int32) string {
	if leaders := l.leaders[topic]; partition >= 0 && int(partition) < len(leaders) {
		return l.addresses[leaders[partition]]
	}
	return ""
}

func newLayout(from string, resp *kmsg.MetadataResponse) *layout {
	topics := len(resp.Topics)
	l := &layout{
		askFirst: from, addresses: map[int32]string{},
		leaders: make(map[string][]int32, topics), names: make(map[[16]byte]string, topics), elections: make(map[[16]byte]int64, topics),
	}
	for _, b := range resp.Brokers {
		l.addresses[b.NodeID] = net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))
	}
	for _, t := range resp.Topics {
		if t.Topic == nil || t.ErrorCode == kerr.UnknownTopicOrPartition.Code {
			continue
		}
		leaders, elections := slices.Repeat([]int32{-1}, len(t.Partitions)), int64(0)
		for _, p := range t.Partitions {
			if p.Partition >= 0 && int(p.Partition) < len(leaders) {
				leaders[p.Partition], elections = p.Leader, elections+int64(max(0, p.LeaderEpoch))
			}
		}
		l.leaders[*t.Topic], l.names[t.TopicID] = leaders, *t.Topic
		if t.TopicID != [16]byte{} {
			l.elections[t.TopicID] = elections
		}
		if *t.Topic == offsetsTopic {
			l.offsetsPartitions = t.Partitions
		}
	}
	return l
}

// doubts counts the signs that the layout comes from a broker that is behind: a topic of the
// earlier layout that is missing or has older leaders, no broker at all, or no topic at all.
func (l *layout) doubts(earlier *layout) int {
	doubts := 0
	for topic := range earlier.leaders {
		if len(l.leaders[topic]) == 0 {
			doubts++
		}
	}
	for id, elections := range l.elections {
		if elections < earlier.elections[id] {
			doubts++
		}
	}
	for _, size := range []int{len(l.addresses), len(l.leaders)} {
		if size == 0 {
			doubts++
		}
	}
	return doubts
}

// brokers returns the brokers in the order of their IDs, none of them failed yet.
func (l *layout) brokers(conns *connections) []*broker {
	var brokers []*broker
	for _, id := range slices.Sorted(maps.Keys(l.addresses)) {
		brokers = append(brokers, &broker{endpoint: endpoint{conns, l.addresses[id]}, id: id})
	}
	return brokers
}

// readLayout lists brokers and topics, and reports whether any address answered.
func (p *poll) readLayout(ctx context.Context) bool {
	answer, failures := p.askForMetadata(ctx)
	if answer.resp == nil {
		p.report(p.outageProblem(failures))
		return false
	}
	p.latestLayout.Store(answer.layout)
	p.conns.keepOnly(slices.AppendSeq([]string{answer.address}, maps.Values(answer.layout.addresses)))
	p.brokers = answer.layout.brokers(p.conns)
	if len(p.brokers) == 0 {
		p.report(snapshot.Problem{Kind: snapshot.Unavailable, What: "the cluster", Cause: answer.address + " knows of no live broker"})
		return false
	}

	p.snap.AllTopics = true
	if id := answer.resp.ClusterID; id != nil {
		p.snap.ClusterID = *id
	}
	p.snap.Topics = make([]snapshot.Topic, 0, len(answer.resp.Topics))
	for _, t := range answer.resp.Topics {
		if t.Topic == nil || t.ErrorCode == kerr.UnknownTopicOrPartition.Code {
			continue
		}
		p.snap.Topics = append(p.snap.Topics, snapshot.Topic{Name: *t.Topic, ID: t.TopicID, Logs: make([]snapshot.Log, len(t.Partitions))})
		if t.ErrorCode != 0 && len(t.Partitions) == 0 && p.cfg.Topics.Allows(*t.Topic) {
			p.report(topicProblem(*t.Topic, t.ErrorCode))
		}
	}
	slices.SortFunc(p.snap.Topics, func(a, b snapshot.Topic) int { return strings.Compare(a.Name, b.Name) })
	p.topics = make(map[string]*snapshot.Topic, len(p.snap.Topics))
	for i, t := range p.snap.Topics {
		p.topics[t.Name] = &p.snap.Topics[i]
	}
	if p.cfg.ExporterMetrics {
		p.startInventory(answer.resp)
	}
	return true
}
