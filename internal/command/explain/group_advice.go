package explain

import (
	"fmt"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
)

// standstill is what a page would rest its advice on in a partition, which may be nil.
func (a *GroupAnswer) standstill(p *PartitionAnswer) findings.Standstill {
	known := findings.Standstill{ShareGroup: a.isShareGroup(), KeepsOwnPlace: a.notes.NeverHasMembers, Sink: a.question.Sink}
	if p != nil {
		known.OutsideLog = p.place.outsideLog()
	}
	if p != nil && len(p.culprits) > 0 {
		known.Culprit, known.Reached = &p.culprits[0], p.culprits[0].Behind < findings.UsualBatch
	}
	return known
}

// writeAdvice never goes further than the evidence: only a bad record, or one that the user names, gets a skip.
func (a *GroupAnswer) writeAdvice(w phrase.Lines) {
	p, e := a.subject()
	named := a.question.Offset
	if a.Saved > 0 {
		w.Say("")
		w.Say("Saved %s to %s.", phrase.Count(a.Saved, "record"), a.question.Save.Path())
	}
	switch advice, words := a.standstill(p).Advise(); {
	case named == Any && a.standstill(p).SinkNeedsRestart():
		w.Say("")
		w.Say("%s", words)
		if restart := findings.RestartCommand(a.question.Sink); restart != nil {
			w.Say("  %s", phrase.ShellCommand(restart))
		}
	case p == nil || p.unread:
	case advice == findings.Restart && e != nil && e.Behind < 0, named != Any && p.lastRead != nil && named == *p.lastRead:
		a.adviseRestart(w, p)
	case named != Any:
	case advice == findings.Reset:
		a.adviseReturnToLog(w, p)
	case advice == findings.Skip || e == nil && !p.waits():
	default:
		w.Say("")
		if advice == findings.ReadLog && e.IsStrong() {
			w.Say("The record at offset %d stands out, but %s lie before it, so the consumer may not have met it. Read the consumer's log.", e.Offset, phrase.Count(e.Behind, "record"))
		} else {
			w.Say("%s", words)
		}
		a.qualify(w, p, e)
	}
	a.writeWaysPast(w, e)
}

func (a *GroupAnswer) adviseRestart(w phrase.Lines, p *PartitionAnswer) {
	w.Say("")
	w.Say("The commit is already past that record, so no reset is needed. A consumer that commits before it has handled a record, as librdkafka")
	w.Say("does by default, can still hang on it. A restart gets past it, and drops that 1 record.")
	if a.question.Save == nil {
		w.Say("To keep a copy first:")
		w.Say("  %s", a.explainCommand(p, *p.lastRead, "--save="+findings.SaveName(a.Group, p.Topic, p.Partition, *p.lastRead)))
	}
}

func (a *GroupAnswer) adviseReturnToLog(w phrase.Lines, p *PartitionAnswer) {
	log := p.place.log
	w.Say("")
	if p.place.Commit < log.Start {
		w.Say("Retention has deleted %s that the group had not read (offsets %d to %d).", phrase.Count(log.Start-p.place.Commit, "offset"), p.place.Commit, log.Start-1)
	} else {
		w.Say("The commit is past the log's end. The topic may have been made anew or cut short, or the commit copied from another cluster.")
	}
	w.Say("A consumer with auto.offset.reset=none fails on that. Stop the consumers, and go on from the log's start.")
	w.Say("That skips no record, though the group may get some of the %s again:", phrase.Count(log.End-log.Start, "offset"))
	w.Say("  %s", a.resetCommand(p, "--to-earliest"))
}

