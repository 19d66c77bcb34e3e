package kafka

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"runtime/debug"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// The layout of a batch: https://kafka.apache.org/documentation/#recordbatch
const (
	batchLengthAt   = 8
	batchLengthEnd  = 12
	batchMagicAt    = 16
	batchChecksumOf = 21 // the checksum covers all from here on

	batchCodecBits        = 0x07
	batchAppendTimeBit    = 0x08
	batchTransactionalBit = 0x10
	batchControlBit       = 0x20
)

const (
	// scanUnpackedBytes ends the scan of one answer. Batches can shrink a hundredfold, so an answer's size says little.
	scanUnpackedBytes = 8 << 20
	maxScannedHeaders = 10_000
	hugeAnswerBytes   = 24 << 20
)

var (
	batchChecksums = crc32.MakeTable(crc32.Castagnoli)
	codecNames     = [batchCodecBits + 1]string{"", "gzip", "snappy", "lz4", "zstd"}
)

// answerScan walks the batches of one answer. The client library would decode them all at once,
// stop at the first that is damaged, and drop the aborted ones.
type answerScan struct {
	until   int64
	unpack  kgo.Decompressor
	visit   func(snapshot.Scanned) bool
	aborts  map[int64][]int64 // by producer: the first offsets of its aborted transactions, in order
	end     snapshot.ScanEnd
	stopped bool
}

// scanAnswer visits the records of an answer. With a nil unpack it opens no batch, and yields each as one that is OverLimit.
func scanAnswer(answer *kmsg.FetchResponseTopicPartition, f snapshot.Fetch, unpack kgo.Decompressor, visit func(snapshot.Scanned) bool) snapshot.ScanEnd {
	s := answerScan{until: f.Until, unpack: unpack, visit: visit, aborts: map[int64][]int64{}, end: snapshot.ScanEnd{Next: f.From}}
	for _, aborted := range answer.AbortedTransactions {
		s.aborts[aborted.ProducerID] = append(s.aborts[aborted.ProducerID], aborted.FirstOffset)
	}
	for _, firstOffsets := range s.aborts {
		slices.Sort(firstOffsets)
	}
	rest := answer.RecordBatches
	for len(rest) > batchMagicAt && !s.stopped && s.end.Next < s.until && (s.end.Bytes < scanUnpackedBytes || s.end.Next == f.From) {
		length := batchLengthEnd + int64(binary.BigEndian.Uint32(rest[batchLengthAt:]))
		if length <= batchMagicAt || length > int64(len(rest)) {
			break // a broker may cut the last batch short
		}
		raw := rest[:length]
		rest = rest[length:]
		s.end.Bytes += len(raw)
		if raw[batchMagicAt] >= 2 {
			s.batch(raw, rest)
		} else if unpack != nil {
			s.oldMessage(raw)
		}
	}
	if s.end.Bytes > hugeAnswerBytes {
		debug.FreeOSMemory() // or the next such answer arrives while several before it still await collection
	}
	s.end.Next = min(s.end.Next, s.until)
	return s.end
}

func (s *answerScan) batch(raw, following []byte) {
	var batch kmsg.RecordBatch
	err := batch.ReadFrom(raw)
	last := batch.FirstOffset + int64(max(batch.LastOffsetDelta, 0))
	if err != nil || crc32.Checksum(raw[batchChecksumOf:], batchChecksums) != uint32(batch.CRC) {
		// The count of records may be the part that is corrupt. The next batch's first offset is outside its checksum.
		if len(following) >= batchLengthAt {
			last = min(last, int64(binary.BigEndian.Uint64(following))-1)
		}
		s.damaged(snapshot.Scanned{Damage: snapshot.FailedChecksum}, batch.FirstOffset, last)
		return
	}
	firstAborted := s.aborts[batch.ProducerID]
	facts := snapshot.Scanned{
		BatchUntil: min(last+1, batch.FirstOffset+int64(batch.NumRecords)),
		Codec:      codecNames[batch.Attributes&batchCodecBits],
		Epoch:      batch.PartitionLeaderEpoch,
		Aborted:    batch.Attributes&batchTransactionalBit != 0 && len(firstAborted) > 0 && firstAborted[0] <= batch.FirstOffset,
	}
	switch {
	case batch.Attributes&batchControlBit == 0:
		if facts.Damage = s.records(&batch, facts); facts.Damage != snapshot.Intact {
			s.damaged(facts, batch.FirstOffset, last)
		}
	case facts.Aborted: // the marker that ends the aborted transaction
		s.aborts[batch.ProducerID] = firstAborted[1:]
	}
	if !s.stopped {
		s.end.Next = max(s.end.Next, last+1)
	}
}

