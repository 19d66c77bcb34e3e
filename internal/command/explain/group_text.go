package explain

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// The text shows the records of maxDetailed partitions, and no list in it is longer than maxListed. The JSON has all.
const maxDetailed, maxListed = 3, 5

// Write prints the answer first, then what it rests on, then what to do.
func (a *GroupAnswer) Write(out io.Writer) {
	w := phrase.Lines{Out: out}
	if a.ConnectorFailure != "" {
		w.Say("%s", a.ConnectorFailure)
	}
	w.Say("%s", a.headline())
	w.Say("")
	members := "members that could not be read"
	if a.Members != nil {
		members = phrase.Count(*a.Members, "member")
	}
	w.Say("Group %q is %s, with %s.", a.Group, cmp.Or(a.State, "in an unknown state"), members)
	for _, p := range a.Partitions[:min(len(a.Partitions), maxDetailed)] {
		a.writePartition(w, p)
	}
	a.writeOtherPartitions(w)
	a.writeAdvice(w)
	for _, warning := range a.Warnings[:min(len(a.Warnings), maxListed)] {
		w.Say("")
		w.Say("Warning: %s", warning)
	}
	if more := len(a.Warnings) - maxListed; more > 0 {
		w.Say("--output=json has %s.", phrase.Count(more, "more warning"))
	}
}

// subject returns the partition that the answer is about and the evidence for its record. Either may be nil.
func (a *GroupAnswer) subject() (*PartitionAnswer, *culprit.Evidence) {
	switch {
	case len(a.Partitions) == 0:
		return nil, nil
	case a.question.Offset != Any:
		return a.Partitions[0], a.Partitions[0].evidenceAt(a.question.Offset)
	case len(a.Partitions[0].culprits) > 0:
		return a.Partitions[0], &a.Partitions[0].culprits[0]
	default:
		return a.Partitions[0], nil
	}
}

func (a *GroupAnswer) headline() string {
	p, e := a.subject()
	named := a.question.Offset
	switch {
	case e.IsStrong() && a.standstill(p).SinkNeedsRestart():
		return fmt.Sprintf("The record at %s stands out, but nothing shows that it is the cause: %s.", where(e), e.Detail)
	case e.IsStrong() && e.IsRelease() && named == Any && !e.Reason.RecordIsValid():
		return fmt.Sprintf("The likely culprit is a producer's release. The first of %s is at %s: %s.", phrase.Count(e.Records, "bad record"), where(e), e.Detail)
	case e.IsStrong() && p.Sibling:
		return fmt.Sprintf("The likely culprit is in another partition of the group, at %s: %s.", where(e), e.Detail)
	case e.IsStrong():
		return fmt.Sprintf("The likely culprit is at %s: %s.", where(e), e.Detail)
	case e != nil && named != Any:
		return fmt.Sprintf("The record at %s is unusual, and may be innocent: %s.", where(e), e.Detail)
	case e != nil:
		return fmt.Sprintf("No record is clearly at fault. The one at %s is unusual, and may be innocent: %s.", where(e), e.Detail)
	case p == nil && a.Drained == 0, slices.ContainsFunc(a.Partitions, func(p *PartitionAnswer) bool { return p.unread }):
		return "Cannot tell which record is at fault: not all records could be read."
	case p == nil:
		return fmt.Sprintf("Nothing is waiting for the group (looked at %s).", phrase.Count(a.Drained, "partition"))
	case named != Any && (len(a.WaysPast) > 0 || p.lastRead != nil && named == *p.lastRead) && named < p.SearchedTo:
		return fmt.Sprintf("The record at offset %d looks like the others.", named)
	case named != Any:
		return fmt.Sprintf("No record at offset %d was compared.", named)
	case p.place.outsideLog():
		return fmt.Sprintf("No record is at fault: the group's commit in topic %q, partition %d lies outside the log.", p.Topic, p.Partition)
	case !p.waits():
		return "Nothing is waiting for the group that a read_committed consumer would get."
	case p.Compared+p.Earlier == 1:
		return fmt.Sprintf("Cannot tell whether the record at offset %d is at fault: there is nothing to compare it with.", p.firstWaiting)
	default:
		return "No waiting record stands out."
	}
}

func where(e *culprit.Evidence) string {
	return fmt.Sprintf("offset %d of topic %q, partition %d", e.Offset, e.Topic, e.Partition)
}

