package remedy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/command/savefile"
	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// candidate is a Kafka record that may be sent back, from a dead-letter topic or from a file.
type candidate struct {
	flood.Letter
	// record has only the headers that are to be sent.
	record snapshot.Record
	// partition is the one that it failed in, or unknownPartition.
	partition int32
	// group is the consumer group that it failed in, if that is known.
	group string
	// excluded is set if the source itself rules it out, with a reason if it is Refused.
	excluded Outcome
	reason   string
	// at is what the progress of a topic knows it by, and receipt what that of a file does.
	at      letterPlace
	receipt savefile.Receipt
}

const unknownPartition = -1

// recordSource gives the same candidates each time that it is read: once for the plan, and once to send them.
type recordSource interface {
	each(ctx context.Context, visit func(candidate) error) error
	// begin is called before the first record is sent, and end after the last.
	begin(ctx context.Context) error
	end(ctx context.Context)
	// mayGoOn is asked before each batch, and markSent is told of those records of it that the broker has confirmed.
	mayGoOn(ctx context.Context) error
	markSent(ctx context.Context, sent []candidate) error
}

// recordReplay is one run from a topic or a file.
type recordReplay struct {
	Replay
	*ReplayReport
	*cluster
	// from is the dead-letter topic, or empty for a file.
	from string
	// failedIn holds, for each target, the groups that its records failed in. "" stands for an unknown one.
	failedIn map[string][]string
	// partitions holds each topic's number of partitions, as the plan saw it.
	partitions map[string]int
	loads      map[partition]load
	packing    *packing
}

// lastRetentionVersion is the last version of OffsetCommit that says how long the broker is to keep the commit.
const lastRetentionVersion = 4

func (r Replay) openRecords(ctx context.Context, cfg config.Kafka, from string) (*recordReplay, error) {
	// Every group that reads a target is named, whatever the filters say.
	pack := &packing{}
	c, err := openCluster(cfg.WithGroups(pattern.Filter{Noise: cfg.Groups.Noise}), lastRetentionVersion, producerOptions(pack)...)
	if err != nil {
		return nil, err
	}
	if err := c.look(ctx, from); err != nil {
		c.close()
		return nil, err
	}
	run := &recordReplay{Replay: r, ReplayReport: newReplayReport(), cluster: c, from: from, failedIn: map[string][]string{}, partitions: map[string]int{}, packing: pack}
	for _, topic := range c.snap.Topics {
		run.partitions[topic.Name] = len(topic.Logs)
	}
	return run, nil
}

// judge decides what is to become of a record. earlier is how many before it are to be sent.
func (r *recordReplay) judge(c candidate, earlier int64) Kind {
	kind := Kind{Exception: c.Class, Source: c.Source, Outcome: r.selects(c.Letter)}
	if kind.Outcome != Send {
		return kind
	}
	kind.Target = cmp.Or(c.Source, r.To)
	switch {
	case c.excluded != "":
		kind.Outcome, kind.Reason = c.excluded, c.reason
	case kind.Target == "":
		kind.Outcome = UnknownOrigin
	case r.partitions[kind.Target] == 0:
		kind.Outcome = TargetGone
	case kind.Target == r.from:
		kind.Outcome, kind.Reason = Refused, "its origin is this dead-letter topic itself"
	case r.Limit > 0 && earlier >= r.Limit:
		kind.Outcome = OverLimit
	}
	return kind
}

// survey counts what would be sent.
func (r *recordReplay) survey(ctx context.Context, source recordSource) error {
	r.Tally = newTally()
	clear(r.failedIn)
	r.loads = map[partition]load{}
	err := source.each(ctx, func(c candidate) error {
		r.Progress("Reading", r.Examined, 0)
		kind := r.judge(c, r.ToSend)
		r.add(kind)
		if kind.Outcome == Send {
			to := partition{kind.Target, r.partitionFor(c, kind.Target)}
			r.loads[to] = load{r.loads[to].records + 1, r.loads[to].bytes + int64(c.record.Size())}
		}
		// Two groups are enough to know that each will read the other's records again.
		if groups := r.failedIn[kind.Target]; kind.Outcome == Send && len(groups) < 2 && !slices.Contains(groups, c.group) {
			r.failedIn[kind.Target] = append(groups, c.group)
		}
		return nil
	})
	r.Progress("", 0, 0)
	return err
}

// plan says what the survey has found, and who would be affected.
func (r *recordReplay) plan(ctx context.Context) error {
	r.write(r.Options, anyOutcome)
	r.say("%s of %s will be sent back, at up to %d a second.", phrase.Count(r.ToSend, "record"), humanize.Comma(r.Examined), r.Rate)
	r.warnOfUnusedTarget(r.To, &r.Notices)
	return r.inspectTargets(ctx)
}

// finish carries the plan out, unless this is a dry run.
func (r *recordReplay) finish(ctx context.Context, source recordSource) error {
	if ok, err := r.proceed(r.Options); !ok {
		return err
	}
	stuckBefore := r.Stuck
	if r.ToSend > 0 {
		if err := source.begin(ctx); err != nil {
			return fmt.Errorf("nothing was sent: %w", err)
		}
		defer source.end(ctx)
	}
	r.Executed = true
	err := r.sendAll(ctx, source)
	if r.Stuck > stuckBefore {
		r.write(r.Options, Outcome.stuck)
	}
	r.say("Sent %s back.", phrase.Count(r.Sent, "record"))
	if errors.Is(err, errSourceShrank) {
		return fmt.Errorf("%s could not be sent: %w", phrase.Count(r.ToSend, "record"), err)
	}
	if err != nil {
		return fmt.Errorf("%w\nThis run removed no record, and has left %d unsent", err, r.ToSend)
	}
	if r.Unreadable > 0 {
		err = fmt.Errorf("%s could not be read", phrase.Count(r.Unreadable, "record"))
	}
	return errors.Join(err, r.stuckError("record"))
}

// partitionFor returns the partition that a record failed in, if its target has that.
func (r *recordReplay) partitionFor(c candidate, target string) int32 {
	if c.Source == "" || c.partition < 0 || int(c.partition) >= r.partitions[target] {
		return unknownPartition
	}
	return c.partition
}

// outgoing builds the record to send. Its timestamp is the time of the replay: with the old one, retention might delete it unread.
func (r *recordReplay) outgoing(c candidate, target string) *kgo.Record {
	record := &kgo.Record{Topic: target, Partition: c.partition, Key: c.record.Key, Value: c.record.Value}
	replays := ""
	for _, h := range c.record.Headers {
		if h.Name == ReplaysHeader {
			replays = string(h.Value)
			continue
		}
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: h.Name, Value: h.Value})
	}
	record.Headers = append(record.Headers, kgo.RecordHeader{Key: ReplaysHeader, Value: strconv.AppendInt(nil, nextCount(replays), 10)})
	if n := r.partitions[target]; r.partitionFor(c, target) == unknownPartition {
		record.Partition = int32(kgo.StickyKeyPartitioner(nil).ForTopic(target).Partition(record, n)) // as Java's producer hashes keys
	}
	return record
}
