package remedy

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"
)

const (
	maxBatchRecords = 100
	// maxBatchBytes stays below a broker's default max.message.bytes. A larger record goes alone.
	maxBatchBytes  = 512 << 10
	maxRecordBytes = 96 << 20
	// compressAbove is about what a topic takes by default.
	compressAbove = 1_000_000
)

// packing leaves batches uncompressed, because a codec that the consumer lacks would be a poison of its own.
// A record that fits its topic only when compressed gets the first of tighterCodecs that is enough.
type packing struct {
	codec atomic.Pointer[kgo.Compressor]
}

// tighterCodecs starts with gzip, which every client reads. A record that needs more than that has come in zstd.
var tighterCodecs = []kgo.Compressor{
	compressor(kgo.GzipCompression()), compressor(kgo.GzipCompression().WithLevel(gzip.BestCompression)),
	compressor(kgo.ZstdCompression()), compressor(kgo.ZstdCompression().WithLevel(bestZstd)),
}

const bestZstd = 4

func compressor(codec kgo.CompressionCodec) kgo.Compressor {
	c, _ := kgo.DefaultCompressor(codec) // it fails only for an unknown codec
	return c
}

func (p *packing) Compress(dst *bytes.Buffer, src []byte, flags ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	switch codec := p.codec.Load(); {
	case codec != nil:
		return (*codec).Compress(dst, src, flags...)
	case len(src) > compressAbove:
		return tighterCodecs[0].Compress(dst, src, flags...)
	default:
		return src, kgo.CodecNone
	}
}

func producerOptions(pack *packing) []kgo.Opt {
	return []kgo.Opt{
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.WithCompressor(pack),
		kgo.ProducerBatchMaxBytes(maxRecordBytes), // the topic's own limit decides
		kgo.UnknownTopicRetries(-1),               // a broker that is starting knows no topic yet
		kgo.AllowIdempotentProduceCancellation(),
	}
}

// batchSize is a tenth of a second's worth. Progress is kept after each batch, so this is also how many a kill can repeat.
func (r Replay) batchSize() int { return min(max(r.Rate/10, 1), maxBatchRecords) }

// parcel is a record on its way.
type parcel struct {
	candidate
	kind Kind
}

var (
	errPlanDone     = errors.New("all that the plan counted has been taken")
	errSourceShrank = errors.New("the source lost records during the run, as a topic does to retention")
)

// sendAll reads the source a second time, and sends what the plan counted.
func (r *recordReplay) sendAll(ctx context.Context, source recordSource) error {
	planned := r.ToSend
	if planned == 0 {
		return nil
	}
	defer r.Progress("", 0, 0)
	pace := rate.NewLimiter(rate.Limit(r.Rate), r.batchSize())
	var batch []parcel
	var taken int64
	batchBytes := 0
	flush := func() error {
		if len(batch) == 0 {
			return nil
		}
		if pace.WaitN(ctx, len(batch)) != nil {
			return errInterrupted
		}
		err := r.sendBatch(ctx, source, batch)
		batch, batchBytes = nil, 0
		r.Progress("Replaying", planned-r.ToSend, planned)
		return err
	}
	err := source.each(ctx, func(c candidate) error {
		kind := r.judge(c, taken)
		if kind.Outcome != Send {
			return nil
		}
		size := c.record.Size()
		if batchBytes+size > maxBatchBytes {
			if err := flush(); err != nil {
				return err
			}
		}
		if size < maxBatchBytes {
			c.record = c.record.Detached() // it may wait long for the batch to fill
		}
		batch, batchBytes, taken = append(batch, parcel{c, kind}), batchBytes+size, taken+1
		switch {
		case taken == planned:
			return errPlanDone
		case len(batch) == r.batchSize() || batchBytes >= maxBatchBytes:
			return flush()
		default:
			return nil
		}
	})
	if err != nil && !errors.Is(err, errPlanDone) {
		return err
	}
	if err := flush(); err != nil {
		return err
	}
	if taken < planned {
		return errSourceShrank
	}
	return nil
}

// sendBatch produces the records, and then keeps the progress of those that arrived.
func (r *recordReplay) sendBatch(ctx context.Context, source recordSource, batch []parcel) error {
	if err := source.mayGoOn(ctx); err != nil {
		return err
	}
	ctx, release := uninterrupted(ctx)
	defer release()
	var sent []candidate
	var failure error
	for i, err := range r.produce(ctx, batch) {
		p := batch[i]
		// A broker refuses a whole batch for one record, so each gets a try of its own.
		if isFinal(err) && len(batch) > 1 {
			err = r.produce(ctx, []parcel{p})[0]
		}
		if isTooLarge(err) {
			err = r.produceCompressed(ctx, p)
		}
		switch {
		case err == nil:
			sent = append(sent, p.candidate)
			r.settle(p.kind, 1, Sent, "")
		case errors.Is(err, kerr.TopicAuthorizationFailed):
			failure = namePermission(err, "Write", "", p.kind.Target)
		case errors.Is(err, kerr.ClusterAuthorizationFailed):
			failure = fmt.Errorf("this user lacks a permission: grant Write on topic %q and, before Kafka 2.8, IdempotentWrite on the cluster (%w)", p.kind.Target, err)
		case isFinal(err):
			answer, _ := errors.AsType[*kerr.Error](err)
			r.settle(p.kind, 1, Refused, "the broker refused it with "+answer.Message)
		default:
			failure = fmt.Errorf("topic %q did not confirm a record, which may or may not have arrived: %w", p.kind.Target, err)
		}
	}
	if err := source.markSent(ctx, sent); err != nil {
		return errors.Join(failure, fmt.Errorf("the progress of the last %d records could not be kept, so another run repeats them: %w", len(sent), err))
	}
	return failure
}

func isTooLarge(err error) bool {
	return errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge)
}

func (r *recordReplay) produceCompressed(ctx context.Context, p parcel) (err error) {
	defer r.packing.codec.Store(nil)
	for _, codec := range tighterCodecs {
		r.packing.codec.Store(&codec)
		if err = r.produce(ctx, []parcel{p})[0]; !isTooLarge(err) {
			break
		}
	}
	return err
}

// produce returns each record's error. It outlasts a broker's restart, and the idempotent producer repeats nothing in one.
func (r *recordReplay) produce(ctx context.Context, batch []parcel) []error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	answers := make([]chan error, len(batch))
	for i, p := range batch {
		answers[i] = make(chan error, 1)
		r.client.Produce(ctx, r.outgoing(p.candidate, p.kind.Target), func(_ *kgo.Record, err error) { answers[i] <- err })
	}
	_ = r.client.Flush(ctx) // it fails only with the context, which leaves answers missing
	errs := make([]error, len(batch))
	for i, answer := range answers {
		select {
		case errs[i] = <-answer:
		default:
			errs[i] = errors.New("no answer in time")
		}
	}
	return errs
}
