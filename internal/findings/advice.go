package findings

import (
	"fmt"
	"hash/crc32"
	"regexp"

	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/connect"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Advice is the kind of cure for a Kafka consumer that stands still.
type Advice string

// The cures.
const (
	Skip         Advice = "skip"          // move the commit past a few bad records
	MendConsumer Advice = "mend_consumer" // the record is valid, or the consumer would ignore a skip
	RollBack     Advice = "roll_back"     // a producer's release has broken many records
	Restart      Advice = "restart"       // the consumer would not meet the record again, or has only stopped
	Reset        Advice = "reset"         // the commit lies outside the log
	ReadLog      Advice = "read_log"      // no record is known to be at fault
)

func (a Advice) isAboutRecord() bool { return a == Skip || a == MendConsumer || a == RollBack }

// UsualBatch is how many records past its commit a consumer can have read, if nothing else is known of it: Kafka's max.poll.records.
const UsualBatch = 500

// Standstill is what the exporter, or explain, knows of a consumer that does not move in a partition.
type Standstill struct {
	// Culprit is the best evidence against a record, or nil. Reached is set if the consumer can have met that record.
	Culprit *culprit.Evidence
	Reached bool

	OutsideLog bool
	// Stopped is set if the group has no consumer, and nothing shows that it died.
	Stopped    bool
	ShareGroup bool
	// KeepsOwnPlace is set for a consumer that commits without joining its group, as Flink does.
	KeepsOwnPlace bool
	// Sink is the failed connector that reads with the group, or nil.
	Sink *connect.Connector
}

// SinkNeedsRestart reports whether a connector has failed, and no record that one of its tasks has reached is the cause.
func (s Standstill) SinkNeedsRestart() bool {
	return s.Sink != nil && (len(s.Sink.Tasks) == 0 || s.Sink.Exception.BlamesDependency || !s.Culprit.IsStrong() || !s.Reached)
}

// mends says how to make a consumer take a record that is valid.
var mends = map[culprit.Reason]string{
	culprit.NewField:  "let it ignore the fields that it does not know",
	culprit.NewValue:  "teach it the new value or type of event, or let it pass over those that it does not know",
	culprit.NewSchema: "build it with the new schema",
	culprit.NewCodec:  "add the codec to it, or set the producer's compression back",
	culprit.Size:      "raise its limits on a record's size, and its memory",
	culprit.Aborted:   "set isolation.level=read_committed, so that it never gets an aborted record",
}

// Advise is the one place that says what to do about a standstill: the kind of cure, and that in words.
// It goes no further than the evidence. Only a few bad records that the consumer has reached get a skip.
func (s Standstill) Advise() (Advice, string) {
	const thenRestart = " Then restart what has failed, which Connect never does by itself."
	switch e := s.Culprit; {
	case s.SinkNeedsRestart() && s.Sink.Exception.BlamesDependency:
		return Restart, "Mend what the connector calls. Skip no record." + thenRestart
	case s.SinkNeedsRestart():
		return Restart, "Read the exception's message in the worker's log, and mend its cause." + thenRestart
	case s.OutsideLog:
		return Reset, "No record is at fault. Stop the consumers and reset the commit to an offset inside the log, or give them an auto.offset.reset other than none."
	case s.Stopped:
		return Restart, "Start the consumer, or delete the group if it is retired. If nobody stopped it, its last log lines say why it ended."
	case e != nil && !e.IsStrong():
		return ReadLog, "Read the consumer's log: it tells whether the unusual record is at fault, or something that the consumer calls. Do not skip a record unless the log blames it."
	case !e.IsStrong() || !s.Reached:
		return ReadLog, "No record is known to be at fault. Read the consumer's log, and check what it calls. Do not skip a record unless the log blames it."
	case e.Reason.RecordIsValid():
		return MendConsumer, "The record is valid but new to the consumer, so a skip would lose good data. Mend the consumer: " + mends[e.Reason] + "."
	case e.IsRelease():
		return RollBack, "Many records have the same fault, so a skip is not the cure. Roll the producer back, or mend the consumer so that it reads them."
	case e.Behind < 0:
		return Restart, "The consumer committed past the record before it had handled it. A restart gets past it, and drops that 1 record: save it first with explain --save."
	case s.ShareGroup:
		return Restart, "Restart the consumers. A share group needs no reset: the broker drops the record once it has used up its deliveries."
	case s.KeepsOwnPlace:
		return MendConsumer, "A consumer that restores its own checkpoint, as Flink and Spark do, ignores a skip. Mend the consumer so that it passes over the record, or start it without its checkpoint from the offset after it."
	default:
		return Skip, "A restart does not get past the record. Skip it, after a dry run that says how many records that would save and pass."
	}
}

// SkipCommand is the dry run that moves a group's commit past an offset. flags are the arguments that reach the cluster.
func SkipCommand(flags []string, group, topic string, partition int32, through int64) []string {
	record := Subject{Group: group, Topic: topic, Partition: &partition}.arguments()
	return phrase.Command("skip", flags, append(record, fmt.Sprintf("--offset=%d", through), "--save="+SaveName(group, topic, partition, through))...)
}

// SkipQueueCommand is the dry run that parks a queue's first message. flags are the arguments that reach the cluster.
func SkipQueueCommand(flags []string, queue snapshot.QueueID) []string {
	return phrase.Command("skip", flags, "--vhost="+queue.VHost, "--queue="+queue.Name)
}

var unfitForFileName = regexp.MustCompile(`[^\w.-]|^[.-]`)

// SaveName is the name for a file of records that a group is about to pass. No two groups or incidents share one.
func SaveName(group, topic string, partition int32, offset int64) string {
	const longestPart = 100 // a file's name has at most 255 bytes
	safe := func(name string) string {
		if plain := unfitForFileName.ReplaceAllString(name, "_"); plain != name || len(name) > longestPart {
			return fmt.Sprintf("%.*s_%08x", longestPart, plain, crc32.ChecksumIEEE([]byte(name)))
		}
		return name
	}
	return fmt.Sprintf("%s-%s-%d-%d.jsonl", safe(group), safe(topic), partition, offset)
}
