package remedy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/handled"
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
	vetting  *vetting // nil in a run that sends nothing
	lease    *lease   // nil until begin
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
	r.say("Dead letters of topic %q, up to those that it holds now:", name)
	if r.Dismiss || r.Undismiss {
		return run.ReplayReport, source.withHeldBack(run.dismiss(ctx, source), run)
	}
	source.vetting = run.newVetting(cfg)
	defer source.vetting.originals.close()
	if err := run.surveyTopic(ctx, source); err != nil {
		return nil, err
	}
	if err := run.plan(ctx); err != nil {
		return nil, err
	}

	source.vetting.note()
	run.noteReaders()
	if run.Unreadable = source.unreadable; run.Unreadable > 0 {
		run.warn("%s in damaged batches cannot be read, and will not be sent.", phrase.Count(run.Unreadable, "record"))
	}
	run.noteTopic(ctx, source)
	run.MayRepeat = int64(r.batchSize())
	r.say("The broker keeps which records were sent, so a second run leaves them out. If the command is killed, the next run may repeat up to %d.", run.MayRepeat)
	return run.ReplayReport, source.withHeldBack(run.finish(ctx, source), run)
}

// surveyTopic reads the topic once more if it had to look for the source of some dead letters.
func (r *recordReplay) surveyTopic(ctx context.Context, source *topicSource) error {
	if err := r.survey(ctx, source); err != nil {
		return err
	}
	v := source.vetting
	if looked, err := r.trace(ctx, v.tracing, v.known); !looked {
		return err
	}
	v.doubts = doubts{unproven: map[string]int{}}
	return r.survey(ctx, source)
}

// noteReaders tells of the groups that read the topic which the records are sent from. Many only log or archive a dead letter, so they stop nothing.
func (r *recordReplay) noteReaders() {
	readers, never := r.readersOf(r.from), func(string) bool { return false }
	switch {
	case r.ToSend == 0:
	case framework.TopicName(r.from, never, never).Kind == framework.Retry:
		r.harm("topic %q is named like a retry topic. Its own consumer tries these records again, so they would be handled twice.", r.from)
	case len(readers) > 0:
		r.warn("these groups read topic %q, and may have handled some of the records already: %s.", r.from, phrase.Quoted(readers))
	}
}

// noteTopic adds the notices that hold for any run on a topic that has been read.
func (r *recordReplay) noteTopic(ctx context.Context, source *topicSource) {
	if slices.ContainsFunc(source.logs, isHeldBack) {
		r.warn("%v.", errHeldBack)
	}
	if source.untimed && !r.Since.IsZero() {
		r.warn(flood.SourceTimeWarning)
	}
	if !r.mayCommit(ctx, leaseGroup(source.name)) {
		r.Missing = append(r.Missing, fmt.Sprintf("Read on the groups whose names start with %q", handled.GroupPrefix(source.name)))
	}
}

// withHeldBack makes a run fail that could not reach all dead letters.
func (s *topicSource) withHeldBack(err error, run *recordReplay) error {
	if run.Executed && slices.ContainsFunc(s.logs, isHeldBack) {
		return errors.Join(err, errHeldBack)
	}
	return err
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
		return nil, errors.Join(fmt.Errorf("the offsets of partition %d of topic %q could not be read", i, name), phrase.ProblemsError(r.snap.Problems...))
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
	for index := range s.logs {
		if err := s.eachOf(ctx, int32(index), visit); err != nil {
			return err
		}
	}
	return nil
}

func (s *topicSource) eachOf(ctx context.Context, partition int32, visit func(candidate) error) error {
	log := s.logs[partition]
	next := log.Start
	err := s.scan(ctx, snapshot.Fetch{Topic: s.name, Partition: partition, From: log.Start, Until: log.Stable}, func(record snapshot.Scanned) (err error) {
		if s.lease != nil {
			err = s.lease.keep(ctx)
		}
		if err != nil || record.Aborted {
			return err
		}
		s.progress.noteGap(partition, next, record.Offset)
		next = min(max(record.Offset, record.LastOffset)+1, log.Stable)
		if record.Damage != snapshot.Intact && s.vetting != nil {
			s.unreadable += record.LastOffset - record.Offset + 1
			return nil
		}
		// The offsets of a damaged batch cannot be sent, but they can be dismissed.
		for ; record.Offset < next && err == nil; record.Offset++ {
			err = s.offer(ctx, partition, record, visit)
		}
		return err
	})
	if err == nil {
		s.progress.noteGap(partition, next, log.Stable)
	}
	return err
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
	sent, err := s.progress.has(ctx, handled.Sent, c.at)
	if err != nil {
		return err
	}
	switch dismissed, err := s.progress.has(ctx, handled.Dismissed, c.at); {
	case err != nil:
		return err
	case sent:
		c.excluded = AlreadySent
	case dismissed:
		c.excluded = AlreadyDismissed
	case s.vetting != nil:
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
		err = errors.New("another replay has changed the progress of this topic since the plan above was made: run the command again")
	}
	if err != nil {
		s.end(ctx)
	}
	return err
}

func (s *topicSource) end(ctx context.Context) { s.lease.release(ctx) }

func (s *topicSource) mayGoOn(ctx context.Context) error { return s.lease.check(ctx) }

func (s *topicSource) markSent(ctx context.Context, sent []candidate) error {
	for _, c := range sent {
		s.progress.set(handled.Sent, c.at, 1)
	}
	return s.progress.store(ctx, s.lease)
}
