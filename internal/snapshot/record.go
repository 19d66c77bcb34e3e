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

// EarliestTimestamp is older than Kafka's timestamps. A record from before it has none, or one in the wrong unit.
var EarliestTimestamp = time.Date(2015, time.January, 1, 0, 0, 0, 0, time.UTC)

// PlausibleTimestamp reports whether a producer's timestamp can be the time at which a record was written.
func PlausibleTimestamp(written, now time.Time) bool {
	return written.After(EarliestTimestamp) && !written.After(now)
}

// Fetch asks for the read-committed records of one partition, from From up to but not including Until.
type Fetch struct {
	Topic      string
	Partition  int32
	From       int64
	Until      int64
	MaxRecords int // 0 for as many as the budget allows
	// AskCompacted makes a scan that meets a tombstone find out whether the topic is compacted.
	AskCompacted bool
}

// Fetched answers a Fetch.
type Fetched struct {
	Records []Record
	// Unopened counts the records between From and Next that were counted from their batches' headers, and are not in Records.
	Unopened int64
	// Next is where to go on: between From and Next there is no other record.
	// It is below Until if the fetch ended early, on a limit or with a Problem.
	Next int64
	// RecordsUntil is what the batch of the last record shows: a consumer at any lower offset has a record left to read.
	RecordsUntil int64
	Problem      *Problem
}

// TimeLookup asks for the first record of a partition whose timestamp is at or after Time.
type TimeLookup struct {
	Topic     string
	Partition int32
	Time      time.Time
}

// TimeAnswer answers a TimeLookup. A transaction marker counts as a record here.
type TimeAnswer struct {
	Answered bool
	Offset   int64 // -1 if every record is older
	Time     time.Time
}
