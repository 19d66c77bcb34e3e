package kafka

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// scanFetchBytes is what one fetch asks for. A broker sends one whole batch even if that is larger.
	scanFetchBytes = 2 << 20
	// A broker answers with no batch while a quota is exceeded, so an empty answer is tried this often.
	emptyScanAttempts = 5
)

// Scan streams the records from f.From up to f.Until, however many there are, until visit returns false.
// It also yields aborted records and damaged batches, marked as such, and goes on past them.
// A record's bytes share the memory of its whole batch: clone what you keep.
func (r *Reader) Scan(ctx context.Context, f snapshot.Fetch, visit func(snapshot.Scanned) bool) snapshot.ScanEnd {
	end, wanted := snapshot.ScanEnd{Next: f.From}, true
	for wanted && end.Next < f.Until && end.Problem == nil {
		f.From = end.Next
		step := r.ScanOnce(ctx, f, func(record snapshot.Scanned) bool {
			wanted = visit(record)
			return wanted
		})
		end = snapshot.ScanEnd{Next: step.Next, Bytes: end.Bytes + step.Bytes, Problem: step.Problem}
	}
	return end
}

// ScanOnce is a Scan of only what one answer holds. It gets further, or else it returns a Problem.
func (r *Reader) ScanOnce(ctx context.Context, f snapshot.Fetch, visit func(snapshot.Scanned) bool) snapshot.ScanEnd {
	for retries := range emptyScanAttempts {
		answer, problem := r.fetchForScan(ctx, f)
		if problem != nil {
			return snapshot.ScanEnd{Next: f.From, Retries: retries, Problem: problem}
		}
		metTombstone := false
		end := r.openAnswer(answer, f, func(record snapshot.Scanned) bool {
			metTombstone = metTombstone || record.Key != nil && record.Value == nil
			return visit(record)
		})
		if end.Next > f.From {
			end.Retries, end.Compacted = retries, f.AskCompacted && metTombstone && r.isCompacted(ctx, f.Topic)
			return end
		}
	}
	return snapshot.ScanEnd{Next: f.From, Retries: emptyScanAttempts - 1, Problem: recordsProblem(f.Topic, errNoBatch)}
}

// isCompacted needs DescribeConfigs on the topic. Without that it returns false.
func (r *Reader) isCompacted(ctx context.Context, topic string) (compacted bool) {
	_ = r.admin(ctx, func(ctx context.Context, admin *kadm.Client) error {
		described, err := admin.DescribeTopicConfigs(ctx, topic)
		for _, one := range described {
			compacted = slices.ContainsFunc(one.Configs, func(c kadm.Config) bool {
				return c.Key == "cleanup.policy" && strings.Contains(c.MaybeValue(), "compact")
			})
		}
		return err
	})
	return compacted
}

// openAnswer is scanAnswer within the reader's limits on memory. visit must not scan.
func (r *Reader) openAnswer(answer *kmsg.FetchResponseTopicPartition, f snapshot.Fetch, visit func(snapshot.Scanned) bool) snapshot.ScanEnd {
	unpack := &unpacking{decompressors: r.decompressors}
	defer unpack.done()
	return scanAnswer(answer, f, unpack, visit)
}

// fetchForScan asks as a read_committed consumer does, because only that answer lists the aborted transactions.
func (r *Reader) fetchForScan(ctx context.Context, f snapshot.Fetch) (*kmsg.FetchResponseTopicPartition, *snapshot.Problem) {
	if problem := r.denied.problem(f.Topic); problem != nil {
		return nil, problem
	}
	wanted := partitionRange{partitionKey{f.Topic, f.Partition}, f.From, scanFetchBytes}
	return r.fetchFrom(ctx, r.currentLayout().leader(f.Topic, f.Partition), []partitionRange{wanted}, readCommitted).of(wanted.partitionKey)
}