// records yields the batch's records one at a time, and returns what kept it from reading them all.
func (s *answerScan) records(batch *kmsg.RecordBatch, facts snapshot.Scanned) snapshot.Damage {
	if s.unpack == nil {
		return snapshot.OverLimit
	}
	plain, err := s.unpack.Decompress(batch.Records, kgo.CompressionCodecType(batch.Attributes&batchCodecBits))
	switch {
	case errors.Is(err, kgo.ErrMaxDecompress):
		s.end.Bytes += maxBatchBytes
		return snapshot.OverLimit
	case err != nil:
		return snapshot.Undecodable
	}
	s.end.Bytes += max(0, len(plain)-len(batch.Records))
	in := kbin.Reader{Src: plain}
	for i := int32(0); i < batch.NumRecords && !s.stopped; i++ {
		record, ok := readScannedRecord(in.VarintBytes(), batch, facts)
		if !ok {
			return snapshot.Undecodable
		}
		s.yield(record)
	}
	return snapshot.Intact
}

func readScannedRecord(raw []byte, batch *kmsg.RecordBatch, record snapshot.Scanned) (_ snapshot.Scanned, ok bool) {
	in := kbin.Reader{Src: raw}
	in.Int8() // attributes, which are unused
	millis := batch.FirstTimestamp + in.Varlong()
	if batch.Attributes&batchAppendTimeBit != 0 {
		millis = batch.MaxTimestamp
	}
	offsetDelta := in.Varint()
	record.Time, record.Offset = time.UnixMilli(millis), batch.FirstOffset+int64(offsetDelta)
	record.LastOffset = record.Offset
	key, value, headers := in.VarintBytes(), in.VarintBytes(), in.Varint()
	if headers > maxScannedHeaders {
		record.Damage = snapshot.OverLimit
	} else {
		record.Key, record.Value = key, value
		for range headers {
			record.Headers = append(record.Headers, snapshot.Header{Name: in.VarintString(), Value: in.VarintBytes()})
		}
	}
	return record, in.Ok() && offsetDelta >= 0 && offsetDelta <= batch.LastOffsetDelta
}

// oldMessage reads a message that was written in a format from before Kafka 0.11.
func (s *answerScan) oldMessage(raw []byte) {
	decoded, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: s.end.Next},
		&kmsg.FetchResponseTopicPartition{RecordBatches: raw}, s.unpack, nil)
	for _, r := range decoded.Records {
		s.yield(snapshot.Scanned{
			Record:     snapshot.Record{Offset: r.Offset, Time: r.Timestamp, Key: r.Key, Value: r.Value},
			LastOffset: r.Offset, Codec: codecNames[r.Attrs.CompressionType()],
		})
	}
	if decoded.Err != nil {
		s.damaged(snapshot.Scanned{Damage: snapshot.Undecodable}, s.end.Next, int64(binary.BigEndian.Uint64(raw)))
	}
}

func (s *answerScan) damaged(facts snapshot.Scanned, first, last int64) {
	facts.Offset, facts.LastOffset = max(first, s.end.Next), max(first, last)
	if facts.Offset <= facts.LastOffset {
		s.yield(facts)
	}
}

// yield passes over what lies before the scan's start: a broker sends the whole batch that holds it.
func (s *answerScan) yield(record snapshot.Scanned) {
	switch {
	case s.stopped || record.Offset < s.end.Next:
	case record.Offset >= s.until:
		s.end.Next, s.stopped = s.until, true
	default:
		s.end.Next, s.stopped = max(s.end.Next, record.LastOffset+1), !s.visit(record)
	}
}
