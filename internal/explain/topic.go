package explain

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/deadletter"
	"github.com/poisonwatch/poisonwatch/internal/report"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// How many offsets are read at the end of each partition, and how many records are shown.
const newestRead, newestShown = 100, 5

// WriteTopic describes the end of a topic, whoever reads it: its newest records, the exceptions
// that their headers name if they are dead letters, and its open transactions.
func (e *Explanation) WriteTopic(ctx context.Context, snap *snapshot.Kafka, read ReadRecords) error {
	topic, err := e.loneTopic(snap)
	if err != nil {
		return err
	}
	e.say("Topic %q has %s.", topic.Name, report.Count(len(topic.Logs), "partition"))
	var newest []snapshot.Record
	var newestIn int32
	var unread []error
	formats, exceptions, total := map[string]int{}, map[string]int{}, 0
	for i, log := range topic.Logs {
		partition := int32(i)
		if e.Partition != Any && partition != e.Partition {
			continue
		}
		if !log.Read {
			unread = append(unread, unreadOffsets(topic.Name, partition))
			continue
		}
		if log.Stable < log.End {
			e.openTransaction(topic.Name, partition, log)
		}
		tail := read(ctx, snapshot.Fetch{Topic: topic.Name, Partition: partition, From: max(log.Start, log.Stable-newestRead), Until: log.Stable})
		if tail.Problem != nil {
			return readError{*tail.Problem}
		}
		values := learn(tail.Records, nil).values
		for _, r := range tail.Records {
			formats[values.label(r.Value)]++
			exceptions[deadletter.ExceptionClass(r.Headers)]++
		}
		total += len(tail.Records)
		if n := len(tail.Records); n > 0 && (newest == nil || tail.Records[n-1].Time.After(newest[len(newest)-1].Time)) {
			newest, newestIn = tail.Records, partition
		}
	}
	if total == 0 {
		e.say("No committed record is among the last %d offsets of any partition that was read.", newestRead)
		return errors.Join(unread...)
	}
	e.say("")
	e.say("The newest records are in partition %d.", newestIn)
	e.say("")
	e.printRecords(plainRows(newest, newestShown), learn(newest, nil).values.reading)
	e.say("Of the last %s:", report.Count(total, "record"))
	e.say("  Formats: %s", ranked(formats))
	if delete(exceptions, ""); len(exceptions) > 0 {
		e.say("  Exceptions: %s", ranked(exceptions))
	}
	e.say("")
	if !e.ShowPayload {
		e.say("Add --show-payload to see keys, values and header values, which may hold private data.")
	}
	e.say("Add --group to see what a consumer group waits on.")
	return errors.Join(unread...)
}

func (t Target) loneTopic(snap *snapshot.Kafka) (*snapshot.Topic, error) {
	switch topic := snap.Topic(t.Topic); {
	case topic == nil:
		return nil, errors.Join(NotFound("topic", t.Topic, topicNames(snap)), errors.New("a topic is also hidden from a user who lacks Describe on it"))
	case len(topic.Logs) == 0:
		return nil, fmt.Errorf("topic %q could not be read", t.Topic)
	case int(t.Partition) >= len(topic.Logs):
		return nil, fmt.Errorf("topic %q has no partition %d: it has %s", t.Topic, t.Partition, report.Count(len(topic.Logs), "partition"))
	default:
		return topic, nil
	}
}

func (e *Explanation) openTransaction(topic string, partition int32, log snapshot.Log) {
	e.say("An open transaction holds back all from offset %d of partition %d. If it stays open, this names its producer:", log.Stable, partition)
	e.say("  %s", report.ShellCommand([]string{
		"kafka-transactions", "--bootstrap-server", strings.Join(e.Brokers, ","), "describe-producers", "--topic", topic, "--partition", strconv.Itoa(int(partition)),
	}))
}