// qualify says what an advice other than a skip rests on, and how to overrule it.
func (a *GroupAnswer) qualify(w phrase.Lines, p *PartitionAnswer, e *culprit.Evidence) {
	switch {
	case e == nil:
		w.Say("Compared were formats, fields, types, values, keys, headers, timestamps, schemas and batches. A consumer can fail on a record that looks ordinary,")
		w.Say("and it can be slow, stopped or waiting for something else. Take a thread dump if it still runs.")
		a.offerNaming(w, p, p.firstWaiting)
		return
	case e.IsStrong() && e.IsRelease():
		w.Say("%s", extent(e))
		return
	case len(a.WaysPast) > 0:
		return
	case e.StrongAfter != "":
		w.Say("Many consumers cope with a record like the one at offset %d. But if this one keeps crashing, that record is the likely cause.", e.Offset)
	case !e.IsStrong():
		w.Say("Many consumers cope with a record like the one at offset %d.", e.Offset)
	}
	if e.Records > 1 {
		w.Say("The same is true of %s.", phrase.Count(e.Records-1, "later record"))
	}
	a.offerNaming(w, p, e.Offset)
}

// extent says how far a release reaches, and whether it goes on.
func extent(e *culprit.Evidence) string {
	sentence := fmt.Sprintf("That is true of %s from offset %d on", phrase.Count(e.Records, "waiting record"), e.Offset)
	if !e.Since.IsZero() {
		sentence += ", since " + e.Since.Format(time.RFC3339)
	}
	if e.NewestShare == 0 {
		return sentence + ", and of none of the newest. The producer may have been mended already, but those records still wait."
	}
	return fmt.Sprintf("%s, and of %.0f%% of the newest.", sentence, 100*e.NewestShare)
}

func (a *GroupAnswer) offerNaming(w phrase.Lines, p *PartitionAnswer, offset int64) {
	if !a.isShareGroup() {
		w.Say("If the log blames a record and you must skip it, name its partition and offset in this command to see how:")
		w.Say("  %s", a.explainCommand(p, offset))
	}
}

func (a *GroupAnswer) explainCommand(p *PartitionAnswer, offset int64, more ...string) string {
	record := []string{"--group=" + a.Group, "--topic=" + p.Topic, fmt.Sprintf("--partition=%d", p.Partition), fmt.Sprintf("--offset=%d", offset)}
	return phrase.ShellCommand(phrase.Command("explain", a.question.Flags, append(record, more...)...))
}

func (a *GroupAnswer) writeWaysPast(w phrase.Lines, e *culprit.Evidence) {
	if len(a.WaysPast) == 0 {
		return
	}
	w.Say("")
	if a.notes.NeverHasMembers {
		w.Say("Only if the consumer goes on from its commit, as a plain assign() or a job started without its checkpoint does, is this a way past. The commands are dry runs.")
	} else {
		w.Say("If the group is stuck there, which the status page and poisonwatch check can tell, this is the way past. The commands are dry runs.")
	}
	if e.IsRelease() {
		w.Say("But the same is true of %s. If a producer has changed, mend the consumer rather than skip them all.", phrase.Count(e.Records-1, "other waiting record"))
	}
	for _, way := range a.WaysPast[:min(len(a.WaysPast), maxDetailed)] {
		w.Say("")
		w.Say("  %s", way.cost())
		w.Say("  Save what is skipped and move the commit; stop the consumers or add --wait=5m, and add --execute:")
		w.Say("    %s", way.Skip)
		if way.Reset != "" {
			w.Say("  Or stop the consumers and use Kafka's own tool, which saves nothing; on a secured cluster add --command-config:")
			w.Say("    %s", way.Reset)
		}
	}
	if more := len(a.WaysPast) - maxDetailed; more > 0 {
		w.Say("")
		w.Say("--output=json has the commands for %s.", phrase.Count(more, "more partition"))
	}
}

func (w WayPast) cost() string {
	sentence := fmt.Sprintf("This skips %s of topic %q, partition %d, up to offset %d", phrase.Count(w.Skipped, "record"), w.Topic, w.Partition, w.Offset)
	if w.Good+w.odd == 0 {
		sentence += ", and no other."
	} else {
		sentence += ". That includes " + phrase.Count(w.Good, "good record")
		if w.odd > 0 {
			sentence += " and " + phrase.Count(w.odd, "other bad record")
		}
		sentence += " before that offset. The consumer may not have processed the good ones: replay them from the saved file if it has not."
	}
	if w.Unreadable > 0 {
		sentence += fmt.Sprintf(" A damaged batch holds %s, which cannot be saved; another replica may have a good copy.", phrase.Count(w.Unreadable, "record"))
	}
	return sentence
}
