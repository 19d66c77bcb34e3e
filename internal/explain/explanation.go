package explain

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/report"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Of the records that differ after the first, this many are described.
const othersShown = 3

// Explanation writes what is odd about a group's waiting records, one partition at a time, and then the steps.
type Explanation struct {
	Target
	Out     io.Writer
	Brokers []string
	// Command is the explain command for this cluster, without a target.
	Command     []string
	ShowPayload bool
	Registry    *Registry // may be nil
	Save        *SaveFile // may be nil

	skips []skip
	// plain holds, for each partition in which no record differs, the command that gives the steps for its first.
	plain []string
}

// say writes one line. Anything in it may have come from a broker.
func (e *Explanation) say(format string, args ...any) {
	fmt.Fprintln(e.Out, report.Printable(fmt.Sprintf(format, args...)))
}

// examine explains one window, and saves what getting past it would skip.
func (e *Explanation) examine(ctx context.Context, w window) error {
	usual, odd := findOdd(w.Before, w.Waiting)
	bad := -1
	var passed []oddRecord // odd records that a skip to --offset takes along
	switch {
	case e.Offset != Any:
		if bad = slices.IndexFunc(w.Waiting, func(r snapshot.Record) bool { return r.Offset == e.Offset }); bad < 0 {
			return fmt.Errorf("no record waits at offset %d among those that were read, which are %s", e.Offset, offsets(w.Waiting))
		}
		n, _ := slices.BinarySearchFunc(odd, bad, func(o oddRecord, index int) int { return o.index - index })
		passed, odd = odd[:n], odd[n:]
	case len(odd) > 0:
		bad = odd[0].index
	case len(w.Before) == 0 && len(w.Waiting) == 1:
		bad = 0
	}
	e.printRecords(w.rows(bad), usual.values.reading)
	opening := "No record"
	if bad != 0 && e.Offset == Any && e.fitsOnlySome(w) {
		opening = "Apart from that, no record"
	}

	reason := "nothing sets it apart"
	switch {
	case bad < 0:
		e.nothingDiffers(w, opening)
		return nil
	case len(odd) > 0 && odd[0].index == bad:
		e.differs(ctx, w, odd[0])
		reason, odd = odd[0].differences[0].sentence, odd[1:]
	case len(w.Before) == 0 && len(w.Waiting) == 1:
		e.say("  The record at offset %d is the only one, so there is nothing to compare it with.", w.Waiting[bad].Offset)
		e.say("  Skip it only if the consumer's log blames it: a hung dependency looks the same from outside.")
	default:
		e.say("  The record at offset %d looks like the others. Skip it only if the consumer's log blames it.", w.Waiting[bad].Offset)
	}
	e.earlierDiffer(w, passed)
	e.othersDiffer(w, odd)
	return e.planSkip(w, bad, reason, len(passed))
}

func (e *Explanation) fitsOnlySome(w window) bool {
	change := partialMisfit(w.Before, w.Waiting[0])
	if change != "" {
		e.say("  The record at offset %d is like only some of those before it: %s.", w.Waiting[0].Offset, change)
		e.say("  The group has passed one like it. If somebody skipped that one, or the consumer has changed since, this one is likely poison. For the steps:")
		e.say("    %s", e.again(w.Topic, w.Partition, w.Waiting[0].Offset))
		e.say("")
	}
	return change != ""
}

func (e *Explanation) differs(ctx context.Context, w window, odd oddRecord) {
	offset := w.Waiting[odd.index].Offset
	if odd.index > 0 && e.Offset == Any {
		e.say("  The group waits at offset %d, which looks normal. A consumer that commits after a batch can be stuck further on.", w.Waiting[0].Offset)
	}
	e.say("  The record at offset %d differs:", offset)
	harmless := true
	for _, d := range odd.differences {
		e.say("    - %s", d.sentence)
		mild := d.mild
		switch {
		case d.newSchema == 0:
		case e.Registry == nil:
			e.say("    - add --schema-registry.url to see the subjects, the versions and the fields that changed")
		default:
			var sentences []string
			sentences, mild = e.Registry.compare(ctx, d.oldSchema, d.newSchema)
			for _, sentence := range sentences {
				e.say("    - %s", sentence)
			}
		}
		harmless = harmless && mild
	}
	if harmless {
		e.say("  Many consumers cope with such a change. Skip the record only if the consumer's log blames offset %d.", offset)
	} else {
		e.say("  It is likely poison. The consumer's log can confirm that.")
	}
}

func (e *Explanation) earlierDiffer(w window, odd []oddRecord) {
	if len(odd) == 0 {
		return
	}
	e.say("")
	e.say("  Check the offset: the consumer meets %s before that one.", report.Count(len(odd), "odd record"))
	e.listOdd(w, odd)
}

func (e *Explanation) othersDiffer(w window, odd []oddRecord) {
	if len(odd) == 0 {
		return
	}
	e.say("")
	e.say("  The consumer may stop again: among the next %s, it would meet %s.",
		report.Count(len(w.Waiting)-1, "record"), report.Count(len(odd), "more odd one"))
	e.listOdd(w, odd)
	if len(odd) > othersShown {
		e.say("  So many suggest that a producer has changed. Fix the consumer or roll the producer back, rather than skip them all.")
	}
}

// listOdd puts the serious first: a harmless new field in many must not hide the one that is broken.
func (e *Explanation) listOdd(w window, odd []oddRecord) {
	mild := slices.DeleteFunc(slices.Clone(odd), func(o oddRecord) bool { return serious(o.differences) })
	odd = append(slices.DeleteFunc(odd, func(o oddRecord) bool { return !serious(o.differences) }), mild...)
	for _, o := range odd[:min(len(odd), othersShown)] {
		e.say("    - offset %d: %s", w.Waiting[o.index].Offset, o.differences[0].sentence)
	}
}

func (e *Explanation) nothingDiffers(w window, opening string) {
	scope := "all that waits"
	if w.More {
		scope = "the limit of the look-ahead"
	}
	e.say("  %s differs from the others (looked at %s, %s).", opening, offsets(w.Waiting), scope)
	e.plain = append(e.plain, e.again(w.Topic, w.Partition, w.Waiting[0].Offset))
}

// conclude brings together what a group of many partitions has scrolled out of sight.
func (e *Explanation) conclude() {
	if len(e.plain) > 0 {
		e.say("")
		e.say("If the group is stuck where no record differs, the cause is more likely a hung dependency, and skipping would lose a good record.")
		e.say("If the consumer's log does blame a record, put its partition and offset in this command to get the steps:")
		e.say("  %s", e.plain[0])
	}
	if len(e.skips) == 0 || len(e.skips)+len(e.plain) == 1 {
		return
	}
	e.say("")
	e.say("The records to look at. Skip one only if its partition is stuck, which the status page and poisonwatch check can tell.")
	for _, s := range e.skips {
		e.say("  - topic %q, partition %d, offset %d: %s", s.topic, s.partition, s.bad, s.reason)
	}
}

// again is the explain command for one record.
func (e *Explanation) again(topic string, partition int32, offset int64, more ...string) string {
	return report.ShellCommand(slices.Concat(e.Command,
		[]string{"--group=" + e.Group, "--topic=" + topic, fmt.Sprintf("--partition=%d", partition), fmt.Sprintf("--offset=%d", offset)}, more))
}

func offsets(records []snapshot.Record) string {
	first, last := records[0].Offset, records[len(records)-1].Offset
	if first == last {
		return fmt.Sprintf("offset %d", first)
	}
	return fmt.Sprintf("offsets %d to %d", first, last)
}
