package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// fetchWait lets a broker load a segment from tiered storage. We ask only for
// offsets that exist, so a broker that has them on its own disk answers at once.
const fetchWait = time.Second

var errNoBatch = errors.New("the broker sent no batch, though the log goes on; a fetch quota or tiered storage can cause that")

// partitionRange asks for the batches of one partition from an offset on.
type partitionRange struct {
	partitionKey
	offset int64
	// maxBytes does not bind the first partition of a request, which always gets one whole batch.
	maxBytes int32
}

// fetchAnswer is a leader's answer to one Fetch request.
type fetchAnswer struct {
	partitions map[partitionKey]*kmsg.FetchResponseTopicPartition
	// throttle is how long the broker will not serve this connection, because a quota is exceeded.
	throttle time.Duration
	problem  *snapshot.Problem // set if the whole request failed
}

// fetchFrom sends one Fetch request to a leader. All reading of records goes through here.
// The ranges must name different partitions.
func (r *Reader) fetchFrom(ctx context.Context, leader string, ranges []partitionRange, isolation int8) fetchAnswer {
	if leader == "" {
		return fetchAnswer{problem: recordsProblem(ranges[0].topic, kerr.LeaderNotAvailable)}
	}
	req := kmsg.NewPtrFetchRequest()
	req.ReplicaID, req.SessionEpoch, req.IsolationLevel = -1, -1, isolation
	req.MinBytes, req.MaxBytes, req.MaxWaitMillis = 1, maxResponseBytes, int32(fetchWait.Milliseconds())
	topicIndex := map[string]int{}
	for _, wanted := range ranges {
		i, found := topicIndex[wanted.topic]
		if !found {
			i, topicIndex[wanted.topic] = len(req.Topics), len(req.Topics)
			req.Topics = append(req.Topics, kmsg.FetchRequestTopic{Topic: wanted.topic})
		}
		part := kmsg.NewFetchRequestTopicPartition()
		part.Partition, part.FetchOffset, part.PartitionMaxBytes = wanted.partition, wanted.offset, wanted.maxBytes
		req.Topics[i].Partitions = append(req.Topics[i].Partitions, part)
	}

	resp, err := req.RequestWith(ctx, endpoint{r.conns, leader})
	if err != nil {
		problem := r.brokerProblem(leader, err)
		problem.What, problem.Optional = "records on "+problem.What, true
		return fetchAnswer{problem: &problem}
	}
	if resp.ErrorCode != 0 {
		problem := answerProblem("records on broker "+leader, kerr.ErrorForCode(resp.ErrorCode), "grant Read on the topics")
		problem.Optional = true
		return fetchAnswer{problem: &problem}
	}
	answer := fetchAnswer{partitions: map[partitionKey]*kmsg.FetchResponseTopicPartition{}, throttle: time.Duration(resp.ThrottleMillis) * time.Millisecond}
	for _, t := range resp.Topics {
		for i, part := range t.Partitions {
			answer.partitions[partitionKey{t.Topic, part.Partition}] = &t.Partitions[i]
			if part.ErrorCode == kerr.TopicAuthorizationFailed.Code {
				r.denied.note(t.Topic)
			}
		}
	}
	return answer
}

// of returns one partition's part of the answer, or why there is none. A partition
// that the broker left out, as it does when a quota is exceeded, gets a part with no batch.
func (a fetchAnswer) of(key partitionKey) (*kmsg.FetchResponseTopicPartition, *snapshot.Problem) {
	switch part := a.partitions[key]; {
	case a.problem != nil:
		return nil, a.problem
	case part == nil:
		return &kmsg.FetchResponseTopicPartition{}, nil
	case part.ErrorCode != 0:
		return nil, recordsProblem(key.topic, kerr.ErrorForCode(part.ErrorCode))
	default:
		return part, nil
	}
}

func recordsProblem(topic string, err error) *snapshot.Problem {
	problem := answerProblem(fmt.Sprintf("records of topic %q", topic), err, "grant Read on the topic")
	problem.Optional = true
	return &problem
}
