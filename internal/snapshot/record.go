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

// Fetch asks for the read-committed records of one partition, from From up to but not including Until.
type Fetch struct {
	Topic      string
	Partition  int32
	From       int64
	Until      int64
	MaxRecords int // 0 for as many as the budget allows
}

// Fetched answers a Fetch.
type Fetched struct {
	Records []Record
	// Next is where to go on: between From and Next there is no other record.
	// It is below Until if the fetch ended early, on a limit or with a Problem.
	Next    int64
	Problem *Problem
}
