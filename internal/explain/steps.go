package explain

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/report"
)

// skip is a move of one partition's commit to just past a bad record.
type skip struct {
	topic     string
	partition int32
	bad       int64
	reason    string
	records   int    // the bad one included
	others    string // the offsets of the others
	odd       int    // how many of the others differ too
}

func (e *Explanation) planSkip(w window, bad int, reason string, odd int) error {
	s := skip{topic: w.Topic, partition: w.Partition, bad: w.Waiting[bad].Offset, reason: reason, records: bad + 1, odd: odd}
	if bad > 0 {
		s.others = offsets(w.Waiting[:bad])
	}
	if e.Save != nil {
		if err := e.Save.add(w.Topic, w.Partition, w.Waiting[:bad+1]); err != nil {
			return fmt.Errorf("cannot save, so do not skip yet: %w", err)
		}
	}
	e.skips = append(e.skips, s)
	return nil
}

// steps ends the explanation with the way past each bad record, if there is one.
func (e *Explanation) steps() error {
	if len(e.skips) == 0 {
		if e.Save != nil {
			return errors.New("nothing was saved, because there is no record to skip")
		}
		return nil
	}
	e.say("")
	e.say("Steps to get past it. poisonwatch never runs them.")
	e.say("")
	if e.Save != nil {
		e.say("  1. Saved %s, all that step 3 skips, to %s.", report.Count(e.Save.records, "record"), e.Save.file.Name())
	} else {
		e.say("  1. Save every record that step 3 skips:")
		for _, s := range e.skips {
			e.say("       %s", e.again(s.topic, s.partition, s.bad, fmt.Sprintf("--save=%s-%d-%d.jsonl", s.topic, s.partition, s.bad)))
		}
	}
	e.say("  2. Stop the consumers, all of them: Kafka refuses to reset a group that has members.")
	e.say("  3. Preview the reset. On a secured cluster, add --command-config and your client properties.")
	for _, s := range e.skips {
		e.reset(s)
	}
	e.say("  4. If the preview is right, run it with --execute in place of --dry-run, and start the consumers.")
	return nil
}

// reset always names the partition: a topic alone would move every partition to the offset.
func (e *Explanation) reset(s skip) {
	e.say("       %s", report.ShellCommand([]string{
		"kafka-consumer-groups", "--bootstrap-server", strings.Join(e.Brokers, ","), "--group", e.Group, "--reset-offsets",
		"--topic", fmt.Sprintf("%s:%d", s.topic, s.partition), "--to-offset", strconv.FormatInt(s.bad+1, 10), "--dry-run",
	}))
	if s.records == 1 {
		e.say("     This skips 1 record, at offset %d.", s.bad)
		return
	}
	between := report.Count(s.records-1-s.odd, "good record")
	if s.odd > 0 {
		between += " and " + report.Count(s.odd, "odd one")
	}
	e.say("     This skips %s. Warning: that includes %s (%s) between the commit and the bad one.", report.Count(s.records, "record"), between, s.others)
	e.say("     The consumer may not have processed what lies there: check, and replay what is good from the saved file if not.")
}
