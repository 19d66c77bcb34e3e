package findings

import (
	"fmt"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

var partitionStalled = check[stalledPartition]{alerts.KafkaPartitionStalled, func(c *cluster, p stalledPartition) *Finding {
	switch cause := p.Stall.Cause; {
	case !alerts.KafkaPartitionStalled.Covers(string(cause)):
		return nil
	case cause == stall.OutOfRange:
		return p.outOfRange(c)
	case cause == stall.CrashLoop:
		f := p.finding(c, "Consumer in a crash loop", "Its consumers keep crashing at this offset.")
		f.Evidence += " " + phrase.Count(p.Stall.Crashes, "consumer") + " have died there so far."
		return f
	case cause == stall.Down && p.Stall.Memberless && p.Stall.CulpritInLastBatch:
		return p.finding(c, "Consumer down", "Its consumer commits without joining the group, as Flink does, and its commits have stopped at a bad record.")
	case cause == stall.Down && p.topic.Rule.AlwaysOn && !p.Stall.CulpritInLastBatch:
		return p.finding(c, "Consumer down", "The group must always run, and lost its consumer.")
	case cause == stall.Down:
		return p.finding(c, "Consumer down", "Its consumer died with a bad record in its last batch.")
	default:
		return p.finding(c, "Partition stalled", p.describeOwner())
	}
}}

func (p stalledPartition) describeOwner() string {
	switch owner := p.Stall.Owner; {
	case owner != nil:
		return fmt.Sprintf("Its consumer, %q at %s, is still in the group but does not move.", owner.ClientID, phrase.Printable(owner.ClientHost))
	case p.group.Members > 0 && !p.topic.Abandoned:
		return "The group has members, but none moves it."
	case p.Stall.Evicted:
		return "Its consumer held them without a commit and then left, as one does that hangs for longer than max.poll.interval.ms."
	default:
		return "Its consumer has left since."
	}
}

func (p stalledPartition) outOfRange(c *cluster) *Finding {
	f := p.finding(c, "Commit outside the log", "")
	where := fmt.Sprintf("before the log's start at %d", p.Offset)
	if p.Commit > p.End {
		where = fmt.Sprintf("past the log's end at %d", p.End)
	}
	f.Gist = "Its commit lies outside the log, and its consumer does not recover."
	f.Evidence = fmt.Sprintf("The group's commit, %d, lies %s, and records have waited for %s. Its consumer does not recover. No record is at fault.",
		p.Commit, where, phrase.Span(p.Stall.Waited))
	return f
}
