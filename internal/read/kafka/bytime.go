package kafka

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// OffsetsByTime answers look-ups with one request to each leader. They must name different partitions.
// It needs only Describe on the topics.
func (r *Reader) OffsetsByTime(ctx context.Context, lookups []snapshot.TimeLookup) []snapshot.TimeAnswer {
	byLeader := map[string][]int{}
	for i, l := range lookups {
		if leader := r.currentLayout().leader(l.Topic, l.Partition); leader != "" {
			byLeader[leader] = append(byLeader[leader], i)
		}
	}
	answers := make([]snapshot.TimeAnswer, len(lookups))
	var leaders sync.WaitGroup
	for leader, indexes := range byLeader {
		leaders.Go(func() { r.lookUpAt(ctx, leader, lookups, indexes, answers) })
	}
	leaders.Wait()
	return answers
}

// lookUpAt asks one leader for the look-ups with these indexes, and fills in the answers with the same indexes.
func (r *Reader) lookUpAt(ctx context.Context, leader string, lookups []snapshot.TimeLookup, indexes []int, answers []snapshot.TimeAnswer) {
	req := kmsg.NewPtrListOffsetsRequest()
	req.ReplicaID, req.TimeoutMillis = -1, int32(fetchWait.Milliseconds()) // for tiered storage
	// Each topic's list of partitions is a stretch of parts, so that none needs an allocation of its own.
	asked, parts := make(map[partitionKey]int, len(indexes)), make([]kmsg.ListOffsetsRequestTopicPartition, len(indexes))
	for at, i := range indexes {
		l, part := lookups[i], kmsg.NewListOffsetsRequestTopicPartition()
		part.Partition, part.Timestamp = l.Partition, l.Time.UnixMilli()
		if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != l.Topic {
			req.Topics = append(req.Topics, kmsg.ListOffsetsRequestTopic{Topic: l.Topic, Partitions: parts[at:at]})
		}
		last := &req.Topics[len(req.Topics)-1]
		last.Partitions, asked[partitionKey{l.Topic, l.Partition}] = append(last.Partitions, part), i
	}
	resp, err := req.RequestWith(ctx, endpoint{r.conns, leader})
	if err != nil {
		return
	}
	for _, t := range resp.Topics {
		for _, part := range t.Partitions {
			if i, found := asked[partitionKey{t.Topic, part.Partition}]; found && part.ErrorCode == 0 {
				answers[i] = snapshot.TimeAnswer{Answered: true, Offset: part.Offset, Time: time.UnixMilli(part.Timestamp)}
			}
		}
	}
}
