package findings

import (
	"fmt"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

// A slow partition raises no alert. Its finding says why no page has come, and leads to the runbook of the page that may follow.
var partitionSlow = check[stalledPartition]{alerts.KafkaPartitionStalled, func(c *cluster, p stalledPartition) *Finding {
	var f *Finding
	switch {
	case p.Stall.Cause == stall.Slow:
		f = p.finding(c, "Slow consumer", p.describeExcuse())
	case p.Stall.Cause == stall.Watching && c.Suspects:
		why := fmt.Sprintf("That is the whole watch, but less than the %s that make a stall: it may just commit seldom.", phrase.Span(p.topic.Rule.StallAfter))
		if p.group.Described && p.group.Members == 0 {
			why = "That is the whole watch, and the group has no member."
		}
		title := "Partition stood still"
		if p.Stall.CulpritInLastBatch {
			title, why = "Stood still at a bad record", "That is the whole watch. It becomes a stall after "+phrase.Span(p.topic.Rule.StallAfter)+"."
		}
		if age := c.now.Sub(p.Stall.RecordTime); !p.Stall.RecordTime.IsZero() && age > 2*p.Stall.Waited {
			why += " The first of them was written " + phrase.Spoken(age) + " ago."
		}
		f = p.finding(c, title, why)
	default:
		return nil
	}
	f.Severity = Info
	if c.Suspects {
		f.Severity = Suspect
	}
	return f
}}

func (p stalledPartition) describeExcuse() string {
	switch p.Stall.Excuse {
	case stall.ProbeQueued:
		return "No probe has had its turn yet, and nothing pages before one has."
	case stall.NeverCommitted:
		return "The group has never committed, so it may keep its offsets elsewhere. Only a bad record makes it page."
	case stall.FillingBatch:
		return fmt.Sprintf("The group always commits at least %s at once, and fewer are waiting. Until that many are, only a bad record makes it page.",
			phrase.Count(p.Stall.UsualCommit, "record"))
	case stall.MayBeOneShort:
		return "Only one record waits, and the group may always commit one short. Until more are waiting, only a bad record makes it page."
	}
	doing, then := "may be working on a long batch", "it pages"
	if p.Stall.Memberless {
		doing = "commits without joining the group, as Flink does"
	}
	switch p.Stall.PatienceEndsIn {
	case stall.Stuck:
		then = "it raises a ticket"
	case stall.NoConsumer:
		then = "it counts as stopped"
	}
	return fmt.Sprintf("Its consumer %s, and has %s to commit before %s.", doing, phrase.Span(p.Stall.Patience), then)
}
