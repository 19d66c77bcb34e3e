package snapshot

import "time"

// Record is one Kafka record, as a read-committed consumer would get it.
type Record struct {
	Offset  int64
	Time    time.Time
	Key     []byte
	Value   []byte // nil for a tombstone
	Headers []Header
}
