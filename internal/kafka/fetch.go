package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// One record is enough for a probe, so it starts small. It grows while it finds only markers.
	firstProbeBytes = 16 << 10
	maxFetchBytes   = 4 << 20
	// maxFetchesEach keeps one partition from using up the budget of all.
	maxFetchesEach = 32
	// recordOverhead is about what a decoded record costs beyond its bytes.
	recordOverhead   = 256
	fetchersByLeader = 4
)

// Budget bounds a set of fetches. Bytes is soft: a broker always sends one whole batch.
type Budget struct {
	Requests int
	Bytes    int
	Time     time.Duration
}

type allowance struct{ requests, bytes atomic.Int64 }

// Records reads one partition of a topic that the last Read saw, for a person who is waiting.
func (r *Reader) Records(ctx context.Context, f snapshot.Fetch) snapshot.Fetched {
	return r.Fetch(ctx, []snapshot.Fetch{f}, Budget{Requests: maxFetchesEach, Bytes: 64 << 20, Time: 2 * requestTimeout})[0]
}

// Fetch answers the fetches in order, as far as the budget goes. Each leader has its own
// queue, so a hung one delays only its own partitions.
func (r *Reader) Fetch(ctx context.Context, fetches []snapshot.Fetch, budget Budget) []snapshot.Fetched {
	ctx, cancel := context.WithTimeout(ctx, budget.Time)
	defer cancel()
	var left allowance
	left.requests.Store(int64(budget.Requests))
	left.bytes.Store(int64(budget.Bytes))

	out := make([]snapshot.Fetched, len(fetches))
	queues := map[string][]int{}
	for i, f := range fetches {
		address := r.layout.leader(f.Topic, f.Partition)
		queues[address] = append(queues[address], i)
	}
	var fetchers sync.WaitGroup
	for address, queue := range queues {
		var taken atomic.Int64
		for range min(fetchersByLeader, len(queue)) {
			fetchers.Go(func() {
				for n := taken.Add(1); n <= int64(len(queue)); n = taken.Add(1) {
					i := queue[n-1]
					out[i] = r.fetchRange(ctx, address, fetches[i], &left)
				}
			})
		}
	}
	fetchers.Wait()
	return out
}

// fetchRange loops, because one answer may hold only a marker, or stop at the end of a log segment.
func (r *Reader) fetchRange(ctx context.Context, address string, f snapshot.Fetch, left *allowance) snapshot.Fetched {
	out := snapshot.Fetched{Next: f.From, Problem: r.denied.problem(f.Topic)}
	size := int32(maxFetchBytes / 4)
	if f.MaxRecords == 1 {
		size = firstProbeBytes
	}
	for range maxFetchesEach {
		done := out.Problem != nil || out.Next >= f.Until || f.MaxRecords > 0 && len(out.Records) >= f.MaxRecords
		if done || ctx.Err() != nil || left.bytes.Load() <= 0 || left.requests.Add(-1) < 0 {
			break
		}
		var part *kmsg.FetchResponseTopicPartition
		if part, out.Problem = r.fetchOnce(ctx, address, f, out.Next, size); part != nil {
			unpack := &unpacker{Decompressor: r.conns.decompressor}
			held := takeRecords(&out, f, part, unpack)
			left.bytes.Add(-int64(max(len(part.RecordBatches), unpack.bytes, held)))
		}
		size = min(size*4, maxFetchBytes)
	}
	return out
}

