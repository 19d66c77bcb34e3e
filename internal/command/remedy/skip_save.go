package remedy

import (
	"context"
	"fmt"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/command/savefile"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// lookAhead is how many offsets after the skipped record it is compared with, if the log has none before the commit.
const lookAhead = 100

// save writes every record that the group will pass, and counts those that it cannot.
func (s *skipping) save(ctx context.Context) error {
	from := max(s.found.offset, s.log.Start)
	whole := snapshot.Fetch{Topic: s.Topic, Partition: s.Partition, From: max(s.log.Start, from-savefile.LookBack), Until: s.Offset + 1}
	if whole.From == from {
		whole.Until = min(whole.Until+lookAhead, s.log.Stable)
	}
	s.sorter = &savefile.Sorter{File: s.file, Topic: s.Topic, Partition: s.Partition, Skipped: s.Offset}
	if s.Offset > from {
		s.reader.Scan(ctx, snapshot.Fetch{Topic: s.Topic, Partition: s.Partition, From: s.Offset, Until: s.Offset + 1}, s.sorter.Aim) // the scan below names a failure
	}
	search := culprit.NewSearch(s.Topic, s.Partition, nil)
	search.Name(s.Offset)
	reached := false
	err := s.scan(ctx, whole, func(record snapshot.Scanned) error {
		s.Progress("Reading", record.Offset-whole.From, whole.Until-whole.From)
		if record.LastOffset < from {
			s.sorter.Learn(record)
			search.Learn(record)
			return nil
		}
		if search.Examine(record); record.Offset > s.Offset {
			return nil
		}
		reached = record.LastOffset >= s.Offset
		return s.pass(record, from)
	})
	s.Progress("", 0, 0)
	if err == nil && !reached {
		err = fmt.Errorf("offset %d holds no record. It is a transaction's marker, or compaction has removed it; "+
			"poisonwatch explain names the record that the group waits on", s.Offset)
	}
	if err == nil {
		err = s.sorter.Flush()
	}
	if err == nil {
		err = s.file.Finish()
	}
	if err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	s.report.Saved, s.report.Good = int64(s.file.Records()), s.sorter.Good
	s.report.Odd = append(s.report.Odd, slices.Concat(s.sorter.Broken, s.sorter.Unusual)...)
	slices.Sort(s.report.Odd)
	s.warnOfAnOrdinaryRecord(search.Culprits())
	return nil
}

// pass takes a record that the group will not get.
func (s *skipping) pass(record snapshot.Scanned, from int64) error {
	switch {
	case record.Damage != snapshot.Intact:
		s.countUnsaved(max(record.Offset, from), record.LastOffset, record.Damage)
		return nil
	case record.Aborted && record.Offset < s.Offset:
		s.report.Aborted++
		return nil
	case record.Aborted:
		s.report.warn("the record at offset %d was aborted, so only a consumer with isolation.level=read_uncommitted gets it.", s.Offset)
	}
	s.savedTarget = record.Offset == s.Offset
	return s.sorter.Add(record.Record)
}

// warnOfAnOrdinaryRecord is for the user who has the offset of one partition and the number of another.
func (s *skipping) warnOfAnOrdinaryRecord(culprits []culprit.Evidence) {
	if !s.savedTarget || slices.ContainsFunc(culprits, func(e culprit.Evidence) bool { return e.Holds(s.Offset) }) {
		return
	}
	other := ""
	if len(culprits) > 0 && culprits[0].IsStrong() {
		other = fmt.Sprintf(" The one at offset %d does.", culprits[0].Offset)
	}
	s.report.warn("the record at offset %d does not stand out from the others of partition %d.%s "+
		"Unless the consumer's log blames it, check --partition and --offset: poisonwatch explain --group names the culprit.", s.Offset, s.Partition, other)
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
