package kafka

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// scanBatch encodes a batch of producer 7 with one record for each value.
func scanBatch(first int64, attributes int16, headers int, values ...string) []byte {
	batch := kmsg.RecordBatch{FirstOffset: first, Magic: 2, Attributes: attributes, ProducerID: 7, NumRecords: int32(len(values)), LastOffsetDelta: int32(len(values) - 1)}
	for i, value := range values {
		record := kmsg.Record{OffsetDelta: int32(i), Value: []byte(value), Headers: make([]kmsg.Header, headers)}
		batch.Records = kbin.AppendVarintBytes(batch.Records, record.AppendTo(nil)[1:])
	}
	if attributes&batchCodecBits == int16(kgo.CodecSnappy) {
		batch.Records = s2.EncodeSnappy(nil, batch.Records)
	}
	raw := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(raw[batchLengthAt:], uint32(len(raw)-batchLengthEnd))
	binary.BigEndian.PutUint32(raw[batchMagicAt+1:], crc32.Checksum(raw[batchChecksumOf:], batchChecksums))
	return raw
}

func boundedDecompressor(t testing.TB) kgo.Decompressor {
	client, err := kgo.NewClient(kgo.SeedBrokers("127.0.0.1:1"), kgo.MaxDecompressBatchBytes(1<<20))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	return client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
}

func TestARecordSaysHowFarItsBatchHoldsRecords(t *testing.T) {
	answer := &kmsg.FetchResponseTopicPartition{RecordBatches: slices.Concat(scanBatch(10, 0, 0, "a", "b", "c"), scanBatch(13, 0, 0, "d"))}
	var got []int64
	scanAnswer(answer, snapshot.Fetch{From: 11, Until: 99}, boundedDecompressor(t), func(r snapshot.Scanned) bool {
		got = append(got, r.BatchUntil)
		return true
	})
	if want := []int64{13, 13, 14}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestScanYieldsEveryRecordAndGoesPastDamage(t *testing.T) {
	const marker = batchTransactionalBit | batchControlBit
	overLimit := scanBatch(12, int16(kgo.CodecSnappy), 0, strings.Repeat("x", 2<<20), "y")
	oldMessage := kmsg.MessageV1{Offset: 16, Magic: 1, Value: []byte("old")}
	old := oldMessage.AppendTo(nil)
	binary.BigEndian.PutUint32(old[batchLengthAt:], uint32(len(old)-batchLengthEnd))
	binary.BigEndian.PutUint32(old[batchLengthEnd:], crc32.ChecksumIEEE(old[batchMagicAt:]))
	answer := &kmsg.FetchResponseTopicPartition{
		AbortedTransactions: []kmsg.FetchResponseTopicPartitionAbortedTransaction{{ProducerID: 7, FirstOffset: 6}},
		RecordBatches: slices.Concat(
			scanBatch(0, 0, 0, "before", "a"),
			bytes.Replace(scanBatch(2, 0, 0, "good", "b", "c"), []byte("good"), []byte("evil"), 1),
			scanBatch(5, int16(kgo.CodecSnappy), 0, "d"),
			scanBatch(6, batchTransactionalBit, 0, "e"), scanBatch(7, marker, 0, ""),
			scanBatch(8, batchTransactionalBit, 0, "f"), scanBatch(9, marker, 0, ""),
			scanBatch(10, int16(kgo.CodecGzip), 0, "not", "gzip"),
			overLimit,
			scanBatch(14, 0, maxScannedHeaders+1, "g"),
			scanBatch(15, 0, 0, "h"),
			old,
			scanBatch(17, 0, 0, "cut short")[:40],
		),
	}
	var got []string
	end := scanAnswer(answer, snapshot.Fetch{From: 1, Until: 99}, boundedDecompressor(t), func(r snapshot.Scanned) bool {
		damage := [...]string{"", "checksum", "undecodable", "over limit"}[r.Damage]
		got = append(got, strings.Join(strings.Fields(fmt.Sprintf("%d-%d %s %s %s %t", r.Offset, r.LastOffset, r.Value, r.Codec, damage, r.Aborted)), " "))
		return true
	})
	// The batch that is over the limit uses up this answer's share of bytes.
	_, remaining, _ := bytes.Cut(answer.RecordBatches, overLimit)
	rest := scanAnswer(&kmsg.FetchResponseTopicPartition{RecordBatches: remaining},
		snapshot.Fetch{From: end.Next, Until: 99}, boundedDecompressor(t), func(r snapshot.Scanned) bool {
			got = append(got, fmt.Sprintf("%d %s %t", r.Offset, r.Value, r.Damage == snapshot.OverLimit))
			return true
		})
	want := []string{
		"1-1 a false", "2-4 checksum false", "5-5 d snappy false", "6-6 e true", "8-8 f false",
		"10-11 gzip undecodable false", "12-13 snappy over limit false", "14  true", "15 h false", "16 old false",
	}
	if !slices.Equal(got, want) || end.Next != 14 || rest.Next != 17 {
		t.Errorf("stopped at %d and %d with\n%q, want 14 and 17 with\n%q", end.Next, rest.Next, got, want)
	}
}

func TestScanStopsInsideABatch(t *testing.T) {
	answer := &kmsg.FetchResponseTopicPartition{RecordBatches: scanBatch(0, 0, 0, "a", "b", "c", "d")}
	for name, c := range map[string]struct{ until, lastWanted int64 }{"at Until": {2, 9}, "when told to": {9, 1}} {
		visited := 0
		end := scanAnswer(answer, snapshot.Fetch{Until: c.until}, boundedDecompressor(t), func(r snapshot.Scanned) bool {
			visited++
			return r.Offset < c.lastWanted
		})
		if end.Next != 2 || visited != 2 {
			t.Errorf("%s: visited %d records and stopped at %d, want 2 and 2", name, visited, end.Next)
		}
	}
}

func FuzzScanAnswer(f *testing.F) {
	f.Add(slices.Concat(scanBatch(0, 0, 2, "a", "b"), scanBatch(2, int16(kgo.CodecSnappy), 0, "c")), true)
	unpack := boundedDecompressor(f)
	f.Fuzz(func(t *testing.T, batches []byte, mendChecksum bool) {
		if mendChecksum && len(batches) > batchChecksumOf {
			batches = slices.Clone(batches)
			length := max(batchChecksumOf, min(int64(len(batches)), batchLengthEnd+int64(binary.BigEndian.Uint32(batches[batchLengthAt:]))))
			binary.BigEndian.PutUint32(batches[batchMagicAt+1:], crc32.Checksum(batches[batchChecksumOf:length], batchChecksums))
		}
		previous := int64(0)
		end := scanAnswer(&kmsg.FetchResponseTopicPartition{RecordBatches: batches}, snapshot.Fetch{From: 1, Until: 100}, unpack, func(r snapshot.Scanned) bool {
			if r.Offset <= previous || r.Offset >= 100 {
				t.Fatalf("offset %d follows %d", r.Offset, previous)
			}
			previous = r.Offset
			return true
		})
		if end.Next <= previous || end.Next > 100 {
			t.Fatalf("goes on at %d after offset %d", end.Next, previous)
		}
	})
}
