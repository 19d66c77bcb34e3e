package watch

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/connect"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/deadletter"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/mirror"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/owed"
	"github.com/poisonwatch/poisonwatch/internal/read/kafka"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// One poll makes at most 200 Fetch requests: these 160, and search.FetchesPerPoll. Sampling payloads has a budget of its own.
var (
	stallProbeBudget = kafka.Budget{Requests: 40, Bytes: 16 << 20, Time: 3 * time.Second}
	deadLetterBudget = kafka.Budget{Requests: 50, Bytes: 32 << 20, Time: 3 * time.Second, CountRest: true}
	sampleBudget     = kafka.Budget{Requests: 20, Bytes: 8 << 20, Time: 2 * time.Second}
	owedBudget       = kafka.Budget{Requests: 5, Bytes: 4 << 20, Time: time.Second}
	// These are spent before the others begin.
	lagProbeBudget      = kafka.Budget{Requests: 20, Bytes: 8 << 20, Time: time.Second}
	checkpointBudget    = kafka.Budget{Requests: 10, Bytes: 32 << 20, Time: time.Second}
	connectLookBudget   = kafka.Budget{Requests: 5, Bytes: 4 << 20, Time: time.Second}
	connectStatusBudget = kafka.Budget{Requests: 10, Bytes: 32 << 20, Time: time.Second}
)

// Dating a backlog takes at most lookUpRounds requests to each broker, and starts none after lookUpTime.
const (
	lookUpRounds = 5
	lookUpTime   = time.Second
)

// poll reads the cluster, and then fetches the records that the verdicts ask for, in two steps.
// The stalls are observed between the two, since they depend on the age of the backlog, on mirrors and on Connect.
func (k *kafkaPoller) poll(ctx context.Context, meet func(identity []string) *state) *Result {
	snap := k.reader.Poll(ctx, func(snap *snapshot.Kafka) kafka.MoreTopics {
		collectGarbage() // reading the groups makes half of a poll's garbage
		k.recall(meet(strings.Fields(snap.ClusterID)), snap)
		deadLetterTopics, toLookAt := k.tally.Discover(snap)
		statusTopics, mayBeStatus := k.connect.Topics(snap)
		return kafka.MoreTopics{
			Needed:   slices.Concat(deadLetterTopics, k.history.Topics(), statusTopics),
			Optional: slices.Concat(toLookAt, mirror.Topics(snap), mayBeStatus),
		}
	})
	if ctx.Err() != nil {
		return nil
	}
	var checkpoints, statuses, probes, letters, samples, owedLetters []snapshot.Fetched
	sideBySide(
		func() { k.dateBacklogs(ctx, &snap) },
		func() { k.readRetentions(ctx, &snap) },
		func() { checkpoints = k.fetch(ctx, k.checkpoints.Fetches(&snap), checkpointBudget, mirror.Condense) },
		func() {
			k.connect.TakeLooks(&snap, k.fetch(ctx, k.connect.Looks(&snap), connectLookBudget, connect.Condense))
			statuses = k.fetch(ctx, k.connect.Fetches(&snap), connectStatusBudget, connect.Condense)
		},
	)
	k.checkpoints.Mark(&snap, checkpoints)
	connectors := k.connect.Judge(&snap, statuses)
	k.history.Observe(&snap)

	wantedLetters := k.tally.Fetches(&snap)
	k.ledger.Arrived(wantedLetters, k.tally.PreviousPoll())
	sideBySide(
		func() { probes = k.fetch(ctx, k.history.Probes(), stallProbeBudget, kafka.KeepForProbe) },
		func() { letters = k.fetch(ctx, wantedLetters, deadLetterBudget, deadletter.Condense) },
		func() { samples = k.fetch(ctx, k.tally.Samples(&snap), sampleBudget, deadletter.Condense) },
		func() { owedLetters = k.fetch(ctx, k.ledger.Fetches(), owedBudget, owed.Keep) },
	)
	out := &Result{flags: k.cfg.Flags, Health: snap.Health, Inventory: snap.Inventory, Connect: connectors}
	out.Letters = k.tally.Count(&snap, letters, samples) // first, because a dead letter can end a stall
	out.Stalls = k.history.Judge(probes)
	out.Delays, out.Expiries = k.delays(&snap, out)
	out.Owed = k.debts(&snap, owedLetters)
	out.Health.Problems = append(out.Health.Problems, distinctProblems(slices.Concat(probes, letters, checkpoints, statuses))...)
	out.listing = findings.Listing{Groups: snap.GroupNames, NoRead: k.rights.refused}
	k.rights.groups = out.Stalls.Groups
	k.payloads(ctx, &snap, out)
	k.watched = k.history.GroupsToSample()
	return out
}

func (k *kafkaPoller) dateBacklogs(ctx context.Context, snap *snapshot.Kafka) {
	k.backlogs.Observe(snap, k.observeDebts(ctx, snap)...)
	for round, started := 0, time.Now(); round < lookUpRounds && time.Since(started) < lookUpTime; round++ {
		k.backlogs.TakeLookUps(k.reader.OffsetsByTime(ctx, k.backlogs.LookUps()))
	}
	k.backlogs.TakeProbes(k.fetch(ctx, k.backlogs.Probes(), lagProbeBudget, kafka.KeepForProbe))
}

// fetch returns nil if the user has switched fetching off.
func (k *kafkaPoller) fetch(ctx context.Context, fetches []snapshot.Fetch, budget kafka.Budget, keep kafka.Keep) []snapshot.Fetched {
	if !k.cfg.Probe {
		return nil
	}
	return k.reader.Fetch(ctx, fetches, budget, keep)
}

func sideBySide(steps ...func()) {
	var running sync.WaitGroup
	for _, step := range steps {
		running.Go(step)
	}
	running.Wait()
}

func distinctProblems(answers []snapshot.Fetched) []snapshot.Problem {
	var problems []snapshot.Problem
	reported := map[string]bool{}
	for _, answer := range answers {
		if p := answer.Problem; p != nil && !reported[p.What] {
			reported[p.What], problems = true, append(problems, *p)
		}
	}
	return problems
}
