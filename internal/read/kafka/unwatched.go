package kafka

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// UnwatchedCommits returns, by topic, the commits in some topics of the last poll that its filters left out. It takes two requests to each broker.
// Throw-away groups stay out, since a look with a console consumer handles nothing, and so do those that the user may not see.
func (r *Reader) UnwatchedCommits(ctx context.Context, topics []string) (commits map[string][]snapshot.Position, complete bool) {
	p := &poll{Reader: r, topics: map[string]*snapshot.Topic{}, brokers: r.currentLayout().brokers(r.conns), anyTopic: true}
	allWatched := true
	for _, name := range topics {
		p.topics[name], allWatched = r.lastTopics[name], allWatched && r.cfg.Topics.Allows(name)
	}
	filter := r.cfg.Groups
	if allWatched && len(filter.Include)+len(filter.Exclude) == 0 {
		return nil, true
	}
	answers := askEach(ctx, p, func(ctx context.Context, b *broker) (groups []*group, err error) {
		resp, err := kmsg.NewPtrListGroupsRequest().RequestWith(ctx, b)
		if err != nil {
			return nil, err
		}
		for _, listed := range resp.Groups {
			kind, name := kindOf(listed), listed.Group
			if isWatched := filter.Allows(name); consumes(kind, listed.ProtocolType) && !isReplayGroup(name) && (isWatched && !allWatched || !isWatched && !filter.Noise.Match(name)) {
				groups = append(groups, &group{Group: snapshot.Group{Name: name, Type: kind}})
			}
		}
		return groups, cmp.Or(kerr.ErrorForCode(resp.ErrorCode), p.readCommits(ctx, b, groups))
	})
	commits, complete = map[string][]snapshot.Position{}, len(p.healthyBrokers()) == len(p.brokers)
	for _, g := range slices.Concat(answers...) {
		complete = complete && !slices.Contains(moving, g.commitsErr)
		for _, t := range g.Topics {
			commits[t.Name] = append(commits[t.Name], t.Positions...)
		}
	}
	return commits, complete
}

func kindOf(listed kmsg.ListGroupsResponseGroup) string {
	return cmp.Or(strings.ToLower(listed.GroupType), snapshot.ClassicGroup)
}
