package kafka

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	firstBatchedOffsetFetch = 8
	// pipelineDepth is how many small requests wait on one connection, to hide the round trip.
	pipelineDepth = 8
	// A broker with many groups is asked for their commits in a few parts, so that no answer is large or slow.
	commitRequests, leastGroupsARequest = 4, 500
)

var errUnanswered = errors.New("the broker left the group out of its answer")

// readCommits reads every commit of the groups.
func (p *poll) readCommits(ctx context.Context, b *broker, groups []*group) error {
	var shared, others []*group
	for _, g := range groups {
		if g.Type == snapshot.ShareGroup {
			shared = append(shared, g)
		} else {
			others = append(others, g)
		}
	}
	for some := range slices.Chunk(others, max(leastGroupsARequest, 1+len(others)/commitRequests)) {
		if err := p.readCommittedOffsets(ctx, b, some); err != nil {
			return err
		}
	}
	return p.readShareOffsets(ctx, b, shared)
}

// readCommittedOffsets does not ask for stable offsets: a pending transactional commit would then hide the last good one.
func (p *poll) readCommittedOffsets(ctx context.Context, b *broker, groups []*group) error {
	resp, err := commitsRequest{offsetFetch(groups)}.requestWith(ctx, b)
	if err != nil {
		return err
	}
	if resp.Version < firstBatchedOffsetFetch {
		return p.readCommitsOneByOne(ctx, b, groups)
	}
	index := byName(groups)
	for _, g := range groups {
		g.commitsErr = errUnanswered
	}
	return resp.eachGroup(func(answer kmsg.OffsetFetchResponseGroup) {
		if g := index[answer.Group]; g != nil {
			p.takeCommits(g, answer)
		}
	})
}

// offsetFetch fills both forms of the request: brokers before 3.0 see only the first group.
func offsetFetch(groups []*group) *kmsg.OffsetFetchRequest {
	req := kmsg.NewPtrOffsetFetchRequest()
	req.Group = groups[0].Name
	req.Groups = make([]kmsg.OffsetFetchRequestGroup, len(groups))
	for i, g := range groups {
		req.Groups[i].Default()
		req.Groups[i].Group = g.Name
	}
	return req
}

func (p *poll) readCommitsOneByOne(ctx context.Context, b *broker, groups []*group) error {
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(pipelineDepth)
	for _, g := range groups {
		if ctx.Err() != nil {
			break
		}
		requests.Go(func() error {
			resp, err := offsetFetch([]*group{g}).RequestWith(ctx, b)
			if err != nil {
				return err
			}
			answer := kmsg.OffsetFetchResponseGroup{ErrorCode: resp.ErrorCode}
			for _, t := range resp.Topics {
				topic := kmsg.OffsetFetchResponseGroupTopic{Topic: t.Topic}
				for _, part := range t.Partitions {
					topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition(part))
				}
				answer.Topics = append(answer.Topics, topic)
			}
			p.takeCommits(g, answer)
			return nil
		})
	}
	requests.Go(func() error { return context.Cause(ctx) })
	return requests.Wait()
}

// acceptCommits notes how a broker answered for the group's commits, and reports whether it gave them.
func (g *group) acceptCommits(err error) bool {
	if errors.Is(err, kerr.GroupIDNotFound) {
		err = nil // some brokers say so of a group that has no commits
	}
	g.commitsErr, g.commitsRead = err, err == nil
	return g.commitsRead
}

func (p *poll) takeCommits(g *group, answer kmsg.OffsetFetchResponseGroup) {
	if !g.acceptCommits(kerr.ErrorForCode(answer.ErrorCode)) {
		return
	}
	for _, committed := range answer.Topics {
		g.anyCommit = g.anyCommit || len(committed.Partitions) > 0
		if isReplayGroup(g.Name) {
			g.takeReplayCommits(committed)
			continue
		}
		t := p.groupTopic(g, committed.Topic)
		if t == nil {
			continue
		}
		if !t.Subscribed {
			t.Positions = slices.Grow(t.Positions, len(committed.Partitions))
		}
		for _, part := range committed.Partitions {
			takeCommit(g, t, part.Partition, part.Offset, part.ErrorCode)
		}
		sortPositions(t)
	}
}

func takeCommit(g *group, t *snapshot.GroupTopic, partition int32, offset int64, code int16) {
	switch {
	case !exists(t, partition):
	case code != 0:
		position(t, partition).Unread, g.commitsErr = true, kerr.ErrorForCode(code)
	case offset >= 0:
		at := position(t, partition)
		at.Commit, at.Committed = offset, true
	}
}
