package kafka

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// outageProblem gives one cause for a cluster that no address speaks for. A refusal by a
// broker says more than a failure to reach one, and the user's own address more than another.
func (r *Reader) outageProblem(failures []metadataAnswer) snapshot.Problem {
	slices.SortFunc(failures, func(a, b metadataAnswer) int { return strings.Compare(a.address, b.address) })
	var best snapshot.Problem
	bestRank := -1
	for _, f := range failures {
		given := slices.Contains(r.cfg.Brokers, f.address)
		problem, rank := r.diagnose(f.address, f.err), 0
		if problem.Kind != snapshot.Unreachable && problem.Kind != snapshot.Timeout {
			rank += 2
		}
		if given {
			rank++
		}
		if rank > bestRank {
			best, bestRank = problem, rank
		}
	}
	best.What = "the cluster at " + strings.Join(r.cfg.Brokers, ", ")
	return best
}

func (r *Reader) brokerProblem(address string, err error) snapshot.Problem {
	problem := r.diagnose(address, err)
	problem.What = "broker " + address
	return problem
}

func topicProblem(topic string, code int16) snapshot.Problem {
	return answerProblem(fmt.Sprintf("topic %q", topic), kerr.ErrorForCode(code), "grant Describe on the topic, or exclude it")
}

var (
	refusals = []error{kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed}
	moving   = []error{
		kerr.LeaderNotAvailable, kerr.NotLeaderForPartition, kerr.OffsetNotAvailable,
		kerr.CoordinatorNotAvailable, kerr.CoordinatorLoadInProgress, kerr.NotCoordinator,
	}
)

// answerProblem turns an error that a broker answered with into a problem. grant is the advice for a refusal.
func answerProblem(what string, err error, grant string) snapshot.Problem {
	problem := snapshot.Problem{Kind: snapshot.BadResponse, What: what, Cause: err.Error()}
	if slices.Contains(refusals, err) {
		problem.Kind, problem.Fix = snapshot.Permission, grant
	} else if slices.Contains(moving, err) {
		problem.Kind = snapshot.Unavailable
	}
	return problem
}
