package kafka

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// offsetsTopic holds the commits. The leaders of its partitions are the coordinators of the groups.
const offsetsTopic = "__consumer_offsets"

// keepCurrentCoordinators drops the answers of brokers that only think they coordinate a group. A broker that
// was frozen or cut off still gives the commits it had, such as 5 when its successor has taken 50.
//
// So when two brokers answer for a group, or another than at the last poll, all brokers
// are asked who the coordinator is, and only the one that most of them name counts.
func (p *poll) keepCurrentCoordinators(ctx context.Context, groups map[string]*group) {
	var doubtful []string
	for name, g := range groups {
		known := p.knownGroups[name]
		if g.commitsRead && (len(g.rivals) > 0 || known != nil && known.coordinator != g.broker.id) {
			doubtful = append(doubtful, name)
		}
	}
	if len(doubtful) == 0 {
		return
	}
	opinions := askEach(ctx, p, func(ctx context.Context, b *broker) (map[string]int32, error) {
		return findCoordinators(ctx, b, doubtful)
	})
	for _, name := range doubtful {
		first := groups[name]
		if current := currentClaim(append([]*group{first}, first.rivals...), opinions); current != nil {
			groups[name] = current
		} else {
			first.commitsRead, first.commitsErr = false, kerr.NotCoordinator
		}
	}
}

// currentClaim returns the answer about a group that comes from its coordinator, or nil if none does.
func currentClaim(claims []*group, opinions []map[string]int32) *group {
	votes, voters := map[int32]int{}, 0
	for _, opinion := range opinions {
		if coordinator, named := opinion[claims[0].Name]; named {
			votes[coordinator]++
			voters++
		}
	}
	for _, claim := range claims {
		if 2*votes[claim.broker.id] > voters {
			return claim
		}
	}
	if len(claims) == 1 && voters > 0 {
		return nil
	}
	// With no majority, as among two brokers or on a server whose every node answers for every group, the furthest commits are the newest.
	return slices.MaxFunc(claims, func(a, b *group) int { return cmp.Compare(a.sumOfCommits(), b.sumOfCommits()) })
}

func (g *group) sumOfCommits() (sum int64) {
	for _, t := range g.Topics {
		for _, at := range t.Positions {
			sum += at.Commit
		}
	}
	return sum
}

// findCoordinators returns whom one broker takes for each group's coordinator.
// Brokers before 3.0 cannot be asked about several groups at once, and so give no opinion.
func findCoordinators(ctx context.Context, b *broker, groups []string) (map[string]int32, error) {
	req := kmsg.NewPtrFindCoordinatorRequest()
	req.CoordinatorKey, req.CoordinatorKeys = groups[0], groups
	resp, err := req.RequestWith(ctx, b)
	if err != nil {
		return nil, err
	}
	coordinators := make(map[string]int32, len(resp.Coordinators))
	for _, c := range resp.Coordinators {
		if c.ErrorCode == 0 {
			coordinators[c.Key] = c.NodeID
		}
	}
	return coordinators, nil
}

// offlineCoordinators notices groups that no broker lists, because their share of the offsets topic has no leader.
func (p *poll) offlineCoordinators() (snapshot.Problem, bool) {
	l := p.currentLayout()
	for partition := range int32(len(l.leaders[offsetsTopic])) {
		if l.leader(offsetsTopic, partition) == "" {
			return snapshot.Problem{Kind: snapshot.Unavailable, What: "some groups", Cause: "a partition of " + offsetsTopic + " has no leader"}, true
		}
	}
	return snapshot.Problem{}, false
}
