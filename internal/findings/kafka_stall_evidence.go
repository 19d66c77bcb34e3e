package findings

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// finding says how long records have waited, what the consumer does, which record is at fault, and what to do.
func (p stalledPartition) finding(c *cluster, title, why string) *Finding {
	f := &Finding{
		Title: title, Cause: string(p.Stall.Cause), Culprit: p.Stall.Culprit, Since: p.Stall.Since, StartUnknown: p.Stall.StartUnknown,
		History: History{Label: "lag", Points: p.Stall.Lags}, WrittenAt: p.Stall.RecordTime,
	}
	waited := fmt.Sprintf("Records have waited at offset %d for %s", p.Offset, phrase.Span(p.Stall.Waited))
	if lag, known := p.Lag(); known {
		waited, f.Figure = waited+", with a lag of "+humanize.Comma(lag), Figure{"It has a lag of %.0f.", float64(lag)}
	}
	f.Gist = strings.TrimSpace(p.describeCulprit() + " " + why)
	f.Evidence = strings.TrimSpace(waited + ". " + why + " " + cmp.Or(p.describeCulprit(), p.describeSearch()) + describeSpread(p.Stall.Culprit))
	if p.Stall.Cause != stall.Slow && p.Stall.Cause != stall.Watching {
		p.advise(c, f)
	}
	return f
}

// describeCulprit is empty if no record stands out.
func (p stalledPartition) describeCulprit() string {
	switch suspect := p.Stall.Culprit; {
	case suspect == nil:
		return ""
	case !suspect.IsStrong():
		return fmt.Sprintf("The record at offset %d is unusual, and may be innocent: %s.", suspect.Offset, suspect.Detail)
	case suspect.Topic != p.topic.Name || suspect.Partition != p.Index:
		return fmt.Sprintf("The same consumer has a bad record at offset %d of topic %q, partition %d: %s.", suspect.Offset, suspect.Topic, suspect.Partition, suspect.Detail)
	case !p.Stall.CulpritInLastBatch:
		return fmt.Sprintf("The consumer may not have met it, but the record at offset %d stands out: %s.", suspect.Offset, suspect.Detail)
	case suspect.IsRelease():
		return fmt.Sprintf("A release has broken the records from offset %d on%s: %s.", suspect.Offset, writtenSince(suspect), suspect.Detail)
	default:
		return CulpritSentence(suspect)
	}
}

// CulpritSentence is how the evidence names a plain culprit. A view that shows the culprit by itself leaves it out.
func CulpritSentence(e *culprit.Evidence) string {
	return fmt.Sprintf("The culprit is the record at offset %d: %s.", e.Offset, e.Detail)
}

func writtenSince(e *culprit.Evidence) string {
	if e.Since.IsZero() {
		return ""
	}
	return ", written since " + minute(e.Since)
}

// describeSpread counts the records that share the culprit's fault, if there are several.
func describeSpread(e *culprit.Evidence) string {
	switch {
	case e.IsRelease():
		return fmt.Sprintf(" That is true of %s, and of %.0f%% of the newest.", phrase.Count(e.Records, "waiting record"), 100*e.NewestShare)
	case e.IsStrong() && e.Records > 1:
		return fmt.Sprintf(" That is true of %s.", phrase.Count(e.Records, "waiting record"))
	default:
		return ""
	}
}

// describeSearch says why there is no culprit.
func (p stalledPartition) describeSearch() string {
	switch search := p.Stall.Search; {
	case search != nil && search.State == culprit.NotPermitted && !p.Stall.Verified:
		return "Without Read permission on the topic no culprit can be named, and the lag may be only transaction markers."
	case search != nil && search.State == culprit.NotPermitted:
		return "Without Read permission on the topic no culprit can be named."
	case !p.Stall.Verified:
		return "The log was not read, so no culprit can be named, and the lag may be only transaction markers."
	case search == nil:
		return ""
	case search.State == culprit.Failed:
		return "The records could not be read, so no culprit can be named yet."
	case search.State == culprit.Done:
		return fmt.Sprintf("No record stands out among %s.", phrase.Count(search.Waiting, "waiting record"))
	default:
		return "The search for a culprit has not finished."
	}
}

// advise gives the finding its way out, and a command that leads to the same advice.
func (p stalledPartition) advise(c *cluster, f *Finding) {
	suspect := p.Stall.Culprit
	advice, words := Standstill{
		Culprit: suspect, Reached: p.Stall.CulpritInLastBatch, OutsideLog: p.Stall.Cause == stall.OutOfRange,
		Stopped:    p.Stall.Cause == stall.NoConsumer || p.Stall.Cause == stall.Down && !p.Stall.CulpritInLastBatch,
		ShareGroup: p.group.Type == snapshot.ShareGroup, KeepsOwnPlace: p.Stall.Memberless,
	}.Advise()
	f.Advice, f.WayOut = advice, []Step{{Text: words}}
	if advice == RollBack {
		f.Figure = Figure{"The fault is in %.0f waiting records.", float64(suspect.Records)}
	}
	if !advice.isAboutRecord() {
		return
	}
	arguments := Subject{Group: p.group.Name, Topic: suspect.Topic, Partition: &suspect.Partition}.arguments()
	if advice == Skip {
		last := max(suspect.Offset, suspect.LastOffset)
		f.WayOut[0].Command = SkipCommand(c.flags, p.group.Name, suspect.Topic, suspect.Partition, last)
		f.WayOut = append(f.WayOut, Step{Text: "Stop the consumers, repeat the command with --execute, and start them again."})
		if suspect.Behind >= UsualBatch { // only the exporter knows that this consumer reads further ahead
			arguments = append(arguments, fmt.Sprintf("--offset=%d", last))
		}
	}
	f.Command = phrase.Command("explain", c.flags, arguments...)
}
