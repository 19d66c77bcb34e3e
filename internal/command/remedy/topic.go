package remedy

import (
	"context"
	"errors"
	"fmt"
	"slices"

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
	lease    *lease // nil until begin
	// unreadable counts the offsets in damaged batches, and untimed is set by a record whose timestamp is not that of its failure.
	unreadable int64
	untimed    bool
}

// FromTopic sends the records of a dead-letter topic back to the topics that their headers name.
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
	r.say("Dead letters of topic %q, up to those that it holds now:", name)
	if err := run.plan(ctx, source); err != nil {
		return nil, err
	}

	if run.Unreadable = source.unreadable; run.Unreadable > 0 {
		run.warn("%s in damaged batches cannot be read, and will not be sent.", phrase.Count(run.Unreadable, "record"))
	}
	if slices.ContainsFunc(source.logs, func(log snapshot.Log) bool { return log.Stable < log.End }) {
		run.warn("an open transaction holds back the newest records. A later run gets them.")
	}
	if source.untimed && !r.Since.IsZero() {
		run.warn(flood.SourceTimeWarning)
	}
	if !run.mayCommit(ctx, leaseGroup(name)) {
		run.Missing = append(run.Missing, fmt.Sprintf("Read on the groups whose names start with %q", groupPrefix(name)))
	}
	run.MayRepeat = int64(r.batchSize())
	r.say("The broker keeps which records were sent, so a second run leaves them out. If the command is killed, the next run may repeat up to %d.", run.MayRepeat)
	return run.ReplayReport, run.finish(ctx, source)
}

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
	source.progress, err = r.loadProgress(ctx, name, topic.ID, source.logs)
	return source, err
}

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
				return visit(s.candidate(whole.Partition, record.Record))
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *topicSource) candidate(partition int32, record snapshot.Record) candidate {
	c := candidate{Letter: flood.OfRecord(partition, record), record: record, partition: unknownPartition}
	c.group = framework.OriginOf(record.Headers).Group
	if origin := c.Example.Origin; origin != nil {
		c.partition = origin.Partition
	}
	s.untimed = s.untimed || c.SourceTime
	c.record.Headers = framework.WithoutFailure(record.Headers)
	if s.progress.isSent(*c.Example.At) {
		c.excluded = AlreadySent
	}
	return c
}

func (s *topicSource) begin(ctx context.Context) (err error) {
	if s.lease, err = s.takeLease(ctx, s.name); err != nil {
		return err
	}
	now, err := s.loadProgress(ctx, s.name, s.progress.topicID, s.logs)
	if err == nil && !now.equal(s.progress) {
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
	positions := make([]flood.Position, len(sent))
	for i, c := range sent {
		positions[i] = *c.Example.At
	}
	return s.progress.markSent(ctx, positions)
}
