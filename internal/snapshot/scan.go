package snapshot

// Damage says why a scan could not read some records.
type Damage int

const (
	// Intact is a record that was read.
	Intact Damage = iota
	// FailedChecksum is a batch whose bytes have changed since its producer wrote them.
	FailedChecksum
	// Undecodable is a batch that passes its checksum, but cannot be decompressed or split into records.
	Undecodable
	// OverLimit is a batch that is too large once decompressed, or a record with too many headers. It may be valid.
	OverLimit
)

// Scanned is one record that a scan met, with the facts of its batch. If it has Damage, it stands for
// all offsets from Offset to LastOffset, and has no key, value or headers.
type Scanned struct {
	Record
	LastOffset int64
	// BatchUntil is the batch's first offset plus its number of records. After compaction the last of them may lie further on.
	BatchUntil int64
	Codec      string // such as "snappy"; empty for an uncompressed batch
	Aborted    bool   // only a read_uncommitted consumer gets it
	Damage     Damage
	// Epoch is that of the leader that wrote the batch. It never falls along a log, and rises before a lost tail is written anew.
	Epoch int32
}

// ScanEnd says where a scan stopped.
type ScanEnd struct {
	// Next is where to go on. It is below the Fetch's Until if the scan ended early.
	Next int64
	// Bytes is the size of the batches that were read, once decompressed.
	Bytes int
	// Retries counts the fetches that were repeated because the broker sent nothing.
	Retries int
	// Compacted is true if the Fetch has AskCompacted, a tombstone was met, and the broker says that the topic is compacted.
	Compacted bool
	Problem   *Problem
}
