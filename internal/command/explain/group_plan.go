package explain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/command/savefile"
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// WayPast moves one partition's commit to just after a bad record.
type WayPast struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	// Skipped counts all records that the group would never get, the bad one included.
	// Of those, Good look like the earlier ones, and Unreadable lie in damaged batches and cannot be saved.
	Skipped    int64 `json:"records_skipped"`
	Good       int64 `json:"good_records_skipped"`
	Unreadable int64 `json:"unreadable_records_skipped"`
	// Skip is poisonwatch's own command, and Reset does the same with Kafka's tool, if that can. Both are dry runs.
	Skip  string `json:"skip_command"`
	Reset string `json:"reset_command,omitempty"`

	odd int64 // the bad records before the last one
}

// plan finds the way past the record that the user has named, or else past each culprit for which the advice is a skip.
func (a *GroupAnswer) plan(ctx context.Context, reader GroupReader) error {
	q := a.question
	if slices.ContainsFunc(a.Partitions, func(p *PartitionAnswer) bool { return p.hasStrongCulprit() || p.place.outsideLog() || q.Offset != Any }) {
		a.notes, a.notesErr = reader.CommitNotes(ctx, a.Group)
		a.notes.NeverHasMembers = a.notes.NeverHasMembers && q.Sink == nil
	}
	for _, p := range a.Partitions {
		bad := q.Offset
		switch advice, _ := a.standstill(p).Advise(); {
		case bad != Any, a.standstill(p).SinkNeedsRestart():
		// A group without members may be Flink, or a plain assign() that goes on from its commit. The broker shows no difference.
		case advice == findings.Skip, advice == findings.MendConsumer && !p.culprits[0].Reason.RecordIsValid():
			bad = max(p.culprits[0].Offset, p.culprits[0].LastOffset)
		case advice == findings.Restart: // which drops the record, so it may be saved first
			bad = p.culprits[0].Offset
		}
		var err error
		switch {
		case bad == Any || p.unread || a.isShareGroup() && q.Save == nil:
		case p.lastRead != nil && bad == *p.lastRead:
			_, err = a.walk(ctx, reader, p, bad, bad) // the commit is past it already, so it is only saved
		case bad < p.place.from() || bad >= p.place.log.Stable:
			err = fmt.Errorf("no record waits at offset %d: the group's next offset is %d, and the log ends at %d", bad, p.place.from(), p.place.log.Stable)
		default:
			err = a.addWayPast(ctx, reader, p, bad)
		}
		if err != nil {
			a.WaysPast = a.WaysPast[:0]
			return err
		}
	}
	a.warn()
	if q.Save == nil {
		return nil
	}
	if q.Save.Records() == 0 {
		return errors.New("nothing was saved, because there is no record to skip: name one with --topic, --partition and --offset")
	}
	if err := q.Save.Keep(); err != nil {
		a.WaysPast = a.WaysPast[:0]
		return fmt.Errorf("cannot save, so do not skip yet: %w", err)
	}
	a.Saved = q.Save.Records()
	return nil
}

func (a *GroupAnswer) addWayPast(ctx context.Context, reader GroupReader, p *PartitionAnswer, bad int64) error {
	way, err := a.walk(ctx, reader, p, p.place.from(), bad)
	if err != nil || a.isShareGroup() {
		return err
	}
	way.Skip = phrase.ShellCommand(findings.SkipCommand(a.question.Flags, a.Group, p.Topic, p.Partition, way.Offset))
	if a.group.Type != snapshot.StreamsGroup || p.place.Committed { // Kafka's tool for Streams knows a topic only by its commits
		way.Reset = a.resetCommand(p, "--to-offset", strconv.FormatInt(way.Offset+1, 10))
	}
	a.WaysPast = append(a.WaysPast, way)
	return nil
}

