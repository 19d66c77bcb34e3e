package kafka

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// OffsetsSince returns, for each partition of a topic that answers, the first offset whose timestamp is at or after a time.
// That is the log's end if there is none. A caller reads the other partitions from their start.
func (r *Reader) OffsetsSince(ctx context.Context, topic string, since time.Time) map[int32]int64 {
	first := map[int32]int64{}
	_ = r.admin(ctx, func(ctx context.Context, admin *kadm.Client) error {
		listed, err := admin.ListOffsetsAfterMilli(ctx, max(since.UnixMilli(), 0), topic)
		for partition, found := range listed[topic] {
			if found.Err == nil && found.Offset >= 0 {
				first[partition] = found.Offset
			}
		}
		return err
	})
	return first
}
