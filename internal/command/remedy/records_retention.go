package remedy

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// briefRetention is too short to count on a consumer that is not running.
	briefRetention = 24 * time.Hour
	// roomShare is how much of retention.bytes the unread records may fill. The rest is for live traffic.
	roomShare = 0.5
)

// load is what a run would add to a partition.
type load struct{ records, bytes int64 }

// checkRetention notes the targets whose retention could delete records that a group has not read.
// One whose settings cannot be read needs --force already, since it may be compacted.
func (r *recordReplay) checkRetention(ctx context.Context) {
	targets := slices.Sorted(maps.Keys(r.failedIn))
	limits := r.reader.Retentions(ctx, targets)
	for _, topic := range targets {
		limit := limits[topic]
		isRead := slices.ContainsFunc(r.snap.Groups, func(g snapshot.Group) bool { return reads(g, topic) && g.State != snapshot.EmptyState })
		if limit.Time > 0 && limit.Time < briefRetention && !isRead {
			r.harm("topic %q deletes records after %s, and no group that reads it has a member. Start the consumer first.", topic, phrase.Span(limit.Time))
		}
		for index := range int32(r.partitions[topic]) {
			if unread := r.unreadAfter(partition{topic, index}, limit.Sizes); limit.Bytes > 0 && float64(unread) > roomShare*float64(limit.Bytes) {
				r.harm("topic %q keeps %s in a partition, and this run could leave %s unread in partition %d. Retention would then delete live and replayed records "+
					"before a slow group has them. Raise retention.bytes, or send a part at a time with --limit.", topic, humanize.Bytes(uint64(limit.Bytes)), humanize.Bytes(uint64(unread)), index)
				break
			}
		}
	}
}

// unreadAfter returns the bytes that would wait for the slowest group if it read nothing meanwhile, or 0 if the run adds nothing.
// Records whose partition is not known may all go to this one. Where the broker tells no sizes, the waiting records are taken to be like the replayed.
func (r *recordReplay) unreadAfter(p partition, sizes map[int32]int64) int64 {
	own, anywhere := r.loads[p], r.loads[partition{p.topic, unknownPartition}]
	added := load{own.records + anywhere.records, own.bytes + anywhere.bytes}
	if added.records == 0 {
		return 0
	}
	var log snapshot.Log
	var lag int64
	for _, g := range r.snap.Groups {
		if read := r.snap.GroupTopic(g.Name, p.topic); read != nil {
			for _, at := range read.Positions {
				if at.Partition == p.index && at.Committed {
					log = read.Logs[p.index]
					lag = max(lag, log.End-max(at.Commit, log.Start))
				}
			}
		}
	}
	if size, known := sizes[p.index]; known && log.End > log.Start {
		return added.bytes + lag*(size/(log.End-log.Start))
	}
	return added.bytes + lag*(added.bytes/added.records)
}
