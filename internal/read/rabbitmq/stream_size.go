package rabbitmq

import (
	"cmp"
	"context"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const defaultSegmentBytes = 500_000_000

// StreamCeiling returns about the most that a stream takes on disk, or nil if the broker does not say. It counts only segments.
func (r *Reader) StreamCeiling(ctx context.Context, id snapshot.QueueID) *int64 {
	ctx, cancel := context.WithTimeout(ctx, r.cfg.Timeout)
	defer cancel()
	var stream struct {
		Segments   *int64
		Arguments  object
		Definition object `json:"effective_policy_definition"`
	}
	if isDots(id.Name) || r.api.get(ctx, queuePath(id.VHost, id.Name), &stream) != nil || stream.Segments == nil {
		return nil
	}
	const key = "stream-max-segment-size-bytes"
	// A policy's size holds only for a stream that is declared under it, so the larger one counts.
	size := max(cmp.Or(fieldOrZero[int64](stream.Arguments, "x-"+key), defaultSegmentBytes), fieldOrZero[int64](stream.Definition, key))
	return new(max(1, *stream.Segments) * size)
}
