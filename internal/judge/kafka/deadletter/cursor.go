package deadletter

import (
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// cursor is how far a topic's records have been counted.
type cursor struct {
	id         snapshot.TopicID
	partitions []partitionCursor
	// countNewPartitions is true if partitions that turn up from now on were made while we watched.
	countNewPartitions bool
}

type partitionCursor struct {
	placed bool
	next   int64 // the first offset that is not counted yet
	// shrank is true if the last reading of the log ended before next.
	shrank bool
	// pollsBehind counts the polls in a row that have left records of the partition uncounted.
	pollsBehind int
	// behindSince is the last poll that counted the partition to its end, if the latest did not.
	behindSince time.Time
	// earlierUntil is where counting began. The last records before it are read once, for their origins, and it is then 0.
	earlierUntil int64
}

// follow fits the cursor to the topic as it is now. What was there at the first look is not
// counted; a partition that was made later, or made again, counts from its first record.
func (c *cursor) follow(topic *snapshot.Topic) {
	if c.id.Follow(topic.ID) {
		c.partitions, c.countNewPartitions = nil, true
	}
	for len(c.partitions) < len(topic.Logs) {
		c.partitions = append(c.partitions, partitionCursor{placed: c.countNewPartitions})
	}
	c.countNewPartitions = c.countNewPartitions || len(c.partitions) > 0
	for i, log := range topic.Logs {
		switch p := &c.partitions[i]; {
		case !log.Read:
		case !p.placed:
			p.placed, p.next, p.earlierUntil = true, log.End, log.Stable
		case log.End >= p.next:
			p.shrank = false
		case !p.shrank:
			p.shrank = true // a former leader may have answered; going back would count its successor's records twice
		case c.id == snapshot.TopicID{}:
			*p = partitionCursor{placed: true} // on a broker without topic IDs, the only sign of re-creation
		default:
			*p = partitionCursor{placed: true, next: log.End}
		}
	}
}

// skipTo moves past offsets without reading them, and returns how many.
func (p *partitionCursor) skipTo(offset int64) int64 {
	skipped := max(0, offset-p.next)
	p.next += skipped
	return skipped
}
