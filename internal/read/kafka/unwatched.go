package kafka

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// A filter must go on sparing the brokers. So after asking every group, only those that read the topics are asked
// for a while: sweepRest for each groupsASweepRest groups, up to longestSweepRest.
const (
	groupsASweepRest            = 50
	sweepRest, longestSweepRest = 15 * time.Second, 5 * time.Minute
)

// sweep is what the last complete reading of all unwatched groups has shown.
type sweep struct {
	topics     []string // sorted
	readers    map[string]bool
	holdsUntil time.Time
}

// UnwatchedCommits returns, by topic, the commits in some topics of the last poll that its filters left out. Calls must run one at a time.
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
	topics = slices.Sorted(slices.Values(topics))
	askAll := !time.Now().Before(r.lastSweep.holdsUntil) || !slices.Equal(topics, r.lastSweep.topics)
	asked := slices.Concat(askEach(ctx, p, func(ctx context.Context, b *broker) (groups []*group, err error) {
		resp, err := kmsg.NewPtrListGroupsRequest().RequestWith(ctx, b)
		if err != nil {
			return nil, err
		}
		for _, listed := range resp.Groups {
			kind, name := kindOf(listed), listed.Group
			if (askAll || r.lastSweep.readers[name]) && consumes(kind, listed.ProtocolType) && r.isUnwatched(name, allWatched) {
				groups = append(groups, &group{Group: snapshot.Group{Name: name, Type: kind}})
			}
		}
		return groups, cmp.Or(kerr.ErrorForCode(resp.ErrorCode), p.readCommits(ctx, b, groups))
	})...)
	readers := map[string]bool{}
	commits, complete = map[string][]snapshot.Position{}, len(p.healthyBrokers()) == len(p.brokers)
	for _, g := range asked {
		complete = complete && !slices.Contains(moving, g.commitsErr)
		for _, t := range g.Topics {
			commits[t.Name], readers[g.Name] = append(commits[t.Name], t.Positions...), true
		}
	}
	if askAll && complete {
		r.lastSweep = sweep{topics, readers, time.Now().Add(min(time.Duration(len(asked)/groupsASweepRest)*sweepRest, longestSweepRest))}
	}
	return commits, complete
}

// isUnwatched reports whether a poll leaves out commits of a lasting group.
func (r *Reader) isUnwatched(group string, allTopicsWatched bool) bool {
	if r.cfg.Groups.Allows(group) {
		return !allTopicsWatched && !isReplayGroup(group)
	}
	return !r.cfg.Groups.Noise.Match(group) && !isReplayGroup(group)
}

func kindOf(listed kmsg.ListGroupsResponseGroup) string {
	return sharedWord(cmp.Or(strings.ToLower(listed.GroupType), snapshot.ClassicGroup))
}

// sharedWord gives all groups of a usual type or state the same string, in place of the copy that each has in a broker's answer.
func sharedWord(word string) string {
	for _, usual := range [...]string{snapshot.StableState, snapshot.EmptyState, snapshot.ClassicGroup, snapshot.ConsumerGroup} {
		if word == usual {
			return usual
		}
	}
	return word
}
