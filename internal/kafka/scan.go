package kafka

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	// scanFetchBytes is what one fetch asks for. A broker sends one whole batch even if that is larger.
	scanFetchBytes = 2 << 20
	// scanWaitMillis lets a broker load a segment from tiered storage.
	scanWaitMillis = 500
	// A broker answers with no batch while a quota is exceeded, so an empty answer is tried this often.
	emptyScanAttempts = 5
)

var errNoBatch = errors.New("the broker sent no batch, though the log goes on; a fetch quota or tiered storage can cause that")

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
	for range emptyScanAttempts {
		answer, problem := r.fetchForScan(ctx, f)
		if problem != nil {
			return snapshot.ScanEnd{Next: f.From, Problem: problem}
		}
		if end := scanAnswer(answer, f, r.conns.decompressor, visit); end.Next > f.From {
			return end
		}
	}
	return snapshot.ScanEnd{Next: f.From, Problem: recordsProblem(f.Topic, errNoBatch)}
}

// fetchForScan asks as a read_committed consumer does, because only that answer lists the aborted transactions.
func (r *Reader) fetchForScan(ctx context.Context, f snapshot.Fetch) (*kmsg.FetchResponseTopicPartition, *snapshot.Problem) {
	if problem := r.denied.problem(f.Topic); problem != nil {
		return nil, problem
	}
	address := r.layout.leader(f.Topic, f.Partition)
	if address == "" {
		return nil, recordsProblem(f.Topic, kerr.LeaderNotAvailable)
	}
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = f.Partition, f.From, scanFetchBytes
	req := kmsg.NewPtrFetchRequest()
	req.ReplicaID, req.SessionEpoch, req.IsolationLevel = -1, -1, readCommitted
	req.MinBytes, req.MaxBytes, req.MaxWaitMillis = 1, maxResponseBytes, scanWaitMillis
	req.Topics = []kmsg.FetchRequestTopic{{Topic: f.Topic, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}

	resp, err := req.RequestWith(ctx, endpoint{r.conns, address})
	switch {
	case err != nil:
		problem := r.brokerProblem(address, err)
		problem.What, problem.Optional = "records on "+problem.What, true
		return nil, &problem
	case resp.ErrorCode != 0:
		return nil, recordsProblem(f.Topic, kerr.ErrorForCode(resp.ErrorCode))
	case len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1:
		return &kmsg.FetchResponseTopicPartition{}, nil // a quota is exceeded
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
