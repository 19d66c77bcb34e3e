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
	byLeader := map[string][]snapshot.TimeLookup{}
	index := make(map[partitionKey]int, len(lookups))
	for i, l := range lookups {
		if leader := r.currentLayout().leader(l.Topic, l.Partition); leader != "" {
			byLeader[leader], index[partitionKey{l.Topic, l.Partition}] = append(byLeader[leader], l), i
		}
	}
	answers := make([]snapshot.TimeAnswer, len(lookups))
	var leaders sync.WaitGroup
	var mu sync.Mutex
	for leader, own := range byLeader {
		leaders.Go(func() {
			resp, err := listOffsetsByTime(own).RequestWith(ctx, endpoint{r.conns, leader})
			if err != nil {
				return
			}
			mu.Lock()
			defer mu.Unlock()
			for _, t := range resp.Topics {
				for _, part := range t.Partitions {
					if i, asked := index[partitionKey{t.Topic, part.Partition}]; asked && part.ErrorCode == 0 {
						answers[i] = snapshot.TimeAnswer{Answered: true, Offset: part.Offset, Time: time.UnixMilli(part.Timestamp)}
					}
				}
			}
		})
	}
	leaders.Wait()
	return answers
}

func listOffsetsByTime(lookups []snapshot.TimeLookup) *kmsg.ListOffsetsRequest {
	req := kmsg.NewPtrListOffsetsRequest()
	req.ReplicaID, req.TimeoutMillis = -1, int32(fetchWait.Milliseconds()) // for tiered storage
	for _, l := range lookups {
		if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != l.Topic {
			req.Topics = append(req.Topics, kmsg.ListOffsetsRequestTopic{Topic: l.Topic})
		}
		part, topic := kmsg.NewListOffsetsRequestTopicPartition(), &req.Topics[len(req.Topics)-1]
		part.Partition, part.Timestamp = l.Partition, l.Time.UnixMilli()
		topic.Partitions = append(topic.Partitions, part)
	}
	return req
}
