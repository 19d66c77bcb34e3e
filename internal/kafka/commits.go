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
)

var errUnanswered = errors.New("the broker left the group out of its answer")

// readCommits reads every commit of the groups. It does not ask for stable offsets:
// a pending transactional commit would then hide the last good one.
func (p *poll) readCommits(ctx context.Context, b *broker, groups []*group) error {
	if len(groups) == 0 {
		return nil
	}
	resp, err := offsetFetch(groups).RequestWith(ctx, b)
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
	for _, answer := range resp.Groups {
		if g := index[answer.Group]; g != nil {
			p.takeCommits(g, answer)
		}
	}
	return nil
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

func (p *poll) takeCommits(g *group, answer kmsg.OffsetFetchResponseGroup) {
	g.commitsErr = kerr.ErrorForCode(answer.ErrorCode)
	if errors.Is(g.commitsErr, kerr.GroupIDNotFound) {
		g.commitsErr = nil // some brokers say so of a group that has no commits
	}
	if g.hasCommits = g.commitsErr == nil; !g.hasCommits {
		return
	}
	for _, committed := range answer.Topics {
		t := p.groupTopic(g, committed.Topic)
		if t == nil {
			continue
		}
		if !t.Subscribed {
			t.Positions = slices.Grow(t.Positions, len(committed.Partitions))
		}
		for _, part := range committed.Partitions {
			takeCommit(g, t, part)
		}
		sortPositions(t)
	}
}

func takeCommit(g *group, t *snapshot.GroupTopic, part kmsg.OffsetFetchResponseGroupTopicPartition) {
	switch {
	case !exists(t, part.Partition):
	case part.ErrorCode != 0:
		position(t, part.Partition).Unread, g.commitsErr = true, kerr.ErrorForCode(part.ErrorCode)
	case part.Offset >= 0:
		at := position(t, part.Partition)
		at.Commit, at.Committed = part.Offset, true
	}
}
