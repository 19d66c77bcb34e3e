package findings

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/stall"
)

var partitionStalled = check[stalledPartition]{alerts.KafkaPartitionStalled, func(c *cluster, p stalledPartition) *Finding {
	switch cause := p.Stall.Cause; {
	case cause == "" && c.Suspects:
		f := p.finding("Partition stood still",
			fmt.Sprintf("That is the whole watch, but less than the %s that make a stall: it may just commit seldom.", phrase.Span(p.group.Rule.StallAfter)))
		f.Severity = Suspect
		return f
	case !alerts.KafkaPartitionStalled.Covers(string(cause)):
		return nil
	case cause == stall.CrashLoop:
		return p.finding("Consumer in a crash loop",
			fmt.Sprintf("At least %d consumers have come and gone at this offset. Likely a poison record.", p.Stall.Crashes))
	case cause == stall.Down:
		return p.finding("Consumer down", "The group must always run, and lost its consumer.")
	default:
		return p.finding("Partition stalled", p.describeOwner()+" Likely a poison record, or a hung dependency.")
	}
}}

func (p stalledPartition) describeOwner() string {
	switch owner := p.Stall.Owner; {
	case owner != nil:
		return fmt.Sprintf("Its consumer, %q at %s, is alive but does not move.", owner.ClientID, phrase.Printable(owner.ClientHost))
	case p.group.Members > 0:
		return "The group has members, but none moves it."
	default:
		return "Its consumer has left since."
	}
}

// finding says how long records have waited, and then why.
func (p stalledPartition) finding(title, why string) *Finding {
	lag, _ := p.Lag()
	evidence := fmt.Sprintf("Records have waited at offset %d for %s, with a lag of %s. %s", p.Offset, phrase.Span(p.Stall.Waited), humanize.Comma(lag), why)
	if !p.Stall.Verified {
		evidence += " The log was not read, so the lag may be only transaction markers."
	}
	return &Finding{
		Title: title, Cause: string(p.Stall.Cause), Evidence: evidence, Since: p.Stall.Since,
		History: History{Label: "lag", Points: p.Stall.Lags},
	}
}
