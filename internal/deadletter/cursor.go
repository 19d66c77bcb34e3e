package deadletter

import "github.com/poisonwatch/poisonwatch/internal/snapshot"

// cursor is how far a topic's records have been counted.
type cursor struct {
	id         snapshot.TopicID
	partitions []partitionCursor
	// sinceBirth is true if partitions that turn up from now on were made while we watched.
	sinceBirth bool
}

type partitionCursor struct {
	placed bool
	next   int64
	failed bool // the last fetch did
}

// follow fits the cursor to the topic as it is now. What was there at the first look is not
// counted; a partition that was made later, or made again, counts from its first record.
func (c *cursor) follow(topic *snapshot.Topic) {
	if c.id.Follow(topic.ID) {
		c.partitions, c.sinceBirth = nil, true
	}
	for len(c.partitions) < len(topic.Logs) {
		c.partitions = append(c.partitions, partitionCursor{placed: c.sinceBirth})
	}
	c.sinceBirth = c.sinceBirth || len(c.partitions) > 0
	for i, log := range topic.Logs {
		switch p := &c.partitions[i]; {
		case !log.Read:
		case p.placed && log.End < p.next && c.id == snapshot.TopicID{}:
			p.next = 0 // on a broker without topic IDs, the only sign of re-creation
		case !p.placed || log.End < p.next:
			p.placed, p.next = true, log.End
		}
	}
}

// skipTo moves past offsets without reading them, and returns how many.
func (p *partitionCursor) skipTo(offset int64) int64 {
	skipped := max(0, offset-p.next)
	p.next += skipped
	return skipped
}
