package remedy

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/command/savefile"
	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// fileSource is a file that skip or explain has saved.
// Its records keep all their headers: they never failed, and go back to the very topic that they were read from.
type fileSource struct {
	file     *savefile.File
	sent     *savefile.Sent
	topicIDs map[string]snapshot.TopicID
	// all takes the bad records too, and again those that were sent before.
	all, again bool
}

// FromFile sends saved records back to their partitions. It leaves out the skipped and the broken ones, unless all is set.
// The report is nil if the run failed before there was a plan.
func (r Replay) FromFile(ctx context.Context, cfg config.Kafka, path string, all bool) (*ReplayReport, error) {
	file, err := savefile.Open(path)
	if err != nil {
		return nil, err
	}
	run, err := r.openRecords(ctx, cfg, "")
	if err != nil {
		return nil, err
	}
	defer run.close()
	source := &fileSource{file: file, sent: savefile.SentBeside(path), topicIDs: map[string]snapshot.TopicID{}, all: all, again: r.Again}
	defer source.sent.Close()
	for _, topic := range run.snap.Topics {
		source.topicIDs[topic.Name] = topic.ID
	}
	if err := r.openSent(ctx, source.sent, &run.Notices); err != nil {
		return nil, err
	}
	r.say("Records of %s:", path)
	var repeats int64
	if err = run.survey(ctx, source); err == nil && run.hasOnlyRepeats() {
		repeats, source.again = run.AlreadySent, true
		err = run.survey(ctx, source)
	}
	if err != nil {
		return nil, err
	}
	if err := run.plan(ctx); err != nil {
		return nil, err
	}
	if err := run.askToSendAgain(repeats); err != nil {
		return run.ReplayReport, err
	}
	run.MayRepeat = int64(r.batchSize())
	r.say("%s keeps which records were sent, so a second run leaves them out. If the command is killed, the next run may repeat up to %d.", source.sent.Path, run.MayRepeat)
	return run.ReplayReport, run.finish(ctx, source)
}

func (r Replay) openSent(ctx context.Context, sent *savefile.Sent, notices *Notices) (err error) {
	if r.Execute {
		slow := time.AfterFunc(time.Second, func() { r.say("Waiting for another replay of a file in this folder.") })
		err = sent.Lock(ctx)
		slow.Stop()
	} else {
		err = sent.Read()
	}
	if ctx.Err() != nil {
		return errInterrupted
	}
	if err != nil {
		notices.harm("these records may have been sent before, and a later run cannot tell either (%v). Copy the file to a folder of your own.", err)
	}
	return nil
}

// askToSendAgain takes --force for consent only if nothing else needs it. Otherwise a command that is merely run twice would send twice.
func (r *recordReplay) askToSendAgain(repeats int64) error {
	if repeats == 0 {
		return nil
	}
	words := fmt.Sprintf("an earlier run has already sent the %s, so every group would get them once more.", phrase.Count(repeats, "record"))
	if len(r.NeedsForce) == 0 {
		r.harm("%s", words)
		return nil
	}
	if words += " That needs --again."; r.Execute {
		return errors.New("nothing was changed: " + words)
	}
	r.warn("%s", words)
	return nil
}

func (s *fileSource) each(ctx context.Context, visit func(candidate) error) error {
	return s.file.Each(func(record savefile.Record) error {
		if ctx.Err() != nil {
			return errInterrupted
		}
		id, exists := s.topicIDs[record.Topic]
		c := candidate{
			Letter: flood.Letter{Class: framework.ExceptionClass(record.Headers), Headers: record.Headers, Source: record.Topic, Time: record.Time},
			record: record.Record, partition: record.Partition, receipt: savefile.ReceiptOf(record, id),
		}
		switch {
		case !exists:
			c.excluded = TargetGone // whatever its kind: in a file with no kinds, a mistyped topic makes a line its partition's last
		case record.Kind == savefile.Skipped && !s.all:
			c.excluded = SkippedRecord
		case record.Kind == savefile.Broken && !s.all:
			c.excluded = BrokenRecord
		case s.sent.Has(c.receipt) && !s.again:
			c.excluded = AlreadySent
		}
		return visit(c)
	})
}

func (*fileSource) begin(context.Context) error   { return nil }
func (*fileSource) end(context.Context)           {}
func (*fileSource) mayGoOn(context.Context) error { return nil }

func (s *fileSource) markSent(_ context.Context, sent []candidate) error {
	receipts := make([]savefile.Receipt, len(sent))
	for i, c := range sent {
		receipts[i] = c.receipt
	}
	return s.sent.Add(receipts)
}
