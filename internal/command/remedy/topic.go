package remedy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// topicSource is a dead-letter topic, up to where it ended when the run began.
type topicSource struct {
	*cluster
	name     string
	logs     []snapshot.Log
	progress *progress
	vetting  *vetting
	lease    *lease // nil until begin
	// unreadable counts the offsets in damaged batches, and untimed is set by a record whose timestamp is not that of its failure.
	unreadable int64
	untimed    bool
}

// FromTopic sends the records of a dead-letter topic back to the topics that they failed in.
// The report is nil if the run failed before there was a plan.
func (r Replay) FromTopic(ctx context.Context, cfg config.Kafka, name string) (*ReplayReport, error) {
	run, err := r.openRecords(ctx, cfg, name)
	if err != nil {
		return nil, err
	}
	defer run.close()
	source, err := run.openTopic(ctx, name)
	if err != nil {
		return nil, err
	}
	source.vetting = run.newVetting(cfg)
	defer source.vetting.originals.close()
	r.say("Dead letters of topic %q, up to those that it holds now:", name)
	if err := run.plan(ctx, source); err != nil {
		return nil, err
	}

	source.vetting.note()
	if run.Unreadable = source.unreadable; run.Unreadable > 0 {
		run.warn("%s in damaged batches cannot be read, and will not be sent.", phrase.Count(run.Unreadable, "record"))
	}
	heldBack := slices.ContainsFunc(source.logs, isHeldBack)
	if heldBack {
		run.warn("%v.", errHeldBack)
	}
	if source.untimed && !r.Since.IsZero() {
		run.warn(flood.SourceTimeWarning)
	}
	if !run.mayCommit(ctx, leaseGroup(name)) {
		run.Missing = append(run.Missing, fmt.Sprintf("Read on the groups whose names start with %q", groupPrefix(name)))
	}
	run.MayRepeat = int64(r.batchSize())
	r.say("The broker keeps which records were sent, so a second run leaves them out. If the command is killed, the next run may repeat up to %d.", run.MayRepeat)
	if err = run.finish(ctx, source); heldBack && run.Executed {
		err = errors.Join(err, errHeldBack)
	}
	return run.ReplayReport, err
}

// transactionsEnd is how long a run waits for the transactions that are open when it begins.
const transactionsEnd = 5 * time.Second

var errHeldBack = errors.New("an open transaction holds back the newest dead letters, so they are left for a later run")

func (r *recordReplay) openTopic(ctx context.Context, name string) (*topicSource, error) {
	topic, err := r.topic(name)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(topic.Logs, func(log snapshot.Log) bool { return !log.Read }); i >= 0 {
		return nil, errors.Join(fmt.Errorf("the offsets of partition %d of topic %q could not be read", i, name), problemsError(r.snap.Problems))
	}
	if r.To == name {
		return nil, errors.New("--to names the dead-letter topic itself")
	}
	if r.To != "" {
		if _, err := r.topic(r.To); err != nil {
			return nil, fmt.Errorf("--to: %w", err)
		}
	}
	source := &topicSource{cluster: r.cluster, name: name, logs: slices.Clone(topic.Logs)}
	source.progress = r.newProgress(name, topic.ID, source.logs)
	return source, source.awaitTransactions(ctx)
}

// awaitTransactions brings each log's stable offset up to its end, if that comes soon. A transactional producer nearly always has one open.
func (s *topicSource) awaitTransactions(ctx context.Context) error {
	for start := time.Now(); time.Since(start) < transactionsEnd && slices.ContainsFunc(s.logs, isHeldBack); {
		if err := pause(ctx, retryAfter); err != nil {
			return err
		}
		if err := s.look(ctx, s.name); err != nil {
			return err
		}
		topic, err := s.topic(s.name)
		if err != nil {
			return err
		}
		for i := range min(len(s.logs), len(topic.Logs)) {
			s.logs[i].Stable = min(max(s.logs[i].Stable, topic.Logs[i].Stable), s.logs[i].End)
		}
	}
	return nil
}

func isHeldBack(log snapshot.Log) bool { return log.Stable < log.End }

func (s *topicSource) each(ctx context.Context, visit func(candidate) error) error {
	s.unreadable = 0
	for index, log := range s.logs {
		whole := snapshot.Fetch{Topic: s.name, Partition: int32(index), From: log.Start, Until: log.Stable}
		err := s.scan(ctx, whole, func(record snapshot.Scanned) error {
			if s.lease != nil {
				if err := s.lease.keep(ctx); err != nil {
					return err
				}
			}
			switch {
			case record.Aborted:
				return nil
			case record.Damage != snapshot.Intact:
				s.unreadable += record.LastOffset - record.Offset + 1
				return nil
			default:
				return s.offer(ctx, whole.Partition, record, visit)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *topicSource) offer(ctx context.Context, partition int32, record snapshot.Scanned, visit func(candidate) error) error {
	origin := framework.OriginOf(record.Headers)
	c := candidate{
		Letter: flood.OfRecord(partition, record.Record), record: record.Record, partition: unknownPartition, group: origin.Group,
		at: letterPlace{partition, record.Offset, record.Epoch},
	}
	if origin.HasOffset {
		c.partition = origin.Partition
	}
	s.untimed = s.untimed || c.SourceTime
	sent, err := s.progress.isSent(ctx, c.at)
	if err != nil {
		return err
	}
	if sent {
		c.excluded = AlreadySent
	} else {
		s.vetting.vet(ctx, &c, origin)
	}
	return visit(c)
}

func (s *topicSource) begin(ctx context.Context) (err error) {
	if s.lease, err = s.takeLease(ctx, s.name); err != nil {
		return err
	}
	changed, err := s.progress.hasChanged(ctx, s.lease.keep)
	if changed {
		err = errors.New("another replay has sent records of this topic since the plan above was made: run the command again")
	}
	if err != nil {
		s.end(ctx)
	}
	return err
}

func (s *topicSource) end(ctx context.Context) { s.lease.release(ctx) }

func (s *topicSource) mayGoOn(ctx context.Context) error { return s.lease.check(ctx) }

func (s *topicSource) markSent(ctx context.Context, sent []candidate) error {
	places := make([]letterPlace, len(sent))
	for i, c := range sent {
		places[i] = c.at
	}
	return s.progress.markSent(ctx, s.lease, places)
}
