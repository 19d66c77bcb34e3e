package findings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// finding says how long records have waited, what the consumer does, and which record is at fault.
func (p stalledPartition) finding(c *cluster, title, why string) *Finding {
	evidence := fmt.Sprintf("Records have waited at offset %d for %s", p.Offset, phrase.Span(p.Stall.Waited))
	if lag, known := p.Lag(); known {
		evidence += ", with a lag of " + humanize.Comma(lag)
	}
	return &Finding{
		Title: title, Cause: string(p.Stall.Cause), Evidence: strings.TrimSpace(evidence + ". " + why + " " + p.describeRecords()),
		Culprit: p.Stall.Culprit, WayOut: p.wayOut(c), Since: p.Stall.Since,
		History: History{Label: "lag", Points: p.Stall.Lags},
	}
}

// describeRecords names the culprit, or says why there is none.
func (p stalledPartition) describeRecords() string {
	suspect, search := p.Stall.Culprit, p.Stall.Search
	switch {
	case suspect.IsStrong() && !p.holds(suspect):
		return fmt.Sprintf("The same consumer has a bad record at offset %d of topic %q, partition %d: %s.", suspect.Offset, suspect.Topic, suspect.Partition, suspect.Detail)
	case suspect.IsStrong() && p.Stall.CulpritInLastBatch:
		return fmt.Sprintf("The culprit is the record at offset %d: %s.", suspect.Offset, suspect.Detail)
	case suspect.IsStrong():
		return fmt.Sprintf("The consumer may not have met it, but the record at offset %d stands out: %s.", suspect.Offset, suspect.Detail)
	case suspect != nil:
		return fmt.Sprintf("The record at offset %d is unusual, and may be innocent: %s.", suspect.Offset, suspect.Detail)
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

func (p stalledPartition) holds(e *culprit.Evidence) bool {
	return e.Topic == p.topic.Name && e.Partition == p.Index
}

// wayOut never advises a skip without a strong culprit that the consumer has reached, nor for a record that is valid.
func (p stalledPartition) wayOut(c *cluster) []Step {
	suspect := p.Stall.Culprit
	switch {
	case p.Stall.Cause == stall.Slow || p.Stall.Cause == stall.Watching:
		return nil
	case p.Stall.Cause == stall.NoConsumer:
		return []Step{{Text: "Start the consumer. If it is retired, delete its group."}}
	case !p.Stall.CulpritInLastBatch:
		return []Step{{Text: "Read the consumer's log, and check what it calls. Do not skip a record until the log or explain names one."}}
	case suspect.Reason.RecordIsValid():
		return []Step{{Text: "The record is valid, but new to the consumer. Release a consumer that can read it. Skipping it would lose good data."}}
	case suspect.Behind < 0:
		return []Step{{Text: "The consumer committed past the record before it had handled it. A restart gets past the record, and drops it: save it first with explain."}}
	case p.group.Type == snapshot.ShareGroup:
		return []Step{{Text: "Restart the consumers. The broker drops a share group's record once it has used up its deliveries."}}
	}
	last := max(suspect.Offset, suspect.LastOffset)
	skip := slices.Concat([]string{"poisonwatch", "skip"}, c.flags, []string{
		"--group=" + p.group.Name, "--topic=" + suspect.Topic, fmt.Sprintf("--partition=%d", suspect.Partition), fmt.Sprintf("--offset=%d", last),
		fmt.Sprintf("--save=%s-%d-%d.jsonl", suspect.Topic, suspect.Partition, last),
	})
	return []Step{
		{Text: "A restart does not get past the record. This dry run says how many records a skip would save and pass, and changes nothing.", Command: skip},
		{Text: "Stop the consumers, repeat the command with --execute, and start them again."},
	}
}
