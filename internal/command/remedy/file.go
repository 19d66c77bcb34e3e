package remedy

import (
	"context"
	"fmt"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/command/savefile"
	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/record/framework"
)

// fileSource is a file that skip or explain has saved. Nothing keeps its progress.
// Its records keep all their headers: they never failed, and go back to the very topic that they were read from.
type fileSource struct {
	path string
	// skipped holds the offsets of the records that are left out: each partition's last.
	skipped map[partition]int64
}

// FromFile sends saved records back to their partitions. It leaves out the records that the skip was aimed at, unless all is set.
// The report is nil if the run failed before there was a plan.
func (r Replay) FromFile(ctx context.Context, cfg config.Kafka, path string, all bool) (*ReplayReport, error) {
	source := &fileSource{path: path, skipped: map[partition]int64{}}
	empty := true
	err := savefile.Read(path, func(record savefile.Record) error {
		empty = false
		place := partition{record.Topic, record.Partition}
		if source.skipped[place] = record.Offset; all || record.Bystander {
			delete(source.skipped, place)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if empty {
		return nil, fmt.Errorf("%s holds no record", path)
	}
	run, err := r.openRecords(ctx, cfg, "")
	if err != nil {
		return nil, err
	}
	defer run.close()
	r.say("Records of %s:", path)
	if err := run.plan(ctx, source); err != nil {
		return nil, err
	}
	run.MayRepeat = run.ToSend
	r.say("Each run sends a file again from its start, also after an interruption.")
	return run.ReplayReport, run.finish(ctx, source)
}

func (s *fileSource) each(ctx context.Context, visit func(candidate) error) error {
	return savefile.Read(s.path, func(record savefile.Record) error {
		if ctx.Err() != nil {
			return errInterrupted
		}
		c := candidate{
			Letter: flood.Letter{Class: framework.ExceptionClass(record.Headers), Source: record.Topic, Time: record.Time},
			record: record.Record, partition: record.Partition,
		}
		if offset, found := s.skipped[partition{record.Topic, record.Partition}]; found && offset == record.Offset {
			c.excluded = SkippedRecord
		}
		return visit(c)
	})
}

func (*fileSource) begin(context.Context) error                 { return nil }
func (*fileSource) end(context.Context)                         {}
func (*fileSource) mayGoOn(context.Context) error               { return nil }
func (*fileSource) markSent(context.Context, []candidate) error { return nil }
