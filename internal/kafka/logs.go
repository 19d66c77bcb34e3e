package kafka

import (
	"context"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// ListOffsets' special timestamps and isolation levels.
const (
	latest   = -1
	earliest = -2

	readUncommitted = 0
	readCommitted   = 1
)

// readLogs reads the offsets of the groups' topics, and of the others named.
func (p *poll) readLogs(ctx context.Context, others []string) {
	wanted := map[*snapshot.Topic]bool{}
	for _, g := range p.snap.Groups {
		for _, t := range g.Topics {
			wanted[t.Topic] = true
		}
	}
	for _, name := range others {
		wanted[p.snap.Topic(name)] = true
	}
	var topics []*snapshot.Topic
	for i := range p.snap.Topics {
		if wanted[&p.snap.Topics[i]] {
			topics = append(topics, &p.snap.Topics[i])
		}
	}

	failed := p.askLeaders(ctx, topics)
	if len(failed) > 0 {
		p.changeInformant()
	}
	if leaderMoved(failed) {
		if answer, _ := p.askForMetadata(ctx); answer.resp != nil {
			p.layout = answer.layout
			failed = p.askLeaders(ctx, topics)
		}
	}
	for _, t := range topics {
		_, stillExists := p.layout.leaders[t.Name]
		if code := failed[t.Name]; code != 0 && stillExists {
			p.report(topicProblem(t.Name, code))
		}
	}
}

func leaderMoved(failed map[string]int16) bool {
	for _, code := range failed {
		if code == kerr.NotLeaderForPartition.Code || code == kerr.UnknownTopicOrPartition.Code {
			return true
		}
	}
	return false
}

// askLeaders fills in the logs that are not yet read, and returns an error code for each topic with a gap.
func (p *poll) askLeaders(ctx context.Context, topics []*snapshot.Topic) map[string]int16 {
	failed := map[string]int16{}
	shares := map[string][]share{}
	for _, t := range topics {
		for i, log := range t.Logs {
			if log.Read {
				continue
			}
			address := p.layout.leader(t.Name, int32(i))
			if !slices.ContainsFunc(p.brokers, func(b *broker) bool { return b.address == address }) {
				failed[t.Name] = kerr.LeaderNotAvailable.Code
				continue
			}
			own := shares[address]
			if len(own) == 0 || own[len(own)-1].topic != t {
				own = append(own, share{topic: t})
				shares[address] = own
			}
			own[len(own)-1].partitions = append(own[len(own)-1].partitions, int32(i))
		}
	}
	var mu sync.Mutex
	// Brokers that lead nothing take part too, or a slow one that leads everything would lag behind none.
	onEach(ctx, p.brokers, func(ctx context.Context, b *broker) error {
		if len(shares[b.address]) == 0 {
			return nil
		}
		found, err := listLogs(ctx, b, shares[b.address])
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		for key, answer := range found {
			if answer.code != 0 {
				failed[key.topic] = answer.code
			} else {
				p.snap.Topic(key.topic).Logs[key.partition] = answer.log()
			}
		}
		return nil
	})
	return failed
}

// share is the partitions of one topic that one broker leads.
type share struct {
	topic      *snapshot.Topic
	partitions []int32
}

type partitionKey struct {
	topic     string
	partition int32
}

// logAnswer gathers a partition's three offsets. Each is -1 until a broker has given it.
type logAnswer struct {
	offsets [3]int64
	code    int16
}

func (a *logAnswer) log() snapshot.Log {
	start, stable, end := a.offsets[0], a.offsets[1], a.offsets[2]
	start = min(start, end)
	return snapshot.Log{Read: true, Start: start, Stable: min(max(start, stable), end), End: end}
}

// listLogs asks for the start, the stable offset and the end, in the order in which they can only grow.
func listLogs(ctx context.Context, b *broker, shares []share) (map[partitionKey]*logAnswer, error) {
	found := map[partitionKey]*logAnswer{}
	for _, s := range shares {
		for _, partition := range s.partitions {
			found[partitionKey{s.topic.Name, partition}] = &logAnswer{offsets: [3]int64{-1, -1, -1}}
		}
	}
	for i, req := range []*kmsg.ListOffsetsRequest{
		listOffsets(shares, earliest, readUncommitted), listOffsets(shares, latest, readCommitted), listOffsets(shares, latest, readUncommitted),
	} {
		resp, err := req.RequestWith(ctx, b)
		if err != nil {
			return nil, err
		}
		for _, t := range resp.Topics {
			for _, part := range t.Partitions {
				if answer := found[partitionKey{t.Topic, part.Partition}]; answer != nil && answer.code == 0 {
					answer.offsets[i], answer.code = part.Offset, part.ErrorCode
				}
			}
		}
	}
	for _, answer := range found {
		if answer.code == 0 && slices.Min(answer.offsets[:]) < 0 {
			answer.code = kerr.OffsetNotAvailable.Code
		}
	}
	return found, nil
}

func listOffsets(shares []share, timestamp int64, isolation int8) *kmsg.ListOffsetsRequest {
	req := kmsg.NewPtrListOffsetsRequest()
	req.ReplicaID, req.IsolationLevel = -1, isolation
	req.Topics = make([]kmsg.ListOffsetsRequestTopic, len(shares))
	for i, s := range shares {
		partitions := make([]kmsg.ListOffsetsRequestTopicPartition, len(s.partitions))
		for j, partition := range s.partitions {
			partitions[j].Default()
			partitions[j].Partition, partitions[j].Timestamp = partition, timestamp
		}
		req.Topics[i] = kmsg.ListOffsetsRequestTopic{Topic: s.topic.Name, Partitions: partitions}
	}
	return req
}