// fetchOnce asks for one partition alone: only the first in a request is sure to get a batch.
func (r *Reader) fetchOnce(ctx context.Context, address string, f snapshot.Fetch, offset int64, size int32) (*kmsg.FetchResponseTopicPartition, *snapshot.Problem) {
	if address == "" {
		return nil, recordsProblem(f.Topic, kerr.LeaderNotAvailable)
	}
	part := kmsg.NewFetchRequestTopicPartition()
	part.Partition, part.FetchOffset, part.PartitionMaxBytes = f.Partition, offset, size
	req := kmsg.NewPtrFetchRequest()
	req.ReplicaID, req.SessionEpoch, req.IsolationLevel, req.MaxBytes = -1, -1, readCommitted, maxResponseBytes
	req.Topics = []kmsg.FetchRequestTopic{{Topic: f.Topic, Partitions: []kmsg.FetchRequestTopicPartition{part}}}

	resp, err := req.RequestWith(ctx, endpoint{r.conns, address})
	switch {
	case err != nil:
		problem := r.brokerProblem(address, err)
		problem.What, problem.Optional = "records on "+problem.What, true
		return nil, &problem
	case resp.ErrorCode != 0:
		return nil, recordsProblem(f.Topic, kerr.ErrorForCode(resp.ErrorCode))
	case len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1:
		return nil, recordsProblem(f.Topic, errors.New("the broker answered with no partition, as it does when a quota is exceeded"))
	}
	answer := &resp.Topics[0].Partitions[0]
	if answer.ErrorCode == kerr.TopicAuthorizationFailed.Code {
		r.denied.note(f.Topic)
	}
	if answer.ErrorCode != 0 {
		return nil, recordsProblem(f.Topic, kerr.ErrorForCode(answer.ErrorCode))
	}
	return answer, nil
}

// takeRecords adds what a read-committed consumer would get, and returns the memory that this holds.
func takeRecords(out *snapshot.Fetched, f snapshot.Fetch, part *kmsg.FetchResponseTopicPartition, unpack *unpacker) (held int) {
	decoded, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
		Offset: out.Next, IsolationLevel: kgo.ReadCommitted(), Topic: f.Topic, Partition: f.Partition,
	}, part, unpack, nil)
	switch {
	case errors.Is(decoded.Err, kgo.ErrMaxDecompress):
		out.Problem = recordsProblem(f.Topic, fmt.Errorf("the batch at offset %d is over %d MiB once decompressed", next, maxBatchBytes>>20))
	case decoded.Err != nil && !errors.Is(decoded.Err, errUnpackedEnough):
		out.Problem = recordsProblem(f.Topic, decoded.Err)
	case next <= out.Next:
		out.Problem = recordsProblem(f.Topic, errors.New("the broker sent no batch, though the log goes on"))
	}
	for _, record := range decoded.Records {
		held += recordOverhead + len(record.Key) + len(record.Value)
		for _, h := range record.Headers {
			held += len(h.Key) + len(h.Value)
		}
		if record.Offset >= f.Until || f.MaxRecords > 0 && len(out.Records) == f.MaxRecords {
			next = min(next, record.Offset)
			continue
		}
		headers := make([]snapshot.Header, len(record.Headers))
		for i, h := range record.Headers {
			headers[i] = snapshot.Header{Name: h.Key, Value: h.Value}
		}
		out.Records = append(out.Records, snapshot.Record{Offset: record.Offset, Time: record.Timestamp, Key: record.Key, Value: record.Value, Headers: headers})
	}
	out.Next = max(out.Next, min(next, f.Until))
	return held
}

var errUnpackedEnough = errors.New("the rest is left for the next fetch")

// unpacker decompresses the batches of one answer, up to maxFetchBytes. Dead letters that all
// carry the same stack trace shrink a hundredfold, so the size of an answer says little.
type unpacker struct {
	kgo.Decompressor
	bytes int
}

func (u *unpacker) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if u.bytes >= maxFetchBytes {
		return nil, errUnpackedEnough
	}
	out, err := u.Decompressor.Decompress(src, codec)
	u.bytes += len(out)
	return out, err
}

func recordsProblem(topic string, err error) *snapshot.Problem {
	problem := answerProblem(fmt.Sprintf("records of topic %q", topic), err, "grant Read on the topic")
	problem.Optional = true
	return &problem
}