// walk counts the records from one offset through the bad one, and saves them if the user has asked for that.
func (a *GroupAnswer) walk(ctx context.Context, reader GroupReader, p *PartitionAnswer, from, bad int64) (WayPast, error) {
	way, save := WayPast{Topic: p.Topic, Partition: p.Partition, Offset: bad}, a.question.Save
	var found bool
	var saveErr error
	sorter := savefile.Sorter{File: save, Topic: p.Topic, Partition: p.Partition, Skipped: bad}
	fetch := snapshot.Fetch{Topic: p.Topic, Partition: p.Partition, From: from, Until: bad + 1}
	if save != nil && from < bad {
		fetch.From = max(p.place.log.Start, from-savefile.LookBack)
		reader.Scan(ctx, snapshot.Fetch{Topic: p.Topic, Partition: p.Partition, From: bad, Until: bad + 1}, sorter.Aim) // the scan below names a failure
	}
	end := reader.Scan(ctx, fetch, func(record snapshot.Scanned) bool {
		if record.LastOffset < from {
			sorter.Learn(record)
			return true
		}
		record.Offset = max(record.Offset, from) // a damaged batch may begin before the commit
		found = record.LastOffset >= bad
		a.question.Progress("Counting what a skip would pass", record.Offset-from, bad-from+1)
		if record.Aborted && !found {
			return true
		}
		if record.Damage != snapshot.OverLimit {
			way.Offset = max(way.Offset, record.LastOffset) // a commit inside a damaged batch would meet the damage again
		}
		way.count(record, found, p)
		if save != nil && record.Damage == snapshot.Intact {
			saveErr = sorter.Add(record.Record)
		}
		return saveErr == nil
	})
	if save != nil && saveErr == nil {
		saveErr = sorter.Flush()
	}
	switch {
	case saveErr != nil:
		return way, fmt.Errorf("cannot save, so do not skip yet: %w", saveErr)
	case end.Problem != nil:
		return way, readError{*end.Problem}
	case !found:
		return way, fmt.Errorf("no record waits at offset %d: it is a transaction's marker, or compaction has removed it", bad)
	}
	return way, nil
}

func (w *WayPast) count(record snapshot.Scanned, isBad bool, p *PartitionAnswer) {
	records := min(record.LastOffset, w.Offset) - record.Offset + 1
	w.Skipped += records
	switch evidence := p.evidenceAt(record.Offset); {
	case record.Damage != snapshot.Intact:
		w.Unreadable += records
	case isBad:
	case evidence.IsStrong() && !evidence.Reason.RecordIsValid():
		w.odd++
	default:
		w.Good++
	}
}

// resetCommand always names the partition: a topic alone would move every partition.
func (a *GroupAnswer) resetCommand(p *PartitionAnswer, to ...string) string {
	tool, topicFlag := "kafka-consumer-groups.sh", "--topic"
	switch a.group.Type {
	case snapshot.StreamsGroup:
		tool, topicFlag = "kafka-streams-groups.sh", "--input-topic"
	case snapshot.ShareGroup:
		tool = "kafka-share-groups.sh"
	}
	return phrase.ShellCommand(slices.Concat([]string{
		tool, "--bootstrap-server", strings.Join(a.question.Brokers, ","), "--group", a.Group, "--reset-offsets", topicFlag, fmt.Sprintf("%s:%d", p.Topic, p.Partition),
	}, to, []string{"--dry-run"}))
}

// warn names the cases in which moving a commit does not do what it seems to.
func (a *GroupAnswer) warn() {
	moved := slices.DeleteFunc(slices.Clone(a.Partitions), func(p *PartitionAnswer) bool {
		return !p.place.outsideLog() && !slices.ContainsFunc(a.WaysPast, func(w WayPast) bool { return w.Topic == p.Topic && w.Partition == p.Partition })
	})
	if len(moved) == 0 {
		return
	}
	add := func(format string, args ...any) { a.Warnings = append(a.Warnings, fmt.Sprintf(format, args...)) }
	notes, err := a.notes, a.notesErr
	if err != nil {
		add("Could not check whether the commits have metadata, which a reset erases: %v.", err)
	}
	if notes.NeverHasMembers {
		add("This group never has members: its consumer assigns partitions to itself, so Kafka accepts a reset while it runs, and the consumer then overwrites it. " +
			"Stop the consumer first. One that restores its own checkpoint, as Flink does, ignores the commit, and a reset changes nothing.")
	}
	for _, p := range moved {
		if size := notes.MetadataBytes[p.Topic][p.Partition]; size > 0 {
			add("The commit in topic %q, partition %d has %s of metadata, which a reset erases. If the consumer notes finished records there, "+
				"as Parallel Consumer does, they will be processed again.", p.Topic, p.Partition, phrase.Count(size, "byte"))
		}
		if p.place.outsideLog() {
			add("The commit in topic %q, partition %d lies outside the log, so the consumer does not go on from it: "+
				"its auto.offset.reset decides, and `latest` passes over every record that waits.", p.Topic, p.Partition)
		}
	}
}
