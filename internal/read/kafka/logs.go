package kafka

import (
	"cmp"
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
	led, partitions := map[string][]logAnswer{}, 0
	for _, t := range topics {
		partitions += len(t.Logs)
	}
	for _, b := range p.brokers {
		led[b.address] = make([]logAnswer, 0, partitions/len(p.brokers)*9/8)
	}
	for _, t := range topics {
		for i, log := range t.Logs {
			address := p.currentLayout().leader(t.Name, int32(i))
			switch {
			case log.Read:
			case led[address] == nil:
				failed[t.Name] = kerr.LeaderNotAvailable.Code
			default:
				led[address] = append(led[address], logAnswer{topic: t, partition: int32(i), offsets: [3]int64{-1, -1, -1}})
			}
		}
	}
	answers := askEach(ctx, p, func(ctx context.Context, b *broker) ([]logAnswer, error) { return listLogs(ctx, b, led[b.address]) })
	for _, found := range answers {
		for _, answer := range found {
			if answer.code == 0 && slices.Min(answer.offsets[:]) >= 0 {
				answer.topic.Logs[answer.partition] = answer.log()
			} else {
				failed[answer.topic.Name] = cmp.Or(answer.code, kerr.OffsetNotAvailable.Code)
			}
		}
	}
	return failed
}

type partitionKey struct {
	topic     string
	partition int32
}

// logAnswer gathers a partition's three offsets. Each is -1 until a broker has given it.
type logAnswer struct {
	topic     *snapshot.Topic
	partition int32
	code      int16
	offsets   [3]int64
}

func (a *logAnswer) log() snapshot.Log {
	start, stable, end := a.offsets[0], a.offsets[1], a.offsets[2]
	start = min(start, end)
	return snapshot.Log{Read: true, Start: start, Stable: min(max(start, stable), end), End: end}
}

// logQuestions ask for the start, the stable offset and the end, in the order in which they can only grow.
var logQuestions = [3]struct {
	timestamp int64
	isolation int8
}{{earliest, readUncommitted}, {latest, readCommitted}, {latest, readUncommitted}}

// listLogs fills in the answers for the partitions that a broker leads. Those of a topic stand together, in order.
func listLogs(ctx context.Context, b *broker, led []logAnswer) ([]logAnswer, error) {
	if len(led) == 0 {
		return nil, nil
	}
	req := kmsg.NewPtrListOffsetsRequest()
	req.ReplicaID, req.TimeoutMillis = -1, int32(fetchWait.Milliseconds())
	asked, byTopic := make([]kmsg.ListOffsetsRequestTopicPartition, len(led)), map[string][]logAnswer{}
	for first, end := 0, 1; end <= len(led); end++ {
		if t := led[first].topic; end == len(led) || led[end].topic != t {
			req.Topics = append(req.Topics, kmsg.ListOffsetsRequestTopic{Topic: t.Name, Partitions: asked[first:end]})
			byTopic[t.Name], first = led[first:end], end
		}
	}
	for n, question := range logQuestions {
		req.IsolationLevel = question.isolation
		for i := range asked {
			asked[i].Default()
			asked[i].Partition, asked[i].Timestamp = led[i].partition, question.timestamp
		}
		resp, err := req.RequestWith(ctx, b)
		if err != nil {
			return nil, err
		}
		for _, t := range resp.Topics {
			answers := byTopic[t.Topic]
			for _, part := range t.Partitions {
				i, found := slices.BinarySearchFunc(answers, part.Partition, func(a logAnswer, partition int32) int { return cmp.Compare(a.partition, partition) })
				if found && answers[i].code == 0 {
					answers[i].offsets[n], answers[i].code = part.Offset, part.ErrorCode
				}
			}
		}
	}
	return led, nil
}
