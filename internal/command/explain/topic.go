package explain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// TopicReader reads the records of a topic. kafka.Reader is one.
type TopicReader interface {
	Scan(context.Context, snapshot.Fetch, func(snapshot.Scanned) bool) snapshot.ScanEnd
	ScanOnce(context.Context, snapshot.Fetch, func(snapshot.Scanned) bool) snapshot.ScanEnd
	OffsetsSince(ctx context.Context, topic string, since time.Time) map[int32]int64
}

// TopicQuestion asks about a topic, whoever reads it.
type TopicQuestion struct {
	Topic string
	// Partition may be Any.
	Partition int32
	// Since is zero for all that the topic holds.
	Since   time.Time
	Budget  Budget
	Brokers []string
	Replay  ReplayLine
}

// TopicAnswer sorts a topic's dead letters, and points out its open transactions. Its JSON holds no payload.
type TopicAnswer struct {
	Topic      string `json:"topic"`
	Partitions int    `json:"partitions"`
	Flood
	// Culprits are the few broken records among dead letters that otherwise look good.
	Culprits         []flood.Suspect   `json:"culprits"`
	OpenTransactions []OpenTransaction `json:"open_transactions"`

	allCulprits int
	newest      newestRecords
}

// OpenTransaction holds back a partition's records from Offset on.
type OpenTransaction struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
	// Command names its producer.
	Command string `json:"command"`
}

// Answer reads the topic. If only some partitions cannot be read, it returns both an answer and an error.
func (q TopicQuestion) Answer(ctx context.Context, snap *snapshot.Kafka, reader TopicReader) (*TopicAnswer, error) {
	topic, err := q.find(snap)
	if err != nil {
		return nil, err
	}
	answer := &TopicAnswer{Topic: q.Topic, Partitions: len(topic.Logs), OpenTransactions: []OpenTransaction{}}
	var firstSince map[int32]int64
	if !q.Since.IsZero() {
		firstSince = reader.OffsetsSince(ctx, q.Topic, q.Since)
	}
	var whole, incident []snapshot.Fetch
	unread := map[int32]snapshot.Problem{}
	for i, log := range topic.Logs {
		part := snapshot.Fetch{Topic: q.Topic, Partition: int32(i), From: log.Start, Until: log.Stable}
		switch {
		case q.Partition != Any && part.Partition != q.Partition:
			continue
		case !log.Read:
			unread[part.Partition] = snapshot.Problem{Cause: "its offsets are unknown"}
			continue
		case log.Stable < log.End:
			answer.OpenTransactions = append(answer.OpenTransactions, openTransactionIn(q.Brokers, q.Topic, part.Partition, log))
		}
		whole = append(whole, part)
		part.From = min(max(part.From, firstSince[part.Partition]), part.Until)
		incident = append(incident, part)
	}

	answer.newest = readNewest(ctx, reader, whole)
	if len(answer.newest.records) > 0 && !answer.newest.areDeadLetters() {
		q.Budget.Bytes /= 16 // it may be a busy topic of ordinary records, asked about for its open transaction
	}
	survey := newSurvey(q.Topic, incident, q.Since)
	maps.Copy(survey.problems, unread)
	survey.run(ctx, reader, q.Budget)
	if ctx.Err() != nil {
		return nil, errors.New("interrupted")
	}
	answer.Flood = survey.result(q.Budget, q.Replay)
	answer.Culprits, answer.allCulprits = survey.suspects.Found()
	if !q.Since.IsZero() && (survey.sourceTimes || answer.newest.haveSourceTimes()) {
		answer.Warnings = append(answer.Warnings, flood.SourceTimeWarning)
	}
	return answer, unreadError(survey.problems)
}

// unreadError names each cause once, with its first partition.
func unreadError(problems map[int32]snapshot.Problem) error {
	var errs []error
	said := map[string]bool{}
	for _, partition := range slices.Sorted(maps.Keys(problems)) {
		problem := problems[partition]
		if why := strings.TrimSuffix(problem.Cause+". Fix: "+problem.Fix, ". Fix: "); !said[why] {
			said[why] = true
			errs = append(errs, fmt.Errorf("partition %d could not be read: %s", partition, phrase.Printable(why)))
		}
	}
	if more := len(problems) - len(errs); more > 0 {
		errs = append(errs, fmt.Errorf("nor could %s", phrase.Count(more, "other partition")))
	}
	return errors.Join(errs...)
}

func (q TopicQuestion) find(snap *snapshot.Kafka) (*snapshot.Topic, error) {
	switch topic := snap.Topic(q.Topic); {
	case topic == nil:
		return nil, errors.Join(phrase.NotFound("topic", q.Topic, topicNames(snap)), errors.New("a topic is also hidden from a user who lacks Describe on it"))
	case len(topic.Logs) == 0:
		return nil, fmt.Errorf("topic %q could not be read", q.Topic)
	case int(q.Partition) >= len(topic.Logs):
		return nil, fmt.Errorf("topic %q has no partition %d: it has %s", q.Topic, q.Partition, phrase.Count(len(topic.Logs), "partition"))
	default:
		return topic, nil
	}
}

func openTransactionIn(brokers []string, topic string, partition int32, log snapshot.Log) OpenTransaction {
	return OpenTransaction{Partition: partition, Offset: log.Stable, Command: phrase.ShellCommand([]string{
		"kafka-transactions.sh", "--bootstrap-server", strings.Join(brokers, ","), "describe-producers", "--topic", topic, "--partition", strconv.Itoa(int(partition)),
	})}
}

func (o OpenTransaction) write(w phrase.Lines) {
	w.Say("An open transaction holds back all from offset %d of partition %d. If it stays open, this names its producer:", o.Offset, o.Partition)
	w.Say("  %s", o.Command)
}

// Write prints the answer for a person.
func (a *TopicAnswer) Write(out io.Writer, showPayload bool) {
	w := phrase.Lines{Out: out}
	w.Say("Topic %q has %s.", a.Topic, phrase.Count(a.Partitions, "partition"))
	for _, open := range a.OpenTransactions {
		open.write(w)
	}
	a.newest.write(w, showPayload)
	w.Say("")
	if len(a.Groups) == 1 && a.Groups[0].Exception == "" && a.Groups[0].Source == "" {
		w.Say("%s None has a framework's dead-letter headers.", a.Coverage)
		w.Say("Add --group to see what a consumer group waits on. If these are dead letters, replay --to sends them to a topic that you name.")
		a.writeCulprits(w)
		return
	}
	a.writeGroups(w)
	a.writeCulprits(w)
	a.writeAdvice(w)
}

func (a *TopicAnswer) writeCulprits(w phrase.Lines) {
	if a.allCulprits == 0 {
		return
	}
	w.Say("")
	w.Say("Few of them are broken: %s. The others look good, and may have failed only because they were in the same batch.", phrase.Count(a.allCulprits, "record"))
	for _, c := range a.Culprits {
		doubt := ""
		if !c.IsStrong() {
			doubt = " Several records are like that, so it may be innocent."
		}
		w.Say("  Topic %q, partition %d, offset %d: %s.%s", c.Topic, c.Partition, c.Offset, c.Detail, doubt)
	}
	w.Say("A replay sends the broken ones too, so first make the consumer set them aside one by one.")
}
