package kafka

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// canary names a topic and a group that do not exist. Asking about it creates nothing.
const canary = "poisonwatch-permission-check"

var noSuchTopic = []int16{kerr.UnknownTopicOrPartition.Code, kerr.InvalidTopicException.Code}

// checkVisibility tells "does not exist" from "may not see". Listings silently leave out
// what the user lacks permission for, but a question by name is refused.
func (p *poll) checkVisibility(ctx context.Context) {
	healthy := p.healthyBrokers()
	if len(healthy) == 0 {
		return
	}
	// The broker that gave the metadata is the one that left the topics out, and it has just answered promptly.
	b := healthy[max(0, slices.IndexFunc(healthy, func(b *broker) bool { return b.address == p.currentLayout().askFirst }))]
	noTopics, noGroups := len(p.snap.Topics) == 0, len(p.snap.GroupNames) == 0 && p.snap.AllGroups
	if noTopics {
		p.missingTopics = append(p.missingTopics, canary)
	}
	if len(p.missingTopics) > 0 {
		b.err = p.checkTopics(ctx, b)
	}
	if noGroups && b.err == nil {
		b.err = p.checkGroups(ctx, b)
	}
	if noTopics && noGroups && len(p.snap.Problems) == 0 {
		p.report(snapshot.Problem{
			Kind: snapshot.Permission, What: "groups and topics", Cause: "this user sees no groups and no topics",
			Fix: "if the cluster is not empty, grant Describe on groups and topics", Optional: true,
		})
	}
}

func (p *poll) checkTopics(ctx context.Context, b *broker) error {
	slices.Sort(p.missingTopics)
	req := kmsg.NewPtrMetadataRequest()
	req.AllowAutoTopicCreation = false
	for _, name := range slices.Compact(p.missingTopics) {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	resp, err := req.RequestWith(ctx, b)
	if err != nil {
		return err
	}
	for _, t := range resp.Topics {
		switch {
		case t.Topic == nil || t.ErrorCode == 0 || slices.Contains(noSuchTopic, t.ErrorCode):
		case t.ErrorCode != kerr.TopicAuthorizationFailed.Code:
			if p.snap.AllTopics {
				p.report(answerProblem("some topics", kerr.ErrorForCode(t.ErrorCode), ""))
			}
			p.snap.AllTopics = false
		case *t.Topic == canary:
			p.snap.AllTopics = false
			p.report(snapshot.Problem{Kind: snapshot.Permission, What: "topics", Cause: "this user may see no topics", Fix: "grant Describe on the topics"})
		default:
			p.report(topicProblem(*t.Topic, t.ErrorCode))
		}
	}
	return nil
}

func (p *poll) checkGroups(ctx context.Context, b *broker) error {
	req := kmsg.NewPtrDescribeGroupsRequest()
	req.Groups = []string{canary}
	resp, err := req.RequestWith(ctx, b)
	if err == nil && len(resp.Groups) == 1 && resp.Groups[0].ErrorCode == kerr.GroupAuthorizationFailed.Code {
		p.snap.AllGroups = false
		p.report(snapshot.Problem{Kind: snapshot.Permission, What: "groups", Cause: "this user may see no groups", Fix: "grant Describe on the groups"})
	}
	return err
}
