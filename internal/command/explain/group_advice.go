package explain

import (
	"fmt"

	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
)

// mends says how to make a consumer take a record that is valid.
var mends = map[culprit.Reason]string{
	culprit.NewField:  "let it ignore the fields that it does not know",
	culprit.NewValue:  "teach it the new value or type of event, or let it pass over those that it does not know",
	culprit.NewSchema: "build it with the new schema",
	culprit.NewCodec:  "add the codec to it, or set the producer's compression back",
	culprit.Size:      "raise its limits on a record's size, and its memory",
	culprit.Aborted:   "set isolation.level=read_committed, so that it never gets an aborted record",
}

// writeAdvice never goes further than the evidence: only a broken record, or one that the user names, gets a reset.
func (a *GroupAnswer) writeAdvice(w lineWriter) {
	p, e := a.subject()
	named := a.question.Offset
	if a.Saved > 0 {
		w.say("")
		w.say("Saved %s to %s.", phrase.Count(a.Saved, "record"), a.question.Save.Path())
	}
	switch {
	case p == nil || p.unread:
	case e != nil && e.Behind < 0, named != Any && p.lastRead != nil && named == *p.lastRead:
		a.adviseRestart(w, p)
	case named != Any:
	case p.place.outsideLog():
		a.adviseReturnToLog(w, p)
	case e != nil && (!e.IsStrong() || e.Reason.RecordIsValid()):
		a.adviseMending(w, p, e)
	case e != nil && a.isShareGroup():
		w.say("")
		w.say("A share group needs no reset: Kafka retires a record that has reached the group's delivery limit. Mend its producer or the consumer.")
	case e == nil && p.waits():
		w.say("")
		w.say("Compared were formats, fields, types, values, keys, headers, timestamps, schemas and batches. A consumer can fail on a record that looks ordinary,")
		w.say("and it can be slow, stopped or waiting for something else. Next, read its log from when it stopped, and take a thread dump if it still runs.")
		a.offerNaming(w, p, p.firstWaiting)
	}
	a.writeWaysPast(w, e)
}

func (a *GroupAnswer) adviseRestart(w lineWriter, p *PartitionAnswer) {
	w.say("")
	w.say("The commit is already past that record, so no reset is needed. A consumer that commits before it has handled a record, as librdkafka")
	w.say("does by default, can still hang on it. A restart gets past it, and drops that 1 record.")
	if a.question.Save == nil {
		w.say("To keep a copy first:")
		w.say("  %s", a.explainCommand(p, *p.lastRead, fmt.Sprintf("--save=%s-%d-%d.jsonl", p.Topic, p.Partition, *p.lastRead)))
	}
}

func (a *GroupAnswer) adviseReturnToLog(w lineWriter, p *PartitionAnswer) {
	log := p.place.log
	w.say("")
	if p.place.Commit < log.Start {
		w.say("Retention has deleted %s that the group had not read (offsets %d to %d).", phrase.Count(log.Start-p.place.Commit, "offset"), p.place.Commit, log.Start-1)
	} else {
		w.say("The commit is past the log's end. The topic may have been made anew or cut short, or the commit copied from another cluster.")
	}
	w.say("A consumer with auto.offset.reset=none fails on that. Stop the consumers, and go on from the log's start.")
	w.say("That skips no record, though the group may get some of the %s again:", phrase.Count(log.End-log.Start, "offset"))
	w.say("  %s", a.resetCommand(p, "--to-earliest"))
}

func (a *GroupAnswer) adviseMending(w lineWriter, p *PartitionAnswer, e *culprit.Evidence) {
	w.say("")
	if mend := mends[e.Reason]; mend == "" {
		w.say("Many consumers cope with such a record. If the consumer's log blames it, mend the consumer or the record's producer.")
	} else if e.IsStrong() {
		w.say("A skip is not the cure. Mend the consumer: %s.", mend)
	} else {
		w.say("Many consumers cope with such a record. If the consumer's log blames it, mend the consumer: %s.", mend)
	}
	if e.Records > 1 {
		w.say("The same is true of %s.", phrase.Count(e.Records-1, "later record"))
	}
	a.offerNaming(w, p, e.Offset)
}

func (a *GroupAnswer) offerNaming(w lineWriter, p *PartitionAnswer, offset int64) {
	if !a.isShareGroup() {
		w.say("If the log blames a record and you must skip it, name its partition and offset in this command to see how:")
		w.say("  %s", a.explainCommand(p, offset))
	}
}

func (a *GroupAnswer) explainCommand(p *PartitionAnswer, offset int64, more ...string) string {
	return phrase.ShellCommand(phrase.ExplainCommand(a.question.Flags, append(a.recordFlags(p, offset), more...)...))
}

func (a *GroupAnswer) writeWaysPast(w lineWriter, e *culprit.Evidence) {
	if len(a.WaysPast) == 0 {
		return
	}
	w.say("")
	w.say("If the group is stuck there, which the status page and poisonwatch check can tell, this is the way past. The commands are dry runs.")
	if e != nil && e.Records > 1 {
		w.say("But the same is true of %s. If a producer has changed, mend the consumer rather than skip them all.", phrase.Count(e.Records-1, "other waiting record"))
	}
	for _, way := range a.WaysPast[:min(len(a.WaysPast), maxDetailed)] {
		w.say("")
		w.say("  %s", way.cost())
		w.say("  Save what is skipped and move the commit; stop the consumers or add --wait=5m, and add --execute:")
		w.say("    %s", way.Skip)
		if way.Reset != "" {
			w.say("  Or stop the consumers and use Kafka's own tool, which saves nothing; on a secured cluster add --command-config:")
			w.say("    %s", way.Reset)
		}
	}
	if more := len(a.WaysPast) - maxDetailed; more > 0 {
		w.say("")
		w.say("--output=json has the commands for %s.", phrase.Count(more, "more partition"))
	}
}

func (w WayPast) cost() string {
	sentence := fmt.Sprintf("This skips %s of topic %q, partition %d, up to offset %d", phrase.Count(w.Skipped, "record"), w.Topic, w.Partition, w.Offset)
	if w.Good+w.odd == 0 {
		sentence += ", and no other."
	} else {
		sentence += ". That includes " + phrase.Count(w.Good, "good record")
		if w.odd > 0 {
			sentence += " and " + phrase.Count(w.odd, "other suspect")
		}
		sentence += " before the bad one, which the consumer may not have processed: replay the good ones from the saved file if it has not."
	}
	if w.Unreadable > 0 {
		sentence += fmt.Sprintf(" A damaged batch holds %s, which cannot be saved; another replica may have a good copy.", phrase.Count(w.Unreadable, "record"))
	}
	return sentence
}
