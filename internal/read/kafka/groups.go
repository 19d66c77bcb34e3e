package kafka

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// maxGroups is the most groups read from one broker.
const maxGroups = 100_000

// group is one broker's answers about one group, while the group is being read.
type group struct {
	snapshot.Group
	broker        *broker
	askedByName   bool // no broker listed the group
	unjudged      bool // it is read for the inventory alone
	missingTopics []string
	describeErr   error
	commitsErr    error
	commitsRead   bool                               // the broker answered as the coordinator, perhaps with no commit
	anyCommit     bool                               // in any topic, also one that is filtered out
	replayCommits map[string][]snapshot.ReplayCommit // by topic
	// rivals holds the answers of other brokers that also claim to coordinate the group.
	rivals []*group
}

// brokerGroups is what one broker said about the groups that it coordinates.
type brokerGroups struct {
	listed   []string
	groups   []*group
	problems []snapshot.Problem
	// workerGroups are Connect's, and workers their members.
	workerGroups []string
	workers      []*url.URL
}

// readGroups asks every broker for its groups, their members and their commits.
func (p *poll) readGroups(ctx context.Context) {
	groups := make(map[string]*group, len(p.knownGroups))
	p.snap.ConnectWorkers = map[string]string{}
	problems := p.askCoordinators(ctx, groups, nil)
	// A group that moves between two brokers during the first round may be listed by neither, or by the wrong one.
	if unlisted := p.unlistedGroups(groups); len(unlisted) > 0 || anyAtWrongBroker(groups) {
		problems = p.askCoordinators(ctx, groups, unlisted)
	}
	p.keepCurrentCoordinators(ctx, groups)
	if problem, found := p.offlineCoordinators(); found {
		problems = append(problems, problem)
	}
	p.snap.Problems = append(p.snap.Problems, problems...)
	p.snap.AllGroups = len(problems) == 0 && len(p.healthyBrokers()) == len(p.brokers)
	p.settleUnlisted(groups)
	p.remember(groups)

	p.snap.Groups = make([]snapshot.Group, 0, len(groups))
	for _, name := range p.snap.GroupNames {
		switch g := groups[name]; {
		case g == nil:
		case isReplayGroup(name):
			p.addReplayGroup(g)
		default:
			p.addGroup(g)
		}
	}
	p.snap.GroupNames = slices.DeleteFunc(p.snap.GroupNames, isReplayGroup)
}

func (p *poll) addGroup(g *group) {
	if p.inventory != nil {
		p.inventory.addGroup(g)
	}
	if g.unjudged {
		return
	}
	if g.commitsErr != nil {
		problem := answerProblem(fmt.Sprintf("commits of group %q", g.Name), g.commitsErr, "grant Describe on the group, or exclude it")
		p.report(problem)
		p.snap.AllGroups = p.snap.AllGroups && problem.Kind == snapshot.Permission
	} else if g.describeErr != nil {
		p.report(answerProblem(fmt.Sprintf("members of group %q", g.Name), g.describeErr, "grant Describe on the group and on all its topics"))
	}
	if g.commitsRead {
		g.Glimpses = p.glimpses[g.Name]
		p.snap.Groups = append(p.snap.Groups, g.Group)
		p.missingTopics = append(p.missingTopics, g.missingTopics...)
	}
}

