package watch

import (
	"context"
	"slices"
	"sync"

	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/backlog"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/handled"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/owed"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/retention"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func (k *kafkaPoller) readRetentions(ctx context.Context, snap *snapshot.Kafka) {
	due := k.retentions.Due(snap, k.tally.Names())
	k.retentions.TakeSettings(due, k.reader.Retentions(ctx, due))
	k.retentions.TakeLookUps(k.reader.OffsetsByTime(ctx, k.retentions.LookUps()))
}

// expiry returns false if the group has nothing left to read. unread is what its commits show, if that is known.
func (k *kafkaPoller) expiry(group string, t *stall.Topic, read *snapshot.GroupTopic, unread []backlog.Unread, known bool) (retention.Expiry, bool) {
	if !known {
		unread = unread[:0]
	}
	// Without a commit, only a stall shows that the group means to read from the log's start.
	for i := 0; t.Stalled && i < len(t.Partitions); i++ {
		if p := &t.Partitions[i]; !p.Committed && p.Stalled() && p.Stall.Cause != stall.Slow {
			unread = append(unread, backlog.Unread{Partition: p.Index, Offset: p.Offset, Arrived: p.Stall.Since, Timestamp: p.Stall.RecordTime})
		}
	}
	e := retention.Expiry{Group: group, Topic: t.Name, Unjudged: t.Idle || t.Abandoned, Deadline: k.retentions.Deadline(t.Name, unread)}
	e.Unknown = e.Unknown || !known && len(unread) == 0
	e.Overtaken = slices.ContainsFunc(read.Positions, func(p snapshot.Position) bool { return p.Committed && p.Commit < read.Logs[p.Partition].Start })
	return e, !known || len(unread) > 0 || e.Overtaken
}

// observeDebts returns the dead letters whose age must be found as a backlog's is.
func (k *kafkaPoller) observeDebts(ctx context.Context, snap *snapshot.Kafka) []*snapshot.GroupTopic {
	topics := k.tally.Names()
	ends := handled.NewestEpochs(snap, topics)
	k.reader.FindEpochEnds(ctx, ends)
	unwatched := sync.OnceValues(func() (map[string][]snapshot.Position, bool) { return k.reader.UnwatchedCommits(ctx, topics) })
	return k.ledger.Observe(snap, topics, ends, unwatched)
}

func (k *kafkaPoller) debts(snap *snapshot.Kafka, answers []snapshot.Fetched) []owed.Debt {
	debts := k.ledger.Judge(answers, k.backlogs.WrittenAt, snap.At)
	for i := range debts {
		debts[i].Deadline = k.retentions.Deadline(debts[i].Topic, debts[i].First)
	}
	return debts
}
