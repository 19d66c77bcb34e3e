package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// maxGroups is the most groups read from one broker.
const maxGroups = 100_000

// ReplayGroupPrefix starts the names of the groups in which the replay command keeps its progress.
// They are no consumers, so the reader leaves them out.
const ReplayGroupPrefix = "poisonwatch-replay."

const (
	classicGroup  = "classic"
	consumerGroup = "consumer"
	streamsGroup  = "streams"
)

// group is a group while it is being read.
type group struct {
	snapshot.Group
	unseen      []string
	describeErr error
	commitsErr  error
	hasCommits  bool // the coordinator answered, perhaps with none
}

// coordinated is what one broker said about the groups it coordinates.
type coordinated struct {
	names    []string
	groups   []*group
	problems []snapshot.Problem
}

// readGroups asks every broker for its groups, their members and their commits.
func (p *poll) readGroups(ctx context.Context) {
	groups := map[string]*group{}
	problems := p.readCoordinators(ctx, groups)
	// A group that moves between two brokers during the round may be listed by neither, or by the wrong one.
	if len(problems) == 0 && p.anyGroupAstray(groups) {
		problems = p.readCoordinators(ctx, groups)
	}
	if problem, found := p.offlineCoordinators(); found {
		problems = append(problems, problem)
	}
	p.snap.Problems = append(p.snap.Problems, problems...)
	p.snap.AllGroups = len(problems) == 0 && len(p.healthyBrokers()) == len(p.brokers)
	p.listed = p.snap.GroupNames

	p.snap.Groups = make([]snapshot.Group, 0, len(groups))
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		p.addGroup(groups[name])
	}
}

func (p *poll) addGroup(g *group) {
	if g.commitsErr != nil {
		problem := answerProblem(fmt.Sprintf("commits of group %q", g.Name), g.commitsErr, "grant Describe on the group, or exclude it")
		p.report(problem)
		p.snap.AllGroups = p.snap.AllGroups && problem.Kind == snapshot.Permission
	} else if g.describeErr != nil {
		p.report(answerProblem(fmt.Sprintf("members of group %q", g.Name), g.describeErr, "grant Describe on the group and on all its topics"))
	}
	if g.hasCommits {
		p.snap.Groups = append(p.snap.Groups, g.Group)
		p.unseen = append(p.unseen, g.unseen...)
	}
}

// readCoordinators adds the groups that are not yet in read. If two brokers list a group,
// the one that gives its commits is its coordinator.
func (p *poll) readCoordinators(ctx context.Context, read map[string]*group) []snapshot.Problem {
	var mu sync.Mutex
	answers := map[int32]coordinated{}
	onEach(ctx, p.brokers, func(ctx context.Context, b *broker) error {
		answer, err := p.readCoordinator(ctx, b, read)
		mu.Lock()
		defer mu.Unlock()
		answers[b.id] = answer
		return err
	})
	var problems []snapshot.Problem
	for _, b := range p.brokers {
		answer := answers[b.id]
		problems = append(problems, answer.problems...)
		p.snap.GroupNames = append(p.snap.GroupNames, answer.names...)
		for _, g := range answer.groups {
			if other := read[g.Name]; other == nil || !other.hasCommits {
				read[g.Name] = g
			}
		}
	}
	slices.Sort(p.snap.GroupNames)
	p.snap.GroupNames = slices.Compact(p.snap.GroupNames)
	return problems
}

func (p *poll) readCoordinator(ctx context.Context, b *broker, read map[string]*group) (coordinated, error) {
	var out coordinated
	resp, err := kmsg.NewPtrListGroupsRequest().RequestWith(ctx, b)
	if err != nil {
		return out, err
	}
	b.answered = true
	what := "groups on broker " + b.address
	if resp.ErrorCode != 0 {
		out.problems = append(out.problems, answerProblem(what, kerr.ErrorForCode(resp.ErrorCode), "grant Describe on the groups"))
	}
	for _, listed := range resp.Groups {
		if strings.HasPrefix(listed.Group, ReplayGroupPrefix) {
			continue
		}
		out.names = append(out.names, listed.Group)
		kind := cmp.Or(strings.ToLower(listed.GroupType), classicGroup)
		if done := read[listed.Group]; consumes(kind, listed.ProtocolType) && (done == nil || !done.hasCommits) && p.cfg.Groups.Allows(listed.Group) {
			out.groups = append(out.groups, &group{Group: snapshot.Group{Name: listed.Group, Type: kind, State: listed.GroupState}})
		}
	}
	if len(out.groups) > maxGroups {
		out.problems = append(out.problems, snapshot.Problem{
			Kind: snapshot.Limit, What: what, Cause: fmt.Sprintf("%d groups, of which only %d are read", len(out.groups), maxGroups),
			Fix: "exclude throw-away groups, or split the groups among several exporters",
		})
		slices.SortFunc(out.groups, liveFirst)
		out.groups = out.groups[:maxGroups]
	}
	if err := p.describe(ctx, b, out.groups); err != nil {
		return out, err
	}
	return out, p.readCommits(ctx, b, out.groups)
}

// consumes leaves out share groups, and classic groups that only elect a leader, such as Connect's workers.
func consumes(kind, protocol string) bool {
	return kind == consumerGroup || kind == streamsGroup || kind == classicGroup && (protocol == "" || protocol == "consumer")
}

func liveFirst(a, b *group) int {
	switch aEmpty, bEmpty := a.State == snapshot.EmptyState, b.State == snapshot.EmptyState; {
	case aEmpty == bEmpty:
		return strings.Compare(a.Name, b.Name)
	case aEmpty:
		return 1
	default:
		return -1
	}
}

func (p *poll) anyGroupAstray(read map[string]*group) bool {
	for _, g := range read {
		if errors.Is(g.commitsErr, kerr.NotCoordinator) {
			return true
		}
	}
	return slices.ContainsFunc(p.listed, func(name string) bool { return !p.snap.HasGroup(name) })
}

// offlineCoordinators notices groups that no broker lists, because their share of the offsets topic has no leader.
func (p *poll) offlineCoordinators() (snapshot.Problem, bool) {
	const topic = "__consumer_offsets"
	for partition := range int32(len(p.layout.leaders[topic])) {
		if p.layout.leader(topic, partition) == "" {
			return snapshot.Problem{Kind: snapshot.Unavailable, What: "some groups", Cause: "a partition of " + topic + " has no leader"}, true
		}
	}
	return snapshot.Problem{}, false
}

func byName(groups []*group) map[string]*group {
	index := make(map[string]*group, len(groups))
	for _, g := range groups {
		index[g.Name] = g
	}
	return index
}
