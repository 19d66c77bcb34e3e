package kafka

import (
	"cmp"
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
	informant string
	addresses map[int32]string
	leaders   map[string][]int32 // by topic and partition
	names     map[[16]byte]string
}

// leader returns the address of a partition's leader, or "" if it has none.
func (l layout) leader(topic string, partition int32) string {
	if leaders := l.leaders[topic]; int(partition) < len(leaders) {
		return l.addresses[leaders[partition]]
	}
	return ""
}

func newLayout(informant string, resp *kmsg.MetadataResponse) layout {
	l := layout{informant, map[int32]string{}, make(map[string][]int32, len(resp.Topics)), make(map[[16]byte]string, len(resp.Topics))}
	for _, b := range resp.Brokers {
		l.addresses[b.NodeID] = net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))
	}
	for _, t := range resp.Topics {
		if t.Topic == nil || t.ErrorCode == kerr.UnknownTopicOrPartition.Code {
			continue
		}
		leaders := slices.Repeat([]int32{-1}, len(t.Partitions))
		for _, p := range t.Partitions {
			if p.Partition >= 0 && int(p.Partition) < len(leaders) {
				leaders[p.Partition] = p.Leader
			}
		}
		l.leaders[*t.Topic], l.names[t.TopicID] = leaders, *t.Topic
	}
	return l
}

// gaps counts what an earlier layout had and this one lacks. No broker, or no topic at all, is always a gap.
func (l layout) gaps(earlier layout) int {
	gaps := 0
	for topic := range earlier.leaders {
		if len(l.leaders[topic]) == 0 {
			gaps++
		}
	}
	for _, size := range []int{len(l.addresses), len(l.leaders)} {
		if size == 0 {
			gaps++
		}
	}
	return gaps
}

// readLayout lists brokers and topics, and reports whether any address answered.
func (p *poll) readLayout(ctx context.Context) bool {
	answer, failures := p.askForMetadata(ctx)
	if answer.resp == nil {
		p.report(p.outageProblem(failures))
		return false
	}
	p.layout = answer.layout
	p.conns.keepOnly(slices.AppendSeq([]string{answer.address}, maps.Values(p.layout.addresses)))
	for id, address := range p.layout.addresses {
		p.brokers = append(p.brokers, &broker{endpoint: endpoint{p.conns, address}, id: id})
	}
	slices.SortFunc(p.brokers, func(a, b *broker) int { return cmp.Compare(a.id, b.id) })
	if len(p.brokers) == 0 {
		p.report(snapshot.Problem{Kind: snapshot.Unavailable, What: "the cluster", Cause: answer.address + " knows of no live broker"})
		return false
	}

	p.snap.AllTopics = true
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
	return true
}
