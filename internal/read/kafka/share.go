package kafka

import (
	"cmp"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// describeShare reads share groups (KIP-932). Several members may hold one partition; the last of them is named its owner.
func (p *poll) describeShare(ctx context.Context, b *broker, names []string, index map[string]*group) error {
	req := kmsg.NewPtrShareGroupDescribeRequest()
	req.GroupIDs = names
	resp, err := req.RequestWith(ctx, b)
	if err != nil {
		return err
	}
	for _, described := range resp.Groups {
		g := index[described.GroupID]
		if !g.accept(described.ErrorCode, described.GroupState, len(described.Members)) {
			continue
		}
		g.Epoch = described.GroupEpoch
		for i, m := range described.Members {
			g.Members[i] = snapshot.Member{ID: m.MemberID, ClientID: m.ClientID, ClientHost: m.ClientHost}
			for _, topic := range m.SubscribedTopicNames {
				p.subscribe(g, topic)
			}
			for _, t := range m.Assignment.TopicPartitions {
				p.assign(g, i, cmp.Or(t.Topic, p.currentLayout().names[t.TopicID]), t.Partitions)
			}
		}
	}
	return nil
}

// readShareOffsets takes each partition's start offset, its first record that is not finished, as the group's commit.
func (p *poll) readShareOffsets(ctx context.Context, b *broker, groups []*group) error {
	if len(groups) == 0 {
		return nil
	}
	req := kmsg.NewPtrDescribeShareGroupOffsetsRequest()
	for _, g := range groups {
		req.Groups = append(req.Groups, kmsg.DescribeShareGroupOffsetsRequestGroup{GroupID: g.Name})
	}
	resp, err := req.RequestWith(ctx, b)
	if timedOut(err) || errors.Is(err, context.Canceled) {
		return err
	}
	// The other groups are worth having even if the broker will not answer this request.
	for _, g := range groups {
		g.commitsErr = cmp.Or(err, errUnanswered)
	}
	if err == nil {
		index := byName(groups)
		for _, answer := range resp.Groups {
			if g := index[answer.GroupID]; g != nil {
				p.takeShareOffsets(g, answer, resp.Version >= 1)
			}
		}
	}
	return nil
}

func (p *poll) takeShareOffsets(g *group, answer kmsg.DescribeShareGroupOffsetsResponseGroup, hasLags bool) {
	if !g.acceptCommits(kerr.ErrorForCode(answer.ErrorCode)) {
		return
	}
	for _, shared := range answer.Topics {
		g.anyCommit = g.anyCommit || len(shared.Partitions) > 0
		t := p.groupTopic(g, shared.Topic)
		if t == nil {
			continue
		}
		t.ShareLags = map[int32]int64{}
		for _, part := range shared.Partitions {
			takeCommit(g, t, part.Partition, part.StartOffset, part.ErrorCode)
			if hasLags && part.ErrorCode == 0 && part.StartOffset >= 0 && part.Lag >= 0 {
				t.ShareLags[part.Partition] = part.Lag
			}
		}
		sortPositions(t)
	}
}
