package snapshot

import "time"

// Retention is what a broker says about when it deletes a topic's records.
type Retention struct {
	// Refused is set if the broker does not tell, as without DescribeConfigs on the topic.
	Refused bool
	// Time and Bytes are each partition's limits. Zero is none, as in a topic that is only compacted.
	Time  time.Duration
	Bytes int64
	// Sizes holds the bytes of each partition, if Bytes is set and the broker tells them.
	Sizes map[int32]int64
}
