package kafka

import (
	"context"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// The groups in which replay keeps its progress are read in the same requests as all others, whatever the filter.
// Only their metadata reaches the snapshot.

func isReplayGroup(name string) bool { return strings.HasPrefix(name, snapshot.ReplayGroupPrefix) }

func (g *group) takeReplayCommits(answer kmsg.OffsetFetchResponseGroupTopic) {
	for _, part := range answer.Partitions {
		if part.ErrorCode != 0 {
			g.commitsErr = kerr.ErrorForCode(part.ErrorCode)
		} else if part.Offset >= 0 && part.Metadata != nil {
			if g.replayCommits == nil {
				g.replayCommits = map[string][]snapshot.ReplayCommit{}
			}
			topic := strings.Clone(answer.Topic) // or it would hold the whole answer in memory
			g.replayCommits[topic] = append(g.replayCommits[topic], snapshot.ReplayCommit{Group: g.Name, Partition: part.Partition, Metadata: *part.Metadata})
		}
	}
}

func (p *poll) addReplayGroup(g *group) {
	if g.commitsErr != nil && !p.snap.ReplaysUnread {
		problem := answerProblem("which dead letters were replayed", g.commitsErr, "grant Describe on the groups whose names start with "+snapshot.ReplayGroupPrefix)
		problem.Optional = true
		p.report(problem)
	}
	p.snap.ReplaysUnread = p.snap.ReplaysUnread || g.commitsErr != nil || !g.commitsRead
	for topic, commits := range g.replayCommits {
		if p.snap.Replays == nil {
			p.snap.Replays = map[string][]snapshot.ReplayCommit{}
		}
		p.snap.Replays[topic] = append(p.snap.Replays[topic], commits...)
	}
}

// FindEpochEnds fills in the offsets, with one request to each leader. The questions must name different partitions.
func (r *Reader) FindEpochEnds(ctx context.Context, ends []snapshot.EpochEnd) {
	requests, asked := map[string]*kmsg.OffsetForLeaderEpochRequest{}, map[partitionKey]*snapshot.EpochEnd{}
	for i, end := range ends {
		leader, part := r.currentLayout().leader(end.Topic, end.Partition), kmsg.NewOffsetForLeaderEpochRequestTopicPartition()
		if leader == "" {
			continue
		}
		if requests[leader] == nil {
			requests[leader] = kmsg.NewPtrOffsetForLeaderEpochRequest()
			requests[leader].ReplicaID = -1
		}
		req := requests[leader]
		if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != end.Topic {
			req.Topics = append(req.Topics, kmsg.OffsetForLeaderEpochRequestTopic{Topic: end.Topic})
		}
		last := &req.Topics[len(req.Topics)-1]
		part.Partition, part.LeaderEpoch, asked[partitionKey{end.Topic, end.Partition}] = end.Partition, end.Epoch, &ends[i]
		last.Partitions = append(last.Partitions, part)
	}
	var leaders sync.WaitGroup
	for leader, req := range requests {
		leaders.Go(func() {
			resp, err := req.RequestWith(ctx, endpoint{r.conns, leader})
			for i := 0; err == nil && i < len(resp.Topics); i++ {
				for _, part := range resp.Topics[i].Partitions {
					if end := asked[partitionKey{resp.Topics[i].Topic, part.Partition}]; end != nil && part.ErrorCode == 0 {
						end.Offset = part.EndOffset
					}
				}
			}
		})
	}
	leaders.Wait()
}