func (a *GroupAnswer) writePartition(w phrase.Lines, p *PartitionAnswer) {
	log := p.place.log
	w.Say("")
	w.Say("%s.", p.place)
	switch {
	case p.unread:
		w.Say("  Its records could not be read.")
		return
	case p.waits():
		w.Say("  %s", p.comparison())
	case log.Stable < log.End && !p.place.outsideLog():
		openTransactionIn(a.question.Brokers, p.Topic, p.Partition, log).write(w)
	case p.place.from() < log.End && !p.place.outsideLog():
		w.Say("  The lag is only transaction markers, aborted records or compacted offsets.")
	}
	if p.firstAborted != nil {
		w.Say("  The record at offset %d was aborted. A read_uncommitted consumer, which is Java's default, meets it first.", *p.firstAborted)
	}
	if len(p.rows) > 0 && (p.waits() || len(p.culprits) > 0 || a.question.Offset != Any) {
		w.Say("")
		writeRows(w, p.rows, a.question.ShowPayload)
	}
	_, shown := a.subject()
	others := slices.DeleteFunc(slices.Clone(p.culprits), func(e culprit.Evidence) bool {
		return shown != nil && (e == *shown || shown.IsRelease() && e.Detail == shown.Detail)
	})
	if len(others) > 0 {
		w.Say("")
		w.Say("  Other records that differ:")
	}
	for _, e := range others[:min(len(others), maxListed)] {
		w.Say("    - offset %d (%s): %s", e.Offset, e.Confidence, e.Detail)
	}
	if more := len(others) - maxListed; more > 0 {
		w.Say("    - --output=json has %d more", more)
	}
}

// comparison says how far the search got.
func (p *PartitionAnswer) comparison() string {
	norm := "with " + phrase.Count(p.Earlier, "earlier record")
	if p.Earlier == 0 {
		norm = "with each other, for lack of earlier ones"
	}
	if p.Complete {
		return fmt.Sprintf("Compared all that waits, %s, %s.", phrase.Count(p.Compared, "record"), norm)
	}
	return fmt.Sprintf("Compared the first %s %s. The search stopped at offset %d, short of the log's end.", phrase.Count(p.Compared, "waiting record"), norm, p.SearchedTo)
}

func (a *GroupAnswer) writeOtherPartitions(w phrase.Lines) {
	rest := a.Partitions[min(len(a.Partitions), maxDetailed):]
	if len(rest) > 0 || a.Drained > 0 && len(a.Partitions) > 0 {
		w.Say("")
	}
	var byWeight [len(weightWords)]int
	unread := 0
	for i, p := range rest {
		switch {
		case p.hasStrongCulprit() && i < maxListed:
			w.Say("Another likely culprit is at %s: %s.", where(&p.culprits[0]), p.culprits[0].Detail)
		case p.unread:
			unread++
		default:
			byWeight[p.weight()]++
		}
	}
	for weight, count := range slices.Backward(byWeight[:]) {
		if count > 0 {
			w.Say("Found %s in %s; --output=json lists them.", weightWords[weight], phrase.Count(count, "more partition"))
		}
	}
	if unread > 0 {
		w.Say("Could not read %s.", phrase.Count(unread, "more partition"))
	}
	if a.Drained > 0 && len(a.Partitions) > 0 {
		w.Say("Nothing is waiting in %s.", phrase.Count(a.Drained, "other partition"))
	}
}

func (p place) String() string {
	var commit, owner string
	switch {
	case !p.Committed:
		commit = fmt.Sprintf("no commit, so counting from the log start at %d", p.log.Start)
	case p.Commit < p.log.Start:
		commit = fmt.Sprintf("committed offset %d, but the log now starts at %d", p.Commit, p.log.Start)
	default:
		commit = fmt.Sprintf("committed offset %d", p.Commit)
	}
	if p.owner != nil {
		owner = fmt.Sprintf(", held by %q at %s", p.owner.ClientID, p.owner.ClientHost)
	}
	return fmt.Sprintf("Topic %q, partition %d: %s, log end %d, lag %d%s", p.topic, p.Partition, commit, p.log.End, max(0, p.log.End-p.from()), owner)
}

func (a *GroupAnswer) isShareGroup() bool { return a.group.Type == snapshot.ShareGroup }
