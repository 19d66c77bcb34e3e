package kafka

import (
	"context"
	"slices"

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
func (p *poll) readLogs(ctx context.Context, more MoreTopics) {
	needed := p.neededTopics(more)
	var topics []*snapshot.Topic
	for i := range p.snap.Topics {
		if _, wanted := needed[&p.snap.Topics[i]]; wanted || p.inventory.listsTopic(p.snap.Topics[i].Name) {
			topics = append(topics, &p.snap.Topics[i])
		}
	}

	failed := p.askLeaders(ctx, topics)
	if len(failed) > 0 {
		p.askAnotherBrokerNext()
	}
	if leaderMoved(failed) {
		if answer, _ := p.askForMetadata(ctx); answer.resp != nil {
			p.latestLayout.Store(answer.layout)
			failed = p.askLeaders(ctx, topics)
		}
	}
	for _, t := range topics {
		_, stillExists := p.currentLayout().leaders[t.Name]
		if code := failed[t.Name]; code != 0 && stillExists && needed[t] {
			p.report(topicProblem(t.Name, code))
		}
		if p.inventory.listsTopic(t.Name) {
			p.inventory.addLogs(t)
		}
		if _, wanted := needed[t]; !wanted {
			clear(t.Logs) // they were read for the inventory alone
		}
	}
}

// neededTopics holds the topics whose offsets the verdicts read, with false for an optional one.
func (p *poll) neededTopics(more MoreTopics) map[*snapshot.Topic]bool {
	needed := map[*snapshot.Topic]bool{}
	for _, name := range more.Optional {
		needed[p.topics[name]] = false
	}
	for _, name := range more.Needed {
		needed[p.topics[name]] = true
	}
	for _, g := range p.snap.Groups {
		for _, t := range g.Topics {
			needed[t.Topic] = true
		}
		for _, glimpse := range g.Glimpses {
			for _, name := range glimpse.Topics {
				needed[p.topics[name]] = true
			}
		}
	}
	return needed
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
	led := map[string][]ledPartitions{}
	for _, t := range topics {
		for i, log := range t.Logs {
			if log.Read {
				continue
			}
			address := p.currentLayout().leader(t.Name, int32(i))
			if !slices.ContainsFunc(p.brokers, func(b *broker) bool { return b.address == address }) {
				failed[t.Name] = kerr.LeaderNotAvailable.Code
				continue
			}
			own := led[address]
			if len(own) == 0 || own[len(own)-1].topic != t {
				own = append(own, ledPartitions{topic: t})
				led[address] = own
			}
			own[len(own)-1].partitions = append(own[len(own)-1].partitions, int32(i))
		}
	}
	answers := askEach(ctx, p, func(ctx context.Context, b *broker) (map[partitionKey]*logAnswer, error) {
		if len(led[b.address]) == 0 {
			return nil, nil
		}
		return listLogs(ctx, b, led[b.address])
	})
	for _, found := range answers {
		for key, answer := range found {
			if answer.code != 0 {
				failed[key.topic] = answer.code
			} else {
				p.topics[key.topic].Logs[key.partition] = answer.log()
			}
		}
	}
	return failed
}

// ledPartitions is the partitions of one topic that one broker leads.
type ledPartitions struct {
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
func listLogs(ctx context.Context, b *broker, led []ledPartitions) (map[partitionKey]*logAnswer, error) {
	found := map[partitionKey]*logAnswer{}
	for _, s := range led {
		for _, partition := range s.partitions {
			found[partitionKey{s.topic.Name, partition}] = &logAnswer{offsets: [3]int64{-1, -1, -1}}
		}
	}
	for i, req := range []*kmsg.ListOffsetsRequest{
		listOffsets(led, earliest, readUncommitted), listOffsets(led, latest, readCommitted), listOffsets(led, latest, readUncommitted),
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

func listOffsets(led []ledPartitions, timestamp int64, isolation int8) *kmsg.ListOffsetsRequest {
	req := kmsg.NewPtrListOffsetsRequest()
	req.ReplicaID, req.IsolationLevel, req.TimeoutMillis = -1, isolation, int32(fetchWait.Milliseconds())
	req.Topics = make([]kmsg.ListOffsetsRequestTopic, len(led))
	for i, s := range led {
		partitions := make([]kmsg.ListOffsetsRequestTopicPartition, len(s.partitions))
		for j, partition := range s.partitions {
			partitions[j].Default()
			partitions[j].Partition, partitions[j].Timestamp = partition, timestamp
		}
		req.Topics[i] = kmsg.ListOffsetsRequestTopic{Topic: s.topic.Name, Partitions: partitions}
	}
	return req
}
