package kafka

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// leftStaticMemberEpoch marks a static member that has shut down. The broker keeps its place until its session ends.
const leftStaticMemberEpoch = -2

// describe reads members and assignments. Each type of group has a request of its own:
// the classic one calls a live group of another type Dead.
func (p *poll) describe(ctx context.Context, b *broker, groups []*group) error {
	names := map[string][]string{snapshot.ClassicGroup: make([]string, 0, len(groups))}
	for _, g := range groups {
		// An empty classic group has nothing more to say. The others still have an epoch.
		if g.Described = g.Type == snapshot.ClassicGroup && g.State == snapshot.EmptyState; !g.Described {
			names[g.Type] = append(names[g.Type], g.Name)
		}
	}
	index := byName(groups)
	for kind, describe := range map[string]func(context.Context, *broker, []string, map[string]*group) error{
		snapshot.ClassicGroup: p.describeClassic, snapshot.ConsumerGroup: p.describeConsumer,
		snapshot.StreamsGroup: p.describeStreams, snapshot.ShareGroup: p.describeShare,
	} {
		if len(names[kind]) == 0 {
			continue
		}
		err := describe(ctx, b, names[kind], index)
		if timedOut(err) || errors.Is(err, context.Canceled) {
			return err
		}
		// The commits are worth reading even if the broker will not describe this type of group.
		for _, name := range names[kind] {
			index[name].describeErr = cmp.Or(err, index[name].describeErr)
		}
	}
	return nil
}

// accept notes a broker's answer about a group, and reports whether it describes one.
func (g *group) accept(code int16, state string, members int) bool {
	switch {
	case g == nil || g.Described:
		return false
	case code == kerr.GroupIDNotFound.Code || code == 0 && state == "Dead":
		return false // deleted, or changed its type, since it was listed
	case code != 0:
		g.describeErr = kerr.ErrorForCode(code)
		return false
	}
	g.Described, g.State, g.SubscriptionKnown = true, sharedWord(state), members > 0
	g.Members = make([]snapshot.Member, members)
	return true
}

func (p *poll) describeClassic(ctx context.Context, b *broker, names []string, index map[string]*group) error {
	req := kmsg.NewPtrDescribeGroupsRequest()
	req.Groups = names
	resp, err := req.RequestWith(ctx, b)
	if err != nil {
		return err
	}
	var subscription kmsg.ConsumerMemberMetadata
	var assignment kmsg.ConsumerMemberAssignment
	for _, described := range resp.Groups {
		g := index[described.Group]
		if !g.accept(described.ErrorCode, described.State, len(described.Members)) {
			continue
		}
		for i, m := range described.Members {
			g.Members[i] = snapshot.Member{ID: m.MemberID, InstanceID: instanceID(m.InstanceID), ClientID: m.ClientID, ClientHost: m.ClientHost}
			// Both are blank while the group rebalances. Clients append fields of their own, which do not matter here.
			// "Unsafe" means that the topics' names share the answer's memory.
			subscription = kmsg.ConsumerMemberMetadata{Topics: subscription.Topics[:0]}
			assignment = kmsg.ConsumerMemberAssignment{Topics: assignment.Topics[:0]}
			subscriptionErr := subscription.UnsafeReadFrom(m.ProtocolMetadata)
			_ = assignment.UnsafeReadFrom(m.MemberAssignment)
			g.SubscriptionKnown = g.SubscriptionKnown && (subscriptionErr == nil || len(subscription.Topics) > 0)
			g.Topics = slices.Grow(g.Topics, max(0, len(subscription.Topics)-len(g.Topics)))
			for _, topic := range subscription.Topics {
				p.subscribe(g, topic)
			}
			for _, t := range assignment.Topics {
				p.assign(g, i, t.Topic, t.Partitions)
			}
		}
		g.SubscriptionKnown = g.SubscriptionKnown || g.State == snapshot.StableState && len(g.Topics) > 0
	}
	return nil
}

func (p *poll) describeConsumer(ctx context.Context, b *broker, names []string, index map[string]*group) error {
	req := kmsg.NewPtrConsumerGroupDescribeRequest()
	req.Groups = names
	resp, err := req.RequestWith(ctx, b)
	if err != nil {
		return err
	}
	for _, described := range resp.Groups {
		g := index[described.Group]
		described.Members = slices.DeleteFunc(described.Members, func(m kmsg.ConsumerGroupDescribeResponseGroupMember) bool {
			return m.MemberEpoch == leftStaticMemberEpoch
		})
		if !g.accept(described.ErrorCode, described.State, len(described.Members)) {
			continue
		}
		g.Epoch = described.Epoch
		for i, m := range described.Members {
			g.Members[i] = snapshot.Member{ID: m.MemberID, InstanceID: instanceID(m.InstanceID), ClientID: m.ClientID, ClientHost: m.ClientHost}
			// What a pattern matches shows only in the assignment, once that has settled.
			if m.SubscribedTopicRegex != nil && *m.SubscribedTopicRegex != "" && g.State != snapshot.StableState {
				g.SubscriptionKnown = false
			}
			for _, topic := range m.SubscribedTopics {
				p.subscribe(g, topic)
			}
			for _, t := range m.Assignment.TopicPartitions {
				p.assign(g, i, cmp.Or(t.Topic, p.currentLayout().names[t.TopicID]), t.Partitions)
			}
		}
	}
	return nil
}

func (p *poll) describeStreams(ctx context.Context, b *broker, names []string, index map[string]*group) error {
	req := kmsg.NewPtrStreamsGroupDescribeRequest()
	req.Groups = names
	resp, err := req.RequestWith(ctx, b)
	if err != nil {
		return err
	}
	for _, described := range resp.Groups {
		g := index[described.Group]
		if !g.accept(described.ErrorCode, described.State, len(described.Members)) {
			continue
		}
		// The topology outlives the members, so even a dead application says what it reads.
		inputs := topologyInputs(described.Topology)
		g.Epoch, g.SubscriptionKnown = described.Epoch, len(inputs) > 0
		for _, topics := range inputs {
			for _, topic := range topics {
				p.subscribe(g, topic)
			}
		}
		for i, m := range described.Members {
			g.Members[i] = snapshot.Member{ID: m.MemberID, InstanceID: instanceID(m.InstanceID), ClientID: m.ClientID, ClientHost: m.ClientHost}
			for _, task := range m.Assignment.ActiveTasks {
				for _, topic := range inputs[task.SubtopologyID] {
					p.assign(g, i, topic, task.Partitions)
				}
			}
		}
	}
	return nil
}

func instanceID(id *string) string {
	if id == nil {
		return ""
	}
	return *id
}

// topologyInputs returns the topics that each subtopology reads.
func topologyInputs(topology *kmsg.StreamsGroupDescribeResponseGroupTopology) map[string][]string {
	if topology == nil {
		return nil
	}
	inputs := map[string][]string{}
	for _, sub := range topology.Subtopologies {
		topics := slices.Clone(sub.SourceTopics)
		for _, t := range sub.RepartitionSourceTopics {
			topics = append(topics, t.Topic)
		}
		inputs[sub.SubtopologyID] = topics
	}
	return inputs
}
