package remedy

import (
	"context"
	"fmt"

	"github.com/poisonwatch/poisonwatch/internal/command/savefile"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// held is as many records as the culprit search compares at once.
type held struct {
	records []snapshot.Record
	bytes   int
}

func (h *held) add(r snapshot.Record) {
	h.records, h.bytes = append(h.records, r), h.bytes+r.Size()
}

func (h *held) isFull() bool {
	return len(h.records) >= culprit.MaxEarlier || h.bytes > culprit.MaxEarlierBytes
}

func (h *held) dropOldest() { h.records, h.bytes = h.records[1:], h.bytes-h.records[0].Size() }

// save writes every record that the group will pass, and counts those that it cannot.
func (s *skipping) save(ctx context.Context, file *savefile.Writer) error {
	from := max(s.found.offset, s.log.Start)
	// The records before the commit show what a good one looks like.
	whole := snapshot.Fetch{Topic: s.Topic, Partition: s.Partition, From: max(s.log.Start, from-culprit.MaxEarlier), Until: s.Offset + 1}
	var earlier, passed held
	reached := false
	err := s.scan(ctx, whole, func(record snapshot.Scanned) (err error) {
		s.Progress("Reading", record.Offset-whole.From, whole.Until-whole.From)
		reached = record.LastOffset >= s.Offset
		switch {
		case record.LastOffset < from && (record.Aborted || record.Damage != snapshot.Intact || record.Size() > culprit.MaxEarlierBytes):
		case record.LastOffset < from:
			for earlier.isFull() {
				earlier.dropOldest()
			}
			earlier.add(record.Detached())
		case record.Damage != snapshot.Intact:
			s.countUnsaved(max(record.Offset, from), record.LastOffset, record.Damage)
		case record.Aborted && !reached:
			s.report.Aborted++
		default:
			if passed.isFull() {
				err = s.write(file, earlier.records, passed.records, false)
				passed = held{}
			}
			passed.add(record.Record)
			if s.savedTarget = reached; record.Aborted {
				s.report.warn("the record at offset %d was aborted, so only a consumer with isolation.level=read_uncommitted gets it.", s.Offset)
			}
		}
		return err
	})
	s.Progress("", 0, 0)
	if err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	if !reached {
		return fmt.Errorf("nothing was changed: offset %d holds no record. It is a transaction's marker, or compaction has removed it; "+
			"poisonwatch explain names the record that the group waits on", s.Offset)
	}
	if err := s.write(file, earlier.records, passed.records, !s.savedTarget); err != nil {
		return err
	}
	return file.Finish()
}

// write adds records to the file, and counts those that look good.
func (s *skipping) write(file *savefile.Writer, earlier, records []snapshot.Record, lastIsBystander bool) error {
	odd := map[int64]bool{}
	for _, evidence := range culprit.Broken(earlier, records) {
		odd[evidence.Offset] = true
	}
	for i, record := range records {
		switch {
		case record.Offset == s.Offset:
		case odd[record.Offset]:
			s.report.Odd = append(s.report.Odd, record.Offset)
		default:
			s.report.Good++
		}
		s.report.Saved++
		err := file.Add(savefile.Record{Record: record, Topic: s.Topic, Partition: s.Partition, Bystander: lastIsBystander && i == len(records)-1})
		if err != nil {
			return err
		}
	}
	return nil
}

// countUnsaved notes a batch that cannot be read.
func (s *skipping) countUnsaved(first, last int64, damage snapshot.Damage) {
	why := "that is too large to read"
	if damage == snapshot.OverLimit {
		last = min(last, s.Offset)
	} else {
		// A consumer fetches whole batches, so a commit inside this one would meet the same damage again.
		last = min(last, s.log.End-1)
		s.report.NewCommit = max(s.report.NewCommit, last+1)
		if why = "that cannot be decoded"; damage == snapshot.FailedChecksum {
			why = "that fails its checksum"
		}
	}
	s.report.Unsaved += last - first + 1
	s.report.harm("%s cannot be saved, and will be lost to this group: offsets %d to %d lie in a batch %s.", phrase.Count(last-first+1, "record"), first, last, why)
}