// askCoordinators is one round over all brokers. It adds to read the groups whose commits are not yet in it.
// unlisted holds the types of the groups, by name, that every broker is asked for even if it does not list them.
func (p *poll) askCoordinators(ctx context.Context, read map[string]*group, unlisted map[string]string) []snapshot.Problem {
	answers := askEach(ctx, p, func(ctx context.Context, b *broker) (brokerGroups, error) {
		answer, err := p.listGroups(ctx, b, read)
		if err != nil {
			return answer, err
		}
		answer.groups = append(answer.groups, groupsByName(b, unlisted, answer.listed)...)
		if err := p.describe(ctx, b, answer.groups); err != nil {
			return answer, err
		}
		if err := p.readCommits(ctx, b, answer.groups); err != nil {
			return answer, err
		}
		answer.workers, err = connectWorkers(ctx, b, answer.workerGroups)
		return answer, err
	})
	var problems []snapshot.Problem
	p.snap.GroupNames = slices.Grow(p.snap.GroupNames, len(p.knownGroups))
	for _, answer := range answers {
		problems = append(problems, answer.problems...)
		p.snap.GroupNames = append(p.snap.GroupNames, answer.listed...)
		for _, worker := range answer.workers {
			p.snap.ConnectWorkers[worker.Host] = worker.Scheme
		}
		for _, g := range answer.groups {
			if other := read[g.Name]; other == nil || !other.commitsRead && (g.commitsRead || other.atWrongBroker()) {
				read[g.Name] = g
			} else if g.commitsRead {
				other.rivals = append(other.rivals, g)
			}
		}
	}
	slices.Sort(p.snap.GroupNames)
	p.snap.GroupNames = slices.Compact(p.snap.GroupNames)
	return problems
}

// listGroups returns a broker's groups that pass the filter and are still to be read.
func (p *poll) listGroups(ctx context.Context, b *broker, read map[string]*group) (brokerGroups, error) {
	var out brokerGroups
	resp, err := kmsg.NewPtrListGroupsRequest().RequestWith(ctx, b)
	if err != nil {
		return out, err
	}
	b.answered = true
	what := "groups on broker " + b.address
	if resp.ErrorCode != 0 {
		out.problems = append(out.problems, answerProblem(what, kerr.ErrorForCode(resp.ErrorCode), "grant Describe on the groups"))
	}
	// Every later step goes through the groups by name, and is quicker if their data lies in memory in that order.
	slices.SortFunc(resp.Groups, func(a, b kmsg.ListGroupsResponseGroup) int { return strings.Compare(a.Group, b.Group) })
	out.listed, out.groups = make([]string, 0, len(resp.Groups)), make([]*group, 0, len(resp.Groups))
	for _, listed := range resp.Groups {
		out.listed = append(out.listed, listed.Group)
		if listed.ProtocolType == connectProtocol {
			out.workerGroups = append(out.workerGroups, listed.Group)
		}
		kind := kindOf(listed)
		if done := read[listed.Group]; done != nil && done.commitsRead {
			continue
		}
		if judged := consumes(kind, listed.ProtocolType) && (p.cfg.Groups.Allows(listed.Group) || isReplayGroup(listed.Group)); judged || p.listsGroup(listed.Group) {
			g := &group{Group: snapshot.Group{Name: listed.Group, Type: kind, State: sharedWord(listed.GroupState)}, broker: b, unjudged: !judged}
			out.groups = append(out.groups, g)
		}
	}
	if len(out.groups) > maxGroups {
		out.groups = slices.DeleteFunc(out.groups, func(g *group) bool { return g.unjudged })
	}
	if len(out.groups) > maxGroups {
		out.problems = append(out.problems, snapshot.Problem{
			Kind: snapshot.Limit, What: what, Cause: fmt.Sprintf("%d groups, of which only %d are read", len(out.groups), maxGroups),
			Fix: "exclude throw-away groups, or split the groups among several exporters",
		})
		slices.SortFunc(out.groups, liveFirst)
		out.groups = out.groups[:maxGroups]
	}
	return out, nil
}

// consumes leaves out the classic groups that only elect a leader, such as Connect's workers.
func consumes(kind, protocol string) bool {
	if kind == snapshot.ClassicGroup {
		return protocol == "" || protocol == "consumer"
	}
	return kind == snapshot.ConsumerGroup || kind == snapshot.StreamsGroup || kind == snapshot.ShareGroup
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

func (g *group) atWrongBroker() bool { return errors.Is(g.commitsErr, kerr.NotCoordinator) }

func anyAtWrongBroker(read map[string]*group) bool {
	for _, g := range read {
		if g.atWrongBroker() {
			return true
		}
	}
	return false
}

func byName(groups []*group) map[string]*group {
	index := make(map[string]*group, len(groups))
	for _, g := range groups {
		index[g.Name] = g
	}
	return index
}
