package kafka

import (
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
		votes, voters := countVotes(opinions, name)
		if voters == 0 && len(first.rivals) == 0 {
			continue // nobody contradicts the only answer
		}
		claims := append([]*group{first}, first.rivals...)
		if i := slices.IndexFunc(claims, func(g *group) bool { return 2*votes[g.broker.id] > voters }); i >= 0 {
			groups[name] = claims[i]
		} else {
			first.commitsRead, first.commitsErr = false, kerr.NotCoordinator
		}
	}
}

func countVotes(opinions []map[string]int32, group string) (votes map[int32]int, voters int) {
	votes = map[int32]int{}
	for _, opinion := range opinions {
		if coordinator, named := opinion[group]; named {
			votes[coordinator]++
			voters++
		}
	}
	return votes, voters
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
